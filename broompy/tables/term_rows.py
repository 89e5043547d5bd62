"""Match several models' coefficients by their structure, and lay them out as labelled rows."""

import functools
import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from broompy.display.cells import label_of, labels_of
from broompy.formula.contrasts import INTERCEPT
from broompy.tables.estimates import ModelEstimates
from broompy.tables.options import ChosenNames, check_known, renaming
from broompy.tables.structure import (
    TermPart,
    TermParts,
    column_behind,
    in_any_order,
    spelling,
    split_name,
    variable_label,
)

ABSENT, REFERENCE = -1, -2

_CROSS = " \N{MULTIPLICATION SIGN} "
_LOGICAL = ("FALSE", "TRUE")
_SAYS_NOTHING_NEW = ("term", "null.value")

# Sorted parts, the labels that follow the term, and how many rows of its model had both before.
_RowKey = tuple[TermParts, str, int]


class TermRow(NamedTuple):
    """A row of a table or a forest plot. A heading has no `positions`.

    `positions` has, for each model, the row of its table, or ABSENT or REFERENCE. `context` has
    the labels that come before the term, such as `y.level`. `names` are what a user may call it.
    """

    label: str
    positions: Sequence[int]
    context: tuple[str, ...]
    names: tuple[str, ...]
    is_indented: bool = False
    is_random: bool = False


@dataclass(slots=True)
class _Block:
    """One term in one context. Each of its rows has its parts, and its position in each model."""

    context: tuple[str, ...]
    parts: TermParts
    is_random: bool
    rows: dict[_RowKey, tuple[TermParts, list[int]]] = field(default_factory=dict)

    @property
    def variables(self) -> list[str]:
        return [part.variable for part in self.parts]

    @property
    def name(self) -> str:
        return in_any_order(":".join(self.variables))


def context_names(models: Iterable[ModelEstimates]) -> list[Hashable]:
    """Name the columns before `term` that say what a row is of, such as group keys."""
    each = sorted((_label_names(model.table)[0] for model in models), key=len, reverse=True)
    return list(dict.fromkeys(name for own in each for name in own))


def contexts_of(table: pd.DataFrame, names: Sequence[Hashable]) -> list[tuple[str, ...]]:
    """Spell each row's values of those columns, which are blank where the table lacks one."""
    columns = [labels_of(table[name]) if name in table else [""] * len(table) for name in names]
    return list(zip(*columns, strict=True)) if names else [()] * len(table)


def term_rows(
    models: Sequence[ModelEstimates],
    *,
    terms: ChosenNames = None,
    labels: Mapping[str, str] | None = None,
    reference_rows: bool | None = None,
    intercept: bool | None = None,
) -> list[TermRow]:
    """Return the rows that show these models. The options are `model_table`'s."""
    if not isinstance(labels, Mapping | None):
        raise TypeError(f'`labels` must be a dict, like {{"wt": "Weight"}}, not {labels!r}.')
    has_crude = any(model.is_crude for model in models)
    if reference_rows is None:
        reference_rows = has_crude or labels is not None or _references_differ(models)
    lacks_intercept = intercept is False or (intercept is None and has_crude)
    is_plain = terms is None and not (labels or reference_rows)
    if is_plain and (plain := _by_name_alone(models, lacks_intercept)):
        return plain
    blocks = _matched(models)
    if terms is not None:
        blocks = _chosen(blocks, list(renaming(terms, "terms")))
    elif lacks_intercept:
        blocks = [b for b in blocks if b.is_random or b.variables != [INTERCEPT]]
    given = {**(labels or {}), **(terms if isinstance(terms, Mapping) else {})}
    named = {in_any_order(str(name)): label_of(label) for name, label in given.items()}

    if terms is None:
        ranks = _ranks(block.context for block in blocks)
        blocks.sort(key=lambda block: (ranks[block.context], block.is_random))
    shared = _shared_spellings(blocks)
    rows: list[TermRow] = []
    for block in blocks:
        if reference_rows or terms is None:
            _order_levels(block, models, reference_rows)
        rows += _labelled(block, named, reference_rows, shared)
    return rows


def _label_names(table: pd.DataFrame) -> tuple[list[Hashable], list[Hashable]]:
    """Return the label columns that come before `term`, and those between it and the numbers."""
    names = table.columns.tolist()
    labels = names[: names.index("estimate")]
    at = labels.index("term") if "term" in labels else len(labels)
    own = ("effect", "group") if _is_mixed(table) else ()
    before = [name for name in labels[:at] if name not in (*_SAYS_NOTHING_NEW, *own)]
    return before, [n for n in labels[at:] if n not in (*_SAYS_NOTHING_NEW, "variable", "level")]


