"""Evaluate an expression on rows. It can reach columns, `env` and the function table only."""

import inspect
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from broompy.arguments import listing, plural, suggest
from broompy.conditions import FormulaError
from broompy.formula import operators
from broompy.formula.contrast_calls import CONTRAST_CALLS, side_by_side, split_contrast
from broompy.formula.contrast_matrices import Scheme, read_contrast
from broompy.formula.functions import FUNCTIONS, cbind
from broompy.formula.learning import Scope
from broompy.formula.operators import MAX_SEQUENCE
from broompy.formula.syntax import (
    NO_INDEXING,
    Call,
    Chain,
    Literal,
    Name,
    Node,
    Prefix,
    located,
    names_in,
    spell,
)
from broompy.formula.terms import Variable
from broompy.formula.values import (
    FALSE,
    TRUE,
    ExpressionError,
    Labels,
    Matrix,
    Numbers,
    PerRow,
    Value,
    as_expression_error,
    constant,
    from_series,
    to_array,
)
from broompy.frames.tables import no_such_column
from broompy.frames.typing import Integers

T = TypeVar("T")

BUILT_IN = {"T": TRUE, "F": FALSE, "pi": constant(math.pi), "np.pi": constant(math.pi)}

# Packages that may be named before a function, as in `splines::ns`.
_PACKAGES = re.compile("^(base|stats|splines|MASS|forcats|dplyr)::")
# What to do about functions that we lack. Those that depend on the order of rows need a column.
_INSTEAD = {
    **{
        name: f"Make it a column first, as with `{code}`."
        for name, code in {
            "lag": ".shift()",
            "lead": ".shift(-1)",
            "diff": ".diff()",
            "cumsum": ".cumsum()",
            "rank": ".rank()",
            "seq_along": "np.arange(1, len(data) + 1)",
            "rep": "np.repeat",
            "gl": "np.repeat",
        }.items()
    },
    **{
        name: f"Write `{ours}`."
        for name, ours in {
            "ln": "log",
            "logit": "qlogis",
            "std": "sd",
            "if_else": "ifelse",
            "fct_relevel": "relevel",
            "fct_lump_n": "fct_lump(x, n)",
            "fct_lump_prop": "fct_lump(x, prop = 0.05)",
        }.items()
    },
    "s": "For a curve, write `ns(x, df = 4)`.",
    "Error": "Strata are for `aov`.",
}


def evaluate(variable: Variable, scope: Scope) -> PerRow:
    """Return the variable's value on each row."""
    if isinstance(variable.node, Name):  # A wide formula has thousands, with nothing to learn.
        value = _evaluate(variable.node, scope, variable)
    else:
        with np.errstate(all="ignore"):
            value = _evaluate(variable.node, scope.about(variable.label), variable)
    if isinstance(value, Numbers) and value.is_constant:
        raise _not_per_row(variable, value.values.shape[1])
    if value is None or isinstance(value, tuple):
        raise _not_per_row(variable, len(value or ()))
    if isinstance(value, Matrix) and len(value.values) == 1:
        return Numbers(value.values[0])
    return value


def _not_per_row(variable: Variable, size: int) -> FormulaError:
    return variable.error(
        f"`{variable.label}` has {plural(size, 'value')}, and a variable needs one for each row. "
        "Make it a column of the data."
    )


def _evaluate(node: Node, scope: Scope, within: Variable) -> Value:
    def value_of(part: Node) -> Value:
        return _evaluate(part, scope, within)

    try:
        match node:
            case Name(name):
                return _look_up(name, scope, within)
            case Literal(value):
                return _from_python(value)
            case Prefix(symbol, operand):
                return operators.prefix(scope, symbol, value_of(operand))
            case Chain(first, rest):
                result = value_of(first)
                for symbol, operand in rest:
                    result = operators.infix(scope, symbol, result, value_of(operand))
                return result
            case Call("[", ((_, Name(name) as listed), (None, at))) if name in scope.env:
                return operators.index(scope, value_of(listed), value_of(at))
            case Call("["):
                raise ExpressionError(NO_INDEXING)
            case Call():
                return _call(node, scope, value_of)
    except ExpressionError as error:
        context = "" if isinstance(node, Name) else f"In `{spell(node)[:80]}`: "
        raise located(f"{context}{error}", within.text, node.start, node.end) from None
    raise TypeError(node)


