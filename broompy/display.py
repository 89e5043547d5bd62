"""Show a frame to a reader: values become cells, and cells become text or HTML."""

import html
import itertools
import math
import operator
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd

from broompy.frames.columns import as_numbers
from broompy.frames.typing import Floats

SIGNIFICANT_DIGITS = 4
P_VALUE_DECIMALS = 3
MOST_ROWS = 60
ROWS_AT_EACH_END = 10

_TOO_LARGE_FOR_DECIMALS = 1e15
_PRECISION = {2: 2.0**-10, 4: 2.0**-23, 8: 2.0**-52}  # of a float, by its size in bytes
_P_VALUE_NAME = re.compile(r"(^|[._ ])p[._ -]?val(ue)?s?($|[._ ])|^Pr?\(?>", re.IGNORECASE)
_LINE_BREAK = re.compile("\r\n|[\r\x0b\x0c\x85\u2028\u2029]")
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_SIDES = {"l": "left", "c": "center", "r": "right"}
# Only the page's own text colour is used, so that any theme, light or dark, shows through.
# The doubled class outranks the stripes and borders that notebooks give every table.
_STYLE = """<style>
div.broompy{overflow-x:auto;margin:.5em 0}
.broompy.broompy table{border-collapse:collapse;width:auto;margin:0;color:inherit;border:0;
border-top:2px solid;border-bottom:2px solid;font-variant-numeric:tabular-nums;table-layout:auto}
.broompy.broompy caption{caption-side:top;text-align:left;color:inherit;font-weight:600;
padding:0 0 .4em}
.broompy.broompy table tr{background:none;border:0}
.broompy.broompy table :is(td,th){padding:.25em .8em;border:0;background:none;box-shadow:none;
color:inherit;vertical-align:top;max-width:none}
.broompy.broompy td[style*=right]{white-space:nowrap}
.broompy.broompy table th{font-weight:600;vertical-align:bottom}
.broompy.broompy table :is(thead,th[colspan]){border-bottom:1px solid}
.broompy.broompy table tbody+tbody{border-top:1px solid}
.broompy.broompy table tbody tr:hover{background:rgba(128,128,128,.15)}
.broompy.broompy table.tails tr>:is(td,th)[style*=right]{padding-right:2em}
.broompy.broompy td span{display:inline-block;width:0;text-align:left}
.broompy.broompy p{margin:.3em 0 0;font-size:.9em;opacity:.8;white-space:pre-wrap}
</style>""".replace("\n", "")


@dataclass(frozen=True)
class Column:
    """Finished cells under a header of one label per level. `align` is "l", "c" or "r".

    `tails` hang to the right of the cells, so that stars and brackets leave digits in line.
    """

    header: tuple[str, ...]
    cells: list[str]
    align: str = "l"
    tails: Sequence[str] = ()

    def lines(self, least_width: int = 0) -> list[str]:
        """Return the header's labels and then the cells, padded to one width."""
        lines = _padded([*self.header, *self.cells], self.align, least_width)
        if not self.tails:
            return lines
        tails = _padded([""] * len(self.header) + list(self.tails), "l")
        return list(map(operator.add, lines, tails))

    def joined(self, form: str = "{}") -> list[str]:
        """Return each cell followed by its tail, which is put into `form`."""
        if not self.tails:
            return self.cells
        drawn = {tail: tail and form.format(tail) for tail in set(self.tails)}
        return [cell + drawn[tail] for cell, tail in zip(self.cells, self.tails, strict=True)]


@dataclass(frozen=True)
class Grid:
    """What every format draws. A rule goes above each row whose position is in `rules`."""

    columns: Sequence[Column]
    title: str = ""
    notes: Sequence[str] = ()
    rules: Collection[int] = ()

    def escaped(self, escape: Callable[[str], str]) -> "Grid":
        """Pass every piece of text through `escape`, after removing control characters."""

        def each(texts: Sequence[str]) -> list[str]:
            if not texts:
                return []
            if not "".join(texts).isprintable():
                texts = [_CONTROL.sub(" ", _LINE_BREAK.sub("\n", text)) for text in texts]
            return escape("\0".join(texts)).split("\0")

        columns = [
            Column(tuple(each(c.header)), each(c.cells), c.align, each(c.tails))
            for c in self.columns
        ]
        title, *notes = each([self.title, *self.notes])
        return Grid(columns, title, notes, self.rules)

    def sections(self, rows: list[str]) -> list[list[str]]:
        """Split the drawn rows at the rules."""
        edges = [0, *sorted(self.rules), len(rows)]
        return [rows[start:stop] for start, stop in itertools.pairwise(edges)]

    def header_rows(self) -> Iterator[list[tuple[str, int, str, bool]]]:
        """Yield each header row as (label, columns spanned, alignment, whether it is a spanner)."""
        depth = len(self.columns[0].header)
        for level in range(1, depth):
            runs = itertools.groupby(column.header[:level] for column in self.columns)
            yield [(labels[-1], len(list(run)), "c", True) for labels, run in runs]
        yield [(column.header[-1], 1, column.align, False) for column in self.columns]


