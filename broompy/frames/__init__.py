"""From the data that callers have to plain arrays, and from arrays back to DataFrames."""
