"""Forecasts of time and memory, from a few timed draws."""
