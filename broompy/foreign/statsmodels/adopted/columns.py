"""The columns of a statsmodels design matrix, with R's names and in R's order."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.conditions import FormulaError
from broompy.foreign.statsmodels.adopted.engines import Engine, EngineTerm, Patsy, engine_of
from broompy.foreign.term_names import (
    INTERCEPT,
    Part,
    factor_column,
    joined,
    plain_column,
    r_expression,
    r_pieces,
    split_name,
)
from broompy.formula.contrasts import Pieces
from broompy.formula.syntax import Name, spell
from broompy.formula.terms import read_terms
from broompy.frames.typing import Floats, Integers

# Quoted text and names whole, then words, then single characters.
_TOKEN = re.compile(r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|%in%|[\w.]+|.""", re.DOTALL)


class DesignColumn(NamedTuple):
    """`position` and `source` are statsmodels'. `term` has its variables' codes, in R's order.

    `pieces` are its `parts` as R spells them.
    """

    position: int
    source: str
    term: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    pieces: Pieces = ((INTERCEPT, ""),)

    @property
    def name(self) -> str:
        return joined(self.pieces)


@dataclass(frozen=True)
class DesignColumns:
    """`variables` maps codes to R's labels, and `unused` to the levels that no row has."""

    members: tuple[DesignColumn, ...]
    variables: dict[str, str]
    right_side: str
    engine: Engine | None = None
    unused: dict[str, set[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any, width: int | None = None) -> "DesignColumns":
        """`width` counts the predictors, which the names of other parameters may follow."""
        width = model.exog.shape[1] if width is None else width
        sources = tuple(map(str, model.exog_names[getattr(model, "k_inflate", 0) :][:width]))
        if (engine := engine_of(model)) is None:
            return cls.named(sources, _ones_column(model, width))
        frame = model.data.frame
        # patsy makes a factor of a bool, as R does, but formulaic a number.
        terms, levels = engine.terms(), engine.levels()
        codes = () if isinstance(engine, Patsy) else (code for own, _ in terms for code in own)
        numeric = set(codes) - levels.keys()
        bools = frozenset(code for code in numeric if _is_bool(frame, plain_column(code)))
        formula = getattr(model, "formula_linear", None) or model.formula
        formula = formula if isinstance(formula, str) else ""
        arranged = _arrange(formula, sources, terms, tuple(levels.items()), bools)
        return replace(arranged, engine=engine)

    @classmethod
    def named(cls, sources: Sequence[str], intercept: int | None) -> "DesignColumns":
        """Without a formula, each column is a term under its own name."""
        members = [
            DesignColumn(i, name, (name,), (Part(name, None),), ((name, ""),))
            for i, name in enumerate(sources)
        ]
        if intercept is not None:
            members.insert(0, DesignColumn(*members.pop(intercept)[:2]))
        variables = {column.name: column.name for column in members if column.term}
        right_side = " + ".join(["0"] * (intercept is None) + list(variables)) or "1"
        return cls(tuple(members), variables, right_side)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.members]

    @property
    def order(self) -> Integers:
        return np.array([column.position for column in self.members], int)

    @property
    def has_intercept(self) -> bool:
        return bool(self.members) and not self.members[0].term

    @property
    def levels(self) -> dict[str, tuple[Any, ...]]:
        """The levels that some row has, by the code of each factor."""
        declared = self.engine.levels() if self.engine else {}
        flags = {
            p.code: (False, True) for c in self.members for p in c.parts if p.level == "T.True"
        }
        return flags | {
            code: tuple(level for level in levels if str(level) not in self.unused.get(code, ()))
            for code, levels in declared.items()
            if code in self.variables
        }

    def of_term(self, *codes: str) -> list[DesignColumn]:
        return [column for column in self.members if column.term == codes]

    def without_unused_levels(self, exog: Floats) -> "DesignColumns":
        """Drop the levels that no row has. As in R, the next level replaces an empty baseline."""
        dropped, unused = set(), {}
        for code, levels in (self.engine.levels() if self.engine else {}).items():
            own = self.of_term(code)
            shown = [str(column.parts[0].level).removeprefix("T.") for column in own]
            labels, dummies = set(map(str, levels)), exog[:, [column.position for column in own]]
            if not own or not labels.issuperset(shown):
                continue
            used = [level for level, dummy in zip(shown, dummies.T, strict=True) if dummy.any()]
            has_baseline = not dummies.any(axis=1).all()
            unused[code] = (set(shown) if has_baseline else labels) - set(used)
            dropped |= {Part(code, mark + level) for level in unused[code] for mark in ("", "T.")}
            if not has_baseline:
                dropped.add(Part(code, f"T.{used[0]}"))
        members = tuple(column for column in self.members if dropped.isdisjoint(column.parts))
        return replace(self, members=members, unused=unused)


