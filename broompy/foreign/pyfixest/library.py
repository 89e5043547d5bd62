"""How the verbs recognise the objects of pyfixest."""

from broompy.dispatch import Library

PYFIXEST = Library("pyfixest")
