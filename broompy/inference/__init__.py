"""Tests and checks on fitted regressions."""
