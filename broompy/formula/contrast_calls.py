"""`C(x, contr)` in a formula, with R's and patsy's ways to write a contrast in it."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from broompy.formula.contrast_matrices import (
    POLY,
    SCHEMES,
    TREATMENT,
    Scheme,
    find_level,
    matrix_scheme,
    with_options,
)
from broompy.formula.factors import as_factor, as_levels, factor, in_learned_order
from broompy.formula.learning import Scope
from broompy.formula.syntax import Call, Node
from broompy.formula.terms import MAX_COLUMNS
from broompy.formula.values import FALSE, ExpressionError, Labels, Value, flag, listed, whole
from broompy.frames.categories import with_first


def split_contrast(call: Call) -> tuple[Node | None, Call]:
    """Take out the second argument of `C`, since `sum` there names no column or function."""
    keywords = [keyword for keyword, _ in call.arguments]
    unnamed = [i for i, keyword in enumerate(keywords) if keyword is None]
    named = [i for i, keyword in enumerate(keywords) if keyword in ("contr", "contrast")]
    for i in named or unnamed["object" not in keywords :]:
        others = call.arguments[:i] + call.arguments[i + 1 :]
        return call.arguments[i][1], replace(call, arguments=others)
    return None, call


def categorical(
    scope: Scope,
    object: Value,
    contr: Scheme | None = None,
    how_many: Value = None,
    *,
    levels: Value = None,
    base: Value = None,
    scores: Value = None,
) -> Labels:
    made = as_factor(scope, object) if levels is None else factor(scope, object, levels)
    if contr is None and how_many is None and base is None and scores is None:
        return made
    scheme = _adjusted(contr or (POLY if made.ordered else TREATMENT), base, scores)
    if how_many is not None:
        scheme = replace(scheme, how_many=whole(how_many, "how.many", 1, MAX_COLUMNS))
    if "reference" in scheme.options:
        # Reordered, a group that lacks the reference level still has a baseline.
        made = in_learned_order(scope, made, used_only=not made.keeps_unused)
        made = with_first(made, [find_level(scheme.options["reference"], made.levels)])
        scheme = replace(scheme, options={})
    return replace(made, contrast=scheme)


def _adjusted(scheme: Scheme, base: Value = None, scores: Value = None) -> Scheme:
    if base is not None:
        if scheme.rule is not TREATMENT.rule:
            raise ExpressionError("`base` is for treatment contrasts: `C(x, treatment, base = 2)`.")
        scheme = with_options(scheme, base=whole(base, "base", 1, MAX_COLUMNS))
    if scores is not None:
        if scheme.rule is not POLY.rule:
            raise ExpressionError("`scores` are for polynomial contrasts, `poly`.")
        scheme = with_options(scheme, scores=as_levels(scores, "scores"))
    return scheme


def _sized(scheme: Scheme, n: Value) -> Scheme:
    return replace(scheme, size=whole(n, "n", 2, MAX_COLUMNS))


def _one_level(value: Value, option: str) -> Any:
    if value is not None and len(levels := as_levels(value, option)) != 1:
        raise ExpressionError(f"`{option}` must be one level.")
    return None if value is None else levels[0]


def _matrix(
    scope: Scope, data: Value, nrow: Value = None, ncol: Value = None, byrow: Value = FALSE
) -> Scheme:
    cells = _constants(data)
    rows = -1 if nrow is None else whole(nrow, "nrow", 1, MAX_COLUMNS)
    columns = whole(ncol, "ncol", 1, MAX_COLUMNS) if ncol is not None else -1 if rows > 0 else 1
    try:
        return matrix_scheme(
            cells.reshape(rows, columns, order="C" if flag(byrow, "byrow") else "F")
        )
    except ValueError:
        raise ExpressionError(f"{len(cells)} values don't fill a matrix of that shape.") from None


def side_by_side(columns: list[Value], names: list[str]) -> Scheme:
    """A contrast written as `c(1, 0, -1)`, or as `cbind` of several."""
    arrays = [*map(_constants, columns)]
    if len({*map(len, arrays)}) != 1:
        raise ExpressionError("Each contrast needs one number for each level.")
    return matrix_scheme(np.column_stack(arrays), names if any(names) else None)


def _constants(value: Value) -> Any:
    cells = listed(value, "contr")
    if len(cells) > 1 or not np.isfinite(cells).all():
        raise ExpressionError("Contrasts must be finite numbers, the same in every group.")
    return cells[0]


CONTRAST_CALLS: dict[str, Callable[..., Scheme]] = {
    **{
        f"contr.{name}": functools.partial(lambda scheme, scope, n: _sized(scheme, n), scheme)
        for name, scheme in SCHEMES.items()
    },
    "contr.treatment": lambda scope, n, base=None: _sized(_adjusted(TREATMENT, base), n),
    "contr.poly": lambda scope, n, scores=None: _sized(_adjusted(POLY, scores=scores), n),
    "matrix": _matrix,
    "Treatment": lambda scope, reference=None: with_options(
        TREATMENT, reference=_one_level(reference, "reference")
    ),
    "Sum": lambda scope, omit=None: with_options(SCHEMES["sum"], omit=_one_level(omit, "omit")),
    "Poly": lambda scope, scores=None: _adjusted(POLY, scores=scores),
    "Helmert": lambda scope: SCHEMES["helmert"],
    "Diff": lambda scope: SCHEMES["sdif"],
}
