"""R's classical tests, with R's defaults and output."""
