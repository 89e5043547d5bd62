"""Tidiers for lifelines."""
