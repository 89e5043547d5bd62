"""Fitted models: a design, the numbers that the numerics found for it, and nothing mutable."""
