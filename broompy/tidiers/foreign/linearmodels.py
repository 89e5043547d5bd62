"""Tidiers for linearmodels."""
