"""Tidiers for SciPy. They report what a result holds, which never includes a test's name."""

from broompy.foreign.scipy import estimates, hypotheses  # noqa: F401
