"""Tidiers for scikit-learn."""
