"""`avg_slopes`: how much the response changes with each variable, on average over the rows."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack, overload

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import check_level, strict
from broompy.conditions import collected_warnings, quietly
from broompy.display import Display
from broompy.formula.model_frame import OFFSET
from broompy.formula.values import is_packed
from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.groups import check_key_names, group_by_columns
from broompy.frames.levels import level_label
from broompy.frames.tables import table
from broompy.frames.typing import Floats, Integers
from broompy.inference.combinations import (
    CELLS_AT_ONCE,
    MOST_NUMBERS,
    Combinations,
    for_each_fit,
    shifted,
)
from broompy.inference.reference_grid import Spread, check_variables, spreads_of
from broompy.inference.results import covariance_notes
from broompy.models.base import Linearised, Model
from broompy.models.binding import Binding
from broompy.models.clusters import Clusters, united
from broompy.models.covariance import CovarianceOptions
from broompy.models.responses import describe_success
from broompy.models.verbs import model_of
from broompy.numerics.distributions import critical_value, two_sided_p
from broompy.parallel import in_threads
from broompy.results import Collection, Looped, Result

MOST_LEVELS = 500
# A derivative is the rise over this share of the variable's range, centred on each row.
_STEP = 1e-4
_SLOPE = "dY/dX"


class Effect(NamedTuple):
    """A slope over a step between `steps`, or a change from the first of `levels` to each other."""

    name: str
    steps: tuple[float, float] = (0, 0)
    levels: pd.Series | None = None

    @property
    def contrasts(self) -> list[str]:
        if self.levels is None:
            return [_SLOPE]
        first, *others = map(level_label, self.levels.tolist())
        return [f"{level} - {first}" for level in others]


@dataclass(frozen=True, eq=False, repr=False)
class AverageSlopes(Result):
    """What `avg_slopes` returns."""

    _cells: pd.DataFrame
    _estimates: Combinations

    @strict
    @quietly
    def tidy(self, *, conf_int: bool = True, conf_level: float = 0.95) -> pd.DataFrame:
        """Return a row per slope or difference, with z tests and limits by the delta method."""
        values, errors = self._estimates.estimates.copy(), self._estimates.errors.copy()
        statistics = values / errors
        columns = {"estimate": values, "std.error": errors, "statistic": statistics}
        columns["p.value"] = two_sided_p(statistics, np.inf)
        columns["s.value"] = -np.log2(columns["p.value"])
        margins = critical_value(check_level(conf_level), np.inf) * errors
        if conf_int:
            columns |= {"conf.low": values - margins, "conf.high": values + margins}
        check_key_names(self._cells, columns)
        cells = {name: values.array.copy() for name, values in self._cells.items()}
        return table(self._estimates.level_column | cells | columns)

    def _display(self) -> Display:
        model = self._estimates.model
        response = model.design.response.label
        mean = "each class's chance" if model.outcomes else describe_success(model.design)
        notes = [
            f"Changes in {mean or f'the mean of `{response}`'}, averaged over the rows used. "
            f"{_SLOPE} is per unit of the variable.",
            *covariance_notes(model),
            "95% confidence limits.",
        ]
        shown = self.tidy().drop(columns="s.value")
        return Display(f"Average slopes: {model.formula}", shown, notes)


class SlopeOptions(CovarianceOptions, total=False):
    """`avg_slopes` describes these."""

    variables: str | Sequence[str] | None
    by: str | Sequence[str] | None


@overload
def avg_slopes(fit: Collection[Any], **options: Unpack[SlopeOptions]) -> Looped[AverageSlopes]: ...  # type: ignore[overload-overlap]
@overload
def avg_slopes(fit: object, **options: Unpack[SlopeOptions]) -> AverageSlopes: ...
@strict
@quietly
def avg_slopes(
    fit: object,
    *,
    variables: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    **covariance: Unpack[CovarianceOptions],
) -> AverageSlopes | Looped[AverageSlopes]:
    """Average each variable's effect on the response over the rows, as marginaleffects does.

    A number gets its derivative. A factor, a flag or a column of 0 and 1 gets the difference of
    each level from the first. Both are on the scale of the response, and take in every term that
    reads the variable.

    Parameters
    ----------
    fit
        Any fit of broompy's, a collection of them, or a statsmodels regression.
    variables
        The columns whose effects are wanted. By default, all that the formula reads.
    by
        Columns of the data. The average is taken within each of their groups.
    vcov, cluster, lag, adjust
        A robust covariance, as for `tidy`.

    Examples
    --------
    >>> from broompy import datasets, glm
    >>> fit = glm("am ~ wt + vs", datasets.mtcars(), family="binomial")
    >>> avg_slopes(fit).tidy().iloc[:, :4].round(3)
      term contrast  estimate  std.error
    0   vs    1 - 0    -0.249      0.090
    1   wt    dY/dX    -0.405      0.078
    """
    if isinstance(fit, Collection):
        return for_each_fit(Looped, fit, avg_slopes, variables=variables, by=by, **covariance)
    model = model_of(fit, "avg_slopes").with_covariance(**covariance)
    design = model.design
    known = [*model.inputs, *design.columns_of(set(design.offsets) - {OFFSET})]
    spreads, by = spreads_of(model), _listed(by)
    names = _listed(variables or [name for name in known if not is_packed(spreads[name].first)])
    check_variables("variables", names, known)
    if not names:
        raise ValueError(f"`{model.formula}` has no variables, so it has no slopes.")
    _refuse_steps(model, {name: spreads[name] for name in names})
    effects = [_effect(model, name, spreads[name]) for name in sorted(names)]
    light, read = model.without_rows(), [*spreads, *model.conditions]
    parts = model.sample.reduce(lambda b: [_summed(light, b, read, by, effects)], list.__add__, by)
    groups, sums = united(parts)
    lines = (sums[1:] / sums[0]).reshape(-1, 1 + model.estimates.shape[1], len(groups))
    lines = lines.swapaxes(1, 2).reshape(-1, lines.shape[1])
    cells = _cells(effects, model.outcomes, groups.iloc[:, : len(by)].set_axis(by, axis=1))
    return AverageSlopes(cells.reset_index(drop=True), Combinations.of(model, lines[cells.index]))


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def _refuse_steps(model: Model, spreads: dict[str, Spread]) -> None:
    """A number that is cut into classes has a slope of zero but at the cuts, where it has none."""
    design, levels = model.design, model.design.levels
    for label in (label for label in design.predictors if label in levels):
        for name in spreads.keys() & design.columns_of([label]):
            spread = spreads[name]
            is_finer = len(spread.levels or ()) > len(levels[label].levels)
            if not _has_levels(spread) or (is_finer and kind_of(spread.first) == "number"):
                raise ValueError(
                    f"`{label}` makes steps of `{name}`, so it has no slope. Make that a column "
                    "first, or name the other columns in `variables=`."
                )


def _has_levels(spread: Spread) -> bool:
    return spread.is_factor or spread.levels == (0, 1)


def _effect(model: Model, name: str, spread: Spread) -> Effect:
    if not _has_levels(spread):
        step = _STEP * spread.range
        return Effect(name, (step * (1e-6 if spread.low > 0 else 1e-3), step))
    assert spread.levels is not None
    if len(spread.levels) > MOST_LEVELS and name not in model.plain_columns:
        raise ValueError(
            f"The model reads `{name}` as levels, and its {len(spread.levels):,} values are more "
            f"than the {MOST_LEVELS} that can be compared. Name the others in `variables=`."
        )
    return Effect(name, levels=spread.column(spread.levels))


def _cells(effects: list[Effect], outcomes: list[str], groups: pd.DataFrame) -> pd.DataFrame:
    """Label the lines of sums, and put them in marginaleffects' order. The index finds them."""
    named = [(effect.name, contrast) for effect in effects for contrast in effect.contrasts]
    cells = pd.DataFrame(named, columns=["term", "contrast"])
    if outcomes:
        cells = cells.merge(pd.DataFrame({"group": pd.Categorical(outcomes, outcomes)}), "cross")
    leading = [name for name in ("term", "group", "contrast") if name in cells]
    check_key_names(groups, leading)
    cells = cells[leading].merge(groups, "cross")
    order = {"by": cells.index % len(groups)} | {name: cells[name] for name in leading}
    cells = cells.take(pd.DataFrame(order).sort_values(["term", "by", *leading[1:]]).index)
    return cells.astype({"group": str}) if outcomes else cells