def _look_up(name: str, scope: Scope, within: Variable) -> Value:
    # `env` holds only names that the training data lacked, so new data can't shadow them.
    if name in scope.env and not callable(scope.env[name]):
        return _from_python(scope.env[name])
    if name in scope.frame.columns:
        return scope.column(name)
    if name in BUILT_IN:
        return BUILT_IN[name]
    problem = no_such_column(name, scope.frame)
    if name == ".":
        problem = "`.` stands for all the other columns only as a term, as in `y ~ . - x`."
    # The first name in an expression was meant for a column. A later one may be a setting.
    elif not problem.endswith("?") and name != names_in(within.node)[0]:
        python = ', and a Python variable is passed as `env={"name": value}`'
        problem += f" Text needs quotes{python * scope.takes_env}."
    raise ExpressionError(problem)


def _call(node: Call, scope: Scope, value_of: Callable[[Node], Value]) -> Value:
    name, own = _PACKAGES.sub("", node.function), scope.env.get(node.function)
    if callable(own):
        return _call_own(own, scope, *_arguments(node, value_of))
    if name not in FUNCTIONS:
        raise _no_such_function(name, scope)
    if name == "cbind":
        return cbind(scope, *_columns_to_bind(node, value_of))
    if name != "C":
        return _apply(FUNCTIONS[name], scope, *_arguments(node, value_of))
    contrast, node = split_contrast(node)
    positional, named = _arguments(node, value_of)
    with as_expression_error():
        chosen = contrast and _contrast(contrast, scope, value_of)
        return _apply(FUNCTIONS[name], scope, positional, {**named, "contr": chosen})


def _columns_to_bind(
    node: Call, value_of: Callable[[Node], Value]
) -> tuple[list[Value], list[str]]:
    names = [key or (part.name if isinstance(part, Name) else "") for key, part in node.arguments]
    unnamed = replace(node, arguments=tuple((None, child) for child in node.children))
    return _arguments(unnamed, value_of)[0], names


def _contrast(node: Node, scope: Scope, value_of: Callable[[Node], Value]) -> Scheme | None:
    match node:
        case Name(name) | Literal(str(name)):
            return read_contrast(scope.env.get(name, name), "contr", completes=True)
        case Literal(None):
            return None
        case Call("cbind"):
            return side_by_side(*_columns_to_bind(node, value_of))
        case Call(function) if (name := _PACKAGES.sub("", function)) in CONTRAST_CALLS:
            return _apply(CONTRAST_CALLS[name], scope, *_arguments(node, value_of))
    return side_by_side([value_of(node)], [""])


def _arguments(
    node: Call, value_of: Callable[[Node], Value]
) -> tuple[list[Value], dict[str, Value]]:
    positional: list[Value] = []
    named: dict[str, Value] = {}
    constants = 0
    for keyword, argument in node.arguments:
        value = value_of(argument)
        if isinstance(value, Numbers) and value.is_constant:
            constants += value.values.shape[1]
        if constants > MAX_SEQUENCE:
            raise ExpressionError(f"A call may list {MAX_SEQUENCE:,} values at most.")
        if keyword in named:
            raise ExpressionError(f"`{keyword}` is given twice.")
        if keyword:
            named[keyword] = value
        else:
            positional.append(value)
    return positional, named


def _no_such_function(name: str, scope: Scope) -> ExpressionError:
    def letters(function: str) -> list[str]:
        return sorted(function.lower().replace("_", "."))

    problem, (owner, _, method) = f"A formula has no function `{name}`.", name.rpartition(".")
    if name in _INSTEAD:
        return ExpressionError(f"{problem} {_INSTEAD[name]}")
    if method in FUNCTIONS and owner:
        problem += f" Write `{method}({owner if owner in scope.frame.columns else '...'})`."
    else:  # One other letter makes another function, as `lag` and `log` show.
        problem += suggest(name, [known for known in FUNCTIONS if letters(known) == letters(name)])
    own = f" To use your own, pass `env={{{name!r}: function}}`."
    return ExpressionError(problem + (own if scope.takes_env else " Make it a column first."))


