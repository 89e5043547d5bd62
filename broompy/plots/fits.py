"""Ask any fit for what the plots draw, through the verbs and the seam for models."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal

import pandas as pd

from broompy.arguments import listing
from broompy.dispatch import takes_option
from broompy.generics import augment
from broompy.models.observed import ObservedRows
from broompy.models.scales import Scale, response_scale
from broompy.models.verbs import Fitted, model_of
from broompy.resampling.replicates import Replicates
from broompy.results import Collection

ResponseType = Literal["response"] | None


def unresampled(x: Any) -> Any:
    return x.original if isinstance(x, Replicates) else x


def key_names(x: object) -> list[Hashable]:
    return x.key_frame.columns.tolist() if isinstance(x, Collection) else []


def check_rows(fit: object, purpose: str) -> None:
    """Refuse a fit whose rows are on disk, or that has no one mean for each."""
    if isinstance(fit, Fitted):
        model = model_of(fit, purpose)
        model.sample.in_memory(f"`{purpose}`")
        if model.outcomes:
            raise TypeError(
                f"`{purpose}` needs one fitted value for each row, and this model predicts several "
                "classes. Try `calibration`, `roc_curve` or `coefficients`."
            )


def predicted_means(fit: object, **options: Any) -> pd.DataFrame:
    """Return `augment`'s table, with `.fitted` on the scale of the response."""
    scale: Any = {"type_predict": "response"} if takes_option(augment, fit, "type_predict") else {}
    return augment(fit, **scale, **options)


def scale_to_undo(fit: object, type: ResponseType) -> Scale | None:
    """Return the transformation of the response, such as its log, if it is to be undone."""
    return response_scale(model_of(fit, 'type="response"')) if type else None


def response_name(seen: ObservedRows, scale: Scale | None) -> str:
    return str(scale.column) if scale else seen.response_name


def one_response(names: Iterable[str]) -> str:
    first, *others = distinct = dict.fromkeys(names)
    if others:
        raise ValueError(
            f"These models have different responses, {listing(distinct)}, so they can't share an "
            "axis. Plot them separately."
        )
    return first
