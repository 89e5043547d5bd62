"""How the verbs recognise the objects of lifelines."""

from broompy.dispatch import Library, has_fit_method


def _has_seen_no_events(x: object) -> bool:
    return has_fit_method(x) and not hasattr(x, "event_observed")


LIFELINES = Library("lifelines", is_unfitted=_has_seen_no_events, oldest="0.30")
