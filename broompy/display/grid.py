"""A grid of finished cells, which every format draws, and its form as plain text."""

import itertools
import operator
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

SIDES = {"l": "left", "c": "center", "r": "right"}

_LINE_BREAK = re.compile("\r\n|[\r\x0b\x0c\x85\u2028\u2029]")
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class GridColumn:
    """Finished cells under a header of one label per level. `align` is "l", "c" or "r".

    `tails` hang to the right of the cells, so that stars and brackets leave digits in line.
    `indented` has the positions of the cells that stand under a heading.
    """

    header: tuple[str, ...]
    cells: list[str]
    align: str = "l"
    tails: Sequence[str] = ()
    indented: Collection[int] = ()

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
class CellGrid:
    """Columns with a title and notes. `rules` and `highlighted` hold the positions of rows."""

    columns: Sequence[GridColumn]
    title: str = ""
    notes: Sequence[str] = ()
    rules: Collection[int] = ()
    highlighted: Collection[int] = ()

    def escaped(
        self, escape: Callable[[str], str], indent: str = "  ", bold: str = "{}"
    ) -> "CellGrid":
        """Put all text into one format, given how that escapes, indents and highlights."""
        texts = [self.title, *self.notes]
        for column in self.columns:
            texts += (*column.header, *column.cells, *column.tails)
        if not "".join(texts).isprintable():
            texts = [_CONTROL.sub(" ", _LINE_BREAK.sub("\n", text)) for text in texts]
        pieces = iter(escape("\0".join(texts)).split("\0"))

        def take(original: Sequence[str], highlighted: Collection[int] = ()) -> list[str]:
            taken = list(itertools.islice(pieces, len(original)))
            for row in highlighted if taken else ():
                lines = map(str.strip, taken[row].split("\n"))
                taken[row] = "\n".join(line and bold.format(line) for line in lines)
            return taken

        title, notes, columns = next(pieces), take(self.notes), []
        for column in self.columns:
            header, cells = tuple(take(column.header)), take(column.cells, self.highlighted)
            for row in column.indented:
                cells[row] = indent + cells[row]
            tails = take(column.tails, self.highlighted)
            columns.append(GridColumn(header, cells, column.align, tails))
        return replace(self, columns=columns, title=title, notes=notes)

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


def as_text(grid: CellGrid) -> str:
    """Draw for a terminal. Each row takes one line, and a highlighted one ends in `<`."""
    body = []
    if grid.columns:
        flat = grid.escaped(lambda text: text.replace("\n", " "))
        depth = len(flat.columns[0].header)
        columns = [column.lines() for column in _with_spanners_once(flat.columns)]
        rule = "  ".join("-" * _width(column[0]) for column in columns)
        lines = list(map("  ".join, zip(*columns, strict=True)))
        for row in grid.highlighted:
            lines[depth + row] += "  <"
        lines = list(map(str.rstrip, lines))
        body = lines[:depth]
        for section in grid.sections(lines[depth:]):
            body += [rule, *section]
    around = CellGrid([], grid.title, grid.notes).escaped(str)
    return "\n\n".join(filter(None, [around.title, "\n".join(body), "\n".join(around.notes)]))


def _with_spanners_once(columns: Sequence[GridColumn]) -> Iterator[GridColumn]:
    """Text can't span columns, so a shared label stands above the first of them."""
    before: tuple[str, ...] = ()
    for column in columns:
        header = column.header
        shared = sum(header[:level] == before[:level] for level in range(1, len(header)))
        yield replace(column, header=("",) * shared + header[shared:]) if shared else column
        before = header


def _padded(cells: list[str], align: str, least: int = 0) -> list[str]:
    """Pad cells to one width on a terminal, where some characters are wide and some have none."""
    pad = {"l": str.ljust, "c": str.center, "r": str.rjust}[align]
    if "".join(cells).isascii():
        width = max(least, *map(len, cells))
        return list(map(pad, cells, itertools.repeat(width)))
    widths = list(map(_width, cells))
    width = max(least, *widths)
    return [pad(cell, width + len(cell) - own) for cell, own in zip(cells, widths, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)