def _summed(
    model: Model, binding: Binding, read: list[str], by: list[str], effects: list[Effect]
) -> Clusters:
    """Return, for each `by` group, its count of rows and its sums of effects and gradients."""
    rows = binding.used(list(dict.fromkeys([*read, *by]))).reset_index(drop=True)
    keys = [rows[name].rename(i) for i, name in enumerate(by)]
    groups = group_by_columns(
        keys or [pd.Series(np.zeros(len(rows), np.int8), name=0)], dropna=False
    )
    size = len(groups) * sum(len(effect.contrasts) for effect in effects)
    if size * model.estimates.shape[1] > MOST_NUMBERS:
        raise ValueError(
            f"{size:,} effects are too many: effects times coefficients may be {MOST_NUMBERS:,} at "
            "most. Name fewer columns in `variables=`, or use larger groups in `by=`."
        )
    step = max(CELLS_AT_ONCE // (4 * model.estimates.shape[1]), 1000)

    @quietly
    def on_block(start: int) -> Floats:
        codes = groups.codes[start : start + step]
        with collected_warnings():  # The steps may cross a spline's last knot.
            lines = _effects(model, rows.iloc[start : start + step], effects, codes, len(groups))
            return np.vstack([np.bincount(codes, minlength=len(groups)), *lines])

    blocks = range(0, max(len(rows), 1), step)
    # The caller's own functions are not assumed to be safe in threads.
    sums = (map if model.design.env else in_threads)(on_block, blocks)
    return Clusters(groups.keys, functools.reduce(np.add, sums))


def _effects(
    model: Model, rows: pd.DataFrame, effects: list[Effect], codes: Integers, count: int
) -> Iterator[Floats]:
    """Yield each effect's sums, shaped (outcomes * (1 + coefficients), groups)."""

    def totals(weights: Floats, matrix: Floats) -> Floats:
        if count == 1:
            return (weights @ matrix)[:, None]
        shape = count, len(codes)
        return (scipy.sparse.csc_array((weights, codes, np.arange(shape[1] + 1)), shape) @ matrix).T

    def at(name: str, values: pd.Series, others: pd.DataFrame = rows) -> Linearised:
        columns = {n: v.array for n, v in others.items()}
        return model.linearise(table({**columns, name: values.array}, others.index))

    def change(start: Linearised, end: Linearised, run: Floats | float = 1) -> Floats:
        """Rows are subtracted before they are summed, or a short run would magnify rounding."""
        moved = end.gradient - start.gradient
        lines: list[Any] = []
        outcomes = zip(*model.means(start.values), *model.means(end.values), strict=True)
        for mean, slopes, new_mean, new_slopes in outcomes:
            lines.append(np.bincount(codes, (new_mean - mean) / run, count))
            for old, new in zip(slopes, new_slopes, strict=True):
                lines.append(totals((new - old) / run, start.gradient) + totals(new / run, moved))
        return np.vstack(lines)

    def plain_levels(name: str, levels: pd.Series) -> Iterator[Floats]:
        """A factor in one term of its own only shifts the predictor, so rows are coded once."""
        own = model.assign == model.assign[plain[name]]
        coded = at(name, levels, rows.iloc[np.zeros(len(levels), int)]).gradient[:, own]
        rest, others = values - matrix[:, own] @ estimates[own], matrix[:, ~own]
        for code in coded:
            mean, slope = model.link.inverse(rest + code @ estimates[own])
            lines = np.empty((len(own), count))
            lines[own] = np.outer(code, np.bincount(codes, slope, count))
            lines[~own] = totals(slope, others)
            yield np.vstack([np.bincount(codes, mean, count), lines])

    plain, estimates = model.plain_columns if len(rows) else {}, np.nan_to_num(model.estimates[0])
    if any(effect.name in plain for effect in effects):
        # Each plain column's slope is its coefficient times the sums of the link's derivative.
        (values,), matrix = model.linearise(rows)
        nudge = 1e-5 * np.fmin(np.abs(values) if model.link.is_valid else 1, 1e5)
        low, slope, high = (model.link.inverse(values + side * nudge)[1] for side in (-1, 0, 1))
        rise, bend = np.bincount(codes, slope, count), totals((high - low) / (2 * nudge), matrix)
    for name, steps, levels in effects:
        if levels is not None and name in plain:
            baseline, *sums = plain_levels(name, levels)
            yield from (own - baseline for own in sums)
        elif levels is not None:
            same = (levels.take(np.full(len(rows), position)) for position in range(len(levels)))
            first = at(name, next(same))
            yield from (change(first, at(name, values)) for values in same)
        elif name in plain:
            lines = np.vstack([rise, bend]) * estimates[plain[name]]
            lines[1 + plain[name]] += rise
            yield lines
        else:
            # Near zero, where logs and roots bend sharply or end, the steps shrink.
            run = np.clip(np.abs(as_numbers(rows[name], name)) / 100, *steps)
            below, above = (at(name, shifted(rows[name], side * run)) for side in (-0.5, 0.5))
            yield change(below, above, run)
