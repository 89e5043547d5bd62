"""`nls`: nonlinear least squares."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Literal, NoReturn, TypeAlias, TypedDict, Unpack, overload

import numpy as np
import pandas as pd

from broompy.arguments import check_count, listing, strict, suggest
from broompy.conditions import FormulaError
from broompy.display import Display
from broompy.formula.evaluation import BUILT_IN
from broompy.formula.model_frame import make_recipe
from broompy.formula.syntax import Literal as Constant
from broompy.formula.syntax import Name, Node, names_in, parse_formula, spell
from broompy.formula.terms import Variable
from broompy.formula.update import update_formula
from broompy.frames.partitions import Partitions
from broompy.frames.typing import ColumnLike, Floats, FrameLike, Grouped
from broompy.models.fit import LikelihoodFit
from broompy.models.fitting import finish, make_sample, read_data
from broompy.models.many import FitLoop, fit_each
from broompy.models.nls_curve import CurveFormula
from broompy.models.nls_model import NonlinearModel
from broompy.models.reports import Summary, coefficient_lines, dropped_lines, significant
from broompy.models.responses import numeric_response
from broompy.models.sample import GroupedFrame, Sample
from broompy.models.self_start import SelfStart
from broompy.models.verbs import Fitter

Named: TypeAlias = Mapping[str, float | Sequence[float] | Floats] | pd.Series
Bounds: TypeAlias = float | Sequence[float] | Named | None

# The response of a formula that has a constant on its left, or nothing.
TARGET = "(response)"


class CurveOptions(TypedDict, total=False):
    """`nls` describes these."""

    start: Named | None
    algorithm: Literal["default", "plinear", "port"] | None
    lower: Bounds
    upper: Bounds
    maxiter: int | None
    weights: str | ColumnLike | None
    subset: str | ColumnLike | None
    env: Mapping[str, object] | None


@overload
def nls(formula: str, data: FrameLike, **options: Unpack[CurveOptions]) -> "NonlinearFit": ...
@overload
def nls(formula: FrameLike, data: str, **options: Unpack[CurveOptions]) -> "NonlinearFit": ...
@overload
def nls(
    formula: str | Grouped, data: Grouped | str, **options: Unpack[CurveOptions]
) -> "FitLoop[NonlinearFit]": ...
@strict
def nls(
    formula: str | FrameLike | Grouped,
    data: FrameLike | Grouped | str | None = None,
    **options: Unpack[CurveOptions],
) -> "NonlinearFit | FitLoop[NonlinearFit]":
    """Fit a curve by least squares, as R's `nls`. Rows with missing values are dropped.

    Parameters
    ----------
    formula, data, weights, subset, env
        As for `lm`, except that the right side is arithmetic in columns and parameters, as in
        `"rate ~ top * dose / (half + dose)"`, and that the data must be in memory.
        Without a left side, the right side gives the residuals.
    start
        Each parameter's name, and a value to start from. A list of values makes a parameter that
        takes an index, as in `top[group]`. R's self-starting curves, such as `SSlogis`, need none.
    algorithm
        With "plinear" the right side gives columns, whose coefficients need no start and are
        named `.lin`. The other two are alike here, since both take bounds.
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
        return fit_each(nls, text, source, **options)
    right, start = parse_formula(text)[1], options.get("start")
    starter = SelfStart.of(right) if start is None else None
    start = dict.fromkeys(starter.parameters, 1) if starter else start
    first = _read_start(start, right, source, options.get("env") or {})
    sample, curve = _sample_and_curve(text, source, first, options)
    binding, values = sample.in_memory("`nls`"), np.hstack([*first.values()])
    rows = binding.used(curve.columns)
    bounds = np.array([_bounds(end, options.get(end), curve) for end in ("lower", "upper")])
    is_inside = bool(starter) | (bounds[0] <= values) & (values <= bounds[1])
    if not (is_inside & (bounds[0] < bounds[1])).all():
        raise ValueError("Each value of `start` must lie between its `lower` and a higher `upper`.")
    if options.get("algorithm") == "plinear" and not starter:
        curve = replace(curve, linear=_linear_names(curve.parts(rows, values).suffixes))
        values = np.append(values, np.zeros(len(curve.linear)))
        bounds = np.column_stack([bounds, *[(-np.inf, np.inf)] * len(curve.linear)])
    maxiter = options.get("maxiter")
    misfit = curve.misfit(
        binding, bounds, 1000 if maxiter is None else check_count("maxiter", maxiter)
    )
    if starter:
        misfit.curve(values)  # Any fault in the inputs is reported in the call as it was written.
        inputs = replace(curve, variable=replace(curve.variable, node=starter.inputs))
        values = starter.guess(inputs.parts(rows, values).values, misfit)
    elif curve.linear:
        values = misfit.best_of(values[None], np.isin(curve.names, curve.linear))
    model = NonlinearModel.fit(sample, text, curve, values, misfit)
    own = {name: v for name, v in options.items() if name not in ("weights", "subset", "env")}
    env = curve.env | sample.arguments().get("env", {})
    return finish(model, NonlinearFit, Fitter(nls, copy.deepcopy(own) | {"env": env}))


