"""Evaluate an expression on rows. It can reach columns, `env` and the function table only."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing, suggest
from broompy.formula import operators
from broompy.formula.functions import FUNCTIONS, Function
from broompy.formula.learning import Scope
from broompy.formula.syntax import Call, Chain, Literal, Name, Node, Prefix, located, spell
from broompy.formula.terms import Variable
from broompy.formula.values import (
    FALSE,
    TRUE,
    Column,
    ExpressionError,
    Labels,
    Matrix,
    Numbers,
    Value,
    constant,
    from_series,
    to_array,
)
from broompy.frames.sources import column, no_such_column

BUILT_IN = {"T": TRUE, "F": FALSE, "pi": constant(math.pi), "np.pi": constant(math.pi)}

_PATSY_CODINGS = {"Treatment", "Sum", "Helmert", "Poly", "Diff"}


def evaluate(variable: Variable, scope: Scope) -> Column:
    """Return the variable's value on each row."""
    with np.errstate(all="ignore"):
        value = _evaluate(variable.node, scope.about(variable.label), variable.text)
    if value is None or isinstance(value, tuple) or getattr(value, "is_constant", False):
        raise variable.error(f"`{variable.label}` is a constant, and doesn't vary by row.")
    if isinstance(value, Matrix) and len(value.values) == 1:
        return Numbers(value.values[0])
    return value


def _evaluate(node: Node, scope: Scope, text: str) -> Value:
    try:
        match node:
            case Name(name):
                return _look_up(name, scope)
            case Literal(value):
                return _from_python(value)
            case Prefix(symbol, operand):
                return operators.prefix(scope, symbol, _evaluate(operand, scope, text))
            case Chain(first, rest):
                result = _evaluate(first, scope, text)
                for symbol, operand in rest:
                    result = operators.infix(scope, symbol, result, _evaluate(operand, scope, text))
                return result
            case Call():
                return _call(node, scope, lambda argument: _evaluate(argument, scope, text))
    except ExpressionError as error:
        context = "" if isinstance(node, Name) else f"In `{spell(node)[:80]}`: "
        raise located(f"{context}{error}", text, node.start, node.end) from None
    raise TypeError(node)


def _look_up(name: str, scope: Scope) -> Value:
    # `env` holds only names that the training data lacked, so new data can't shadow them.
    if name in scope.env and not callable(scope.env[name]):
        return _from_python(scope.env[name])
    if name in scope.frame.columns:
        return from_series(column(scope.frame, name))
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name in _PATSY_CODINGS:
        raise _no_such_function(name, scope)
    raise ExpressionError(f"{no_such_column(name, scope.frame)} Other values go in `env=`.")


def _from_python(value: Any) -> Value:
    if value is None:
        return None
    items = np.ravel(value)
    if items.dtype.kind in "fiub" and len(items):
        return constant(*items, logical=items.dtype.kind == "b")
    if len(items) and all(isinstance(item, str) for item in items):
        return (value,) if isinstance(value, str) else tuple(map(str, items))
    raise ExpressionError(f"Values in `env` must be numbers or text, not {type(value).__name__}.")


def _call(node: Call, scope: Scope, value_of: Callable[[Node], Value]) -> Value:
    own = scope.env.get(node.function)
    if not callable(own) and node.function not in FUNCTIONS:
        raise _no_such_function(node.function, scope)
    positional = [value_of(argument) for keyword, argument in node.arguments if not keyword]
    named = {keyword: value_of(argument) for keyword, argument in node.arguments if keyword}
    if callable(own):
        return _call_own(own, scope, positional, named)
    function = FUNCTIONS[node.function]
    bound = _bind(function, positional, named)
    result = function(scope, *bound.args[1:], **bound.kwargs)
    if node.function == "cbind" and isinstance(result, Matrix):
        names = (a.name if isinstance(a, Name) else "" for a in node.children)
        return Matrix(result.values, tuple(names))
    return result


