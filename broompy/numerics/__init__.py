"""Numerical methods, which see only arrays. The leading axis is a batch of separate problems."""
