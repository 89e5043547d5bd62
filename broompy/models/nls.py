"""`nls`: nonlinear least squares."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypedDict, Unpack, overload

import numpy as np
import pandas as pd

from broompy.arguments import check_count, listing, strict, suggest
from broompy.conditions import FormulaError
from broompy.display import Display
from broompy.formula.recipe import make_recipe
from broompy.formula.syntax import Call, Name, names_in, parse_formula, spell, walk
from broompy.formula.terms import Variable
from broompy.formula.update import update_formula
from broompy.frames.partitions import Partitions
from broompy.frames.typing import ColumnLike, Floats, FrameLike, Grouped
from broompy.models.fit import Fitter
from broompy.models.fitting import finish, make_sample, read_data
from broompy.models.many import FitLoop, fit_each
from broompy.models.nls_model import Curve, NonlinearModel
from broompy.models.regression import LikelihoodFit
from broompy.models.reports import Summary, coefficient_lines, dropped_lines, significant
from broompy.models.responses import numeric_response
from broompy.models.sample import GroupedFrame

Bounds = float | Sequence[float] | Mapping[str, float] | None


class CurveOptions(TypedDict, total=False):
    """`nls` describes these."""

    lower: Bounds
    upper: Bounds
    maxiter: int | None
    weights: str | ColumnLike | None
    subset: str | ColumnLike | None
    env: Mapping[str, object] | None


@overload
def nls(
    formula: str,
    data: FrameLike,
    *,
    start: Mapping[str, float] | pd.Series,
    **options: Unpack[CurveOptions],
) -> "NonlinearFit": ...
@overload
def nls(
    formula: FrameLike,
    data: str,
    *,
    start: Mapping[str, float] | pd.Series,
    **options: Unpack[CurveOptions],
) -> "NonlinearFit": ...
@overload
def nls(
    formula: str | Grouped,
    data: Grouped | str,
    *,
    start: Mapping[str, float] | pd.Series,
    **options: Unpack[CurveOptions],
) -> "FitLoop[NonlinearFit]": ...
@strict
def nls(
    formula: str | FrameLike | Grouped,
    data: FrameLike | Grouped | str | None = None,
    *,
    start: Mapping[str, float] | pd.Series | None = None,
    **options: Unpack[CurveOptions],
) -> "NonlinearFit | FitLoop[NonlinearFit]":
    """Fit a curve by least squares, as R's `nls`. Rows with missing values are dropped.

    Parameters
    ----------
    formula, data, weights, subset, env
        As for `lm`, except that the right side is arithmetic in columns and parameters, as in
        `"rate ~ top * dose / (half + dose)"`, and that the data must be in memory.
    start
        Each parameter's name, and a value to start from.
    lower, upper
        Bounds on the parameters: by name, in the order of `start`, or one for all.
    maxiter
        The most steps to try. The default is 1000.

    Examples
    --------
    >>> from broompy import datasets
    >>> fit = nls("mpg ~ k / wt + b", datasets.mtcars(), start={"k": 1, "b": 0})
    >>> fit.params.round(3).to_dict()
    {'k': 45.829, 'b': 4.386}
    """
    text, source = read_data(formula, data)
    if isinstance(source, Partitions):
        raise TypeError("`nls` needs its rows in memory. Read the columns that it uses first.")
    if isinstance(source, GroupedFrame):
        return fit_each(nls, text, source, start=start, **options)
    left, right = parse_formula(text)
    if left is None:
        raise FormulaError(f"The formula `{text[:80]}` needs a response on the left of `~`.")
    first = _read_start(start, right, source, options.get("env") or {})
    if both := [name for name in names_in(left) if name in first and name not in source.columns]:
        raise FormulaError(
            f"The parameter {listing(both)} is in the response. Move it to the right."
        )
    # The formula's engine sorts `env` into columns and constants.
    probe = make_recipe(f"~ I({spell(right)})", source, env=options.get("env"))[0]
    read = [name for name in probe.columns if name not in first]
    terms = " + ".join(spell(Name(name, start=0, end=0)) for name in read) or "1"
    shared: Any = {name: options.get(name) for name in ("weights", "subset", "env")}
    sample = make_sample(f"{spell(left)} ~ {terms}", source, numeric_response, **shared)
    curve = Curve(Variable(right, spell(right), text), tuple(first), tuple(read), probe.env, {})
    lower, upper = (_bounds(end, options.get(end), first) for end in ("lower", "upper"))
    values = np.array([*first.values()])
    if not ((lower <= values) & (values <= upper) & (lower < upper)).all():
        raise ValueError("Each value of `start` must lie between its `lower` and a higher `upper`.")
    maxiter = check_count("maxiter", options.get("maxiter") or 1000)
    model = NonlinearModel.fit(sample, text, curve, values, lower, upper, maxiter)
    own = {
        "lower": dict(zip(first, lower, strict=True)),
        "upper": dict(zip(first, upper, strict=True)),
    }
    own = {end: {n: v for n, v in ends.items() if np.isfinite(v)} for end, ends in own.items()}
    env = probe.env | sample.arguments().get("env", {})
    return finish(
        model, NonlinearFit, Fitter(nls, own | {"start": first, "maxiter": maxiter, "env": env})
    )


def _read_start(start: Any, right: Any, frame: pd.DataFrame, env: Any) -> dict[str, float]:
    names = names_in(right)
    if calls := [n.function for n in walk(right) if isinstance(n, Call) and n.function[:2] == "SS"]:
        raise FormulaError(
            f"Self-starting models like `{calls[0]}` aren't built in. Write the curve out, as in "
            "`top / (1 + exp((middle - x) / scale))`, and pass `start=`."
        )
    unknown = [
        n for n in names if n not in frame.columns and n not in env and n not in ("pi", "T", "F")
    ]
    if not isinstance(start, Mapping | pd.Series) or not len(start):
        example = dict.fromkeys(unknown or ["b"], 1)
        raise TypeError(
            f"`start` must name each parameter with a first guess, as in `start={example}`."
        )
    start = dict(start)
    if unused := [name for name in start if name not in names]:
        raise ValueError(
            f"`start` has {listing(unused)}, which the formula lacks.{suggest(unused[0], unknown)}"
        )
    if lacking := [name for name in unknown if name not in start]:
        hint = suggest(lacking[0], frame.columns) or " If it is a parameter, add it to `start`."
        raise ValueError(f"`{lacking[0]}` is neither a column of the data nor in `start`.{hint}")
    if bad := [n for n, v in start.items() if not (isinstance(v, Real) and math.isfinite(v))]:
        raise ValueError(f"`start` needs one finite number for {listing(bad)}.")
    return {name: float(value) for name, value in start.items()}


def _bounds(end: str, given: Any, start: Mapping[str, float]) -> Floats:
    none = -np.inf if end == "lower" else np.inf
    if isinstance(given, Mapping | pd.Series):
        if unknown := [name for name in dict(given) if name not in start]:
            raise ValueError(f"`{end}` has {listing(unknown)}, which `start` lacks.")
        given = [given.get(name, none) for name in start]
    bounds = np.array(none if given is None else given, float)
    if bounds.shape not in {(), (len(start),)}:
        raise ValueError(f"`{end}` needs one number, or one for each of {listing(start, most=10)}.")
    return bounds + np.zeros(len(start))


class NonlinearFit(LikelihoodFit[Any]):
    """What `nls` returns."""

    def summary(self) -> Summary:
        """Return the report that R's `summary` prints."""
        model, sigma = self._model, significant(self._sigma)
        lines = [f"Formula: {self.formula}", "", "Parameters:", *coefficient_lines(model)[1:], ""]
        lines += [f"Residual standard error: {sigma} on {self.df_resid} degrees of freedom"]
        return Summary("\n".join([*lines, *dropped_lines(model)]))

    @property
    def _sigma(self) -> float:
        return float(self._model.linear.dispersion[0] ** 0.5)

    def _updated_formula(self, change: str) -> str:
        return update_formula(self.formula, change, simplify=False)

    def _display(self) -> Display:
        return self._shown("Nonlinear model", f"Residual standard error {self._sigma:.4g}.")
