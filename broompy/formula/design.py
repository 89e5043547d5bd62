"""A formula learned into plain data, which can then code any block of rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from broompy.arguments import listing, suggest
from broompy.conditions import FormulaError
from broompy.formula.contrast_matrices import (
    DUMMIES,
    POLY,
    SCHEMES,
    TREATMENT,
    Scheme,
)
from broompy.formula.contrasts import (
    Coding,
    Descriptions,
    FactorCoding,
    NumericCoding,
    Parts,
    Pieces,
    describe_columns,
)
from broompy.formula.factor_checks import check_factor, check_labels
from broompy.formula.factors import check_seen
from broompy.formula.learning import Facts, NotLearnedYet
from broompy.formula.level_tables import LevelTable
from broompy.formula.model_frame import ModelFrame, Recipe
from broompy.formula.syntax import names_in
from broompy.formula.terms import MAX_COLUMNS, Terms
from broompy.formula.values import (
    ExpressionError,
    Labels,
    Matrix,
    Numbers,
    PerRow,
    describe,
    to_labels,
)
from broompy.frames.categories import are_intervals
from broompy.frames.text_checks import check_numbers_as_text
from broompy.frames.typing import Floats, Integers
from broompy.numerics.tiles import through


@dataclass(frozen=True, kw_only=True)
class Design(Recipe):
    """A recipe with what it learned: the columns of one model, or of one model per group.

    Groups share the number of columns, but each has its own levels and learned `facts`.
    `levels` has the levels in use for each factor, the response included. A response of
    several columns has their names in `response_columns`.
    """

    facts: Facts
    levels: dict[str, LevelTable]
    parts: tuple[Parts, ...]
    group_count: int = 1
    response_columns: tuple[str, ...] = ()

    @property
    def has_intercept(self) -> bool:
        return self.terms.has_intercept

    @property
    def term_labels(self) -> list[str]:
        return [term.label for term in self.terms.terms]

    @cached_property
    def term_widths(self) -> list[int]:
        return [math.prod(coding.width for _, coding in parts) for parts in self.parts]

    @cached_property
    def width(self) -> int:
        return self.has_intercept + sum(self.term_widths)

    @cached_property
    def assign(self) -> Integers:
        """Each column's term, counted from 1, with 0 for the intercept."""
        return np.repeat(np.arange(len(self.parts) + 1), [self.has_intercept, *self.term_widths])

    @cached_property
    def names(self) -> Descriptions:
        """R's column names, shaped (groups, columns), with None where a group lacks a column."""
        return self._describe(lambda pieces: ":".join(label + suffix for label, suffix in pieces))

    def split_names(self) -> tuple[Descriptions, Descriptions]:
        """Each column's variables, and apart from them its levels."""

        def levels(pieces: Pieces) -> str | None:
            return ":".join(suffix for label, suffix in pieces if label in self.levels) or None

        variables = self._describe(lambda pieces: ":".join(label for label, _ in pieces))
        return variables, self._describe(levels)

    def _describe(self, spell: Callable[[Pieces], str | None]) -> Descriptions:
        factors = {name: self.levels[name] for name in self.predictors if name in self.levels}
        return describe_columns(self.parts, self.has_intercept, factors, self.group_count, spell)

    def take(self, group: int) -> "Design":
        """Return one group's design, without the columns that it lacks."""
        facts = {key: fact.take(group) for key, fact in self.facts.items()}
        levels = {name: table.take(group) for name, table in self.levels.items()}
        response = self.response.label
        if response in levels and len(levels[response].levels) == 1:
            # Only the other groups' levels say which outcome this group's lone one is.
            overall = self.levels[response].levels
            levels[response] = LevelTable(overall, np.arange(len(overall)), 1)
        parts = self._recoded(lambda coding: coding.take(group))
        return replace(self, facts=facts, levels=levels, parts=parts, group_count=1)

    @property
    def polynomial_factors(self) -> list[str]:
        """The factors that some term codes by polynomial contrasts."""
        return list(dict.fromkeys(name for name, c in self._factors() if c.is_polynomial))

    def has_treatment_contrasts(self, least_degree: int) -> bool:
        """Whether a term of that many variables or more has contrasts that don't sum to zero."""
        return any(coding.has_baseline for _, coding in self._factors(least_degree))

    def _factors(self, least_degree: int = 1) -> list[tuple[str, FactorCoding]]:
        pairs = (pair for parts in self.parts if len(parts) >= least_degree for pair in parts)
        return [(name, coding) for name, coding in pairs if isinstance(coding, FactorCoding)]

    def with_contrast(self, contrast: Literal["sum", "treatment"]) -> "Design":
        """Return the same model with these contrasts for every factor."""

        def recode(coding: FactorCoding) -> FactorCoding:
            if coding.contrast == DUMMIES:
                return coding
            # Fewer contrasts than usual make another model, so those are only shifted.
            is_full = coding.contrast.how_many is None
            scheme = SCHEMES[contrast] if is_full else replace(coding.contrast, centred=True)
            return replace(coding, contrast=scheme)

        return replace(self, parts=self._recoded(recode))

    def _recoded(self, recode: Callable[[FactorCoding], FactorCoding]) -> tuple[Parts, ...]:
        return tuple(
            tuple((label, recode(c) if isinstance(c, FactorCoding) else c) for label, c in parts)
            for parts in self.parts
        )


