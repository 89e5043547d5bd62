"""`kable`: one frame, formatted for a report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from broompy.arguments import check_choice, strict
from broompy.dispatch import library_of, method_for
from broompy.display.cells import columns_of, label_of
from broompy.display.grid import CellGrid, GridColumn
from broompy.frames.tables import as_frame, as_series, is_table
from broompy.frames.typing import ColumnLike
from broompy.generics import tidy
from broompy.metrics.confusion import ConfusionMatrix
from broompy.tables.estimates import scale_of_errors, tidy_table
from broompy.tables.options import (
    CellFormatter,
    OneOrEach,
    check_known,
    for_each,
    highlight_mask,
    lines_of,
    number_formats,
)
from broompy.tables.table import Table, TableFormat

Alignment = Literal["l", "c", "r"]
RowChoice: TypeAlias = int | str | ColumnLike | Callable[[pd.DataFrame], ColumnLike]


@strict
def kable(
    x: object,
    *,
    digits: OneOrEach[int] | None = None,
    signif: OneOrEach[int] | None = None,
    big_mark: OneOrEach[str] = "",
    formatters: Mapping[Any, CellFormatter] | None = None,
    col_names: Sequence[str] | Mapping[Any, str] | None = None,
    row_names: bool | None = None,
    align: str | Sequence[Alignment] | Mapping[Any, Alignment] | None = None,
    highlight: RowChoice | None = None,
    caption: str | None = None,
    notes: str | Sequence[str] = (),
    label: str | None = None,
    format: TableFormat | None = None,
) -> Table:
    """Format a frame for a report.

    Every row is shown. Missing cells are blank, tiny p-values read `<0.001`, and text stays
    text in every format. Trailing zeros are kept, except in a column that needs fewer decimals
    to be exact.

    Parameters
    ----------
    x : DataFrame, Series, Arrow table, confusion matrix, or anything that has a `tidy` table
    digits : int, list or dict, optional
        Decimals for all columns, for each, or for some by name; -3 rounds to thousands. One
        number for all still leaves p-values at least 3. By default there are 3, and a number
        below 0.001 gets two significant digits, so that it doesn't read as zero.
    signif : int, list or dict, optional
        Significant digits, in place of decimals. Integers are left whole.
    big_mark : str, list or dict
        What separates thousands, such as ",".
    formatters : dict, optional
        By column name: a specification like ".1%", a template like "${:,.0f}", or a function.
    col_names : list or dict, optional
        Headers for each column, or for some by name.
    row_names : bool, optional
        Whether to show the index. By default it is shown unless it is unnamed integers.
    align : str, list or dict, optional
        "l", "c" or "r", for all columns, for each (as in "lrr"), or for some by name.
    highlight : mask, positions, names or function, optional
        Rows to set in bold. A name is a cell of the first column, and a function takes the frame.
    caption : str, optional
    notes : str or list
        Lines to put below the table.
    label : str, optional
        The name by which LaTeX refers to the table, such as "tab:risk".
    format : {"text", "markdown", "html", "latex"}, optional
        The only form to offer, and the one that `str` gives.

    Examples
    --------
    >>> import pandas as pd
    >>> terms = pd.DataFrame({"term": ["wt", "hp"], "estimate": [-3.8778, 0.0318]})
    >>> kable(terms.assign(**{"p.value": [1e-6, None]}), digits=2)
    term  estimate  p.value
    ----  --------  -------
    wt       -3.88   <0.001
    hp        0.03
    """
    frame = _frame_of(x)
    names = frame.columns.tolist()
    formats = number_formats(names, "column", digits, signif, big_mark, formatters)
    columns = columns_of(frame, formats, row_names)
    first = len(columns) - len(names)

    sides = list(align) if isinstance(align, str) and len(align) > 1 else align
    for position, side in enumerate(for_each("align", sides, names, "column"), first):
        if side is not None:
            side = check_choice("align", side, get_args(Alignment))
            columns[position] = replace(columns[position], align=side)
    headers = col_names if isinstance(col_names, Mapping | None) else lines_of(col_names)
    if isinstance(headers, list) and len(headers) == len(columns):  # The index is named too.
        columns = list(map(_renamed, columns, headers))
    else:
        renames = for_each("col_names", headers, names, "column")
        columns[first:] = map(_renamed, columns[first:], renames)

    below = lines_of(notes)
    if "std.error" in names and scale_of_errors(frame) == "log":
        below.insert(0, "Estimates are ratios. Their standard errors are on the log scale.")
    bold = [] if highlight is None else _chosen_rows(highlight, frame, columns)
    return Table(CellGrid(columns, label_of(caption), below, highlighted=bold), format, label)


def _frame_of(x: Any) -> pd.DataFrame:
    if isinstance(x, ConfusionMatrix):
        counts = x.table
        return pd.concat({counts.columns.name: counts}, axis=1)
    if isinstance(x, pd.Series):
        return x.to_frame("" if x.name is None else x.name)
    if isinstance(x, dict | list) and x and not library_of(x):
        first = next(iter(x.values() if isinstance(x, dict) else x))
        return tidy(x) if method_for(tidy, first) else as_frame(x, argument="x")
    return as_frame(x, argument="x") if is_table(x) or hasattr(x, "ndim") else tidy_table(x)


def _renamed(column: GridColumn, name: object) -> GridColumn:
    return column if name is None else replace(column, header=(*column.header[:-1], label_of(name)))


def _chosen_rows(choice: RowChoice, frame: pd.DataFrame, columns: list[GridColumn]) -> list[int]:
    given = choice(frame.copy()) if callable(choice) else choice
    values = as_series(given if pd.api.types.is_list_like(given) else [given], "highlight")
    kind = pd.api.types.infer_dtype(values)
    if kind == "boolean":
        return np.flatnonzero(highlight_mask(frame, given)).tolist()
    if kind == "integer":
        if outside := [row for row in values if not -len(frame) <= row < len(frame)]:
            raise ValueError(
                f"`highlight` has the position {outside[0]}, but positions run from 0 to "
                f"{len(frame) - 1}. To choose rows by their values, pass a mask."
            )
        return sorted({row % len(frame) for row in values})
    wanted, cells = dict.fromkeys(lines_of(values)), columns[0].cells if columns else []
    check_known("highlight", wanted, cells, "not in the first column")
    return [row for row, cell in enumerate(cells) if cell in wanted]
