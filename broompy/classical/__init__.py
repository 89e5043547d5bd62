"""R's classical tests, with R's defaults and output."""

from broompy.classical import tidiers  # noqa: F401
