"""What a coefficient is of: its variables and their levels, and what to call them."""

import itertools
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from broompy.conditions import FormulaError
from broompy.formula.contrasts import Coding, FactorCoding
from broompy.formula.design import Design
from broompy.formula.syntax import Call, Name, Node, parse_expression, walk
from broompy.frames.levels import level_label

_COLON_OR_NESTING = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|::|[:()\[\]]""")
_NESTING = re.compile(r"""[`"'(\[]|::""")
# These give their first argument's own categories, so its label is theirs too.
_KEEPS_MEANING = re.compile(r"(as\.)?(factor|ordered)|C|relevel|cut|fct_\w+")


class TermPart(NamedTuple):
    """One variable of a coefficient. `suffix` is its level, or else numbers a basis's columns."""

    variable: str
    suffix: str = ""
    is_level: bool = False


# A coefficient has a part for each variable of its term.
TermParts = tuple[TermPart, ...]


class ComparedLevels(NamedTuple):
    """A factor's levels in order, and the one with which the others are compared, if any."""

    levels: tuple[str, ...]
    reference: str | None


def spelling(parts: TermParts) -> str:
    """Return R's name for a coefficient."""
    return ":".join([part.variable + part.suffix for part in parts])


def split_name(name: str) -> list[str]:
    """Split an interaction's name at the colons that stand outside brackets and quotes."""
    if not _NESTING.search(name):
        return name.split(":")
    depth, cuts = 0, [-1]
    for mark in _COLON_OR_NESTING.finditer(name):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if mark[0] == ":" and depth <= 0:
            cuts.append(mark.start())
    return [name[start + 1 : stop] for start, stop in itertools.pairwise([*cuts, len(name)])]


def in_any_order(name: str) -> str:
    """Spell `z:x` and `x:z` alike."""
    return ":".join(sorted(split_name(name))) if ":" in name else name


def parts_of_columns(design: Design) -> list[TermParts]:
    """Return the parts of each column of one model's terms."""
    columns: list[TermParts] = []
    for term in design.parts:
        choices = [_coded(variable, coding)[0] for variable, coding in reversed(term)]
        columns += (parts[::-1] for parts in itertools.product(*choices))
    return columns


def compared_levels(design: Design) -> dict[str, ComparedLevels]:
    """Describe each factor that is a term by itself, with a coefficient for a level."""
    found = {term[0][0]: _coded(*term[0])[1] for term in design.parts if len(term) == 1}
    return {variable: levels for variable, levels in found.items() if levels}


def _coded(variable: str, coding: Coding) -> tuple[list[TermPart], ComparedLevels | None]:
    if not isinstance(coding, FactorCoding):
        return [TermPart(variable, suffix) for suffix in coding.suffixes], None
    own = coding.table.by_group()[0]
    levels = tuple(level_label(coding.table.levels[at]) for at in own if at >= 0)
    suffixes = coding.suffixes(own)
    # Other contrasts may mark one level in each column too, as those with another base do.
    are_levels = coding.is_dummies or np.array_equal(
        coding.matrices[tuple(own)][0], np.array(levels)[:, None] == np.array(suffixes)
    )
    left_out = set(levels).difference(suffixes)
    compared = ComparedLevels(levels, left_out.pop() if len(left_out) == 1 else None)
    parts = [TermPart(variable, suffix, are_levels) for suffix in suffixes]
    return parts, compared if are_levels else None


def structures_of(names: Iterable[str], columns: Iterable[TermParts]) -> list[TermParts | None]:
    """Find each name among a design's columns. Those that share a name are taken in turn."""
    by_name: dict[str, list[TermParts]] = {}
    for parts in columns:
        by_name.setdefault(spelling(parts), []).append(parts)
    turns = {name: itertools.cycle(shared) for name, shared in by_name.items()}
    return [next(turns[name]) if name in turns else None for name in names]


def column_behind(variable: str) -> str:
    """Return `race` for `factor(race)`, and any other variable as it is."""
    node = _parsed(variable)
    while isinstance(node, Call) and node.arguments and _KEEPS_MEANING.fullmatch(node.function):
        node = node.arguments[0][1]
    return node.name if isinstance(node, Name) else variable


def variable_label(variable: str, labels: Mapping[str, str]) -> str:
    """Label a variable. A column's label goes inside a transformation, as in `log(Weight)`."""
    if not labels or variable in labels:
        return labels.get(variable, variable)
    if (column := column_behind(variable)) in labels:
        return labels[column]
    node = _parsed(variable)
    names = [n for n in (walk(node) if node else ()) if isinstance(n, Name) and n.name in labels]
    for name in sorted(names, key=lambda name: -name.start):
        variable = variable[: name.start] + labels[name.name] + variable[name.end :]
    return variable


def _parsed(variable: str) -> Node | None:
    try:
        return parse_expression(variable)
    except FormulaError:  # Other libraries name their terms freely.
        return None