def _ones_column(model: Any, width: int) -> int | None:
    if (position := model.data.const_idx) is None or position >= width:
        return None
    return int(position) if model.exog is None or model.exog[0, position] == 1 else None


def _is_bool(frame: Any, name: str | None) -> bool:
    return isinstance(frame, pd.DataFrame) and name in frame and frame[name].dtypes == "bool"


@functools.lru_cache(maxsize=128)
def _arrange(
    formula: str,
    sources: tuple[str, ...],
    terms: tuple[EngineTerm, ...],
    levels: tuple[tuple[str, tuple[Any, ...]], ...],
    bools: frozenset[str],
) -> DesignColumns:
    """Order terms and their variables as R would. What R's grammar can't read goes by degree."""
    variable_ranks, term_ranks, right_side = _as_r_reads(formula)
    codes = list(dict.fromkeys(code for codes, _ in terms for code in codes))
    codes.sort(key=lambda code: variable_ranks.get(r_expression(code), len(variable_ranks)))

    def rank(term: EngineTerm) -> tuple[int, int]:
        return len(term[0]), term_ranks.get(frozenset(map(r_expression, term[0])), len(term_ranks))

    positions = {source: position for position, source in enumerate(sources)}
    members = []
    for own_codes, names in sorted(terms, key=rank):
        term = tuple(sorted(own_codes, key=codes.index))
        parts = {name: _parts(name, term, bools) for name in names if name in positions}
        members += [DesignColumn(positions[n], n, term, parts[n]) for n in _first_fastest(parts)]
    # With the levels at hand, the text "1.0" is not taken for a number.
    known = {factor_column(code): pd.Series(found, dtype=object) for code, found in levels}
    spelt = r_pieces([column.parts for column in members], pd.DataFrame(known))
    return DesignColumns(
        tuple(c._replace(pieces=own or c.pieces) for c, own in zip(members, spelt, strict=True)),
        {code: r_expression(code) for code in codes},
        right_side,
    )


def _parts(name: str, term: tuple[str, ...], bools: frozenset[str]) -> tuple[Part, ...]:
    if not term:
        return ()
    parts = [Part(name, None)] if (name,) == term else split_name(name)
    if not {part.code for part in parts} <= set(term):  # Brackets or colons inside a variable.
        return tuple(parts)
    parts = [Part(part.code, "T.True") if part.code in bools else part for part in parts]
    return tuple(sorted(parts, key=lambda part: term.index(part.code)))


def _first_fastest(parts: dict[str, tuple[Part, ...]]) -> list[str]:
    """Order one term's columns. Lower terms that the engine folded into it stay in front."""
    ranks: dict[Any, int] = {}
    keys = {}
    for name, own in parts.items():
        variables = tuple(part.code for part in own)
        keys[name] = [
            ranks.setdefault((variables, item), len(ranks)) for item in (None, *own[::-1])
        ]
    return sorted(parts, key=keys.__getitem__)


def _as_r_reads(formula: str) -> tuple[dict[str, int], dict[frozenset[str], int], str]:
    """Return R's ranks for the variables and the terms, and its spelling of the right side."""
    pieces = list(_with_r_names(formula.partition("~")[2]))
    try:
        read = read_terms("~" + "".join(pieces), ())
    except FormulaError:
        return {}, {}, formula.partition("~")[2].strip()
    labels = [variable.column_name for variable in read.variables]
    terms = {frozenset(labels[i] for i in t.variables): n for n, t in enumerate(read.terms)}
    unquoted = {variable.label: variable.column_name for variable in read.variables}
    right_side = re.sub(r"`(\\.|[^`\\])*`", lambda m: unquoted.get(m[0], m[0]), read.formula)
    return {label: n for n, label in enumerate(labels)}, terms, right_side.lstrip("~ ")


def _with_r_names(right_side: str) -> Iterator[str]:
    """Yield the operators as they are, and each variable as one name that holds its R label."""
    code, depth = "", 0
    for token in [*_TOKEN.findall(right_side), " "]:
        is_name = re.match(r"[^\W\d]|[`{]", token) or (code and token[0] in "([.")
        if depth or is_name:
            code += token
            depth += (token in "([{") - (token in ")]}")
            continue
        if code:
            label = r_expression(f"I({code[1:-1]})" if code[0] == "{" else code)
            yield spell(Name(label, start=0, end=0))
        code = ""
        yield token
