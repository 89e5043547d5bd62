"""`emmeans` and `emtrends`: a model's means and slopes, averaged over a reference grid."""

import functools
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack, overload

import numpy as np
import pandas as pd

from broompy.arguments import listing, strict
from broompy.conditions import collected_warnings, quietly
from broompy.formula.model_frame import OFFSET
from broompy.formula.syntax import Name, names_in
from broompy.formula.terms import read_terms
from broompy.formula.values import Numbers, is_packed
from broompy.frames.columns import as_numbers
from broompy.frames.typing import Floats
from broompy.inference.combinations import Combinations, for_each_fit, shifted
from broompy.inference.marginal_means import GroupedMeans, MarginalMeans
from broompy.inference.nesting import Nests, cell_shares, find_nests
from broompy.inference.reference_grid import (
    Grid,
    Spread,
    average,
    check_variables,
    frequencies,
    reference_grid,
    spreads_of,
)
from broompy.inference.results import covariance_notes
from broompy.models.base import Model
from broompy.models.covariance import CovarianceOptions
from broompy.models.scales import prediction_scale
from broompy.models.verbs import model_of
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
    nesting: Literal["auto"] | None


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
    nesting
        By default, a factor whose levels each belong to one level of another, or that the formula
        nests as in `a / b`, is shown and averaged within that one. None crosses them regardless.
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
        return for_each_fit(GroupedMeans, fit, emmeans, specs, type=type, **options)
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

    `var` is a column, or a function of one that the formula has, such as "log(x)". The slopes
    are on the model's own scale, without its offset. The other arguments are those of `emmeans`.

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
        return for_each_fit(GroupedMeans, fit, emtrends, specs, var=var, **options)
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
    nesting: str | None = "auto",
    **covariance: Any,
) -> MarginalMeans:
    if not isinstance(at, Mapping | None):
        raise TypeError(f'`at` must be a dict such as `{{"x": [1, 2]}}`, not {type(at).__name__}.')
    spreads, design, at = spreads_of(model), model.design, at or {}
    grid, robust = reference_grid(spreads, at), model.with_covariance(**covariance)
    outcomes = {design.response.column_name: pd.Series(model.outcomes)} if model.outcomes else {}
    named, by = _read_specs(specs, by, [n for n in (*grid.axes, *outcomes) if n != OFFSET])
    for response in outcomes.keys() - {*named, *by}:
        raise ValueError(
            f"The chances of all classes average to one number. Name `{response}` too, as in "
            f'`"~ {next(iter(named), "1")} | {response}"`.'
        )
    factors = [n for n, s in spreads.items() if s.is_factor or (s.levels and n not in at)]
    counts = frequencies(model, grid, factors if factors[1:] or weights else [])
    nests = find_nests(grid, counts, model.design) if nesting else {}
    shown, by = _with_nests(named, by, nests)
    kept = [name for name in shown if name not in outcomes]
    shares = cell_shares(grid, counts, nests, kept, weights == "proportional")
    lines_at = _trend(model, slope_of, spreads) if slope_of else functools.partial(_means, model)
    count, width = max(len(model.outcomes), 1), 1 + model.estimates.shape[1]
    places, sums = average(lines_at, grid, kept, shares, count * width)

    result = Grid({name: _as_shown(grid.axes[name], spreads[name]) for name in kept} | outcomes)
    places = (places[:, None] + len(result) // count * np.arange(count)).ravel()
    order = np.argsort(result.places(shown, places))
    found = Combinations.of(robust, sums.reshape(-1, width)[order])
    over = {name: values for name, values in grid.axes.items() if name not in kept}
    if slope_of and design.offsets:
        found = _with_offset(found, 0)
    elif design.offsets == [OFFSET] and at.keys() <= model.inputs.keys():
        found = _with_offset(found, offset := _mean_offset(model))
        over = {n: v for n, v in over.items() if n in model.inputs}
        over["offset"] = pd.Series([offset])
    cells = result.frame(places[order])[shown]
    cells = cells if named else cells.assign(**{"1": "overall"})[["1", *shown]]
    return MarginalMeans(
        f"Marginal means: {model.formula}",
        cells,
        by,
        pd.factorize(result.places(by, places[order]))[0],
        found,
        functools.partial(_degrees_of_freedom, model),
        _grid_notes(robust, over, named, nests, weights),
    )


def _with_nests(
    named: Sequence[str], by: Sequence[str], nests: Nests
) -> tuple[list[str], tuple[str, ...]]:
    """A nested factor brings those that it is nested in, and they come first in the table."""

    def outers(names: Sequence[str]) -> list[str]:
        return [outer for name in names for outer in nests.get(name, ())]

    inners = [name for name in (*named, *by) if name in nests]
    shown = dict.fromkeys([*inners, *outers(inners), *named, *by])
    return list(shown), tuple(dict.fromkeys([*outers(by), *by]))


def _means(model: Model, cells: pd.DataFrame) -> Floats:
    """Return, for each cell, each outcome's prediction followed by its gradient."""
    values, gradient = model.linearise(cells)
    if not model.outcomes:
        return np.column_stack([values[0], gradient])
    is_estimable = Combinations(model, values[0], gradient).is_estimable
    means, slopes = model.means(np.where(is_estimable, values, np.nan))
    gradient = np.einsum("opr,rc->ropc", slopes, gradient).reshape(*means.T.shape, -1)
    return np.dstack([means.T, gradient]).reshape(len(cells), -1)


def _trend(
    model: Model, var: str, spreads: Mapping[str, Spread]
) -> Callable[[pd.DataFrame], Floats]:
    design = model.design
    functions = {
        label: read[0]
        for label in design.predictors
        if len(read := design.columns_of([label])) == 1 and label not in model.design.levels
    }
    check_variables("var", [var], list(model.inputs | functions))
    name = var if var in model.inputs else functions[var]
    if (spread := spreads[name]).is_factor:
        raise ValueError(f"`{name}` is a factor, so it has no slope. Use `emmeans`.")
    step = _TREND_STEP * spread.range

    def position(cells: pd.DataFrame) -> Floats:
        values = model.sample.new_rows()(cells).model_frame.values[var]
        if not isinstance(values, Numbers):
            raise ValueError(f"`{var}` has several columns. Pass the one that it reads, `{name}`.")
        return values.values[:, None]

    def slopes(cells: pd.DataFrame) -> Floats:
        later = cells.assign(**{name: shifted(cells[name], step)})
        before = _means(model, cells)
        with collected_warnings():  # The step may cross a spline's last knot.
            run = step if var == name else position(later) - position(cells)
            return (_means(model, later) - before) / run

    return slopes


def _as_shown(values: pd.Series, spread: Spread) -> pd.Series:
    """Text is a factor, and a number stays one even where the formula makes it a factor."""
    if spread.is_factor and spread.first.dtype.kind in "OU":
        return pd.Series(pd.Categorical.from_codes(range(len(values)), values.tolist()))
    return values


def _with_offset(found: Combinations, offset: float) -> Combinations:
    return replace(found, values=found.gradient @ np.nan_to_num(found.model.estimates[0]) + offset)


def _mean_offset(model: Model) -> float:
    """An offset that isn't in the formula has no place in the grid, and stands at its mean."""
    totals: Any = model.sample.reduce(
        lambda rows: np.array([rows.vector("offset").sum(), len(rows.model_frame)]), operator.add
    )
    return float(totals[0] / totals[1])


def _degrees_of_freedom(model: Model, gradient: Floats) -> Floats:
    """emmeans keeps the model's own under any covariance."""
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
    named: Sequence[str],
    nests: Nests,
    weights: str | None,
) -> tuple[str, ...]:
    notes = [f"`{name}` is nested in {listing(outers)}." for name, outers in nests.items()]
    design = model.design
    if averaged := [name for name, values in over.items() if len(values) > 1]:
        notes.append(
            f"Averaged over {listing(averaged, most=10)}, with {weights or 'equal'} weights."
        )
    if held := [_held(name, values) for name, values in over.items() if len(values) == 1]:
        notes.append(f"Held at {listing(held, most=10, form='{}')}.")
    for term in design.terms.terms:
        read = set(design.columns_of(design.terms.variables[i].label for i in term.variables))
        if len(term.variables) > 1 and read & set(named) and read & (set(averaged) - set(nests)):
            notes.append(f"The model has `{term.label}`, so these averages may hide differences.")
            break
    return (*notes, *covariance_notes(model))


def _held(name: str, value: pd.Series) -> str:
    if is_packed(value):
        return f"the means of `{name}`"
    if value.dtype.kind != "f":
        return f"`{name}` = {value.iloc[0]}"
    number = as_numbers(value, name)[0]
    return f"`{name}` = {number:{',.0f' if 99_999 < abs(number) < 1e15 else '.5g'}}"


def _scale_note(model: Model) -> tuple[str, ...]:
    response = model.design.response
    if model.link.name != "identity":
        return (f"On the {model.link.name} scale, not the response's.",)
    return () if isinstance(response.node, Name) else (f"On the scale of `{response.label}`.",)
