"""Contrasts as rules that turn any levels into a matrix, with R's names for its columns."""

import copy
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from broompy.arguments import check_choice, listing, plural
from broompy.frames.levels import Levels, level_label, match_levels
from broompy.frames.typing import Floats


class PatsyCoder(Protocol):
    """One of patsy's contrast classes, or one written like them."""

    def code_without_intercept(self, levels: Any) -> Any: ...


class PatsyMatrix(Protocol):
    """A `patsy.ContrastMatrix`."""

    matrix: Any
    column_suffixes: Any


Contrast: TypeAlias = (
    str
    | NDArray[Any]
    | Sequence[float]
    | Sequence[Sequence[float]]
    | pd.Series
    | pd.DataFrame
    | PatsyCoder
    | type[PatsyCoder]
    | PatsyMatrix
)
# A row for each level, and the names of the columns, if they aren't just numbered.
NamedMatrix = tuple[Floats, Sequence[str] | None]


@dataclass(frozen=True)
class Scheme:
    """A contrast as data that pickles, which patsy's objects don't.

    `how_many` columns are used, or all if it is None. `size` is the number of levels that a call
    like `contr.sum(3)` was written for. A `centred` scheme's columns are shifted to sum to zero.
    """

    rule: Callable[..., NamedMatrix]
    options: dict[str, Any] = field(default_factory=dict)
    how_many: int | None = None
    size: int | None = None
    centred: bool = False

    def width(self, count: int) -> int:
        """The number of columns for `count` levels. Only a given matrix can have too many."""
        most = max(count - 1, self.options["matrix"].shape[1] if self.rule is _given else 0)
        return min(self.how_many or count - 1, most)

    def matrix(self, levels: Levels) -> tuple[Floats, Sequence[str]]:
        if self.size is not None:
            _check_rows(self.size, levels)
            levels = tuple(range(1, self.size + 1))
        matrix, names = self.rule(levels, **self.options)
        width = self.width(len(levels))
        if matrix.shape[1] < width:
            matrix, names = _completed(matrix), names and [*names, *[""] * width]
        matrix = matrix[:, :width]
        names = names[:width] if names else [str(column + 1) for column in range(width)]
        return matrix - matrix.mean(axis=0) if self.centred else matrix, names


def _completed(matrix: Floats) -> Floats:
    """Add orthonormal columns at right angles to these and to the constant, as R does."""
    spanned = np.column_stack([np.ones(len(matrix)), matrix])
    if np.linalg.matrix_rank(spanned / np.maximum(abs(spanned).max(axis=0), 1e-300)) < len(
        spanned.T
    ):
        raise ValueError("The contrasts are singular: one is constant, or follows from the others.")
    return np.column_stack([matrix, np.linalg.qr(spanned, mode="complete").Q[:, len(spanned.T) :]])


def _check_rows(rows: int, levels: Levels) -> None:
    if rows != len(levels):
        raise ValueError(
            f"The contrasts are for {plural(rows, 'level')}, but the complete rows have "
            f"{len(levels):,}: {listing(map(level_label, levels))}. A matrix needs a row for each."
        )


def _by_patsy(name: str, levels: Levels, *arguments: int) -> Floats:
    import patsy

    coder = getattr(patsy, name)(*arguments)
    return coder.code_without_intercept(list(range(len(levels)))).matrix


def find_level(level: Any, levels: Levels) -> int:
    """As in patsy, a whole number that is no level is a position, counted from 0."""
    (position,) = match_levels([level], levels)
    if position >= 0:
        return int(position)
    if level in range(-len(levels), len(levels)):
        return int(level) % len(levels)
    known = listing(map(level_label, levels))
    raise ValueError(f"`{level_label(level)}` is none of the levels {known}.")


def _dummies(levels: Levels) -> NamedMatrix:
    return np.eye(len(levels)), [*map(level_label, levels)]


def _treatment(levels: Levels, reference: Any = None, base: int = 1) -> NamedMatrix:
    if base > len(levels):
        raise ValueError(f"`base` is a level's position, from 1 to {len(levels)}, not {base}.")
    first = base - 1 if reference is None else find_level(reference, levels)
    others = [level_label(level) for i, level in enumerate(levels) if i != first]
    return _by_patsy("Treatment", levels, first), others


def _sas(levels: Levels) -> NamedMatrix:
    return _treatment(levels, base=len(levels))


def _sum(levels: Levels, omit: Any = None) -> NamedMatrix:
    last = len(levels) - 1 if omit is None else find_level(omit, levels)
    return _by_patsy("Sum", levels, last), [str(i + 1) for i in range(len(levels)) if i != last]


def _helmert(levels: Levels) -> NamedMatrix:
    return _by_patsy("Helmert", levels), None


def _successive_differences(levels: Levels) -> NamedMatrix:
    steps = itertools.pairwise(map(level_label, levels))
    return _by_patsy("Diff", levels), [f"{later}-{earlier}" for earlier, later in steps]


