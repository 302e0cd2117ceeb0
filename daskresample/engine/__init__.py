"""Turns plans into Dask graphs and runs them. No other package imports Dask."""
