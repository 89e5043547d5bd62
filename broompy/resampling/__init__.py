"""Splits, resamples and refits, drawn with R's random numbers."""
