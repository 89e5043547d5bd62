"""Families of contrasts among means, named as the emmeans package names them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import listing, suggest
from broompy.frames.levels import level_label
from broompy.frames.typing import Floats, Integers
from broompy.numerics.simultaneous import Simultaneous

ContrastName = Literal[
    "pairwise",
    "revpairwise",
    "trt.vs.ctrl",
    "trt.vs.ctrl1",
    "trt.vs.ctrlk",
    "consec",
    "poly",
    "eff",
]
_DEGREES = ["linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6"]


class Contrasts(NamedTuple):
    """`weights` has a row for each of `names`. `adjust` is the family's usual adjustment."""

    names: list[str]
    weights: Any
    adjust: Simultaneous
    is_pairwise: bool = False


def cell_names(cells: pd.DataFrame) -> list[tuple[str, str]]:
    """Return each cell's name in a contrast, and its bare levels.

    Numbers get their variable's name, and a name with an operator in it gets brackets.
    """
    parts, levels = [], [list(map(level_label, values.tolist())) for _, values in cells.items()]
    for name, spelt in zip(cells, levels, strict=True):
        is_numeric = not np.isnan(pd.to_numeric(spelt, errors="coerce")).any()
        parts.append([f"{name}{level}" for level in spelt] if is_numeric else spelt)
    names, bare = (map(" ".join, zip(*each, strict=True)) for each in (parts, levels))
    return list(zip((f"({n})" if re.search("[-+/*]", n) else n for n in names), bare, strict=True))


def make_contrasts(
    method: Any, named: Sequence[tuple[str, str]], ref: object, sign: str
) -> Contrasts:
    """`sign` goes between the names of two cells that are compared."""
    count, cells = len(named), [name for name, _ in named]
    if ref is not None and method != "trt.vs.ctrl":
        raise ValueError('`ref` names the control of "trt.vs.ctrl". Leave it out here.')
    if isinstance(method, Mapping):
        return Contrasts(list(map(str, method)), _own_weights(method, cells), "none")
    if count < 2 and method != "eff":  # A nest may have one level.
        return Contrasts(["(nothing)"], np.full((1, 1), np.nan), "none")

    def differences(first: Integers, second: Integers, *family: Any) -> Contrasts:
        names = [f"{cells[i]} {sign} {cells[j]}" for i, j in zip(first, second, strict=True)]
        cells_of_rows = np.arange(len(first)).repeat(2), np.column_stack([first, second]).ravel()
        signs = np.tile([1.0, -1.0], len(first))
        weights = scipy.sparse.csr_array((signs, cells_of_rows), (len(first), count))
        return Contrasts(names, weights, *family)

    match method:
        case "pairwise":
            return differences(*np.triu_indices(count, 1), "tukey", True)
        case "revpairwise":
            return differences(*np.tril_indices(count, -1), "tukey", True)
        case "consec":
            return differences(np.arange(1, count), np.arange(count - 1), "mvt")
        case "eff":
            return Contrasts([f"{c} effect" for c in cells], np.eye(count) - 1 / count, "fdr")
        case "poly":
            weights = _whole_polynomials(count)
            return Contrasts(_DEGREES[: len(weights)], weights, "none")
    control = count - 1 if method == "trt.vs.ctrlk" else 0 if ref is None else _find(ref, named)
    return differences(
        np.delete(np.arange(count), control), np.full(count - 1, control), "dunnettx"
    )


def _find(ref: object, named: Sequence[tuple[str, str]]) -> int:
    """A position is not taken, as R counts from 1, Python from 0, and levels may be numbers."""
    label, cells = level_label(ref), [level for _, level in named]
    for spellings in (cells, [name for name, _ in named]):
        if label in spellings:
            return spellings.index(label)
    hint = suggest(label, cells) or f" The levels are {listing(cells, most=10)}."
    raise ValueError(f"`ref` must be the control's level, and {ref!r} is none.{hint}")


def _own_weights(given: Mapping[str, Sequence[float]], cells: list[str]) -> Floats:
    if not given:
        raise ValueError('Give at least one contrast, as in `{"ends": [-1, 0, 1]}`.')
    for name, values in given.items():
        weights = np.asarray(values)
        is_numeric = weights.dtype.kind in "fiu" and np.isfinite(weights).all()
        if weights.shape != (len(cells),) or not is_numeric:
            raise ValueError(
                f"The contrast `{name}` needs {len(cells)} numbers, for {listing(cells, most=10)}."
            )
    return np.array(list(given.values()), float)


def _whole_polynomials(count: int) -> Floats:
    """Return the orthogonal polynomials on equally spaced points, in their least whole numbers.

    Their recurrence is run on Python's integers, so it is exact.
    """
    points = np.array(range(1 - count, count, 2), dtype=object)
    rows = [np.ones(count, dtype=object), points]
    while len(rows) < min(count, len(_DEGREES) + 1):
        earlier, raised = rows[-2], points * rows[-1]
        rows.append(raised * (earlier @ earlier) - earlier * (raised @ earlier))
        rows[-1] //= np.gcd.reduce(rows[-1])
    return np.array([row // np.gcd.reduce(row) for row in rows[1:]], float)
