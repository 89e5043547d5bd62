"""What no verb gives: a fit's untransformed predictors, and its response as it was modelled."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.dispatch import library_of, takes_option
from broompy.formula.recipe import OFFSET
from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.generics import augment
from broompy.models.fit import Fit
from broompy.models.many import FitCollection
from broompy.models.multinom_batch import MultinomialBatch
from broompy.models.responses import describe_success
from broompy.numerics.tiles import multiply
from broompy.resampling.bootstrap import Bootstrap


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
        fit._model.sample.in_memory("This plot")


def check_has_one_mean(fit: Any) -> None:
    if isinstance(getattr(fit, "_model", None), MultinomialBatch):
        raise TypeError(
            "A multinomial model predicts several classes, not one value. "
            "Try `roc_curve`, `coefficients`, or `conf_mat` on the frame from `augment`."
        )


def unresampled(fit: Any) -> Any:
    return fit.original if isinstance(fit, Bootstrap) else fit


def observations_of(fit: Any) -> Observations:
    if isinstance(fit, Fit | FitCollection):
        return _of_regression(unresampled(fit))
    if getattr(library_of(fit), "name", "") == "statsmodels" and _has_predictors(fit):
        return _of_statsmodels(fit)
    raise TypeError(
        "This plot needs a fit from `lm`, `glm` or a statsmodels regression, not "
        f"{type(fit).__name__}. For another model, pass the frame that `augment` returns and "
        "name its columns."
    )


def _has_predictors(fit: Any) -> bool:
    return (
        getattr(getattr(fit, "model", None), "exog", None) is not None and np.ndim(fit.params) == 1
    )


def predicted_means(fit: Any, **options: Any) -> pd.DataFrame:
    """Return `augment`'s table, with `.fitted` on the scale of the response."""
    scale = {"type_predict": "response"} if takes_option(augment, fit, "type_predict") else {}
    return augment(fit, **scale, **options)


def _of_regression(fit: Fit[Any] | FitCollection) -> Observations:
    sample, recipe = fit._model.sample, fit._model.design.recipe
    binding = sample.in_memory("This plot")
    used: Any = slice(None) if binding.kept is None else binding.kept
    needed = recipe.columns_of([*recipe.predictors, *recipe.offsets])
    columns = {name: binding.frame[name].array[used] for name in needed}
    if sample.keys is not None and binding.codes is not None:
        columns |= {name: key.array.take(binding.codes[used]) for name, key in sample.keys.items()}
    response, weights = (binding.tiles.vectors.get(name) for name in ("y", "weights"))
    on_kept_rows = binding.model_frame.on_kept_rows
    name = describe_success(fit._model.design) or recipe.response.column_name
    return Observations(
        table(columns, binding.index),
        list(recipe.columns_of(recipe.predictors)),
        on_kept_rows(response),
        f"Proportion of {name[6:].split(',')[0]}" if name.startswith("cbind(") else name,
        None if weights is None else on_kept_rows(weights),
        recipe.terms.formula,
    )


def _of_statsmodels(fit: Any) -> Observations:
    from broompy.foreign.statsmodels.adopted.engines import names_read
    from broompy.foreign.statsmodels.adopted.regression import Regression

    regression = Regression(fit)
    model, rows = regression.model, regression.observations
    if rows.columns.engine is None:
        frame = table({c.source: model.exog[:, c.position] for c in rows.columns.members if c.term})
    elif rows.frame is None:
        raise ValueError("The data has changed since statsmodels fitted this model. Fit it again.")
    else:
        read = dict.fromkeys(name for code in rows.columns.variables for name in names_read(code))
        frame = rows.frame[[name for name in read if name in rows.frame]]
        frame = frame if rows.kept is None else frame.take(rows.kept)
    predictors = frame.columns.tolist()
    if rows.offset is not None:
        frame = frame.assign(**{OFFSET: rows.offset})
    name, weights = rows.response_label, regression.weights
    if isinstance(model.endog_names, list):  # Two columns of counts, or the dummies of two levels.
        name = f"Proportion of {model.endog_names[0]}"
        weights = multiply(weights, getattr(model, "n_trials", None))
    response, formula = np.asarray(model.endog, float), getattr(model, "formula", None) or ""
    return Observations(frame, predictors, response, name, weights, str(formula))


def one_response(names: list[str]) -> str:
    if len(set(names)) > 1:
        raise ValueError(
            f"These models have different responses, {listing(dict.fromkeys(names))}, so they "
            "can't share an axis. Plot them separately."
        )
    return names[0]
