"""Spell a model's numbers, and put them into a template like "{estimate} ({std.error})"."""

import re
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.conditions import quietly
from broompy.display.cells import FEWEST_DIGITS, NumberFormat, is_p_value, labels_of
from broompy.frames.columns import as_numbers
from broompy.tables.estimates import ModelEstimates
from broompy.tables.options import formatting_function, number_formats

USUAL_STARS = {"*": 0.05, "**": 0.01, "***": 0.001}
# An error too small for this many decimals, as in a perfect fit, leaves its estimate alone.
MOST_DECIMALS = 7

_ON_ONE_SCALE = ("estimate", "std.error", "conf.low", "conf.high")
_HEADINGS = {"std.error": "SE", "p.value": "p", "statistic": "Statistic", "nobs": "N", "stars": ""}
_LIMITS = re.compile(r"\{conf\.low(:[^}]*)?\}[^{}]*\{conf\.high(:[^}]*)?\}")
_FIELD_OR_BRACKETS = re.compile(r"\{[^{}]*\}|( *[(\[](?:\{[^{}]*\}|[^()\[\]{}])*[)\]])")


class Placeholder(NamedTuple):
    """A statistic in a template, with its format specification, if it has one."""

    name: str
    spec: str


class CellTemplate(NamedTuple):
    """A line of text for each line of a table that a term takes."""

    lines: Sequence[str]

    @classmethod
    def read(cls, text: object) -> "CellTemplate":
        example = 'as in "{estimate} ({conf.low}, {conf.high})"'
        try:
            template = cls(str.split(text, "\n"))  # type: ignore[arg-type]
            names = template.names
        except (TypeError, ValueError):
            names = []
        if not names or not all(names):
            raise ValueError(f"`cell` must name statistics in braces, {example}, not {text!r}.")
        return template

    @property
    def names(self) -> list[str]:
        """The statistics that it shows."""
        return [held.name for line in self.lines for held in _split(line)[1]]

    def heading(self, estimate: str, interval: str) -> str:
        """Say what the cells hold, as in "OR (95% CI)"."""
        words = _HEADINGS | {"estimate": estimate, "conf.low": "Lower", "conf.high": "Upper"}
        form, held = _split(_LIMITS.sub(interval, " ".join(self.lines)))
        return form.format(*(words.get(name, name) for name, _ in held)).strip()

    def filled(self, cells: Callable[[Placeholder], list[str]]) -> list[list[str]]:
        """Return each line's text for every row. Brackets with nothing to hold are left out."""
        return [_filled(line, cells) for line in self.lines]


def _split(text: str) -> tuple[str, list[Placeholder]]:
    """Return a form for positional values. `str.format` would read `conf.low` as an attribute."""
    form, held = "", []
    for literal, name, spec, _ in string.Formatter().parse(text):
        form += literal.replace("{", "{{").replace("}", "}}") + "{}" * (name is not None)
        held += [] if name is None else [Placeholder(name, spec or "")]
    return form, held


def _filled(line: str, cells: Callable[[Placeholder], list[str]]) -> list[str]:
    form, held = _split(line)
    columns = list(map(cells, held))
    if not held:
        return [form.format()] * len(cells(Placeholder("estimate", "")))
    texts = list(map(form.format, *columns))
    numbers = [own for own, (name, _) in zip(columns, held, strict=True) if name != "stars"]
    for row in {row for own in numbers if not all(own) for row, x in enumerate(own) if not x}:
        texts[row] = _with_gaps(line, {p: own[row] for p, own in zip(held, columns, strict=True)})
    return texts


def _with_gaps(line: str, values: Mapping[Placeholder, str]) -> str:
    def unless_empty(match: re.Match[str]) -> str:
        held = _split(match[0])[1] if match[1] else []
        return "" if held and not any(values[p] for p in held) else match[0]

    if not any(values.values()):
        return ""
    form, held = _split(_FIELD_OR_BRACKETS.sub(unless_empty, line))
    return form.format(*(values[p] or "NA" * (p.name != "stars") for p in held))