def _poly(levels: Levels, scores: Any = None) -> NamedMatrix:
    """Patsy orthogonalises raw powers, which loses digits from about a dozen levels."""
    x = np.arange(len(levels)) if scores is None else np.asarray(scores, dtype=float)
    if x.shape != (len(levels),) or len(set(x[np.isfinite(x)])) < len(levels):
        raise ValueError(f"`scores` must be {len(levels)} distinct numbers, one for each level.")
    x, basis = x - x.mean(), np.full((len(x), 1), len(x) ** -0.5)
    for _ in levels[1:]:
        raised = x * basis[:, -1]
        for _ in range(2):
            raised -= basis @ (basis.T @ raised)
        basis = np.column_stack([basis, raised / np.linalg.norm(raised)])
    return basis[:, 1:], [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, len(levels)))]


def _given(
    levels: Levels, matrix: Floats, names: Sequence[str] | None, labels: Levels | None
) -> NamedMatrix:
    _check_rows(len(matrix), levels)
    if labels is None:
        return matrix, names
    rows = match_levels(levels, labels)
    if rows.min() < 0:
        raise ValueError(
            f"The contrasts have no row for the level `{level_label(levels[rows.argmin()])}`. "
            f"Their index has {listing(labels)}. To go by position, drop the index."
        )
    return matrix[rows], names


def _by_own_coder(levels: Levels, coder: PatsyCoder) -> NamedMatrix:
    coded = coder.code_without_intercept(list(levels))
    if np.shape(coded.matrix) != (len(levels), len(levels) - 1):
        raise ValueError("A contrast class must give a row for each level, and one column fewer.")
    return np.asarray(coded.matrix, dtype=float), coded.column_suffixes


DUMMIES = Scheme(_dummies)
SCHEMES = {
    "treatment": Scheme(_treatment),
    "sum": Scheme(_sum),
    "helmert": Scheme(_helmert),
    "poly": Scheme(_poly),
    "SAS": Scheme(_sas),
    "sdif": Scheme(_successive_differences),
}
TREATMENT, POLY = SCHEMES["treatment"], SCHEMES["poly"]
R_NAME_OF_PATSY = {name: name.lower() for name in ["Treatment", "Sum", "Helmert", "Poly"]}
R_NAME_OF_PATSY["Diff"] = "sdif"


def with_options(scheme: Scheme, **options: Any) -> Scheme:
    given = {name: value for name, value in options.items() if value is not None}
    return replace(scheme, options=scheme.options | given)


def read_contrast(contrast: Any, option: str, completes: bool = False) -> Scheme:
    """Read a `Contrast`. As in R, `C()` `completes` a narrow matrix, and `contrasts=` doesn't."""
    if isinstance(contrast, Scheme):
        return contrast
    if isinstance(contrast, str):
        name = contrast.removeprefix("MASS::").removeprefix("contr.")
        name = {known.lower(): known for known in SCHEMES}.get(name.lower(), name)
        return SCHEMES[check_choice(option, R_NAME_OF_PATSY.get(name, name), SCHEMES)]
    if not isinstance(contrast, pd.DataFrame | pd.Series):
        if hasattr(contrast, "code_without_intercept"):
            return _from_coder(contrast() if isinstance(contrast, type) else contrast)
        if hasattr(contrast, "column_suffixes"):
            return read_contrast(
                pd.DataFrame(contrast.matrix, columns=contrast.column_suffixes), option
            )
    try:
        table = pd.DataFrame(contrast).infer_objects()
        matrix = table.to_numpy(dtype=float, copy=True)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if not matrix.size or not np.isfinite(matrix).all():
        raise ValueError(
            f'`{option}` must be a name such as "sum", one of patsy\'s contrasts, or a matrix of '
            "finite numbers with a row for each level."
        )
    rows, columns = (None if _is_numbered(axis) else tuple(axis) for axis in table.axes)
    scheme = matrix_scheme(matrix, columns and [*map(level_label, columns)], rows)
    is_vector = not isinstance(contrast, dict) and np.ndim(contrast) == 1
    return scheme if completes or is_vector else replace(scheme, how_many=matrix.shape[1])


def _is_numbered(axis: pd.Index) -> bool:
    return isinstance(axis, pd.RangeIndex) and (axis.start, axis.step) == (0, 1)


def matrix_scheme(
    matrix: Floats, names: Sequence[str] | None = None, labels: Levels | None = None
) -> Scheme:
    return Scheme(_given, {"matrix": matrix, "names": names, "labels": labels})


def _from_coder(coder: Any) -> Scheme:
    kind = type(coder)
    if kind.__module__.startswith("patsy.") and kind.__name__ in R_NAME_OF_PATSY:
        return with_options(SCHEMES[R_NAME_OF_PATSY[kind.__name__]], **copy.deepcopy(vars(coder)))
    return Scheme(_by_own_coder, {"coder": coder})
