"""Read fits, results and tidy frames into the estimates that a plot shows as dots."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from broompy.dispatch import takes_option
from broompy.display.cells import label_of, labels_of
from broompy.frames.tables import as_frame
from broompy.frames.typing import ColumnLike, Floats
from broompy.generics import tidy
from broompy.models.fit import Fit
from broompy.models.verbs import Fitted, model_of
from broompy.plots.fits import key_names
from broompy.plots.series import is_frame, models_by_name, named_models
from broompy.resampling.replicates import Replicates
from broompy.results import Collection
from broompy.tables.estimates import USUAL_LEVEL, ModelEstimates, read_estimates
from broompy.tables.options import ChosenNames, OneOrEach, flags_for_each
from broompy.tables.term_rows import TermRow, context_names, term_rows

MOST_ROWS = 150
LIMITS = ("conf.low", "estimate", "conf.high")
_MEANS, _EQUATIONS = "Marginal mean", "Left side less right"
_HEADINGS = {"prob": "Probability", "rate": "Rate", "response": _MEANS}


class EstimateOptions(TypedDict, total=False):
    """`coefficients` describes these."""

    conf_level: float
    exponentiate: OneOrEach[bool]
    ratios: OneOrEach[bool]
    vcov: OneOrEach[str | Floats | pd.DataFrame | None]
    cluster: OneOrEach[str | ColumnLike | None]
    tidy_options: OneOrEach[Mapping[str, Any]] | Mapping[str, Any] | None


def estimates_of(
    x: object, conf_int: OneOrEach[bool], ratios: OneOrEach[bool] = False, **options: Any
) -> list[ModelEstimates]:
    """Each has limits if they are wanted and known, and in `heading` what its estimates are."""
    several, level = models_by_name(x), options.get("conf_level", USUAL_LEVEL)
    named = {name: _with_coefficients(model) for name, model in (several or {"": x}).items()}
    wanted = flags_for_each("conf_int", conf_int, list(named), True)
    are_ratios = flags_for_each("ratios", ratios, list(named))
    asked = [
        flag and _takes_level(model) for flag, model in zip(wanted, named.values(), strict=True)
    ]
    read = read_estimates(named if several else [*named.values()], conf_int=asked, **options)
    finished = []
    for each in read:
        at = each.position
        each = _named_rows(replace(each, is_ratio=each.is_ratio or are_ratios[at]))
        if not wanted[at]:
            each = replace(each, table=each.table.drop(columns=[*LIMITS[::2]], errors="ignore"))
        elif "conf.low" in each.table and not asked[at] and level != USUAL_LEVEL:
            raise ValueError(
                "These intervals are drawn as they stand. Give `conf_level` to the function that "
                "made them, such as `tidy`."
            )
        finished.append(replace(each, conf_level=level if asked[at] else None))
    return finished


def _with_coefficients(x: object) -> object:
    """A fit whose table is not of coefficients, such as an analysis of variance, still has them."""
    if isinstance(x, Fitted) and not _takes_level(x):
        model = model_of(x, "coefficients")
        return Fit(model) if model.sample.keys is None else Fitted(model)
    return as_frame(x) if is_frame(x) else x


def _takes_level(x: object) -> bool:
    one = named_models(x)[0].model if isinstance(x, Collection) else x
    return isinstance(one, Replicates) or (
        not is_frame(one) and takes_option(tidy, one, "conf_int")
    )


def _named_rows(model: ModelEstimates) -> ModelEstimates:
    """Marginal means have no terms, and the equations of a joint test have two sides."""
    table, heading = model.table, str(model.heading)
    quantity = f"Slope of {heading[:-6]}" if heading.endswith(".trend") else _HEADINGS.get(heading)
    names = table.columns.tolist()
    if "term" not in names[: names.index("estimate")]:
        cells = context_names([model])
        own = [name for name in cells if name not in key_names(model.model)] or cells
        if own:
            prefix = f"{own[0]} = " * (own[0] != "1")  # That is the name for no variable.
            terms = [prefix + label for label in labels_of(table[own[0]])]
            table = table.drop(columns=[own[0], "term"])
            table.insert(len(cells) - 1, "term", terms)
            quantity = quantity or (_MEANS if "df" in table else None)
    elif "null.value" in table and "contrast" not in table:
        # Several equations share one p-value, which is not that of any of their rows.
        table = table.drop(columns=["p.value"] * (len(table) > 1), errors="ignore")
        table = table.assign(term=table["term"] + " = " + table["null.value"].map(label_of))
        quantity = _EQUATIONS
    return replace(model, table=table, heading=quantity or model.quantity)


def null_of(models: Sequence[ModelEstimates]) -> float | None:
    """Return the value that stands for no effect. Means have none."""
    if all(model.heading in _HEADINGS.values() for model in models):
        return None
    return 1 if models[0].is_ratio else 0


def quantity_of(models: Sequence[ModelEstimates]) -> str:
    first, *others = {str(model.heading) for model in models}
    name = first if not others else "Ratio" if models[0].is_ratio else "Estimate"
    return "Odds ratio" if name == "OR" else name


def interval_of(models: Sequence[ModelEstimates]) -> str:
    """Return "95% interval", or less if less is known."""
    levels = {model.conf_level for model in models if "conf.low" in model.table}
    if len(levels) != 1 or (level := levels.pop()) is None:
        return "interval" if any("conf.low" in model.table for model in models) else ""
    return f"{100 * level:g}% interval"


def shown_rows(
    models: Sequence[ModelEstimates], terms: ChosenNames, intercept: bool, **options: Any
) -> list[TermRow]:
    """Leave out the intercept and variance components, unless they are named or all there is."""
    if terms is not None:
        return term_rows(models, terms=terms, **options)
    rows = [row for row in term_rows(models, intercept=intercept, **options) if not row.is_random]
    return rows or term_rows(models, intercept=True, **options)


def check_row_count(count: int) -> None:
    if not 0 < count <= MOST_ROWS:
        raise ValueError(
            f"There are {count:,} rows to draw, and a plot can show from 1 to {MOST_ROWS}. "
            "Choose some with `terms=`."
        )


def limits_of(model: ModelEstimates) -> Floats:
    """Return a row of low, middle and high ends for each estimate."""
    values = np.column_stack([model.numbers(name) for name in LIMITS])
    if model.is_ratio and (values[:, 1] < 0).any():
        raise ValueError("Some estimates are negative, so they are not ratios. Use `exponentiate`.")
    return values
