"""`emmeans` and `emtrends`: a model's means and slopes, averaged over a reference grid."""

import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack, overload

import numpy as np
import pandas as pd

from broompy.arguments import listing, strict
from broompy.conditions import collected_warnings, quietly
from broompy.formula.recipe import OFFSET
from broompy.formula.syntax import Name, names_in
from broompy.formula.terms import read_terms
from broompy.frames.columns import as_numbers
from broompy.frames.typing import Floats
from broompy.inference.combinations import Combinations, for_each_fit, shifted
from broompy.inference.marginal_means import GroupedMeans, MarginalMeans
from broompy.inference.reference_grid import (
    average,
    axes_of,
    check_variables,
    crossed,
    frequencies,
    spreads_of,
)
from broompy.models.base import Model
from broompy.models.covariance import CovarianceOptions
from broompy.models.fit import model_of
from broompy.models.scales import prediction_scale
from broompy.results import Collection

Specs = str | Sequence[str]

# What emmeans calls a family's mean, and the families whose estimated dispersion it takes as known.
_MEAN_NAMES = {r"(?<!negative_)binomial": "prob", "poisson": "rate", "": "response"}
_NORMAL_TESTS = ("quasibinomial", "quasipoisson", "inverse_gaussian", "negative_binomial")
# A trend is the rise over this share of the covariate's range.
_TREND_STEP = 0.001


class GridOptions(CovarianceOptions, total=False):
    """`emmeans` describes these."""

    by: Specs | None
    at: Mapping[str, object] | None
    weights: Literal["equal", "proportional"] | None


@overload
def emmeans(  # type: ignore[overload-overlap]
    fit: Collection[Any],
    specs: Specs,
    *,
    type: Literal["link", "response"] = ...,
    **options: Unpack[GridOptions],
) -> GroupedMeans: ...
@overload
def emmeans(
    fit: object,
    specs: Specs,
    *,
    type: Literal["link", "response"] = ...,
    **options: Unpack[GridOptions],
) -> MarginalMeans: ...
@strict
def emmeans(
    fit: object,
    specs: Specs,
    *,
    type: Literal["link", "response"] = "link",
    **options: Unpack[GridOptions],
) -> MarginalMeans | GroupedMeans:
    """Estimate a model's mean at each level of some variables, as the emmeans package does.

    The model predicts every combination of its factors' levels, with each covariate at its mean,
    and those predictions are averaged over the variables that aren't named.

    Parameters
    ----------
    fit
        Any fit of broompy's, a collection of them, or a statsmodels regression.
    specs, by
        The variables, as in `"~ a"`, `"~ a * b"` or `"~ a | b"`, or their names. Contrasts are made
        within each level of those after the bar, or in `by`.
    type
        "response" turns the means back through the link or a response such as `log(y)`. Their
        contrasts are then ratios, after a log or a logit.
    at
        Values to use in place of a covariate's mean or a factor's levels.
    weights
        "equal", the default, or "proportional" to how often the levels occur in the data.
    vcov, cluster, lag, adjust
        A robust covariance, as for `tidy`.

    Returns
    -------
    MarginalMeans
        `tidy` gives the means, and `.pairs()` and `.contrast()` compare them.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> fit = lm("body_mass_g ~ species + sex", datasets.penguins())
    >>> emmeans(fit, "~ sex").tidy().iloc[:, :3].round(1)
          sex  estimate  std.error
    0  female    3840.6       25.3
    1    male    4508.2       25.1
    """
    if isinstance(fit, Collection):
        return for_each_fit(
            fit, lambda one: emmeans(one, specs, type=type, **options), GroupedMeans
        )
    model = model_of(fit, "emmeans")
    means = _on_grid(model, specs, None, **options)
    if model.outcomes:
        return replace(means, _heading="prob")
    if type == "link":
        return replace(means, _notes=(*means._notes, *_scale_note(model)))
    if not (scale := prediction_scale(model)):
        return means
    heading = next(name for pattern, name in _MEAN_NAMES.items() if re.search(pattern, model.kind))
    note = f"Turned back from the {scale.name} scale, on which tests and limits are made."
    return replace(means, _heading=heading, _scale=scale, _notes=(*means._notes, note))