def _is_mixed(table: pd.DataFrame) -> bool:
    return "effect" in table and bool(table["effect"].isin(["fixed", "ran_pars"]).any())


def _references_differ(models: Sequence[ModelEstimates]) -> bool:
    """Then estimates of one name are different comparisons, which only reference rows show."""
    factors = (item for model in models for item in model.factors.items())
    pairs = {(name, own.reference) for name, own in factors if own.reference is not None}
    return len(pairs) > len(dict(pairs))


def _by_name_alone(models: Sequence[ModelEstimates], lacks_intercept: bool) -> list[TermRow] | None:
    """Match tables that know only their terms' names, each once. That takes no blocks."""
    if any(any(m.structure) or _is_mixed(m.table) or _label_names(m.table)[1] for m in models):
        return None
    names, places, name_of = context_names(models), [], functools.cache(in_any_order)
    spelt: dict[tuple[tuple[str, ...], str], str] = {}
    for model in models:
        terms = labels_of(model.table["term"])
        keys = list(zip(contexts_of(model.table, names), map(name_of, terms), strict=True))
        places.append(dict(zip(keys, itertools.count())))
        if len(places[-1]) < len(keys):
            return None
        spelt |= {key: term for key, term in zip(keys, terms, strict=True) if key not in spelt}
    keys = [key for key in spelt if not (lacks_intercept and key[1] == INTERCEPT)]
    ranks = _ranks(context for context, _ in keys)
    keys.sort(key=lambda key: ranks[key[0]])
    positions = zip(*([own.get(key, ABSENT) for key in keys] for own in places), strict=True)
    return [TermRow(spelt[k], at, k[0], k[1:]) for k, at in zip(keys, positions, strict=True)]


def _matched(models: Sequence[ModelEstimates]) -> list[_Block]:
    names = context_names(models)
    known: dict[str, TermParts] = {}
    for parts in (parts for model in models for parts in model.structure if parts):
        known.setdefault(in_any_order(spelling(parts)), parts)

    def parts_of(name: str) -> TermParts:
        """A term known only by name takes the structure of another model's term of that name."""
        return known.get(in_any_order(name)) or tuple(map(TermPart, split_name(name)))

    blocks: dict[Hashable, _Block] = {}

    def free_row(position: int, name: str, given: TermParts | None, *labels: Any) -> list[int]:
        """Return the positions of the first row of this coefficient that the model hasn't taken."""
        context, details, effect = labels
        is_random = bool(effect) and effect[0] not in ("fixed", "")
        parts = (TermPart(name),) if is_random else given or parts_of(name)
        ordered = tuple(sorted(parts)) if parts[1:] else parts
        term = (context, is_random and effect[1], *[part.variable for part in ordered])
        if (block := blocks.get(term)) is None:
            block = blocks[term] = _Block(context, parts, is_random)
        key = (ordered, effect[1] if is_random else ", ".join(filter(None, details)), 0)
        if key in block.rows and block.rows[key][1][position] != ABSENT:
            repeats[position, term, key] += 1
            key = (*key[:2], repeats[position, term, key])
        if key not in block.rows:
            if parts[1:]:
                parts = tuple(sorted(parts, key=lambda part: block.variables.index(part.variable)))
            block.rows[key] = parts, [ABSENT] * len(models)
        return block.rows[key][1]

    repeats: Counter[Hashable] = Counter()
    first_rows: dict[Hashable, list[int]] = {}
    for position, model in enumerate(models):
        table = model.table
        columns = names, _label_names(table)[1], ["effect", "group"] if _is_mixed(table) else []
        labels = [contexts_of(table, own) for own in columns]
        own = zip(labels_of(table["term"]), model.structure, *labels, strict=True)
        for row, coefficient in enumerate(own):
            positions = first_rows.get(coefficient)
            if positions is None or positions[position] != ABSENT:
                positions = free_row(position, *coefficient)
                first_rows.setdefault(coefficient, positions)
            positions[position] = row
    return list(blocks.values())


