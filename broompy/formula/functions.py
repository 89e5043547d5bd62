"""The functions that a formula may call. Each takes the scope and then R's arguments."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from broompy.formula import bases, column_statistics, factors, intervals
from broompy.formula.contrast_calls import categorical
from broompy.formula.contrast_matrices import POLY
from broompy.formula.curves import CURVES
from broompy.formula.learning import Scope
from broompy.formula.operators import by_column, elementwise, infix, prefix, read_dates, sequence
from broompy.formula.values import (
    FALSE,
    TRUE,
    ExpressionError,
    Labels,
    Matrix,
    Numbers,
    Value,
    constant,
    flag,
    listed,
    numbers,
    whole,
)
from broompy.frames.levels import level_label
from broompy.frames.typing import Floats

FormulaFunction = Callable[..., Value]


def _of_one(ufunc: Callable[[Floats], Any]) -> FormulaFunction:
    return lambda scope, x: by_column(scope, functools.partial(elementwise, scope, ufunc), x)


def _of_many(skipping: np.ufunc, propagating: np.ufunc) -> FormulaFunction:
    def function(scope: Scope, x: Value, *others: Value, na_rm: Value = FALSE) -> Value:
        ufunc = skipping if flag(na_rm, "na.rm") else propagating
        return elementwise(scope, lambda *arrays: functools.reduce(ufunc, arrays), x, *others)

    return function


def _of_named(function: Callable[..., Floats]) -> FormulaFunction:
    """Its arguments keep their names."""
    lifted: Any = lambda scope, *operands: elementwise(scope, function, *operands)  # noqa: E731
    scope = inspect.signature(lifted).parameters["scope"]
    lifted.__signature__ = inspect.Signature(
        [scope, *inspect.signature(function).parameters.values()]
    )
    return lifted


def _log(scope: Scope, x: Value, base: Value = None) -> Value:
    if base is None:
        return _of_one(np.log)(scope, x)
    # These two bases are exact on their own powers, which matters under `floor`.
    exact = {2.0: np.log2, 10.0: np.log10}
    if numbers(base).values.shape == (1, 1) and numbers(base).values.item() in exact:
        return elementwise(scope, exact[numbers(base).values.item()], x)
    return elementwise(scope, lambda a, b: np.log(a) / np.log(b), x, base)


def _round(scope: Scope, x: Value, digits: Value = None) -> Value:
    """Choose the nearer candidate as R does: 0.15 is just below the half, so it gives 0.1."""
    places = 0 if digits is None else whole(digits, "digits", -300, 300)
    power = 10.0**places

    def rounded(values: Floats) -> Floats:
        whole_part = np.floor(values * power)
        down, up = whole_part / power, np.ceil(values * power) / power
        below, above = values - down, up - values
        chosen = np.where((below < above) | ((below == above) & (whole_part % 2 == 0)), down, up)
        return np.where(np.abs(whole_part) < 1e15, chosen, values)

    return elementwise(scope, rounded if places else np.rint, x)


def _ifelse(scope: Scope, test: Value, yes: Value, no: Value) -> Value:
    yes, no = (
        factors.as_numeric(scope, v) if isinstance(v, Labels) and not v.is_text else v
        for v in (yes, no)
    )
    if isinstance(yes, Numbers) and isinstance(no, Numbers):
        logical = all(v.logical or _is_na(v) for v in (yes, no))
        return elementwise(scope, _choose, test, yes, no, logical=logical)
    first, second = factors.as_character(scope, yes), factors.as_character(scope, no)
    levels = tuple(dict.fromkeys(first.levels + second.levels))
    codes = _choose(scope.per_row(test), *(f.with_levels(levels).codes for f in (first, second)))
    return Labels(np.nan_to_num(codes, nan=-1).astype(np.intp), levels, is_text=True)


def _choose(test: Floats, yes: Any, no: Any) -> Floats:
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


def _is_na(value: Numbers) -> bool:
    return value.is_constant and bool(np.isnan(value.values).all())


def _combine(scope: Scope, x: Value, *others: Value) -> Value:
    parts = [x, *others]
    if any(isinstance(part, tuple) for part in parts):
        spelt = (p if isinstance(p, tuple) else map(level_label, listed(p, "c")[0]) for p in parts)
        return tuple(word for words in spelt for word in words)
    arrays = [listed(part, "c") for part in parts]
    groups = max(map(len, arrays))
    joined = np.hstack([np.broadcast_to(a, (groups, a.shape[1])) for a in arrays])
    return Numbers(joined, all(numbers(part).logical for part in parts))


def _seq(
    scope: Scope, start: Value, to: Value, by: Value = None, length_out: Value = None
) -> Value:
    if length_out is None:
        return sequence(start, to, by)
    shares = constant(*np.linspace(0, 1, whole(length_out, "length.out", 2, 10_000)))
    return elementwise(
        scope, lambda a, b, t: np.where(t < 1, a + t * (b - a), b), start, to, shares
    )


def _is_missing(scope: Scope, x: Value) -> Value:
    if isinstance(x, Labels):
        return Numbers((x.codes < 0).astype(float), logical=True)
    return elementwise(scope, np.isnan, x, logical=True)


def _as_date(scope: Scope, x: Value) -> Value:
    """The day in UTC, as in R."""
    if isinstance(x, tuple):
        return read_dates(x)
    if isinstance(x, Labels):
        days = read_dates(tuple(map(str, x.levels))).values[0] if x.levels else []
        x = Numbers(np.append(days, np.nan)[x.codes])
    floored = elementwise(scope, np.floor, x)
    if floored.is_constant:
        return floored
    on_calendar = np.where(np.abs(floored.values) < 2**31, floored.values, np.nan)
    return replace(floored, source=pd.Series((on_calendar * 86400).astype("datetime64[s]")))


def cbind(scope: Scope, parts: list[Value], names: list[str]) -> Matrix:
    """A matrix among the parts brings its own names."""
    if not parts:
        raise ExpressionError("There are no columns to bind.")
    scope.reserve(sum(len(part.values) if isinstance(part, Matrix) else 1 for part in parts))
    blocks = [
        part if isinstance(part, Matrix) else Matrix(scope.per_row(part)[None], (name,))
        for part, name in zip(parts, names, strict=True)
    ]
    suffixes = tuple(suffix for block in blocks for suffix in block.suffixes)
    values = np.vstack([block.values for block in blocks])
    return Matrix(values, suffixes) if any(suffixes) else Matrix.numbered(values)


def _across(total: Callable[..., Any]) -> FormulaFunction:
    def function(scope: Scope, x: Value) -> Value:
        if not isinstance(x, Matrix):
            raise ExpressionError("This needs a matrix, such as `cbind(a, b)`.")
        return Numbers(total(x.values, axis=0))

    return function


def _substring(scope: Scope, x: Value, start: Value, stop: Value) -> Value:
    part = slice(whole(start, "start", 1, 10**6) - 1, whole(stop, "stop", 0, 10**6))
    return factors.respelt(scope, x, lambda text: text[part])


def _is_between(scope: Scope, x: Value, left: Value, right: Value) -> Value:
    return infix(scope, "&", infix(scope, ">=", x, left), infix(scope, "<=", x, right))


def _special(name: str, shift: int = 0) -> FormulaFunction:
    return _of_one(lambda x: getattr(scipy.special, name)(x + shift))


_TRIGONOMETRY = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
_ALIKE_IN_NUMPY = [
    "abs",
    "exp",
    "expm1",
    "log2",
    "log10",
    "log1p",
    "sqrt",
    "sign",
    "floor",
    "trunc",
]
_ALIKE_IN_NUMPY += _TRIGONOMETRY

FUNCTIONS: dict[str, FormulaFunction] = {
    **{name: _of_one(getattr(np, name)) for name in _ALIKE_IN_NUMPY},
    **{f"a{f}": _of_one(getattr(np, f"arc{f}")) for f in _TRIGONOMETRY},
    **{name: _of_named(curve) for name, curve in CURVES.items()},
    "atan2": lambda scope, y, x: elementwise(scope, np.arctan2, y, x),
    "ceiling": _of_one(np.ceil),
    "qlogis": _special("logit"),
    "plogis": _special("expit"),
    "qnorm": _special("ndtri"),
    "pnorm": _special("ndtr"),
    "gamma": _special("gamma"),
    "lgamma": _special("gammaln"),
    "factorial": _special("gamma", 1),
    "lfactorial": _special("gammaln", 1),
    "sinpi": _of_one(lambda x: scipy.special.sindg(180 * x)),
    "cospi": _of_one(lambda x: scipy.special.cosdg(180 * x)),
    "xor": lambda scope, x, y: infix(scope, "!=", prefix(scope, "!", x), prefix(scope, "!", y)),
    "between": _is_between,
    "is.finite": lambda scope, x: elementwise(scope, np.isfinite, x, logical=True),
    "rowSums": _across(np.sum),
    "rowMeans": _across(np.mean),
    "log": _log,
    "round": _round,
    "pmin": _of_many(np.fmin, np.minimum),
    "pmax": _of_many(np.fmax, np.maximum),
    "ifelse": _ifelse,
    "is.na": _is_missing,
    "I": lambda scope, x: x,
    "offset": lambda scope, object: replace(numbers(object), logical=False),
    "c": _combine,
    "seq": _seq,
    "cbind": cbind,
    "as.matrix": lambda scope, x: x if isinstance(x, Matrix) else numbers(x),
    **column_statistics.SUMMARIES,
    "scale": lambda scope, x, center=TRUE, scale=TRUE: by_column(
        scope, lambda column: column_statistics.scale(scope, column, center, scale), x
    ),
    "standardize": column_statistics.standardize,
    "center": lambda scope, x: column_statistics.scale(scope, x, scale=FALSE),
    "poly": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
    "polym": bases.poly,
    "cr": functools.partial(bases.cubic_regression_spline, False),
    "cc": functools.partial(bases.cubic_regression_spline, True),
    "factor": factors.factor,
    "as.factor": factors.as_factor,
    "C": categorical,
    "ordered": functools.partial(factors.factor, ordered=TRUE),
    "as.ordered": lambda scope, x: replace(
        factors.as_factor(scope, x), ordered=True, contrast=POLY
    ),
    "droplevels": lambda scope, x: factors.factor(scope, x),
    "fct_lump": factors.fct_lump,
    "relevel": factors.relevel,
    "interaction": factors.interaction,
    "cut": intervals.cut,
    "as.numeric": factors.as_numeric,
    "as.double": factors.as_numeric,
    "unclass": factors.as_numeric,
    "as.integer": lambda scope, x: elementwise(scope, np.trunc, factors.as_numeric(scope, x)),
    "as.logical": lambda scope, x: elementwise(scope, lambda v: abs(np.sign(v)), x, logical=True),
    "as.character": factors.as_character,
    "as.Date": _as_date,
    "paste": factors.paste,
    "paste0": lambda scope, x, *others: factors.paste(scope, x, *others, sep=("",)),
    "substr": _substring,
    "tolower": lambda scope, x: factors.respelt(scope, x, str.lower),
    "toupper": lambda scope, x: factors.respelt(scope, x, str.upper),
    "trimws": lambda scope, x: factors.respelt(scope, x, lambda text: text.strip(" \t\r\n")),
}

# NumPy's spellings, for functions that mean the same there. Its `std` divides by n, so it isn't.
FUNCTIONS |= {
    **{f"np.{name}": FUNCTIONS[name] for name in _ALIKE_IN_NUMPY},
    **{f"np.arc{f}": FUNCTIONS[f"a{f}"] for f in _TRIGONOMETRY},
    **{f"np.{name}": FUNCTIONS[name] for name in ["log", "round", "mean", "median", "min", "max"]},
    "np.absolute": FUNCTIONS["abs"],
    "np.ceil": FUNCTIONS["ceiling"],
    "np.minimum": FUNCTIONS["pmin"],
    "np.maximum": FUNCTIONS["pmax"],
    "np.where": _ifelse,
    "np.cbrt": _of_one(np.cbrt),
    "np.square": _of_one(np.square),
    "np.power": lambda scope, x, y: elementwise(scope, np.power, x, y),
}
