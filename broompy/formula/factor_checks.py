"""Refuse a factor that can't be coded, or whose labels look like a mistake."""

from collections import Counter

from broompy.arguments import listing
from broompy.formula.contrast_matrices import (
    SCHEMES,
)
from broompy.formula.contrasts import (
    MAX_POLY_LEVELS,
    FactorCoding,
)
from broompy.formula.model_frame import ModelFrame, missing_in
from broompy.formula.syntax import Name, walk
from broompy.formula.values import (
    Labels,
)
from broompy.frames.levels import Levels
from broompy.frames.text_checks import check_numbers_as_text, check_spellings


def check_labels(frame: ModelFrame, name: str, levels: Levels) -> None:
    variable = frame.recipe.variables[name]
    # Text that a call made, as `ifelse` does, is meant to be text.
    is_as_stored = all(
        isinstance(n, Name) or getattr(n, "function", "") == "I" for n in walk(variable.node)
    )
    if is_as_stored and getattr(frame.values[name], "is_text", False):
        check_numbers_as_text(variable.label, levels, error=variable.error)
    check_spellings(variable.column_name, levels)


def check_factor(frame: ModelFrame, name: str, coding: FactorCoding) -> None:
    variable, levels = frame.recipe.variables[name], coding.table.levels
    if frame.scope.groups is None and len(levels) == 1:
        raise variable.error(
            f"`{name}` has only the level {listing(levels)} in the complete rows, and a factor "
            f"needs two. {_why_one_level(frame, name)}"
        )
    if coding.is_polynomial and coding.table.counts.max(initial=0) > MAX_POLY_LEVELS:
        raise variable.error(
            f"`{name}` is ordered, and polynomial contrasts take {MAX_POLY_LEVELS} levels at most. "
            f"Pass `contrasts={{{name!r}: 'treatment'}}`."
        )
    if coding.contrast not in SCHEMES.values():
        try:
            _ = coding.matrices
        except ValueError as error:
            where = "" if frame.scope.group_count == 1 else ", for one of the groups"
            raise variable.error(f"In `{name}`{where}: {error}") from None


def _why_one_level(frame: ModelFrame, name: str) -> str:
    """Name the variables that are missing on the rows that have other levels."""
    value = frame.values[name]
    assert isinstance(value, Labels)
    others = (value.codes >= 0) & (value.codes != frame.on_kept_rows(value.codes)[0])
    if frame.chosen is not None:
        others &= frame.chosen
    gaps = Counter(
        {other: int((missing_in(v) & others).sum()) for other, v in frame.values.items()}
    )
    if culprits := [frame.recipe.variables[n].column_name for n, _ in (+gaps).most_common()]:
        return (
            f"The rows with its other levels lack a value for {listing(culprits)}. Fill those in, "
            "or leave one of these variables out of the formula."
        )
    return "Leave it out of the formula."
