"""A curve's derivatives in its parameters: by the chain rule if it can be, else by differences."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy
from numpy.lib.mixins import NDArrayOperatorsMixin

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats, Integers

Function = Callable[[Floats], Floats]
# Values, and their derivatives by parameter. Any of them may be one number for all rows.
Sloped = tuple[Any, dict[int, Any]]

# Central differences are at their best with a step of about the cube root of the precision.
STEP = 6e-6
# Multiplying by this very object is skipped.
ONE = 1.0

# The derivative in each operand, from the result and the operands. Functions with a kink are left
# to differences, which see both of its sides.
RULES: dict[str, tuple[Callable[..., Any], ...]] = {
    "add": (lambda f, x, y: ONE, lambda f, x, y: ONE),
    "subtract": (lambda f, x, y: ONE, lambda f, x, y: -1.0),
    "multiply": (lambda f, x, y: y, lambda f, x, y: x),
    "divide": (lambda f, x, y: 1 / y, lambda f, x, y: f / -y),
    "power": (lambda f, x, y: y * x ** (y - 1), lambda f, x, y: f * np.log(x + (x == 0) * (y > 0))),
    "negative": (lambda f, x: -1.0,),
    "exp": (lambda f, x: f,),
    "expm1": (lambda f, x: np.exp(x),),
    "log": (lambda f, x: 1 / x,),
    "log2": (lambda f, x: 1 / math.log(2) / x,),
    "log10": (lambda f, x: 1 / math.log(10) / x,),
    "log1p": (lambda f, x: 1 / (1 + x),),
    "sqrt": (lambda f, x: 0.5 / f,),
    "sin": (lambda f, x: np.cos(x),),
    "cos": (lambda f, x: -np.sin(x),),
    "tan": (lambda f, x: 1 + f**2,),
    "sinh": (lambda f, x: np.cosh(x),),
    "cosh": (lambda f, x: np.sinh(x),),
    "tanh": (lambda f, x: np.cosh(x) ** -2,),
    "arctan": (lambda f, x: 1 / (1 + x**2),),
    "expit": (lambda f, x: f / (1 + np.exp(x)),),
    "ndtr": (lambda f, x: np.exp(-0.5 * x**2) / math.sqrt(2 * math.pi),),
}


@dataclass(frozen=True, eq=False)
class Expression(NDArrayOperatorsMixin):
    """One of the `RULES` and its operands, which NumPy's functions and operators build up.

    A "number" holds itself, and a "parameter" or an "input" its position. A "pick" holds an input
    that names a parameter for each row, and then the positions that it may name.
    """

    operation: str
    operands: tuple[Any, ...]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> "Expression":
        parts = (x if isinstance(x, Expression) else Expression("number", (x,)) for x in operands)
        return Expression(ufunc.__name__, tuple(parts))

    def at(self, parameters: Sequence[Sloped], inputs: Sequence[Floats]) -> Sloped:
        """Evaluate, and carry forward the derivatives that the parameters come with."""
        match self.operation, self.operands:
            case "number", (number,):
                return np.float64(number), {}
            case "parameter", (position,):
                return parameters[position]
            case "input", (position,):
                return inputs[position], {}
            case "pick", (position, *choices):
                masks = [inputs[position] == choice for choice in choices]
                values, seeds = zip(*(parameters[choice] for choice in choices), strict=True)
                picked = {
                    j: 1.0 * mask for mask, seed in zip(masks, seeds, strict=True) for j in seed
                }
                return np.select(masks, values, np.nan), picked
        values, inner = zip(*(x.at(parameters, inputs) for x in self.operands), strict=True)
        function = getattr(np, self.operation, None) or getattr(scipy.special, self.operation)
        result, slopes = function(*values), dict[int, Any]()
        for rule, own in zip(RULES[self.operation], inner, strict=True):
            outer = rule(result, *values) if own else None
            for j, slope in own.items():
                slope = slope if outer is ONE else outer if slope is ONE else outer * slope
                slopes[j] = slopes[j] + slope if j in slopes else slope
        return result, slopes


@dataclass(frozen=True, eq=False)
class OpaqueCurve:
    """Any function from parameters to a value for each row."""

    function: Function

    def __call__(self, parameters: Floats) -> Floats:
        return self.function(parameters)

    @quietly
    def tangent(self, parameters: Floats) -> tuple[Floats, Sequence[Any]]:
        """Return the values, and their derivatives in each parameter."""
        centre, positions = self(parameters), range(len(parameters))
        return centre, [_difference_quotient(self, parameters, centre, j) for j in positions]

    def holding(self, start: Floats, free: Booleans) -> "OpaqueCurve":
        """Return the curve in only its `free` parameters, with the others as in `start`."""
        return OpaqueCurve(lambda some: self(filled(start, free, some)))


@dataclass(frozen=True, eq=False)
class ExactCurve:
    """An expression and the values of its inputs. It can be evaluated on any of the rows."""

    expression: Expression
    inputs: Sequence[Floats]
    held: tuple[Floats, Booleans] | None = None

    @quietly
    def __call__(self, parameters: Floats) -> Floats:
        whole = parameters if self.held is None else filled(*self.held, parameters)
        return self.expression.at([(value, {}) for value in whole], self.inputs)[0]

    @quietly
    def tangent(self, parameters: Floats) -> tuple[Floats, Sequence[Any]]:
        start, free = self.held or (parameters, np.ones(len(parameters), bool))
        seeds: list[Sloped] = [(value, {}) for value in start]
        for j, position in enumerate(free.nonzero()[0]):
            seeds[position] = parameters[j], {j: ONE}
        values, slopes = self.expression.at(seeds, self.inputs)
        return values, [slopes.get(j, 0.0) for j in range(len(parameters))]

    def holding(self, start: Floats, free: Booleans) -> Self:
        return replace(self, held=(start, free))

    def take(self, rows: slice | Integers | Booleans) -> "ExactCurve":
        return ExactCurve(self.expression, [line[rows] for line in self.inputs], self.held)


AnyCurve = OpaqueCurve | ExactCurve


def filled(start: Floats, free: Booleans, some: Floats) -> Floats:
    whole = start.copy()
    whole[free] = some
    return whole


def gradient(curve: AnyCurve, parameters: Floats) -> tuple[Floats, Floats]:
    """Return the values, and their derivatives with a column for each parameter."""
    values, slopes = curve.tangent(parameters)
    lines = np.array(np.broadcast_arrays(values, *slopes)[1:])
    # The chain rule can meet 0 times infinity where the curve is smooth, as in `sqrt(a * 0)`.
    lost = ~np.isfinite(lines) & np.isfinite(values)
    if isinstance(curve, ExactCurve) and (rows := lost.any(axis=0)).any():
        lines[lost] = gradient(OpaqueCurve(curve.take(rows)), parameters)[1].T[lost[:, rows]]
    return values, lines.T


def _difference_quotient(function: Function, at: Floats, centre: Floats, position: int) -> Floats:
    """A parameter's size only hints at its scale, so the step is fitted to what it does."""
    value, size = at[position], abs(at[position]) or 1

    def difference(step: float) -> tuple[Floats, float, float]:
        """Return the slope, and the most that the curve rises and bends over the step."""
        step = (abs(value) + step) - abs(value)  # One that the sum doesn't round.
        nudge = (np.arange(len(at)) == position) * step
        above, below = function(at + nudge) - centre, centre - function(at - nudge)
        if not np.isfinite(above.sum() + below.sum()):  # One side serves at a domain's end.
            above = np.where(np.isfinite(above), above, below)
            below = np.where(np.isfinite(below), below, above)
        both = above + below
        return both / (2 * step), np.abs(both).max(initial=0), np.abs(above - below).max(initial=0)

    least = 1e-3 * STEP * np.abs(centre).max(initial=0)
    # Near zero a step is lost in rounding, and is made longer.
    for step in STEP * np.array([size, *(s for s in (1e-6, 1e-3, 1) if s > size)]):
        slope, rise, bend = difference(step)
        if not rise < least:
            break
    # Far from zero, as a date is, a step may pass over the whole bend of the curve.
    while rise > 100 * least and bend > 1e-4 * rise and step > 1e-12 * size:
        slope, rise, bend = difference(step := step / 30)
    return slope
