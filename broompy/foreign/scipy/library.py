"""How the verbs recognise the objects of SciPy."""

from broompy.dispatch import Library


def _has_failed(x: object) -> bool:
    """An optimiser's result, or a distribution's fit, says so itself."""
    return not getattr(x, "success", True)


SCIPY = Library("scipy", is_unconverged=_has_failed)