def _no_such_function(name: str, scope: Scope) -> ExpressionError:
    if name in _PATSY_CODINGS:
        return ExpressionError(
            'Choose a baseline with `relevel(factor(x), ref = "b")`, and another coding with '
            '`contrasts={"x": "sum"}`.'
        )
    return ExpressionError(
        f"A formula has no function `{name}`.{suggest(name, [*FUNCTIONS, *scope.env])} "
        f"To use your own, pass `env={{{name!r}: function}}`."
    )


_signature = functools.cache(inspect.signature)


def _bind(
    function: Function, positional: list[Value], named: dict[str, Value]
) -> inspect.BoundArguments:
    """Match as R does: names first, whole or abbreviated, and the rest by position."""
    signature = _signature(function)
    parameters = list(signature.parameters.values())[1:]
    options = [p.name for p in parameters if p.kind != p.VAR_POSITIONAL]
    given: dict[str, Any] = {"scope": None}
    for keyword, value in named.items():
        spelt = {"from": "start"}.get(keyword, keyword.replace(".", "_"))
        matches = [spelt] if spelt in options else [o for o in options if o.startswith(spelt)]
        if len(matches) != 1:
            known = [option.replace("_", ".") for option in options]
            hint = suggest(keyword, known) or f" The arguments are {listing(known, most=9)}."
            raise ExpressionError(f"There is no argument `{keyword}`.{hint}")
        given[matches[0]] = value
    waiting = list(positional)
    for parameter in parameters:
        if parameter.kind == parameter.VAR_POSITIONAL:
            given[parameter.name], waiting = tuple(waiting), []
        elif parameter.name not in given:
            if waiting and parameter.kind != parameter.KEYWORD_ONLY:
                given[parameter.name] = waiting.pop(0)
            elif parameter.default is parameter.empty:
                raise ExpressionError(f"The argument `{parameter.name}` is missing.")
    if waiting:
        raise ExpressionError("There are too many unnamed arguments.")
    return inspect.BoundArguments(signature, given)  # type: ignore[arg-type]


def _call_own(
    function: Callable[..., Any], scope: Scope, positional: list[Value], named: dict[str, Value]
) -> Value:
    """Call a function from `env` with plain arrays, once for each group."""
    size = len(scope.frame)

    def on(rows: Any, group: int) -> Any:
        def plain(value: Value) -> Any:
            if isinstance(value, Numbers) and value.is_constant:
                return _python_constants(value, min(group, len(value.values) - 1))
            if isinstance(value, Numbers | Labels | Matrix):
                return to_array(value, rows)
            return value[0] if value and len(value) == 1 else value

        result = function(*map(plain, positional), **{k: plain(v) for k, v in named.items()})
        result = result if isinstance(result, pd.Series) else np.asarray(result)
        if result.ndim not in (1, 2) or len(result) != len(rows):
            raise ExpressionError("A function from `env` must return one value per row.")
        return pd.DataFrame(result).set_axis(rows)

    if scope.groups is None or not size:
        result = on(np.arange(size), 0)
    else:
        members = pd.Series(scope.groups).groupby(scope.groups).indices
        result = pd.concat([on(rows, group) for group, rows in members.items()]).sort_index()
    if scope.is_partition and size > 1 and not _is_rowwise(on, result):
        raise ExpressionError(
            "This function's value on one row depends on other rows, so it can't be applied "
            "a partition at a time. Compute it as a column first."
        )
    if result.shape[1] == 1:
        return from_series(result.iloc[:, 0].reset_index(drop=True))
    return Matrix.numbered(result.to_numpy(dtype=float).T)


def _python_constants(value: Numbers, group: int) -> Any:
    items = [bool(x) if value.logical else x if x % 1 else int(x) for x in value.values[group]]
    return items[0] if len(items) == 1 else items


def _is_rowwise(on: Callable[[Any, int], pd.DataFrame], whole: pd.DataFrame) -> bool:
    half = len(whole) // 2
    halves = pd.concat([on(np.arange(half), 0), on(np.arange(half, len(whole)), 0)])
    if (whole.dtypes == np.float64).all():
        return bool(np.allclose(halves, whole, rtol=1e-12, atol=0, equal_nan=True))
    return bool(halves.astype(object).equals(whole.astype(object)))
