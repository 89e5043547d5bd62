"""`aov`: a linear model seen as its analysis of variance, with strata for split plots."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self, Unpack, overload

import numpy as np
import pandas as pd

from broompy.arguments import listing, strict
from broompy.conditions import FormulaError, FormulaWarning, collected_warnings, quietly, warn
from broompy.display import Display
from broompy.formula.syntax import Call, spell
from broompy.formula.terms import read_terms
from broompy.formula.update import update_formula
from broompy.frames.columns import kind_of
from broompy.frames.partitions import Partitions
from broompy.frames.typing import Data, Floats, Grouped, Integers
from broompy.inference.anova import anova
from broompy.inference.deviance_tests import deviance_test
from broompy.inference.results import ResultTable, labels
from broompy.models.fit import notes_on_data
from broompy.models.fitting import SampleOptions, finish, make_sample, read_data
from broompy.models.lm import LinearBatch, LinearFit, SeveralResponses
from broompy.models.many import FitCollection, fit_each
from broompy.models.responses import column_response, numeric_response
from broompy.models.sample import GroupedFrame
from broompy.models.verbs import Fitted, Fitter, as_fit
from broompy.numerics.least_squares import solve
from broompy.numerics.products import norms
from broompy.numerics.tiles import Predictors, Tiles, without_offset
from broompy.numerics.triangle import Problem, triangulate, upper_factor

TOLERANCE = 1e-7


@overload
def aov(formula: str, data: Data, **options: Unpack[SampleOptions]) -> "AovFit": ...
@overload
def aov(formula: Data, data: str, **options: Unpack[SampleOptions]) -> "AovFit": ...
@overload
def aov(
    formula: str | Grouped, data: Grouped | str, **options: Unpack[SampleOptions]
) -> "FitCollection[AovFit]": ...
@strict
def aov(
    formula: str | Data | Grouped,
    data: Data | Grouped | str | None = None,
    **options: Unpack[SampleOptions],
) -> "AovFit | FitCollection[AovFit] | Strata":
    """Fit an analysis of variance, as R's `aov`. The arguments are those of `lm`.

    `tidy` gives the sequential table, and the fit works with `tukey_hsd` and `emmeans`.

    A term such as `Error(block / plot)` tests each effect in its own stratum, for split plots and
    repeated measures. The result is then just the table, with a `stratum` column.
    Several responses, as in `cbind(y, z) ~ a`, give a fit for each.

    Examples
    --------
    >>> from broompy import datasets
    >>> aov("mpg ~ factor(cyl)", datasets.mtcars()).tidy().iloc[:, :5].round(1)
              term  df  sumsq  meansq  statistic
    0  factor(cyl)   2  824.8   412.4       39.7
    1    Residuals  29  301.3    10.4        NaN
    """
    text, source = read_data(formula, data)
    if "Error" in text and (strata := _strata_in(text, source)):
        if isinstance(source, GroupedFrame):
            return fit_each(aov, text, source, **options)  # type: ignore[return-value]
        return _in_strata(text, *strata, source, options)
    sample = make_sample(text, source, functools.partial(column_response, 0), **options)
    if not sample.design.response_columns:
        return _as_variance(LinearBatch.fit(sample, TOLERANCE))
    several = SeveralResponses.fit(sample, TOLERANCE)
    with collected_warnings():  # They have just been given.
        fits = tuple(_as_variance(fit._model) for fit in several.values())
    return replace(several, _outcomes=fits)  # type: ignore[return-value]


def _as_variance(batch: LinearBatch) -> Any:
    return finish(batch, AovFit, Fitter(aov, {}), AovCollection)


class _AsVariance(Fitted[Any]):
    @strict
    def tidy(self, *, total: bool = False) -> pd.DataFrame:  # type: ignore[override]
        """Return a row per term, each tested after those above it."""
        table = anova(self).tidy(total=total)
        if self._model.df_residual.any():
            return table
        # As in R, a design without replicates has no residuals, and so no tests.
        return table[table["df"] > 0].drop(columns=["statistic", "p.value"]).reset_index(drop=True)

    @strict
    def glance(self) -> pd.DataFrame:  # type: ignore[override]
        """Return one row for the model."""
        table, keys = super().glance(), self._model.sample.keys
        names = ["logLik", "AIC", "BIC", "deviance", "nobs", "r.squared"]
        return table[names if keys is None else [*keys, *names]]


class AovFit(_AsVariance, LinearFit):  # type: ignore[misc]
    """What `aov` returns: a linear fit whose table is its analysis of variance."""

    def summary(self) -> ResultTable:  # type: ignore[override]
        """Return the analysis of variance, as R's `summary` does."""
        return anova(self)

    def _display(self) -> Display:
        return self._shown("Analysis of variance", "Each term is tested after those above it.")


class AovCollection(_AsVariance, FitCollection[AovFit]):  # type: ignore[misc]
    """What `aov` returns for a groupby."""


class Strata(ResultTable):
    """What `aov` returns for a formula with `Error()`: a table of tests in each stratum."""

    def summary(self) -> Self:
        """Return the table, which is what R's `summary` shows."""
        return self


