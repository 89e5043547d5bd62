"""Tidiers for SciPy."""
