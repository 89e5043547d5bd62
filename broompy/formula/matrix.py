"""Write any rows of a design matrix on demand, so that the whole of it is never held."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from broompy.formula.contrast_matrices import DUMMIES
from broompy.formula.contrasts import Coding, FactorCoding
from broompy.formula.design import Design
from broompy.formula.factors import check_seen
from broompy.formula.model_frame import ModelFrame
from broompy.formula.values import ExpressionError, Labels, Matrix, describe, to_labels
from broompy.frames.typing import Floats, Integers


@dataclass(frozen=True)
class DesignMatrix:
    """A design with each predictor's values: numbers, or the rank of each row's level."""

    design: Design
    arrays: dict[str, Any]
    groups: Integers | None

    @classmethod
    def of(cls, design: Design, frame: ModelFrame) -> "DesignMatrix":
        arrays = {name: encode(design, frame, name) for name in design.recipe.predictors}
        return cls(design, arrays, frame.scope.groups)

    @property
    def width(self) -> int:
        return self.design.width

    @property
    def has_intercept(self) -> bool:
        return self.design.has_intercept

    def split_dummies(self, least: int) -> "tuple[slice, Integers, DesignMatrix] | None":
        """Set apart the widest term that is just `least` or more dummies of one factor.

        Return its columns, each row's dummy counted from 1 (0 for none), and the other columns.
        """
        design = self.design
        for term in sorted(range(len(design.parts)), key=design.term_widths.__getitem__)[::-1]:
            (name, coding), *others = design.parts[term]
            if design.term_widths[term] < least:
                break
            if not others and isinstance(coding, FactorCoding) and coding.is_dummies:
                start = design.has_intercept + sum(design.term_widths[:term])
                codes = self.arrays[name].astype(np.intp) + (coding.contrast == DUMMIES)
                rest = replace(design, parts=design.parts[:term] + design.parts[term + 1 :])
                return slice(start, start + coding.width), codes, replace(self, design=rest)
        return None

    def fill(self, rows: slice | Integers, out: Floats) -> None:
        """Write `out`, shaped (columns, groups, rows). Each line of `rows` is in one group."""
        start = int(self.has_intercept)
        out[:start] = 1
        for parts, width in zip(self.design.parts, self.design.term_widths, strict=True):
            target = out[start : start + width]
            start += width
            (name, coding), *others = parts
            self._fill_variable(name, coding, rows, target[: coding.width])
            filled = coding.width
            for name, coding in others:
                further = np.empty((coding.width, *out.shape[1:]))
                self._fill_variable(name, coding, rows, further)
                # Last to first, so that the product so far is overwritten only at the end.
                for i in reversed(range(coding.width)):
                    np.multiply(target[:filled], further[i], out=target[i * filled :][:filled])
                filled *= coding.width

    def _fill_variable(
        self, name: str, coding: Coding, rows: slice | Integers, out: Floats
    ) -> None:
        values = self.arrays[name]
        if isinstance(coding, FactorCoding):
            ranks = values[None, rows] if isinstance(rows, slice) else values.take(rows)
            owners = np.zeros(1, int)
            if self.groups is not None and ranks.size:
                owners = self.groups[[rows.start] if isinstance(rows, slice) else rows[:, 0]]
            coding.fill(ranks, owners, out)
        elif isinstance(rows, slice):
            out[:, 0] = values[..., rows]
        elif values.flags.c_contiguous:
            # Without "clip", NumPy buffers the result in order to check the bounds.
            np.take(np.atleast_2d(values), rows, axis=1, out=out, mode="clip")
        else:  # `take` would first copy the whole strided column, for every block.
            out[...] = values[..., rows]


def encode(design: Design, frame: ModelFrame, name: str) -> Any:
    """Return a variable as the design knows it, refusing other types and unseen levels."""
    value, variable = frame.values[name], design.recipe.variables[name]
    if name not in design.levels:
        if isinstance(value, Labels) and value.codes.max(initial=-1) < 0:
            return np.full(len(value), np.nan)
        if isinstance(value, Labels):
            raise variable.error(
                f"`{name}` was numeric in the fit, but is {describe(value)} here. Convert it with "
                "`pd.to_numeric` or `pd.to_datetime`."
            )
        return value.values
    assert not isinstance(value, Matrix)
    labels, table = to_labels(value), design.levels[name]
    ranks = table.ranks(labels, frame.scope.groups)
    try:
        check_seen(labels, ranks, table.levels, frame.complete)
    except ExpressionError as error:
        raise variable.error(f"In `{name}`: {error}") from None
    return ranks
