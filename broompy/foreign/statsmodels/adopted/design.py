"""The columns that statsmodels built, described as a design of ours."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from broompy.conditions import FormulaError
from broompy.foreign.statsmodels.adopted.columns import DesignColumn, DesignColumns
from broompy.foreign.statsmodels.adopted.observations import Observations, response_levels
from broompy.foreign.term_names import Part, names_read, plain_column
from broompy.formula.contrast_matrices import DUMMIES, TREATMENT, read_contrast
from broompy.formula.contrasts import Coding, Descriptions, FactorCoding, NumericCoding, Pieces
from broompy.formula.design import Design
from broompy.formula.level_tables import LevelTable
from broompy.formula.model_frame import OFFSET
from broompy.formula.syntax import Call, Name, Node, names_in, parse_expression
from broompy.formula.terms import Term, Terms, Variable
from broompy.frames.typing import Floats


@dataclass(frozen=True, kw_only=True)
class AdoptedDesign(Design):
    """Its variables say what is read and its codings what is compared. Neither codes any row."""

    columns: DesignColumns

    @classmethod
    def of(cls, observations: Observations) -> Self:
        columns, model = observations.columns, observations.model
        labels, response = columns.variables, observations.response_label
        factors = columns.levels
        levels = {labels[code]: _table(own) for code, own in factors.items()}
        if both := response_levels(model):  # Ours is the success that comes last.
            levels[response] = _table(both[::-1])
        numbers, terms, parts = {code: i for i, code in enumerate(labels, start=1)}, [], []
        for term, members in itertools.groupby(columns.members, lambda column: column.term):
            if term:
                own, positions = list(members), tuple(numbers[code] for code in term)
                terms.append(
                    Term(":".join(labels[c] for c in term), positions, (True,) * len(term))
                )
                parts.append(tuple((labels[c], _coding(c, own, factors.get(c, ()))) for c in term))
        codes = {response: observations.responses} | {v: [code] for code, v in labels.items()}
        names = [code for own in codes.values() for code in own]
        known = observations.columns_read(names) if columns.engine else None
        variables = {label: _variable(label, own, known) for label, own in codes.items()}
        formula = f"{response} ~ {columns.right_side}"
        listed = tuple(variables[label] for label in (response, *labels.values()))
        read = Terms(formula, listed, tuple(terms), True, columns.has_intercept)
        supplied = (OFFSET,) * (observations.offset is not None)
        variables |= {name: _variable(name, [name], None) for name in supplied}
        recipe = read, variables, (*(names if known is None else known), *supplied), supplied
        return cls(*recipe, facts={}, levels=levels, parts=tuple(parts), columns=columns)

    @property
    def members(self) -> tuple[DesignColumn, ...]:
        """A design that was stripped of its `parts` has the intercept alone."""
        return self.columns.members[: None if self.parts else int(self.has_intercept)]

    @cached_property
    def term_widths(self) -> list[int]:
        terms = itertools.groupby(column.term for column in self.members)
        return [len(list(own)) for term, own in terms if term]

    def _describe(self, spell: Callable[[Pieces], str | None]) -> Descriptions:
        return np.array([[spell(column.pieces) for column in self.members]], dtype=object)

    def take(self, group: int) -> Self:
        return self

    def has_treatment_contrasts(self, least_degree: int) -> bool:
        terms = (column for column in self.members if len(column.term) >= least_degree)
        return any(_is_treatment(part) for column in terms for part in column.parts)

    def with_contrast(self, contrast: Literal["sum", "treatment"]) -> "SumCodedDesign":
        assert contrast == "sum", "Only mixed models ask for the other."
        return SumCodedDesign(**{field.name: getattr(self, field.name) for field in fields(self)})

    def matrix_from(self, exog: Floats) -> tuple[Floats, Any]:
        """Return a matrix that holds this design's columns, and their positions in it."""
        return exog, [column.position for column in self.members]


class SumCodedDesign(AdoptedDesign):
    """The same model with contrasts that sum to zero, for tests of type 3."""

    def matrix_from(self, exog: Floats) -> tuple[Floats, Any]:
        """A dummy less 1/k, for k levels, sums to zero. Multiplied out, that needs lower terms."""

        def key(parts: Any) -> frozenset[tuple[str, str]]:
            return frozenset((code, str(level).removeprefix("T.")) for code, level in parts)

        def centred(column: DesignColumn) -> Floats:
            total, dummies = np.zeros(len(exog)), list(filter(_is_treatment, column.parts))
            for count in range(len(dummies) + 1):
                for left_out in itertools.combinations(dummies, count):
                    if (rest := key(set(column.parts) - set(left_out))) not in lower:
                        raise ValueError(
                            "Type 3 tests are undefined, because this model changes with its "
                            "contrasts. Add the lower terms of its interactions, or use `type=2`."
                        )
                    total += lower[rest] * math.prod(-1 / len(levels[p.code]) for p in left_out)
            return total

        lower = {key(()): 1.0} | {key(c.parts): exog[:, c.position] for c in self.members}
        levels = self.columns.levels
        return np.array([centred(column) for column in self.members]).T, range(self.width)


def _table(levels: tuple[Any, ...]) -> LevelTable:
    return LevelTable(levels, np.arange(len(levels)), 1)


def _coding(code: str, members: list[DesignColumn], levels: tuple[Any, ...]) -> Coding:
    """Any contrasts but dummies are known only by the names of their columns."""
    pairs = (pair for own in members for pair in zip(own.parts, own.pieces, strict=True))
    suffixes = {part: suffix for part, (_, suffix) in pairs if part.code == code}
    marked = marked_levels(suffixes, levels)
    if not marked or len(set(marked)) < len(marked):
        return NumericCoding(tuple(suffixes.values()))
    if marked == list(range(len(levels)))[-len(marked) :] and len(levels) - len(marked) < 2:
        return FactorCoding(_table(levels), DUMMIES if len(marked) == len(levels) else TREATMENT)
    dummies = pd.DataFrame(np.eye(len(levels))[:, marked], columns=list(suffixes.values()))
    return FactorCoding(_table(levels), read_contrast(dummies, code))


def marked_levels(parts: Iterable[Part], levels: tuple[Any, ...]) -> list[int]:
    """Return the position of the level whose dummy each part is, or none if any is no dummy."""
    names = {
        mark + spell(level): i
        for mark in ("T.", "")
        for spell in (repr, str)
        for i, level in enumerate(levels)
    }
    found = [names.get(str(part.level), -1) for part in parts]
    return [] if -1 in found else found


def _variable(label: str, codes: list[str], known: Collection[str] | None) -> Variable:
    """`known` are the data's columns, or None without a formula.

    Python that R's grammar reads otherwise stands as an unknown function of those that it reads.
    """
    span = {"start": 0, "end": len(label)}
    if len(codes) == 1 and (name := label if known is None else plain_column(codes[0])):
        return Variable(Name(name, **span), label, label)
    read = codes if known is None else [n for c in codes for n in names_read(c) if n in known]
    node: Node = Call("python", tuple((None, Name(name, **span)) for name in read), **span)
    with suppress(FormulaError):
        parsed = parse_expression(label)
        node = parsed if set(read) <= set(names_in(parsed)) else node
    return Variable(node, label, label)


def _is_treatment(part: Part) -> bool:
    return str(part.level).startswith("T.")