@dataclass(frozen=True)
class Display:
    """A result as a reader sees it: a title, a table and notes below. All of it is plain text."""

    title: str
    table: pd.DataFrame | None = None
    notes: Sequence[str] = ()

    def grid(self) -> Grid:
        """Format the table, keeping only the ends of a long one."""
        table = self.table
        if table is None:
            return Grid([], self.title, self.notes)
        if len(table) <= MOST_ROWS:
            return Grid(columns_of(table), self.title, self.notes)
        end = ROWS_AT_EACH_END
        columns = [
            replace(column, cells=[*column.cells[:end], "...", *column.cells[end:]])
            for column in columns_of(table.iloc[np.r_[:end, -end:0]])
        ]
        return Grid(columns, self.title, [f"{2 * end} of {len(table):,} rows shown.", *self.notes])


class Displayable:
    """Gives a text and an HTML form to a class that implements `_display`.

    A dataclass must be declared with `repr=False`, or it writes a `__repr__` of its own.
    """

    def _display(self) -> Display:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._display().grid())

    def _repr_html_(self) -> str:
        return as_html(self._display().grid())


def columns_of(
    frame: pd.DataFrame,
    decimals: Sequence[int | None] | None = None,
    row_names: bool | None = None,
) -> list[Column]:
    """Format each column, after the index unless that is just unnamed row numbers."""
    index, depth = frame.index, frame.columns.nlevels
    if row_names is None:
        row_names = index.name is not None or (len(index) > 0 and index.dtype.kind not in "iu")
    columns = []
    for level, name in enumerate(index.names if row_names else []):
        labels = labels_of(index.get_level_values(level))
        columns.append(Column(("",) * (depth - 1) + (label_of(name),), labels))
    for position, (name, values) in enumerate(frame.items()):
        header = tuple(map(label_of, name)) if depth > 1 else (label_of(name),)
        places = decimals[position] if decimals else None
        columns.append(Column(header, *_cells(values, places, is_p_value(name))))
    return columns


def is_p_value(name: object) -> bool:
    """Whether a column's name says that it holds p-values."""
    text = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
    return _P_VALUE_NAME.search(text) is not None


def label_of(value: Any) -> str:
    """Spell one value in full, or as "" if it is missing."""
    if isinstance(value, str):
        return value
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:.15g}".replace("inf", "Inf")
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    return str(value)


def labels_of(values: pd.Series | pd.Index) -> list[str]:
    """Spell each value in full. Times show only as much detail as any of them needs."""
    if values.dtype.kind == "M":
        return values.astype(str).where(values.notna(), "").tolist()
    items = values.tolist()
    return items if set(map(type, items)) == {str} else list(map(label_of, items))


def _cells(values: pd.Series, decimals: int | None, p_values: bool) -> tuple[list[str], str]:
    kind = values.dtype.kind
    if kind == "f":
        numbers = as_numbers(values, values.name)
        if p_values:
            return p_value_cells(numbers, P_VALUE_DECIMALS if decimals is None else decimals), "r"
        precision = _PRECISION.get(values.dtype.itemsize, _PRECISION[8])
        return number_cells(numbers, decimals, precision), "r"
    items = values.tolist()
    types = set(map(type, items))
    if types == {str}:
        return items, "l"
    if types <= {int, bool}:
        return list(map(str, items)), "r" if int in types or kind in "iu" else "l"
    cells = labels_of(values)
    if values.dtype == object:
        # Such a column may mix numbers with text. Only its floats are rounded.
        floats = [i for i, item in enumerate(items) if isinstance(item, float | np.floating)]
        rounded, _ = _cells(pd.Series([items[i] for i in floats], dtype=float), decimals, p_values)
        for position, cell in zip(floats, rounded, strict=True):
            cells[position] = cell
        present = values.dropna().to_numpy()
        numeric = ("floating", "integer", "mixed-integer-float", "decimal")
        return cells, "r" if pd.api.types.infer_dtype(present) in numeric else "l"
    return cells, "r" if kind in "ium" or pd.api.types.is_numeric_dtype(values) else "l"


def number_cells(
    numbers: Floats, decimals: int | None = None, precision: float = _PRECISION[8]
) -> list[str]:
    """Give a column one number of decimals: at most `decimals`, or enough for four digits.

    Fewer are used where that loses nothing, so that counts and measurements show as recorded.
    """
    sizes = np.abs(numbers)
    sizes = sizes[(sizes > 0) & (sizes < _TOO_LARGE_FOR_DECIMALS)]
    most = _decimals_for(sizes) if decimals is None else decimals
    # The first number alone rules out most candidates, and costs far less than the column.
    first, slack = float(sizes[0]) if sizes.size else 0.0, 2 * precision
    possible = (n for n in range(most) if abs(round(first, n) - first) <= slack * first)
    exact = (n for n in possible if (np.abs(sizes.round(n) - sizes) <= slack * sizes).all())
    places = next(exact, most)
    cells = fixed_cells(numbers, places)
    if decimals is None and places == most:
        # A number far smaller than its neighbours takes its own form, rather than lose its digits.
        for position in np.flatnonzero(np.abs(numbers) < 10.0 ** (2 - places)).tolist():
            if float(cells[position]) != numbers[position]:
                cells[position] = f"{numbers[position]:.{SIGNIFICANT_DIGITS}g}"
    return cells