@overload
def emtrends(  # type: ignore[overload-overlap]
    fit: Collection[Any], specs: Specs, *, var: str, **options: Unpack[GridOptions]
) -> GroupedMeans: ...
@overload
def emtrends(
    fit: object, specs: Specs, *, var: str, **options: Unpack[GridOptions]
) -> MarginalMeans: ...
@strict
def emtrends(
    fit: object, specs: Specs, *, var: str, **options: Unpack[GridOptions]
) -> MarginalMeans | GroupedMeans:
    """Estimate the slope of the covariate `var` at each level of some variables.

    The slopes are on the model's own scale. The other arguments are those of `emmeans`.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> fit = lm("mpg ~ wt * factor(am)", datasets.mtcars())
    >>> emtrends(fit, "~ am", var="wt").tidy().iloc[:, :3].round(2)
       am  wt.trend  std.error
    0   0     -3.79       0.79
    1   1     -9.08       1.21
    """
    if isinstance(fit, Collection):
        return for_each_fit(fit, lambda one: emtrends(one, specs, var=var, **options), GroupedMeans)
    model = model_of(fit, "emtrends")
    trends = _on_grid(model, specs, var, **options)
    notes = (*trends._notes, *(() if model.outcomes else _scale_note(model)))
    title = f"Slopes of {var}: {model.formula}"
    return replace(trends, _title=title, _heading=f"{var}.trend", _notes=notes)


@quietly
def _on_grid(
    model: Model,
    specs: Specs,
    slope_of: str | None,
    by: Specs | None = None,
    at: Mapping[str, object] | None = None,
    weights: str | None = None,
    **covariance: Any,
) -> MarginalMeans:
    if not isinstance(at, Mapping | None):
        raise TypeError(f'`at` must be a dict such as `{{"x": [1, 2]}}`, not {type(at).__name__}.')
    spreads, response = spreads_of(model), model.design.recipe.response.column_name
    axes = axes_of(spreads, at or {})
    shown = axes | ({response: pd.Series(model.outcomes)} if model.outcomes else {})
    named, by = _read_specs(specs, by, [name for name in shown if name != OFFSET])
    if model.outcomes and response not in (*named, *by):
        raise ValueError(
            f"The chances of all classes average to one number. Name `{response}` too, as in "
            f'`"~ {next(iter(named), "1")} | {response}"`.'
        )
    kept = {name: axes[name] for name in (*named, *by) if name in axes}
    counted = {n for n, s in spreads.items() if s.is_factor or (s.levels and n not in (at or {}))}
    factors = {name: values for name, values in axes.items() if name in counted - kept.keys()}
    over = factors | {name: values for name, values in axes.items() if name not in kept}
    shares = np.ones(math.prod(map(len, over.values())))
    if weights == "proportional":
        shares = np.resize(frequencies(model, factors), len(shares))
    robust = model.with_covariance(**covariance)
    found = average(robust, over, kept, shares)
    if slope_of is not None:
        check_variables("var", [slope_of], list(model.inputs))
        if (spread := spreads[slope_of]).is_factor:
            raise ValueError(f"`{slope_of}` is a factor, so it has no slope. Use `emmeans`.")
        step = _TREND_STEP * (spread.high - spread.low)
        moved = [
            {n: shifted(v, step) if n == slope_of else v for n, v in own.items()}
            for own in (over, kept)
        ]
        with collected_warnings():  # The step may cross a spline's last knot.
            later = average(robust, moved[0], moved[1], shares)
        rise = later.values - found.values, later.gradient - found.gradient
        found = Combinations(robust, rise[0] / step, rise[1] / step)
    elif model.design.recipe.offsets == [OFFSET] and not model.outcomes:
        found = _at_mean_offset(found)
    if model.outcomes:  # They were the slowest axis.
        sizes = {name: len(shown[name]) for name in (*kept, response)}
        order = np.arange(len(found.values)).reshape([*sizes.values()], order="F")
        order = order.transpose([[*sizes].index(name) for name in (*named, *by)]).ravel("F")
        found = Combinations(robust, found.values[order], found.gradient[order])
    cells = crossed({name: shown[name] for name in (*named, *by)})
    for name in cells.columns.intersection([n for n, s in spreads.items() if s.is_factor]):
        cells[name] = _as_shown(cells[name], spreads[name].first)
    cells = cells if named else cells.assign(**{"1": "overall"})[["1", *by]]
    notes = _grid_notes(model, over, [*named], weights, robust)
    title = f"Marginal means: {model.formula}"
    return MarginalMeans(title, cells, by, found, _DegreesOfFreedom(model), notes)