def learn_levels(frame: ModelFrame) -> dict[str, LevelTable]:
    """Find the levels that each factor has on the complete rows."""
    recipe, scope, levels = frame.recipe, frame.scope, {}
    for name in dict.fromkeys([recipe.response.label, *recipe.predictors]):
        if name not in frame.values:
            continue
        value, variable = frame.values[name], recipe.variables[name]
        if recipe.classifies and variable is recipe.response and isinstance(value, Numbers):
            value = to_labels(value)
        if isinstance(value, Labels):
            try:
                table = scope.about(f"levels: {name}").levels(value, frame.complete)
                levels[name] = table.used_only()
            except NotLearnedYet:
                continue
            except ExpressionError as error:
                if value.is_text:
                    check_numbers_as_text(variable.label, value.levels, error=variable.error)
                raise variable.error(f"In `{name}`: {error}") from None
        elif _is_factor(value) and name in recipe.predictors:
            both = np.arange(2 * scope.group_count)
            levels[name] = LevelTable((False, True), both, scope.group_count)
    if scope.wanted:
        raise NotLearnedYet
    return levels


def make_design(frame: ModelFrame, levels: dict[str, LevelTable]) -> Design:
    """Choose each variable's coding in each term, and check the result before it is built."""
    recipe, scope = frame.recipe, frame.scope
    contrasts = _chosen_contrasts(
        recipe, [name for name, v in frame.values.items() if _is_factor(v)]
    )
    for name, table in levels.items():
        check_labels(frame, name, table.levels)
    codings: dict[str, Coding] = {}
    for name in recipe.predictors:
        value = frame.values[name]
        if name in levels:
            contrast = contrasts.get(name) or _own_contrast(value, levels[name])
            codings[name] = coding = FactorCoding(levels[name], contrast)
            check_factor(frame, name, coding)
        else:
            codings[name] = NumericCoding(value.suffixes if isinstance(value, Matrix) else ("",))
    response, parts = frame.values.get(recipe.response.label), _parts(recipe.terms, codings)
    columns = response.suffixes if isinstance(response, Matrix) else ()
    design = Design(
        **{field.name: getattr(recipe, field.name) for field in fields(Recipe)},
        facts=scope.learned,
        levels=levels,
        parts=parts,
        group_count=scope.group_count,
        response_columns=columns,
    )
    _check_width(design)
    return design


def _is_factor(value: PerRow) -> bool:
    return isinstance(value, Labels) or (isinstance(value, Numbers) and value.logical)


def _own_contrast(value: PerRow, table: LevelTable) -> Scheme:
    if not isinstance(value, Labels):
        return TREATMENT
    # Partitioned data shows that its levels are intervals only once they have been read.
    is_ordered = value.ordered and not are_intervals(table.levels)
    return value.contrast or (POLY if is_ordered else TREATMENT)


def _parts(terms: Terms, codings: dict[str, Coding]) -> tuple[Parts, ...]:
    """Without an intercept, the first factor met takes its place with a dummy for every level."""
    spans_constant, all_parts = terms.has_intercept, []
    for term in terms.terms:
        parts = []
        for position, contrasted in zip(term.variables, term.contrasted, strict=True):
            name = terms.variables[position].label
            coding = codings[name]
            if isinstance(coding, FactorCoding) and not (contrasted and spans_constant):
                coding, spans_constant = replace(coding, contrast=DUMMIES), True
            parts.append((name, coding))
        all_parts.append(tuple(parts))
    return tuple(all_parts)


def _chosen_contrasts(recipe: Recipe, factors: list[str]) -> dict[str, Scheme]:
    """Match `contrasts=` to factors by label, or else by the column inside `factor(x)`."""
    chosen: dict[str, Scheme] = {}
    for key, contrast in recipe.contrasts.items():
        named = [f for f in factors if key in (f, recipe.variables[f].column_name)] or [
            f for f in factors if names_in(recipe.variables[f].node) == [key]
        ]
        if not named:
            hint = suggest(key, factors) or f" Its factors are {listing(factors) or 'none'}."
            raise ValueError(f"`contrasts` names `{key}`, which is no factor in the formula.{hint}")
        chosen |= dict.fromkeys(named, contrast)
    return chosen


def _check_width(design: Design) -> None:
    if design.width > MAX_COLUMNS:
        width, label = max(zip(design.term_widths, design.term_labels, strict=True))
        raise FormulaError(
            f"The design would have {design.width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            f"The widest term is `{label}`, with {width:,}. Leave out IDs, merge rare levels, "
            "or cross fewer variables."
        )


@dataclass(frozen=True)
class DesignMatrix:
    """A design with each predictor's values: numbers, or the rank of each row's level.

    It writes any of its rows on demand, so that the whole matrix is never held.
    """

    design: Design
    arrays: dict[str, Any]
    groups: Integers | None

    @classmethod
    def of(cls, design: Design, frame: ModelFrame) -> "DesignMatrix":
        arrays = {name: encode(design, frame, name) for name in design.predictors}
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
            for line, target in zip(np.atleast_2d(values), out, strict=True):
                through(line, rows, target)
        else:  # `take` would first copy the whole strided column, for every block.
            out[...] = values[..., rows]


def encode(design: Design, frame: ModelFrame, name: str) -> Any:
    """Return a variable as the design knows it, refusing other types and unseen levels."""
    value, variable = frame.values[name], design.variables[name]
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
