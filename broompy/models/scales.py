"""The scale that a model predicts on, and the way back to the response's own."""

import math
from typing import NamedTuple

from broompy.formula.syntax import Call, Chain, Literal, Name, Node
from broompy.frames.typing import Floats
from broompy.models.base import Model
from broompy.numerics.links import LINKS, Link

_LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0, "log1p": math.e}
# These give a model classes or counts, whose scale is set by the link alone.
_NOT_SCALES = {"cbind", "factor", "as.factor", "relevel", "fct_relevel", "as.numeric", "ifelse"}


class Scale(NamedTuple):
    """`link.inverse(value * stretch) - shift` undoes it. `column` is the response before it."""

    name: str
    link: Link
    stretch: float = 1
    shift: float = 0
    column: str | None = None

    def undo(self, values: Floats) -> tuple[Floats, Floats]:
        """Return values on the response's own scale, and their derivatives."""
        means, slopes = self.link.inverse(values * self.stretch)
        return means - self.shift, slopes * self.stretch

    def undo_interval(self, values: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        ends = self.link.mean_interval(*(v * self.stretch for v in (values, low, high)))
        return ends[0] - self.shift, ends[1] - self.shift


def response_scale(model: Model) -> Scale | None:
    """Return the transformation on the formula's left side, or None if it has none.

    Logs, square roots and reciprocals of a column are known, also after adding a constant.
    """
    response = model.design.response
    node = _unwrapped(response.node)
    is_call = isinstance(node, Call) and node.function in _NOT_SCALES
    if isinstance(node, Name) or is_call or model.successes():
        return None
    if scale := _known_scale(node, response.label):
        return scale
    raise ValueError(
        f"The response `{response.label}` can't be turned back: only a log, a square root or a "
        "reciprocal of one column can. Stay on the model's scale, or make it a column first."
    )


def _known_scale(node: Node, name: str) -> Scale | None:
    match node:
        case Call(function, ((None, inner),)) if function in _LOG_BASES:
            link, stretch = "log", math.log(_LOG_BASES[function])
        case Call("log", ((None, inner), (_, Literal(float(base))))):
            link, stretch = "log", math.log(base)
        case Call("sqrt", ((None, inner),)):
            link, stretch = "sqrt", 1
        case Chain(Literal(float(top)), (("/", inner),)):
            link, stretch = "inverse", 1 / top
        case _:
            return None
    shift = float(getattr(node, "function", "") == "log1p")
    match _unwrapped(inner):
        case Name(column):
            return Scale(name, LINKS[link], stretch, shift, column)
        case Chain(Name(column), (("+", Literal(float(added))),)) | Chain(
            Literal(float(added)), (("+", Name(column)),)
        ):
            return Scale(name, LINKS[link], stretch, shift + added, column)
    return None


def _unwrapped(node: Node) -> Node:
    is_wrapper = getattr(node, "function", getattr(node, "operator", "")) in ("I", "(")
    return _unwrapped(node.children[0]) if is_wrapper else node


def prediction_scale(model: Model) -> Scale | None:
    """Return the link or the transformation between the linear predictor and the response."""
    scale = response_scale(model)
    if model.link.name == "identity":
        return scale
    if scale:
        raise ValueError(
            f"The model has both a {model.link.name} link and the response `{scale.name}`, and "
            "can't be turned back through both. Stay on the scale of the link."
        )
    return Scale(model.link.name, model.link)
