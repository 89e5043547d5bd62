"""The random part of a formula, as lme4 expands, orders and names it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from broompy.conditions import FormulaError
from broompy.formula.design import Design, DesignMatrix, learn_levels, make_design
from broompy.formula.model_frame import ModelFrame
from broompy.formula.syntax import names_in, parse_expression
from broompy.formula.terms import read_terms
from broompy.formula.update import Bar
from broompy.formula.values import Labels, Matrix, to_labels
from broompy.frames.columns import sorted_factor
from broompy.frames.groups import code_integers
from broompy.frames.levels import Factor, Levels, level_label
from broompy.frames.text_checks import check_spellings
from broompy.frames.typing import Floats, Integers
from broompy.numerics.mixed.nesting import RandomColumns


class SimpleBar(NamedTuple):
    """Correlated `effects` that vary by the combinations of some variables."""

    effects: str
    variables: tuple[str, ...]

    def __str__(self) -> str:
        return f"({self.effects} | {':'.join(self.variables)})"


def expand_bars(bars: Sequence[Bar]) -> list[SimpleBar]:
    """Give `||` a bar for each of its terms, and `a/b` one for `b:a` and one for `a`."""
    simple = []
    for effects, group, is_double in bars:
        left, right = read_terms(f"~ {effects}", []), read_terms(f"~ {group}", [])
        groupings = [tuple(right.variables[i].label for i in t.variables) for t in right.terms]
        if "/" in group:
            groupings = [variables[::-1] for variables in groupings[::-1]]
        if not groupings or not (left.terms or left.has_intercept):
            raise FormulaError(
                f"`({effects} | {group})` needs effects before the bar and a grouping column after "
                "it, as in `(1 | subject)`."
            )
        if "." in names_in(parse_expression(effects)) or any(v.is_offset for v in left.variables):
            raise FormulaError(
                f"`({effects} | {group})` can't have a `.` or an offset. Name its effects, and put "
                "an offset among the fixed terms."
            )
        apart = ["1"] * left.has_intercept + [f"0 + {term.label}" for term in left.terms]
        sides = apart if is_double else [effects]
        simple += [SimpleBar(side, variables) for side in sides for variables in groupings]
    return list(dict.fromkeys(simple))


@dataclass(frozen=True, eq=False)
class Grouping:
    """The combinations that the rows have. `cells` has each one's level of each variable.

    Sorting many IDs takes longer than the fit, so the groups are in no order until one is shown.
    """

    variables: tuple[str, ...]
    levels: tuple[Levels, ...]
    is_sorted: tuple[bool, ...]
    cells: Integers

    @classmethod
    def learn(cls, variables: tuple[str, ...], frame: ModelFrame) -> "tuple[Grouping, Integers]":
        """Return each kept row's group too."""
        codes: Integers = np.zeros(1, np.intp)
        levels, is_sorted, cells = [], [], np.empty((0, 1), np.intp)
        for name in variables:
            factor: Factor = _labels(frame, name)
            is_sorted.append(factor.declared)
            if not factor.declared and set(map(type, factor.levels)) not in ({str}, {int}):
                factor = sorted_factor(factor.codes, [*factor.levels])  # It unites 1 and "1".
            check_spellings(name, factor.levels)
            size = len(factor.levels)
            codes, used = code_integers(codes * size + frame.on_kept_rows(factor.codes))
            cells = np.vstack([cells[:, used // size], used % size])
            levels.append(factor.levels)
        return cls(variables, tuple(levels), tuple(is_sorted), cells), codes

    @property
    def size(self) -> int:
        return self.cells.shape[1]

    @property
    def name(self) -> str:
        return ":".join(variable.strip("`") for variable in self.variables)

    @cached_property
    def order(self) -> Integers:
        """The groups in R's order."""
        parts = zip(self.cells, self.levels, self.is_sorted, strict=True)
        ranks = [c if done else sorted_factor(c, [*levels]).codes for c, levels, done in parts]
        return np.lexsort(ranks[::-1])

    @cached_property
    def labels(self) -> list[str]:
        """The groups' names, in `order`."""
        parts = zip(self.levels, self.cells[:, self.order].tolist(), strict=True)
        spelt = [[level_label(levels[code]) for code in codes] for levels, codes in parts]
        return [":".join(cell) for cell in zip(*spelt, strict=True)]

    def codes(self, frame: ModelFrame) -> Integers:
        """Return the group of every row, with -1 for a new or a missing one."""
        parts = zip(self.variables, self.levels, strict=True)
        found = [_labels(frame, name).with_levels(levels).codes for name, levels in parts]
        known = pd.MultiIndex.from_arrays(list(self.cells))
        return known.get_indexer(pd.MultiIndex.from_arrays(found))


def _labels(frame: ModelFrame, name: str) -> Labels:
    value = frame.values[name]
    if isinstance(value, Matrix):
        raise frame.recipe.variables[name].error("A grouping factor must be one column.")
    return to_labels(value)


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """`label` tells apart the terms that share a grouping, as in "Subject.1"."""

    bar: SimpleBar
    design: Design
    grouping: Grouping
    label: str = ""

    @property
    def names(self) -> list[str]:
        return self.design.names[0].tolist()

    def columns(self, frame: ModelFrame) -> Floats:
        """Code the kept rows of a frame that has the term's variables."""
        columns = np.empty((self.design.width, 1, len(frame)))
        rows = slice(0, None) if frame.kept is None else frame.kept[None]
        DesignMatrix.of(self.design, frame).fill(rows, columns)
        return columns[:, 0]


def learn_terms(
    bars: Sequence[SimpleBar], frame: ModelFrame
) -> tuple[list[RandomTerm], list[RandomColumns]]:
    """Return the terms in lme4's order, and their columns on the kept rows."""
    groupings = {names: Grouping.learn(names, frame) for names in {bar.variables for bar in bars}}
    sizes = [groupings[bar.variables][0].size for bar in bars]
    if sizes != sorted(sizes, reverse=True):
        bars = [bars[i] for i in np.argsort(sizes, kind="stable")[::-1]]
    terms, columns = [], []
    labels = _unique([groupings[bar.variables][0].name for bar in bars])
    for bar, label in zip(bars, labels, strict=True):
        grouping, codes = groupings[bar.variables]
        left = read_terms(f"{frame.recipe.response.label} ~ {bar.effects}", [])
        own = replace(frame, recipe=replace(frame.recipe, terms=left, contrasts={}))
        terms.append(term := RandomTerm(bar, make_design(own, learn_levels(own)), grouping, label))
        columns.append(RandomColumns(codes, grouping.size, term.columns(frame)))
    return terms, columns


def _unique(names: list[str]) -> list[str]:
    """If any name repeats, R makes all of them syntactic and numbers the repeats."""
    if len(set(names)) == len(names):
        return names
    seen: Counter[str] = Counter()
    unique = []
    for name in (re.sub(r"[^\w.]", ".", name) for name in names):
        unique.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return unique
