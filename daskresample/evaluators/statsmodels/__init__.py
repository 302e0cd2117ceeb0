"""Refits a model of statsmodels, which holds its own data, on some of its rows. Nothing here imports statsmodels."""
