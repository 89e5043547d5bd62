"""`kable`, and the table that it and `model_table` return."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import pandas as pd

from broompy.arguments import check_choice, plural, strict
from broompy.display import (
    P_VALUE_DECIMALS,
    Column,
    Grid,
    as_html,
    as_text,
    columns_of,
    is_p_value,
    label_of,
)
from broompy.frames.sources import as_frame, is_table, no_such_column
from broompy.generics import tidy
from broompy.metrics.confusion import ConfusionMatrix
from broompy.tables.markup import as_latex, as_markdown

DEFAULT_DIGITS = 3
MOST_DIGITS = 22

_RENDERERS: dict[str, Callable[[Grid], str]] = {
    "text": as_text,
    "markdown": as_markdown,
    "pipe": as_markdown,
    "html": as_html,
    "latex": as_latex,
}
_BOXES = ("grid", "psql", "outline", "simple_grid", "simple_outline", "rounded_outline")


@dataclass(frozen=True, repr=False)
class Table:
    """A formatted table. A notebook or Quarto picks the form it needs, and `str` gives text.

    With a `format`, that form is the only one offered, and is what `str` gives.
    """

    grid: Grid
    format: str | None = None

    def __post_init__(self) -> None:
        check_choice("format", self.format, [None, *_RENDERERS])

    def to_text(self, *, box: str | None = None) -> str:
        """Return plain text, or with `box="grid"` and the like, text in one of tabulate's boxes."""
        if box is None or not self.grid.columns:
            return as_text(self.grid)
        from tabulate import tabulate

        grid = self.grid.escaped(str)
        sides = {"l": "left", "c": "center", "r": "right"}
        rows = list(zip(*(column.joined() for column in grid.columns), strict=True))
        body = tabulate(
            rows,
            ["\n".join(column.header) for column in grid.columns],
            tablefmt=check_choice("box", box, _BOXES),
            colalign=[sides[column.align] for column in grid.columns] if rows else None,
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
        return as_latex(self.grid)

    def __repr__(self) -> str:
        return _RENDERERS[self.format or "text"](self.grid)

    def _offer(self, render: Callable[[Grid], str]) -> str | None:
        return render(self.grid) if not self.format or _RENDERERS[self.format] is render else None

    def _repr_html_(self) -> str | None:
        return self._offer(as_html)

    def _repr_markdown_(self) -> str | None:
        return self._offer(as_markdown)

    def _repr_latex_(self) -> str | None:
        return self._offer(as_latex)


@strict
def kable(
    x: Any,
    *,
    digits: int | Sequence[int] | Mapping[Hashable, int] = DEFAULT_DIGITS,
    caption: str | None = None,
    col_names: Sequence[str] | Mapping[Hashable, str] | None = None,
    row_names: bool | None = None,
    align: str | Sequence[str] | Mapping[Hashable, str] | None = None,
    notes: str | Sequence[str] = (),
    format: str | None = None,
) -> Table:
    """Format a frame for a report.

    Every row is shown. Missing cells are blank, tiny p-values read `<0.001`, and text stays
    text in every format. Unlike R's, `digits` is 3 by default and trailing zeros are kept,
    except in a column that needs fewer decimals to be exact.

    Parameters
    ----------
    x : DataFrame, Series, Arrow table, confusion matrix, or anything that `tidy` takes
    digits : int, list or dict
        Decimals for all columns, for each, or for some by name. One number for all columns
        still leaves p-values at least 3.
    caption : str, optional
    col_names : list or dict, optional
        Headers for each column, or for some by name.
    row_names : bool, optional
        Whether to show the index. By default it is shown unless it is unnamed integers.
    align : str, list or dict, optional
        "l", "c" or "r", for all columns, for each (as in "lrr"), or for some by name.
    notes : str or list
        Lines to put below the table.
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
    check_choice("row_names", row_names, [None, True, False])
    columns = columns_of(frame, _decimals(frame, digits), row_names)
    first = len(columns) - frame.shape[1]
    if isinstance(align, str):
        align = list(align * frame.shape[1] if len(align) == 1 else align)
    for position, side in _by_position(frame, align, "align").items():
        side = check_choice("align", side, ["l", "c", "r"])
        columns[first + position] = replace(columns[first + position], align=side)
    names = col_names if isinstance(col_names, Mapping | None) else lines_of(col_names)
    if names is not None and not isinstance(names, Mapping) and len(names) == len(columns):
        columns = [_renamed(column, name) for column, name in zip(columns, names, strict=True)]
    else:
        for position, name in _by_position(frame, names, "col_names").items():
            columns[first + position] = _renamed(columns[first + position], name)
    return Table(Grid(columns, label_of(caption), lines_of(notes)), format)


def lines_of(notes: Any) -> list[str]:
    """Return no note, one or several as a list."""
    if notes is None:
        return []
    return list(map(label_of, notes if pd.api.types.is_list_like(notes) else [notes]))


def check_digits(digits: Any) -> int:
    """Return a number of decimals."""
    if isinstance(digits, bool) or not isinstance(digits, Integral):
        raise TypeError(f"`digits` must be a whole number of decimals, not {digits!r}.")
    if not 0 <= int(digits) <= MOST_DIGITS:
        raise ValueError(f"`digits` must be between 0 and {MOST_DIGITS}, not {digits}.")
    return int(digits)


def _frame_of(x: Any) -> pd.DataFrame:
    if isinstance(x, pd.Series):
        return x.to_frame("" if x.name is None else x.name)
    if isinstance(x, ConfusionMatrix):
        counts = x.table
        return pd.concat({counts.columns.name: counts}, axis=1)
    if is_table(x) or isinstance(x, dict | list) or hasattr(x, "ndim"):
        return as_frame(x, argument="x")
    return tidy(x)


def _decimals(frame: pd.DataFrame, digits: Any) -> list[int | None]:
    for_each = pd.api.types.is_list_like(digits)
    usual = DEFAULT_DIGITS if for_each else check_digits(digits)
    names = frame.columns.tolist()
    decimals: list[int | None] = [
        max(usual, P_VALUE_DECIMALS) if is_p_value(name) else usual for name in names
    ]
    for position, value in _by_position(frame, digits if for_each else None, "digits").items():
        decimals[position] = check_digits(value)
    return decimals


def _by_position(frame: pd.DataFrame, values: Any, option: str) -> dict[int, Any]:
    """Read an option that has a value for each column, or for some by name."""
    if values is None:
        return {}
    if isinstance(values, Mapping):
        names = frame.columns.tolist()
        for name in values:
            if name not in names:
                raise ValueError(f"In `{option}`: {no_such_column(name, frame)}")
        return {i: values[name] for i, name in enumerate(names) if name in values}
    if not isinstance(values, Collection):
        raise TypeError(f"`{option}` must be a list, or a dict by column name, not {values!r}.")
    if len(values) != frame.shape[1]:
        raise ValueError(
            f"`{option}` has {plural(len(values), 'value')} but the table has "
            f"{plural(frame.shape[1], 'column')}. Give one for each, or a dict by column name."
        )
    return dict(enumerate(values))


def _renamed(column: Column, name: Any) -> Column:
    return replace(column, header=(*column.header[:-1], label_of(name)))