def _as_shown(values: pd.Series, first: pd.Series) -> pd.Series:
    """Text is a factor, and a number stays one even where the formula makes it a factor."""
    return values.astype("category") if first.dtype.kind in "OU" else values


def _at_mean_offset(found: Combinations) -> Combinations:
    """An offset that isn't in the formula has no place in the grid, and stands at its mean."""
    totals: Any = found.model.sample.reduce(
        lambda rows: np.array([rows.vector("offset").sum(), len(rows.model_frame)]), operator.add
    )
    values = found.gradient @ np.nan_to_num(found.model.estimates[0])
    return replace(found, values=values + totals[0] / totals[1])


class _DegreesOfFreedom:
    """emmeans keeps the model's own under any covariance."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __call__(self, gradient: Floats) -> Floats:
        model = self.model
        if model.outcomes:
            return np.full(len(gradient), float(np.isfinite(model.estimates).sum()))
        if model.kind in _NORMAL_TESTS:
            return np.full(len(gradient), np.inf)
        return model.degrees_of_freedom(gradient)


def _read_specs(
    specs: Specs, by: Specs | None, known: list[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    def names(option: str, given: Any) -> tuple[str, ...]:
        if isinstance(given, str) and given not in known:
            variables = read_terms(f"~ {given.strip().removeprefix('~')}", ()).variables
            given = [name for variable in variables for name in names_in(variable.node)]
        found = (given,) if isinstance(given, str) else tuple(given or ())
        check_variables(option, found, known)
        return found

    if isinstance(specs, str) and specs not in known:
        if contrast := re.match(r"\s*([\w.]+)\s*~(.*)", specs, re.S):
            raise ValueError(
                f'`specs` has nothing left of `~`. Write `"~{contrast[2]}"`, and call '
                f'`.contrast("{contrast[1]}")` on the result.'
            )
        specs, *after = re.split(r"\|(?=(?:[^`]*`[^`]*`)*[^`]*$)", specs, maxsplit=1)
        if after and by is not None:
            raise ValueError("Name the `by` variables after `|` or in `by=`, not in both.")
        by = after[0] if after else by
    grouping = names("by", by)
    return tuple(name for name in names("specs", specs) if name not in grouping), grouping


def _grid_notes(
    model: Model,
    over: Mapping[str, pd.Series],
    named: list[str],
    weights: str | None,
    robust: Model,
) -> tuple[str, ...]:
    notes, recipe = [], model.design.recipe
    if averaged := [name for name, values in over.items() if len(values) > 1]:
        notes.append(
            f"Averaged over {listing(averaged, most=10)}, with {weights or 'equal'} weights."
        )
    if held := [_held(name, values) for name, values in over.items() if len(values) == 1]:
        notes.append(f"Held at {listing(held, most=10, form='{}')}.")
    for term in recipe.terms.terms:
        read = set(recipe.columns_of(recipe.terms.variables[i].label for i in term.variables))
        if len(term.variables) > 1 and read & set(named) and read & set(averaged):
            notes.append(f"The model has `{term.label}`, so these averages may hide differences.")
            break
    return (*notes, *([f"With the {robust.stated.name} covariance."] if robust.stated else []))


def _held(name: str, value: pd.Series) -> str:
    is_number = value.dtype.kind == "f"
    return f"`{name}` = {f'{as_numbers(value, name)[0]:.5g}' if is_number else value.iloc[0]}"


def _scale_note(model: Model) -> tuple[str, ...]:
    response = model.design.recipe.response
    if model.link.name != "identity":
        return (f"On the {model.link.name} scale, not the response's.",)
    return () if isinstance(response.node, Name) else (f"On the scale of `{response.label}`.",)