def _apply(
    function: Callable[..., T], scope: Scope, positional: list[Value], named: dict[str, Any]
) -> T:
    """Match as R does: names first, whole or abbreviated, and the rest by position."""
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())[1:]
    options = [p.name for p in parameters if p.kind != p.VAR_POSITIONAL]
    given: dict[str, Any] = {"scope": scope}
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
    bound = inspect.BoundArguments(signature, given)  # type: ignore[arg-type]
    return function(*bound.args, **bound.kwargs)


def _from_python(value: Any) -> Value:
    """Read a number, a text, or a flat list of either."""
    if value is None:
        return None
    if isinstance(value, str):
        return (value,)
    items = np.atleast_1d(value)
    if items.ndim == 1 and len(items):
        if items.dtype.kind in "fiub":
            return Numbers(items[None].astype(float), items.dtype.kind == "b")
        if all(isinstance(item, str) for item in items):
            return tuple(map(str, items))
    raise ExpressionError(
        "A value in `env` must be a number, a text, a flat list of either, or a matrix with a row "
        "for each row of the data."
    )


def _call_own(
    function: Callable[..., Any], scope: Scope, positional: list[Value], named: dict[str, Value]
) -> Value:
    """Call a function from `env` with plain arrays, once for each group."""

    def call(rows: Integers, group: int) -> Any:
        keywords = {name: _to_python(value, rows, group) for name, value in named.items()}
        return function(*(_to_python(value, rows, group) for value in positional), **keywords)

    def on(rows: Integers, group: int = 0) -> pd.DataFrame:
        result = call(rows, group)
        result = (
            result
            if isinstance(result, pd.DataFrame | pd.Series | pd.Categorical)
            else np.asarray(result)
        )
        if result.ndim not in (1, 2) or len(result) != len(rows):
            raise ExpressionError("A function from `env` must return one value per row.")
        return pd.DataFrame(result).set_axis(rows)

    every_row = np.arange(len(scope.frame))
    if all(map(_is_same_everywhere, [*positional, *named.values()])):
        return _from_python(call(every_row, 0))
    result = pd.concat([on(rows, group) for group, rows in scope.members().items()]).sort_index()
    if scope.is_partition and len(every_row) > 1 and not _is_rowwise(on, result):
        raise ExpressionError(
            "This function's value on one row depends on other rows, so it can't be applied "
            "a partition at a time. Compute it as a column first."
        )
    if result.shape[1] == 1:
        return from_series(result.iloc[:, 0].reset_index(drop=True))
    return Matrix.of(result)


def _is_same_everywhere(value: Value) -> bool:
    if isinstance(value, Numbers):
        return value.is_constant and len(value.values) == 1
    return not isinstance(value, Labels | Matrix)


def _to_python(value: Value, rows: Integers, group: int) -> Any:
    """Return a column as an array, and constants as a list, or bare if there is only one."""
    items: Any = value
    if isinstance(value, Numbers) and value.is_constant:
        own = value.values[min(group, len(value.values) - 1)].tolist()
        items = [bool(x) if value.logical else int(x) if x.is_integer() else x for x in own]
    elif isinstance(value, Numbers | Labels | Matrix):
        return to_array(value, rows)
    return items[0] if items and len(items) == 1 else items


def _is_rowwise(on: Callable[[Integers], pd.DataFrame], whole: pd.DataFrame) -> bool:
    halves = pd.concat(map(on, np.array_split(np.arange(len(whole)), 2)))
    if (whole.dtypes == np.float64).all():
        return bool(np.allclose(halves, whole, rtol=1e-12, atol=0, equal_nan=True))
    return bool(halves.astype(object).equals(whole.astype(object)))
