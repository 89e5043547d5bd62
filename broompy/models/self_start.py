"""First guesses for R's self-starting curves: the best of a grid of shapes that suit the data."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from broompy.conditions import quietly
from broompy.formula.curves import CURVES
from broompy.formula.syntax import Call, Name, Node
from broompy.frames.typing import Floats
from broompy.models.nls_curve import curve_arguments
from broompy.numerics.derivatives import OpaqueCurve
from broompy.numerics.nonlinear import Misfit

# A guess needs no more rows than this.
MOST_ROWS = 500
# In a shape, this stands for a parameter that the curve is linear in, which needs no guess.
LINEAR = np.nan


class Landmarks(NamedTuple):
    """Places along the input, and the distances over which a curve may do its rising."""

    places: Floats
    lengths: Floats

    @classmethod
    def along(cls, x: Floats) -> "Landmarks":
        x = np.unique(x[np.isfinite(x)])
        span = np.ptp(x)
        places = [x[0] - span / 4, *np.quantile(x, np.linspace(0, 1, 7)), x[-1] + span / 4]
        shortest = max(np.diff(x).min(), span * 1e-4) / 2
        return cls(np.array(places), np.geomspace(shortest, 4 * span, 10))

    @property
    def log_rates(self) -> Floats:
        """The fastest comes first."""
        return -np.log(self.lengths)

    def bends(self, *signs: int) -> Iterable[tuple[float, float]]:
        return itertools.product(self.places, np.outer(signs, self.lengths).ravel())


# Where two sets of parameters give one curve, only the one that R reports is offered.
SHAPES: dict[str, Callable[[Landmarks], list[tuple[float, ...]]]] = {
    "SSasymp": lambda g: [(LINEAR, LINEAR, rate) for rate in g.log_rates],
    "SSasympOff": lambda g: [(LINEAR, -np.log(length), place) for place, length in g.bends(1)],
    "SSasympOrig": lambda g: [(LINEAR, rate) for rate in g.log_rates],
    "SSbiexp": lambda g: [
        (LINEAR, fast, LINEAR, slow) for fast, slow in itertools.combinations(g.log_rates, 2)
    ],
    "SSfol": lambda g: [(slow, fast, 0) for fast, slow in itertools.combinations(g.log_rates, 2)],
    "SSfpl": lambda g: [(LINEAR, LINEAR, *bend) for bend in g.bends(1)],
    "SSgompertz": lambda g: [
        (LINEAR, np.exp(place / length), np.exp(-1 / length)) for place, length in g.bends(1, -1)
    ],
    "SSlogis": lambda g: [(LINEAR, *bend) for bend in g.bends(1, -1)],
    "SSmicmen": lambda g: [(LINEAR, length) for length in g.lengths],
    "SSweibull": lambda g: [
        (LINEAR, LINEAR, -power * np.log(place), power)
        for place, power in itertools.product(g.places, [0.5, 1, 2, 4, 8])
    ],
}


class SelfStart(NamedTuple):
    """A right side like `SSlogis(log(x), top, middle, scale)`, taken apart."""

    curve: str
    inputs: Call
    parameters: tuple[str, ...]

    @classmethod
    def of(cls, right: Node) -> "SelfStart | None":
        """Return None unless `right` is one such call, with a name for each parameter."""
        if not isinstance(right, Call) or (matched := curve_arguments(right)) is None:
            return None
        name, nodes = matched
        count = 1 + (name == "SSfol")
        names = dict.fromkeys(node.name for node in nodes[count:] if isinstance(node, Name))
        inputs = replace(right, function="cbind", arguments=tuple((None, n) for n in nodes[:count]))
        return cls(name, inputs, tuple(names)) if len(names) == len(nodes) - count else None

    @quietly
    def guess(self, inputs: Floats, whole: Misfit) -> Floats:
        """`inputs` has a row for each of the curve's inputs."""
        rows = np.flatnonzero((whole.root_weights > 0) & ~np.isnan(inputs).any(axis=0))
        x = inputs[-1, rows]
        if (count := len(np.unique(x[np.isfinite(x)]))) < len(self.parameters):
            raise ValueError(
                f"`{self.curve}` has {len(self.parameters)} parameters, so its input needs as many "
                f"distinct values, and it has {count}."
            )
        rows = rows[x.argsort()[np.linspace(0, len(x) - 1, min(len(x), MOST_ROWS)).astype(int)]]
        inputs, y, curve = inputs[:, rows], whole.y[rows], CURVES[self.curve]
        on_some = OpaqueCurve(lambda parameters: curve(*inputs, *parameters))
        some = replace(whole, curve=on_some, y=y, root_weights=whole.root_weights[rows])
        shapes = np.array(SHAPES[self.curve](Landmarks.along(x)))
        if self.curve == "SSfol":  # Its height is a parameter's exponential.
            shapes[:, -1] = np.log([some.curve(shape).sum() / y.sum() for shape in shapes])
        return some.best_of(shapes, np.isnan(shapes).all(axis=0))
