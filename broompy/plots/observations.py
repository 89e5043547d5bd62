"""What no verb gives: a fit's untransformed predictors, and its response as it was modelled."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.generics import augment
from broompy.models.bootstrap import Bootstrap
from broompy.models.collections import FitCollection
from broompy.models.fits import Fit
from broompy.models.responses import modelled_levels
from broompy.tidiers.foreign.libraries import STATSMODELS, library_of


@dataclass(frozen=True)
class Observations:
    """The rows that a fit used. `frame` has any group keys and all that prediction needs."""

    frame: pd.DataFrame
    predictors: list[Hashable]
    response: Floats
    response_name: str
    weights: Floats | None = None
    formula: str = ""

    def is_made_factor(self, name: Hashable) -> bool:
        """Whether the formula reads a column's values as levels."""
        call = rf"\b(factor|ordered|character|C)\((Q\()?[`'\"]?{re.escape(str(name))}[`'\"]?[,)]"
        return bool(re.search(call, self.formula))


def check_in_memory(fit: Any) -> None:
    if isinstance(fit, Fit | FitCollection):
        fit.batch.sample.in_memory("This plot")


def unresampled(fit: Any) -> Any:
    return fit.original if isinstance(fit, Bootstrap) else fit


def observations_of(fit: Any) -> Observations:
    if isinstance(fit, Fit | FitCollection):
        return _of_regression(unresampled(fit))
    if library_of(fit) is STATSMODELS and hasattr(fit, "model"):
        return _of_statsmodels(fit.model)
    raise TypeError(
        f"This plot needs a fit from `lm`, `glm` or statsmodels, not {type(fit).__name__}. For "
        "another model, pass the frame that `augment` returns and name its columns."
    )


def predicted_means(fit: Any, **options: Any) -> pd.DataFrame:
    """Return `augment`'s table, with `.fitted` on the scale of the response."""
    return augment(fit, type_predict="response", **options)


def _of_regression(fit: Fit[Any] | FitCollection) -> Observations:
    sample, recipe = fit.batch.sample, fit.batch.design.recipe
    binding = sample.in_memory("This plot")
    used: Any = slice(None) if binding.kept is None else binding.kept
    needed = recipe.columns_of([*recipe.predictors, *recipe.offsets])
    columns = {name: binding.frame[name].array[used] for name in needed}
    if sample.keys is not None and binding.codes is not None:
        columns |= {name: key.array.take(binding.codes[used]) for name, key in sample.keys.items()}
    response, weights = (binding.tiles.vectors.get(name) for name in ("y", "weights"))
    on_kept_rows = binding.model_frame.on_kept_rows
    name = modelled_levels(fit.batch.design) or recipe.response.column_name
    return Observations(
        table(columns, binding.index),
        list(recipe.columns_of(recipe.predictors)),
        on_kept_rows(response),
        f"Proportion of {name[6:].split(',')[0]}" if name.startswith("cbind(") else name,
        None if weights is None else on_kept_rows(weights),
        recipe.terms.formula,
    )


def _of_statsmodels(model: Any) -> Observations:
    formula = getattr(model, "formula", None) or ""
    if formula:
        right_side, frame = formula.partition("~")[2], pd.DataFrame(model.data.frame)
        words = {name: rf"(?<![\w.]){re.escape(str(name))}(?![\w(])" for name in frame}
        frame = frame[[name for name, word in words.items() if re.search(word, right_side)]]
        if len(frame) != len(model.endog):
            frame = (
                frame.dropna() if not frame.index.is_unique else frame.loc[model.data.row_labels]
            )
        predictors = frame.columns.tolist()
    else:
        frame = pd.DataFrame(model.exog, columns=model.exog_names[: model.exog.shape[1]])
        predictors = frame.columns[np.ptp(model.exog, axis=0) > 0].tolist()
    name = model.endog_names
    return Observations(
        frame,
        predictors,
        np.asarray(model.endog, dtype=float),
        name if isinstance(name, str) else name[0],
        getattr(model, "data_weights", None),
        formula,
    )


def one_response(names: list[str]) -> str:
    if len(set(names)) > 1:
        raise ValueError(
            f"These models have different responses, {listing(dict.fromkeys(names))}, so they "
            "can't share an axis. Plot them separately."
        )
    return names[0]
