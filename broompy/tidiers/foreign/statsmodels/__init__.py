"""Tidiers for statsmodels."""
