"""The table that `kable` and `model_table` return."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, Literal, ParamSpec, Self, TypeVar

import pandas as pd

from broompy.arguments import listing, strict
from broompy.display.grid import SIDES, CellGrid, as_text
from broompy.display.markup import as_html, as_latex, as_markdown, html_text

if TYPE_CHECKING:
    from great_tables import GT

P = ParamSpec("P")
T = TypeVar("T")
TableFormat = Literal["text", "markdown", "pipe", "html", "latex"]
TextBox = Literal["grid", "psql", "outline", "simple_grid", "simple_outline", "rounded_outline"]


@dataclass(frozen=True, repr=False)
class Table:
    """A formatted table. A notebook or Quarto picks the form it needs, and `str` gives text.

    With a `format`, that form is the only one offered, and is what `str` gives.
    """

    grid: CellGrid
    format: TableFormat | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        is_name = isinstance(self.label, str) and re.fullmatch(r"[\w:./+-]+", self.label)
        if self.label is not None and not is_name:
            raise ValueError(
                f'`label` must be a name for LaTeX\'s \\ref, like "tab:risk", not {self.label!r}.'
            )

    @strict
    def to_text(self, *, box: TextBox | None = None) -> str:
        """Return plain text, or with `box="grid"` and the like, text in one of tabulate's boxes."""
        if box is None or not self.grid.columns:
            return as_text(self.grid)
        from tabulate import tabulate

        grid = self.grid.escaped(str, indent="- ")  # tabulate strips leading spaces.
        rows = list(zip(*(column.joined() for column in grid.columns), strict=True))
        body = tabulate(
            rows,
            ["\n".join(column.header) for column in grid.columns],
            tablefmt=box,
            colalign=[SIDES[column.align] for column in grid.columns] if rows else None,
            disable_numparse=True,
        )
        return "\n".join(filter(None, [grid.title, body, *grid.notes]))

    def to_markdown(self) -> str:
        """Return a pipe table, as GitHub, Pandoc and Quarto read it."""
        return as_markdown(self.grid)

    def to_html(self) -> str:
        """Return an HTML fragment that takes its colours from the page."""
        return as_html(self.grid)

    def to_latex(self) -> str:
        """Return LaTeX for the `booktabs` package, and past 40 rows for `longtable` too."""
        return as_latex(self.grid, self.label)

    def to_frame(self) -> pd.DataFrame:
        """Return the cells as they are shown, as text. Spanning headers become column levels."""
        columns = self.grid.escaped(str).columns
        frame = pd.DataFrame({position: c.joined() for position, c in enumerate(columns)})
        headers = [column.header for column in columns]
        if headers and len(headers[0]) > 1:
            return frame.set_axis(pd.MultiIndex.from_tuples(headers), axis=1)
        return frame.set_axis([label for (label,) in headers], axis=1)

    def to_gt(self) -> "GT":
        """Return a `great_tables.GT` to style further. Its columns are named `c0`, `c1`, ..."""
        from great_tables import GT, loc, style

        grid, indent = self.grid, style.css("padding-left:1.5em")
        columns = {f"c{position}": column for position, column in enumerate(grid.columns)}
        gt = GT(pd.DataFrame({name: column.joined() for name, column in columns.items()}))
        gt = gt.cols_label({name: column.header[-1] for name, column in columns.items()})
        for name, column in columns.items():
            gt = gt.cols_align(SIDES[column.align], name)
            if column.indented:
                gt = gt.tab_style(indent, loc.body(name, [*column.indented]))
        for level, spanners in enumerate(list(grid.header_rows())[-2::-1]):
            names = iter(columns)
            for label, span, _, _ in spanners:
                under = [next(names) for _ in range(span)]
                if label:
                    gt = gt.tab_spanner(label, under, level=level, id=f"{under[0]}_{level}")
        if grid.rules:
            gt = gt.tab_style(style.borders("top", "gray"), loc.body(rows=[*grid.rules]))
        if grid.highlighted:
            gt = gt.tab_style(style.text(weight="bold"), loc.body(rows=[*grid.highlighted]))
        for note in grid.notes:
            gt = gt.tab_source_note(note)
        return gt.tab_header(grid.title) if grid.title else gt

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file in the format that its name ends in: .html, .md, .tex, .txt or .csv."""
        writers: dict[str, Callable[[], str]] = {
            ".html": self._to_page,
            ".md": self.to_markdown,
            ".tex": self.to_latex,
            ".txt": self.to_text,
            ".csv": lambda: self.to_frame().to_csv(index=False, lineterminator="\n"),
        }
        file = Path(path).expanduser()
        if file.suffix.lower() not in writers:
            raise ValueError(
                f"`{file.name}` must end in one of {listing(writers)}. For Word or PDF, "
                "end a cell of a Quarto document with the table."
            )
        file.write_text(writers[file.suffix.lower()]().removesuffix("\n") + "\n", encoding="utf-8")

    def pipe(self, function: Callable[Concatenate[Self, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Return `function(self, ...)`."""
        return function(self, *args, **kw)

    def _to_page(self) -> str:
        title = html_text(" ".join(self.grid.title.split()) or "Table")
        return f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{title}</title>\n{self.to_html()}'

    def __repr__(self) -> str:
        forms = {"html": self.to_html, "latex": self.to_latex, "text": self.to_text}
        return forms.get(self.format or "text", self.to_markdown)()

    def _repr_html_(self) -> str | None:
        return self.to_html() if self.format in (None, "html") else None

    def _repr_markdown_(self) -> str | None:
        if self.format is None:  # Quarto's Typst output drops the caption of an unnumbered table.
            return as_markdown(self.grid, captioned=False)
        return self.to_markdown() if self.format in ("markdown", "pipe") else None

    def _repr_latex_(self) -> str | None:
        return self.to_latex() if self.format in (None, "latex") else None
