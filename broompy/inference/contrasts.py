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


def cell_names(cells: pd.DataFrame) -> list[str]:
    """Numbers get their variable's name, and a name with an operator in it gets brackets."""
    parts = []
    for name, values in cells.items():
        spelt = pd.Series(list(map(level_label, values.tolist())))
        is_numeric = pd.to_numeric(spelt, errors="coerce").notna().all()
        parts.append(f"{name}" + spelt if is_numeric else spelt)
    names = map(" ".join, zip(*parts, strict=True))
    return [f"({name})" if re.search("[-+/*]", name) else name for name in names]


def make_contrasts(method: Any, cells: list[str], ref: object, sign: str) -> Contrasts:
    """`sign` goes between the names of two cells that are compared."""
    count = len(cells)
    if ref is not None and method != "trt.vs.ctrl":
        raise ValueError('`ref` names the control of "trt.vs.ctrl". Leave it out here.')
    if isinstance(method, Mapping):
        return Contrasts(list(map(str, method)), _own_weights(method, cells), "none")
    if count < 2:
        raise ValueError(
            "Contrasts need two means or more. Name a factor, or give values in `at=`."
        )

    def differences(first: Integers, second: Integers, *family: Any) -> Contrasts:
        names = [f"{cells[i]} {sign} {cells[j]}" for i, j in zip(first, second, strict=True)]
        picks = scipy.sparse.eye_array(count, format="csr")
        return Contrasts(names, picks[first] - picks[second], *family)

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
    control = count - 1 if method == "trt.vs.ctrlk" else 0 if ref is None else _find(ref, cells)
    return differences(
        np.delete(np.arange(count), control), np.full(count - 1, control), "dunnettx"
    )


def _find(ref: object, cells: list[str]) -> int:
    """A position is not taken, as R counts from 1, Python from 0, and levels may be numbers."""
    label = level_label(ref)
    for pattern in (rf"\(?{re.escape(label)}\)?", rf"\(?\D\S*(?<![\d.-]){re.escape(label)}\)?"):
        found = [i for i, cell in enumerate(cells) if re.fullmatch(pattern, cell)]
        if len(found) == 1:
            return found[0]
        if isinstance(ref, str):
            break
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