@as_fit.register
def _refuse_strata(x: Strata, purpose: str) -> NoReturn:
    raise TypeError(
        f"`{purpose}` needs one model, and `Error()` gives a table with a variance for each "
        "stratum. Fit a mixed model: for `Error(block / plot)`, write `(1 | block / plot)` in "
        "`lmer`. Then `emmeans(fit, ...).pairs()` gives Tukey's comparisons."
    )


def _strata_in(formula: str, data: Any) -> tuple[str, str] | None:
    """Return the formula without its `Error()` term, and what that term holds."""
    frame = data.frame if isinstance(data, GroupedFrame) else data
    frame = frame.template if isinstance(frame, Partitions) else frame
    terms = read_terms(formula, list(frame.columns))
    errors = [v for v in terms.variables if isinstance(v.node, Call) and v.node.function == "Error"]
    if not errors:
        return None
    uses = [term.label for term in terms.terms if errors[0].label in term.label]
    if len(errors) > 1 or uses != [errors[0].label] or len(errors[0].node.children) != 1:
        raise FormulaError(
            "A formula has one `Error()` term, as in `y ~ a * b + Error(block / a)`."
        )
    fixed = update_formula(formula, f"~ . - {errors[0].label}", list(frame.columns))
    return fixed, spell(errors[0].node.children[0])


@dataclass(frozen=True)
class _SideBySide:
    first: Predictors
    second: Predictors

    @property
    def width(self) -> int:
        return self.first.width + self.second.width

    @property
    def has_intercept(self) -> bool:
        return self.first.has_intercept

    def fill(self, rows: slice | Integers, out: Floats) -> None:
        self.first.fill(rows, out[: self.first.width])
        self.second.fill(rows, out[self.first.width :])


@quietly
def _in_strata(formula: str, fixed: str, error: str, data: Any, options: Any) -> Strata:
    """Project the terms and the response on each stratum, all within one triangular factor."""
    if isinstance(data, Partitions) or options.get("weights") is not None:
        raise ValueError("`Error()` needs rows in memory and no weights. For weights, use `lmer`.")
    response, right = fixed.split("~", 1)
    sample: Any = make_sample(fixed, data, numeric_response, extras=[error], **options)
    # Subjects' labels may well look like numbers.
    named = sample.design.columns_of(sample.design.extras)
    texts = [name for name in named if name in data and kind_of(data[name]) == "text"]
    strata: Any = make_sample(
        f"{response} ~ {error} + {int(sample.design.has_intercept)}",
        data.astype(dict.fromkeys(texts, "category")),
        numeric_response,
        extras=[right],
        **options | {"contrasts": None},
    )
    sample.report()
    if numeric := [name for name in strata.design.predictors if name not in strata.design.levels]:
        warn(
            f"{listing(numeric)} is numeric, so as in R its stratum is a trend with one degree of "
            f"freedom. If it names subjects or blocks, write `factor({numeric[0]})`.",
            FormulaWarning,
        )
    both = _SideBySide(strata.rows.predictors, sample.rows.predictors)
    rows, width = Tiles(both, sample.rows.vectors, sample.rows.layout), strata.design.width
    r = triangulate(rows, lambda t: Problem(without_offset(t), None, np.zeros((1, 0)))).r[0]
    spanned = solve(upper_factor(r[None, :, : width + 1]), TOLERANCE)
    basis, rest = r[:, :width] @ spanned.root[0], r[:, width:]
    inside, lengths = basis.T @ rest, norms(rest[None], axis=1)[0]
    owners = np.where(spanned.kept[0], strata.design.assign, -1)
    parts = [
        (name, inside[owners == position], int((owners == position).sum()))
        for position, name in enumerate(strata.design.term_labels, start=1)
    ]
    parts.append(("Within", rest - basis @ inside, int(sample.sizes[0] - spanned.rank[0])))
    tables = [_stratum(*part, lengths, sample.design) for part in parts if part[2]]
    columns = {name: np.hstack([table[name] for table in tables]) for name in tables[0]}
    model = LinearBatch.fit(sample, TOLERANCE)
    title = f"Analysis of variance in strata: {formula}"
    return Strata.of(model, title, columns, columns["df"] > 0, notes_on_data(model))


def _stratum(name: str, part: Floats, size: int, lengths: Floats, design: Any) -> dict[str, Any]:
    """`part` is the projection of [X y]. A column that leaves only rounding in it isn't there."""
    is_there = norms(part[None], axis=1) > TOLERANCE * lengths
    solution = solve(upper_factor(part[None]), TOLERANCE, is_there[:, :-1])
    terms = np.arange(1, len(design.term_labels) + 1)[:, None] == design.assign
    df = np.append(terms @ solution.kept[0].astype(int), size - solution.rank[0])
    sumsq = np.append(terms @ solution.effects[0] ** 2, solution.rss)
    residual = np.array([df[-1] or np.nan])
    tests = deviance_test("F", sumsq[None, :-1], df[:-1], sumsq[-1:] / residual, residual)
    return {
        "stratum": labels(*[name] * len(df)),
        "term": labels(*design.term_labels, "Residuals"),
        "df": df,
        "sumsq": sumsq,
        "meansq": sumsq / df,
        **{column: np.append(values, np.nan) for column, values in tests.items()},
    }