def star_marks(stars: object) -> list[tuple[str, float]]:
    """Each mark and its bound, weakest first."""
    if isinstance(stars, bool | np.bool_):
        return list(USUAL_STARS.items()) if stars else []
    if not isinstance(stars, Mapping) or not all(
        isinstance(mark, str) and isinstance(bound, float) and 0 < bound < 1
        for mark, bound in stars.items()
    ):
        raise ValueError(
            f'`stars` must be True, False or a dict like {{"*": 0.1, "**": 0.05}}, not {stars!r}.'
        )
    return sorted(stars.items(), key=lambda item: -item[1])


def statistic_formats(names: Iterable[Any], *options: Any) -> dict[str, NumberFormat]:
    """Read `digits`, `signif`, `big_mark` and `formatters`. Errors and limits follow `estimate`."""
    filled = []
    for option in options:
        if isinstance(option, list | tuple):
            raise TypeError(f"Give one format for all, or a dict by statistic, not {option!r}.")
        if isinstance(option, Mapping) and "estimate" in option:
            option = dict.fromkeys(_ON_ONE_SCALE, option["estimate"]) | dict(option)
        filled.append(option)
    known = list(dict.fromkeys([*_ON_ONE_SCALE, "p.value", *names]))
    return dict(zip(known, number_formats(known, "statistic", *filled), strict=True))


def term_cells(
    model: ModelEstimates,
    formats: Mapping[str, NumberFormat],
    marks: list[tuple[str, float]],
    held: Placeholder,
) -> list[str]:
    """Spell one statistic for each row of a model's table."""
    name, size = held.name, len(model.table)
    if name == "stars":
        tails, p_values = np.full(size, "", dtype=object), model.numbers("p.value")
        for mark, bound in marks:
            tails[p_values < bound] = mark
        return tails.tolist()
    form = formats[name]
    if held.spec:
        form = replace(form, formatter=formatting_function(held.spec, name))
    if name == "p.value":
        return form.p_value_cells(model.numbers(name))
    if name not in _ON_ONE_SCALE:
        if name in model.table:
            return statistic_cells(model.table[name], form)
        is_known = name in model.summary and len(model.summary) == 1
        return (statistic_cells(model.summary[name], form) if is_known else [""]) * size
    numbers = model.numbers(name)
    cells = np.array(form.cells(numbers), object)
    for decimals, rows in _needing_more(model, form):
        cells[rows] = replace(form, digits=decimals).cells(numbers[rows])
    return cells.tolist()


@quietly
def _needing_more(model: ModelEstimates, form: NumberFormat) -> list[tuple[int, Any]]:
    """Where an error is too small for the usual decimals, its estimate and limits get its own."""
    errors = model.numbers("std.error")
    if not form.keeps_small or not (is_small := errors < 10.0**-form.digits).any():
        return []
    needed = np.where(is_small, FEWEST_DIGITS - 1 - np.floor(np.log10(errors)), 0)
    return [(n, np.flatnonzero(needed == n)) for n in range(form.digits + 1, MOST_DECIMALS + 1)]


def statistic_cells(values: pd.Series, form: NumberFormat) -> list[str]:
    """Spell a column of `glance`, or any of `tidy` but the estimates and their spread."""
    if values.dtype.kind not in "fiu":
        return labels_of(values)
    numbers = as_numbers(values, values.name)
    if is_p_value(values.name):
        return form.p_value_cells(numbers)
    # Counts and degrees of freedom are often held as doubles, and are never rounded.
    is_count = values.dtype.kind != "f" or str(values.name).startswith(("n", "df"))
    if is_count and not np.any(numbers > np.floor(numbers)):
        whole = [int(number) if np.isfinite(number) else None for number in numbers]
        return replace(form, digits=0).whole_cells(whole)
    return form.cells(numbers)
