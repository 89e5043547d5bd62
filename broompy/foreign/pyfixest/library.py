"""How the verbs recognise the objects of pyfixest."""

from broompy.dispatch import Library


def _has_not_converged(x: object) -> bool:
    """GLMs and quantile regressions each have their own flag."""
    return not (getattr(x, "convergence", True) and getattr(x, "_has_converged", True))


PYFIXEST = Library("pyfixest", is_unconverged=_has_not_converged, oldest="0.50")
