"""Fill a cell's template, such as "{estimate} ({conf.low}, {conf.high})", for every term."""

import re
import string
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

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
