"""How the verbs recognise the objects of SciPy."""

from broompy.dispatch import Library

SCIPY = Library("scipy")
