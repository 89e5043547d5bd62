"""Evaluate an expression on rows. It can reach columns, `env` and the function table only."""

import functools
import inspect
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from broompy.arguments import listing, plural, suggest
from broompy.conditions import FormulaError
from broompy.formula import operators
from broompy.formula.environment import call_own, from_python
from broompy.formula.functions import FUNCTIONS, Function, cbind
from broompy.formula.learning import Scope
from broompy.formula.operators import MAX_SEQUENCE
from broompy.formula.syntax import Call, Chain, Literal, Name, Node, Prefix, located, spell
from broompy.formula.terms import Variable
from broompy.formula.values import (
    FALSE,
    TRUE,
    Column,
    ExpressionError,
    Matrix,
    Numbers,
    Value,
    constant,
    from_series,
)
from broompy.frames.levels import level_label
from broompy.frames.sources import column, no_such_column

BUILT_IN = {"T": TRUE, "F": FALSE, "pi": constant(math.pi), "np.pi": constant(math.pi)}

# Packages that may be named before a function, as in `splines::ns`.
_PACKAGES = re.compile("^(base|stats|splines)::")


def evaluate(variable: Variable, scope: Scope) -> Column:
    """Return the variable's value on each row."""
    if isinstance(variable.node, Name):  # Most variables are columns, with nothing to learn.
        value = _evaluate(variable.node, scope, variable.text)
    else:
        with np.errstate(all="ignore"):
            value = _evaluate(variable.node, scope.about(variable.label), variable.text)
    if isinstance(value, Numbers) and value.is_constant:
        raise _not_per_row(variable, value.values.shape[1])
    if value is None or isinstance(value, tuple):
        raise _not_per_row(variable, len(value or ()))
    if isinstance(value, Matrix) and len(value.values) == 1:
        return Numbers(value.values[0])
    return value


def _not_per_row(variable: Variable, size: int) -> FormulaError:
    return variable.error(
        f"`{variable.label}` has {plural(size, 'value')}, and a variable needs one for each row."
    )


def _evaluate(node: Node, scope: Scope, text: str) -> Value:
    try:
        match node:
            case Name(name):
                return _look_up(name, scope)
            case Literal(value):
                return from_python(value)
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
        return from_python(scope.env[name])
    if name in scope.frame.columns:
        return from_series(column(scope.frame, name))
    if name in BUILT_IN:
        return BUILT_IN[name]
    problem = no_such_column(name, scope.frame)
    if name == ".":
        problem = "`.` stands for all the other columns only as a term, as in `y ~ . - x`."
    elif not problem.endswith("?"):
        problem += ' Text needs quotes, and a Python variable is passed as `env={"name": value}`.'
    raise ExpressionError(problem)


def _call(node: Call, scope: Scope, value_of: Callable[[Node], Value]) -> Value:
    name, own = _PACKAGES.sub("", node.function), scope.env.get(node.function)
    if not callable(own) and name not in FUNCTIONS:
        raise _no_such_function(name, scope)
    if callable(own):
        return call_own(own, scope, *_arguments(node, value_of))
    if name == "cbind":
        suffixes = [key or (a.name if isinstance(a, Name) else "") for key, a in node.arguments]
        unnamed = replace(node, arguments=tuple((None, child) for child in node.children))
        columns, _ = _arguments(unnamed, value_of)
        return replace(cbind(scope, *columns), suffixes=tuple(suffixes))
    if name == "C":
        node = _with_coding_as_text(node)
    bound = _bind(FUNCTIONS[name], *_arguments(node, value_of))
    return FUNCTIONS[name](scope, *bound.args[1:], **bound.kwargs)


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


def _with_coding_as_text(node: Call) -> Call:
    """The second argument of `C`, like `sum` or `Treatment("b")`, names no column or function."""
    arguments: list[tuple[str | None, Node]] = []

    def text(keyword: str, value: str) -> tuple[str, Node]:
        return keyword, Literal(value, value, start=node.start, end=node.end)

    for position, (keyword, argument) in enumerate(node.arguments):
        is_coding = keyword == "contr" or (position == 1 and not keyword)
        match argument:
            case Name(name) | Call(name, ()) if is_coding:
                arguments.append(text("contr", name))
            case Call("Treatment", ((None | "reference", Literal(baseline)),)) if is_coding:
                arguments += [text("contr", "Treatment"), text("ref", level_label(baseline))]
            case _:
                arguments.append((keyword, argument))
    return replace(node, arguments=tuple(arguments))


def _no_such_function(name: str, scope: Scope) -> ExpressionError:
    owner, _, method = name.rpartition(".")
    if method in FUNCTIONS and owner:
        hint = f" Write `{method}({owner if owner in scope.frame.columns else '...'})`."
    else:
        hint = suggest(name, [*FUNCTIONS, *scope.env]) if len(name) > 1 else ""
    return ExpressionError(
        f"A formula has no function `{name}`.{hint} "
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
