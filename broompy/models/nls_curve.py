"""The right side of a curve's formula, as a function of its parameters."""

import inspect
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, takewhile
from typing import Any

import numpy as np
import pandas as pd

from broompy.conditions import FormulaError
from broompy.formula.curves import CURVES
from broompy.formula.evaluation import evaluate
from broompy.formula.functions import FUNCTIONS
from broompy.formula.learning import Facts, Scope
from broompy.formula.syntax import Call, Chain, Literal, Name, Node, Prefix, names_in, spell
from broompy.formula.terms import Variable
from broompy.formula.values import ExpressionError, Labels, Matrix, Value, describe, numbers
from broompy.frames.typing import Floats
from broompy.models.binding import Binding
from broompy.numerics.derivatives import RULES, AnyCurve, ExactCurve, Expression, OpaqueCurve
from broompy.numerics.nonlinear import Misfit

OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
SPELLINGS = {"atan": "arctan", "plogis": "expit", "pnorm": "ndtr"}
# An expression nests once for each operator, and Python's stack has a limit.
LONGEST_CHAIN = 50


@dataclass(frozen=True)
class CurveFormula:
    """A formula's right side, with the number of values in each of its parameters.

    If there are `linear` parameters, it gives columns, and they are the coefficients. `facts` are
    what it learned from the training rows, like a mean.
    """

    variable: Variable
    sizes: dict[str, int]
    columns: tuple[str, ...]
    env: dict[str, Any]
    linear: tuple[str, ...] = ()
    facts: Facts = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        """The values of a parameter that has several are numbered from 1."""
        own = (name + str(i + 1) * (n > 1) for name, n in self.sizes.items() for i in range(n))
        return (*own, *self.linear)

    def _scope(self, rows: pd.DataFrame, parameters: Floats) -> Scope:
        values = iter(parameters)
        named = {name: [*islice(values, size)] for name, size in self.sizes.items()}
        return Scope(rows, self.env | named, dict(self.facts))

    def parts(self, rows: pd.DataFrame, parameters: Floats, allows_unseen: bool = False) -> Matrix:
        """Return what the right side gives: one column, or several."""
        scope = self._scope(rows, parameters)
        scope.allows_unseen = allows_unseen
        value = evaluate(self.variable, scope)
        if isinstance(value, Labels):
            raise self.variable.error(f"The curve must give numbers, not {describe(value)}.")
        return value if isinstance(value, Matrix) else Matrix(value.values[None], ("",))

    def on(self, rows: pd.DataFrame, allows_unseen: bool = False) -> AnyCurve:
        """Return the function from parameters to the values on these rows."""
        scope = self._scope(rows, np.arange(len(self.names), dtype=float))
        scope.allows_unseen = allows_unseen
        return self._exact(scope) or OpaqueCurve(partial(self._values, rows, allows_unseen))

    def _values(self, rows: pd.DataFrame, allows_unseen: bool, parameters: Floats) -> Floats:
        parts = self.parts(rows, parameters, allows_unseen).values
        if self.linear:
            return parameters[-len(self.linear) :] @ parts
        if len(parts) > 1:
            problem = 'The curve has several columns, which need `algorithm="plinear"`.'
            raise self.variable.error(problem)
        return parts[0]

    def _exact(self, scope: Scope) -> ExactCurve | None:
        """Evaluate once the parts that no parameter changes, if the rest has derivatives.

        Where `scope` has each parameter's position for its value, `top[group]` is such a part.
        """

        def read(part: Node) -> Value:
            """A column needs no copy, and `cbind` repeats a constant on every row."""
            if not (isinstance(part, Name) and part.name in self.columns):
                part = Call("base::cbind", ((None, part),), start=0, end=0)
            return evaluate(replace(self.variable, node=part, label=spell(part)), scope)

        inputs: list[Node] = []
        try:
            expression = self._expression(self.variable.node, inputs)
            lines = tuple(numbers(read(part)).values for part in inputs)
        except (LookupError, ExpressionError, FormulaError):  # `parts` will report any fault.
            return None
        return ExactCurve(expression, lines) if lines and not self.linear else None

    def _expression(self, node: Node, inputs: list[Node]) -> Any:
        """Translate `node` and add to `inputs`. Raise LookupError if some step has no rule."""

        def positions(name: str) -> range:
            first = sum(self.sizes[own] for own in takewhile(name.__ne__, self.sizes))
            return range(first, first + self.sizes[name])

        def as_input() -> int:
            if node not in inputs:
                inputs.append(node)
            return inputs.index(node)

        translate, names = partial(self._expression, inputs=inputs), names_in(node)
        match node:
            case _ if names and self.sizes.keys().isdisjoint(names):
                return Expression("input", (as_input(),))
            case Literal(float(number)):
                return Expression("number", (number,))
            case Name(name) if self.sizes[name] == 1:
                return Expression("parameter", (*positions(name),))
            case Call("[", ((_, Name(name)), (None, Literal(float(place))))) if place in range(
                1, 10**4
            ):
                return Expression("parameter", (positions(name)[int(place) - 1],))
            case Call("[", ((_, Name(name)), (None, at))) if not self.sizes.keys() & names_in(at):
                return Expression("pick", (as_input(), *positions(name)))
            case Prefix("(" | "+", operand):
                return translate(operand)
            case Prefix("-", operand):
                return -translate(operand)
            case Chain(first, rest) if len(rest) < LONGEST_CHAIN:
                result = translate(first)
                for symbol, operand in rest:
                    result = OPERATORS[symbol](result, translate(operand))
                return result
            case Call(function, arguments) if function not in self.env:
                if (slots := curve_arguments(node)) is not None:
                    translated = {id(part): translate(part) for part in node.children}
                    return CURVES[slots[0]](*(translated[id(part)] for part in slots[1]))
                if len(arguments) == 1 and arguments[0][0] is None:
                    name = SPELLINGS.get(function, function.removeprefix("np."))
                    if name == "I":
                        return translate(arguments[0][1])
                    if function in FUNCTIONS and len(RULES[name]) == 1:
                        return Expression(name, (translate(arguments[0][1]),))
        raise LookupError(node)

    def learn(self, rows: pd.DataFrame, parameters: Floats) -> "CurveFormula":
        if self._exact(scope := self._scope(rows, parameters)) is None:
            evaluate(self.variable, scope := self._scope(rows, parameters))
        return replace(self, facts=scope.learned)

    def misfit(self, binding: Binding, bounds: Floats, maxiter: int) -> Misfit:
        y, weights = binding.vector("y"), binding.vector("weights")
        roots = np.broadcast_to(1.0, len(y)) if weights is None else np.sqrt(weights)
        curve = replace(self, facts={}).on(binding.used(self.columns))
        return Misfit(curve, y, roots, bounds[0], bounds[1], maxiter)


def curve_arguments(call: Call) -> tuple[str, list[Node]] | None:
    """Return a self-starting curve's name and its arguments in order, or None for other calls."""
    if (name := call.function.removeprefix("stats::")) not in CURVES:
        return None
    slots = list(inspect.signature(CURVES[name]).parameters)
    named = {key: node for key, node in call.arguments if key in slots}
    unnamed = [node for key, node in call.arguments if key is None]
    if not len(slots) == len(named) + len(unnamed) == len(call.arguments):
        return None
    return name, [named.get(slot) or unnamed.pop(0) for slot in slots]