def _sample_and_curve(
    text: str, frame: pd.DataFrame, start: Mapping[str, Floats], options: Any
) -> tuple[Sample, CurveFormula]:
    """The sample's terms are the columns that the curve reads."""

    def sum_of(names: Sequence[str]) -> str:
        return " + ".join(spell(Name(name, start=0, end=0)) for name in names) or "1"

    (left, right), env = parse_formula(text), dict(options.get("env") or {})
    responses = [] if left is None else names_in(left)
    if both := [name for name in responses if name in start and name not in frame.columns]:
        raise FormulaError(
            f"The parameter {listing(both)} is in the response. Move it to the right."
        )
    # The formula's engine sorts `env` into columns and constants.
    probe = make_recipe(f"~ I({spell(right)})", frame, env=env)[0]
    read = [name for name in probe.data_columns if name not in start]
    if left is None or isinstance(left, Constant):
        env[TARGET] = np.full(len(frame), 0 if left is None else left.value)
        left = Name(TARGET, start=0, end=0)
    terms = [name for name in read if left != Name(name, start=0, end=0)]
    sample = make_sample(
        f"{spell(left)} ~ {sum_of(terms)}",
        frame,
        numeric_response,
        extras=[sum_of([name for name in responses if name in frame.columns])],
        env=env,
        **{name: options.get(name) for name in ("weights", "subset")},
    )
    sizes = {name: len(values) for name, values in start.items()}
    return sample, CurveFormula(Variable(right, spell(right), text), sizes, tuple(read), probe.env)


def _read_start(start: Any, right: Node, frame: pd.DataFrame, env: Any) -> dict[str, Floats]:
    names = names_in(right)
    unknown = [n for n in names if n not in frame.columns and n not in env and n not in BUILT_IN]
    if not isinstance(start, Mapping | pd.Series) or not len(start):
        example = dict.fromkeys(unknown or ["b"], 1)
        raise TypeError(
            f"`start` must name each parameter with a first guess, as in `start={example}`."
        )
    start = {name: np.atleast_1d(value) for name, value in start.items()}
    if unused := [name for name in start if name not in names]:
        raise ValueError(
            f"`start` has {listing(unused)}, which the formula lacks.{suggest(unused[0], unknown)}"
        )
    if lacking := [name for name in unknown if name not in start]:
        hint = suggest(lacking[0], frame.columns) or " If it is a parameter, add it to `start`."
        raise ValueError(f"`{lacking[0]}` is neither a column of the data nor in `start`.{hint}")
    for name, v in start.items():
        if not (v.dtype.kind in "fiu" and v.ndim == 1 and len(v) and np.isfinite(v).all()):
            raise ValueError(f"`start` needs one finite number for `{name}`, or a list of them.")
    return {name: values.astype(float) for name, values in start.items()}


def _bounds(end: str, given: Any, curve: CurveFormula) -> Floats:
    def spread(values: Any, names: Sequence[str]) -> Floats:
        bounds = np.array(none if values is None else values, float)
        if bounds.shape not in {(), (1,), (len(names),)}:
            raise ValueError(
                f"`{end}` needs one number, or one for each of {listing(names, most=10)}."
            )
        return bounds + np.zeros(len(names))

    none, names = -np.inf if end == "lower" else np.inf, iter(curve.names)
    if not isinstance(given, Mapping | pd.Series):
        return spread(given, curve.names)
    if unknown := [name for name in dict(given) if name not in curve.sizes]:
        raise ValueError(f"`{end}` has {listing(unknown)}, which `start` lacks.")
    return np.hstack(
        [spread(given.get(n), [*islice(names, size)]) for n, size in curve.sizes.items()]
    )


def _linear_names(suffixes: Sequence[str]) -> tuple[str, ...]:
    """R's names: a column without one of its own gives its position."""
    if len(suffixes) == 1:
        return (".lin",)
    numbered = enumerate(suffixes, start=1)
    return tuple(f".lin{i}" if own in ("", str(i)) else f".lin.{own}" for i, own in numbered)


class NonlinearFit(LikelihoodFit[Any]):
    """What `nls` returns."""

    def summary(self) -> Summary:
        """Return the report that R's `summary` prints."""
        model, sigma = self._model, significant(self._sigma)
        lines = [f"Formula: {self.formula}", "", "Parameters:", *coefficient_lines(model)[1:], ""]
        lines += [f"Residual standard error: {sigma} on {self.df_resid} degrees of freedom"]
        return Summary("\n".join([*lines, *dropped_lines(model)]))

    def model_matrix(self, newdata: object = None) -> NoReturn:
        """Refuse, as a curve has no design matrix."""
        raise TypeError("A curve has no design matrix. `augment` gives the columns that it reads.")

    @property
    def _sigma(self) -> float:
        return float(self._model.linear.dispersion[0] ** 0.5)

    def _updated_formula(self, change: str) -> str:
        return update_formula(self.formula, change, simplify=False)

    def _display(self) -> Display:
        return self._shown("Nonlinear model", f"Residual standard error {self._sigma:.4g}.")
