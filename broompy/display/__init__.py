"""Show a frame to a reader: values become cells, cells a grid, and the grid text or markup."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from broompy.display.cells import columns_of
from broompy.display.grid import CellGrid, as_text
from broompy.display.markup import as_html, as_markdown

MOST_ROWS = 60
ROWS_AT_EACH_END = 10


@dataclass(frozen=True)
class Display:
    """A result as a reader sees it: a title, a table and notes below. All of it is plain text."""

    title: str
    table: pd.DataFrame | None = None
    notes: Sequence[str] = ()

    def grid(self) -> CellGrid:
        """Format the table, keeping only the ends of a long one."""
        table = self.table
        if table is None:
            return CellGrid([], self.title, self.notes)
        if len(table) <= MOST_ROWS:
            return CellGrid(columns_of(table), self.title, self.notes)
        end = ROWS_AT_EACH_END
        columns = [
            replace(column, cells=[*column.cells[:end], "...", *column.cells[end:]])
            for column in columns_of(table.iloc[np.r_[:end, -end:0]])
        ]
        return CellGrid(
            columns, self.title, [f"{2 * end} of {len(table):,} rows shown.", *self.notes]
        )


class Displayable:
    """Gives text, HTML and Markdown forms to a class that implements `_display`.

    A dataclass must be declared with `repr=False`, or it writes a `__repr__` of its own.
    """

    def _display(self) -> Display:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._display().grid())

    def _repr_html_(self) -> str:
        return as_html(self._display().grid())

    def _repr_markdown_(self) -> str:
        """The form that Quarto takes for Word and PDF."""
        return as_markdown(self._display().grid(), captioned=False)
