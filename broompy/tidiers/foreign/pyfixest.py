"""Tidiers for pyfixest."""
