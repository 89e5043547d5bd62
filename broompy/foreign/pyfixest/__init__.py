"""Tidiers for pyfixest. Importing a module registers its tidiers."""

from broompy.foreign.pyfixest import regression  # noqa: F401