def _chosen(blocks: list[_Block], wanted: list[str]) -> list[_Block]:
    """Keep, in the order asked for, whole terms and single coefficients."""
    found: dict[str, list[tuple[int, _RowKey]]] = {}
    for at, block in enumerate(blocks):
        whole = [block.name, in_any_order(":".join(map(column_behind, block.variables)))]
        for key, (parts, _) in block.rows.items():
            for name in dict.fromkeys([in_any_order(spelling(parts)), *whole]):
                found.setdefault(name, []).append((at, key))
    names = list(map(in_any_order, wanted))
    check_known("terms", names, found, "in none of the models")
    places = dict.fromkeys(place for name in names for place in found[name])
    ranks = _ranks(block.context for block in blocks)
    ordered = sorted(places, key=lambda place: ranks[blocks[place[0]].context])
    return [
        replace(blocks[at], rows={key: blocks[at].rows[key] for _, key in run})
        for at, run in itertools.groupby(ordered, key=lambda place: place[0])
    ]


def _ranks(items: Iterable[Hashable]) -> dict[Hashable, int]:
    return {item: at for at, item in enumerate(dict.fromkeys(items))}


def _shared_spellings(blocks: list[_Block]) -> set[str]:
    """Find names such as `gb` that stand both for a column and for a level of another."""
    rows = [parts for block in blocks for parts, _ in block.rows.values()]
    levels = {spelling(parts) for parts in rows if parts[0].is_level}
    return levels and levels.intersection(spelling(p) for p in rows if not p[0].is_level)


def _order_levels(block: _Block, models: Sequence[ModelEstimates], with_reference: bool) -> None:
    """Add each model's reference level, and put a factor's rows in the order of its levels."""
    variable = block.parts[0].variable
    if len(block.parts) > 1 or not any(key[0][0].is_level for key in block.rows):
        return
    order: list[str] = []
    for position, model in enumerate(models):
        if variable not in model.factors:
            continue
        levels, reference = model.factors[variable]
        if not order or not set(order).issuperset(levels):
            order = _merged(order, levels)
        is_shown = any(positions[position] >= 0 for _, positions in block.rows.values())
        # A logical variable reads better as one row, which says what holds where it is true.
        if with_reference and is_shown and reference is not None and levels != _LOGICAL:
            parts = (TermPart(variable, reference, True),)
            row = block.rows.setdefault((parts, "", 0), (parts, [ABSENT] * len(models)))
            row[1][position] = REFERENCE
    rank = _ranks(order)
    block.rows = dict(sorted(block.rows.items(), key=lambda r: rank.get(r[0][0][0].suffix, -1)))


def _merged(order: list[str], levels: Sequence[str]) -> list[str]:
    """Put each new level before the next of its model's levels that is already in the order."""
    merged, present, at = list(order), set(order), len(order)
    for level in reversed(levels):
        if level in present:
            at = merged.index(level)
        else:
            merged.insert(at, level)
    return merged


def _labelled(
    block: _Block, labels: Mapping[str, str], is_nested: bool, shared: set[str]
) -> list[TermRow]:
    name, variables = block.name, block.variables
    title = labels.get(name, _CROSS.join([variable_label(v, labels) for v in variables]))
    is_labelled = title != _CROSS.join(variables)
    # A variable that is TRUE in every row is said by its name alone.
    varying = {p.variable for parts, _ in block.rows.values() for p in parts if p.suffix != "TRUE"}
    rows = []
    for (_, detail, _), (parts, positions) in block.rows.items():
        spelt = spelling(parts)
        own = in_any_order(spelt)
        coded = (p for p in parts if (p.suffix or p.is_level) and p.variable in varying)
        suffixes = [labels.get(p.variable + p.suffix, p.suffix or '""') for p in coded]
        level = _CROSS.join(suffixes)
        level = f"{level}, {detail}" if level and detail else level or detail
        is_indented = is_nested and bool(level) and not block.is_random
        if block.is_random:
            text = labels.get(own) or _random_label(spelt, detail)
        elif own in labels and not detail and (is_indented or own != name):
            text = labels[own]
        elif is_indented:
            text = level
        elif is_nested or is_labelled:
            text = ": ".join(filter(None, [title, level]))
        elif parts[0].is_level and spelt in shared:
            text = f"{spelt} ({variables[0]} = {parts[0].suffix})"
        else:
            text = f"{spelt}: {detail}" if detail else spelt
        rows.append(
            TermRow(text, positions, block.context, (own, name), is_indented, block.is_random)
        )
    if any(row.is_indented for row in rows):
        rows.insert(0, TermRow(title, (), block.context, (name,)))
    return rows


def _random_label(term: str, group: str) -> str:
    if term == "sd__Observation":
        return "Residual SD"
    return ": ".join(filter(None, [group, term.replace("sd__", "SD ").replace("cor__", "Cor ")]))