def _decimals_for(sizes: Floats) -> int:
    """Enough for the smallest number, within 6 decimals and 9 digits in all."""
    sizes = sizes[sizes >= 1e-4]
    if not sizes.size:
        return 0
    smallest, largest = (math.floor(math.log10(size)) for size in (sizes.min(), sizes.max()))
    return max(min(SIGNIFICANT_DIGITS - 1 - smallest, 8 - largest, 6), 0)


def fixed_cells(numbers: Floats, decimals: int) -> list[str]:
    """Give every number exactly `decimals` decimals, and never a sign to a zero."""
    cells = (f"%.{decimals}f " * len(numbers) % tuple(numbers.tolist())).split()
    zero = f"{0:.{decimals}f}"
    if f"-{zero}" in cells:
        cells = [zero if cell == f"-{zero}" else cell for cell in cells]
    for position in (~(np.abs(numbers) < _TOO_LARGE_FOR_DECIMALS)).nonzero()[0].tolist():
        number = numbers[position]
        cells[position] = f"{number:.{decimals}e}" if math.isfinite(number) else label_of(number)
    return cells


def p_value_cells(p_values: Floats, decimals: int = P_VALUE_DECIMALS) -> list[str]:
    """Like `fixed_cells`, with "<0.001" for what is too small to show."""
    cells, least = fixed_cells(p_values, decimals), float(f"1e-{decimals}")
    bound = f"<{least:.{decimals}f}"
    for position in ((p_values >= 0) & (p_values < least)).nonzero()[0].tolist():
        cells[position] = bound
    return cells


def _padded(cells: list[str], align: str, least: int = 0) -> list[str]:
    """Pad cells to one width on a terminal, where some characters are wide and some have none."""
    pad = {"l": str.ljust, "c": str.center, "r": str.rjust}[align]
    if "".join(cells).isascii():
        width = max(least, *map(len, cells))
        return [pad(cell, width) for cell in cells]
    widths = list(map(_width, cells))
    width = max(least, *widths)
    return [pad(cell, width + len(cell) - own) for cell, own in zip(cells, widths, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def as_text(grid: Grid) -> str:
    """Draw for a terminal. Each row takes one line."""
    body = []
    if grid.columns:
        flat = grid.escaped(lambda text: text.replace("\n", " "))
        depth = len(flat.columns[0].header)
        columns = [column.lines() for column in flat.columns]
        rule = "  ".join("-" * _width(column[0]) for column in columns)
        lines = [line.rstrip() for line in map("  ".join, zip(*columns, strict=True))]
        body = lines[:depth]
        for section in grid.sections(lines[depth:]):
            body += [rule, *section]
    around = Grid([], grid.title, grid.notes).escaped(str)
    return "\n\n".join(filter(None, [around.title, "\n".join(body), "\n".join(around.notes)]))


def as_html(grid: Grid) -> str:
    """Draw for a notebook or a web page."""
    grid = grid.escaped(lambda text: html.escape(text).replace("\n", "<br>"))
    # The further classes keep MathJax from reading the text between two dollar signs.
    lines = ['<div class="broompy tex2jax_ignore mathjax_ignore">', _STYLE]
    if grid.columns:
        lines += _html_table(grid)
    elif grid.title:
        lines.append(f"<strong>{grid.title}</strong>")
    return "\n".join([*lines, *(f"<p>{note}</p>" for note in grid.notes), "</div>"])


def _html_table(grid: Grid) -> list[str]:
    kind = ' class="tails"' if any(column.tails for column in grid.columns) else ""
    lines = [f'<table{kind} data-quarto-disable-processing="true">']
    lines += [f"<caption>{grid.title}</caption>", "<thead>"] if grid.title else ["<thead>"]
    for header in grid.header_rows():
        lines.append(f"<tr>{''.join(itertools.starmap(_html_heading, header))}</tr>")
    lines.append("</thead>")
    # Alignment is inline because some viewers drop style sheets.
    cells = "".join(f'<td style="text-align:{_SIDES[c.align]}">%s</td>' for c in grid.columns)
    row = f"<tr>{cells}</tr>"
    columns = [column.joined("<span>{}</span>") for column in grid.columns]
    for section in grid.sections([row % cells for cells in zip(*columns, strict=True)]):
        lines += ["<tbody>", *section, "</tbody>"]
    return [*lines, "</table>"]


def _html_heading(label: str, span: int, align: str, spanner: bool) -> str:
    if spanner and not label:
        return "<th></th>" * span
    scope = f'colspan="{span}" scope="colgroup"' if spanner else 'scope="col"'
    return f'<th {scope} style="text-align:{_SIDES[align]}">{label}</th>'
