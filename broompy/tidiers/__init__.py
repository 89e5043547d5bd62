"""Tidiers: each takes numbers from a model and names them as broom does."""
