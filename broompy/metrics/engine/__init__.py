"""What the metrics share: reading their input, accumulating rows, and laying out the result."""
