"""Tidiers for linearmodels. Importing a module registers its tidiers."""

from broompy.foreign.linearmodels import regression  # noqa: F401
