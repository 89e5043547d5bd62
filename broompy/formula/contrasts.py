"""How each variable becomes columns: R's contrasts for factors, and their names."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from broompy.formula.level_tables import LevelTable
from broompy.frames.levels import level_label
from broompy.frames.typing import Floats, Integers

CONTRASTS = ("treatment", "sum", "helmert", "poly")
DUMMIES = "dummies"
# R refuses more too: the highest degrees are lost to rounding.
MAX_POLY_LEVELS = 95


@dataclass(frozen=True)
class NumericCoding:
    """A number or a matrix enters as it is."""

    suffixes: tuple[str, ...] = ("",)

    @property
    def width(self) -> int:
        return len(self.suffixes)


@dataclass(frozen=True)
class FactorCoding:
    """A factor's columns. A group with fewer levels leaves its last columns zero and unnamed."""

    table: LevelTable
    contrast: str

    @cached_property
    def width(self) -> int:
        return max(int(self.table.counts.max(initial=0)) - (self.contrast != DUMMIES), 1)

    @property
    def is_dummies(self) -> bool:
        return self.contrast in ("treatment", DUMMIES)

    def suffixes(self, levels: Integers) -> tuple[str, ...]:
        """Name the columns of a group with these levels. Too few give one empty column."""
        labels = [level_label(self.table.levels[level]) for level in levels if level >= 0]
        if self.contrast == "poly":
            degrees = ["", ".L", ".Q", ".C", *(f"^{d}" for d in range(4, len(labels)))]
            labels = degrees[: len(labels)]
        elif self.contrast in ("sum", "helmert"):
            labels = list(map(str, range(len(labels))))
        return tuple(labels[self.contrast != DUMMIES :]) or ("",)

    def take(self, group: int) -> "FactorCoding":
        return replace(self, table=self.table.take(group))

    def fill(self, ranks: Integers, owners: Integers, out: Floats) -> None:
        """Write the columns for level `ranks`, shaped (groups, rows), of the groups `owners`."""
        if self.is_dummies:
            first = self.contrast == "treatment"
            coded = np.arange(first, first + self.width, dtype=ranks.dtype)
            np.copyto(out, ranks == coded[:, None, None])
        else:
            matrices, starts = self._stacked_matrices
            np.take(matrices, ranks + starts[owners, None], axis=1, out=out, mode="clip")

    @cached_property
    def _stacked_matrices(self) -> tuple[Floats, Integers]:
        """One contrast matrix per count of levels, side by side, and where each group's starts."""
        counts, which = np.unique(np.maximum(self.table.counts, 1), return_inverse=True)
        starts = counts.cumsum() - counts
        stacked = np.zeros((self.width, counts.sum()))
        for count, start in zip(counts, starts, strict=True):
            stacked[: count - 1, start : start + count] = contrast_matrix(self.contrast, count).T
        return stacked, starts[which]


Coding = NumericCoding | FactorCoding


def contrast_matrix(contrast: str, count: int) -> Floats:
    """Return R's `contr.sum`, `contr.helmert` or `contr.poly`, a row per level."""
    level, column = np.ogrid[:count, : count - 1]
    if contrast == "sum":
        return (level == column) - 1.0 * (level == count - 1)
    if contrast == "helmert":
        return (level == column + 1) * (column + 1.0) - (level <= column)
    # Orthogonalising x times the last polynomial stays accurate where raw powers do not.
    x = np.arange(count) - (count - 1) / 2
    basis = np.full((count, 1), count**-0.5)
    for _ in range(count - 1):
        raised = x * basis[:, -1]
        for _ in range(2):
            raised -= basis @ (basis.T @ raised)
        basis = np.column_stack([basis, raised / np.linalg.norm(raised)])
    return basis[:, 1:]
