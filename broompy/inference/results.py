"""The tables that tests return. They print well and go through `tidy`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from broompy.display import Display, Displayable
from broompy.frames.groups import check_key_names, keyed_table
from broompy.frames.typing import Booleans, Floats
from broompy.generics import Chainable
from broompy.models.batch import Batch

# Each column is shaped (problems, rows), or broadcasts to that.
Columns = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Result(Chainable, Displayable):
    """The same rows for each problem of a batch, of which only those `shown` apply to it."""

    title: str
    keys: pd.DataFrame | None
    columns: Mapping[str, Any]
    shown: Booleans
    notes: Sequence[str] = ()

    @classmethod
    def of(
        cls, batch: Batch, title: str, columns: Columns, shown: Any = True, **fields: Any
    ) -> Self:
        check_key_names(batch.sample.keys, columns)
        shape = np.broadcast_shapes((len(batch.nobs), 1), *(v.shape for v in columns.values()))
        return cls(title, batch.sample.keys, columns, np.broadcast_to(shown, shape), **fields)

    def frame(self) -> pd.DataFrame:
        """Return a new table, with any keys first."""
        shown = self.shown
        columns = {
            name: (v if v.shape == shown.shape else np.broadcast_to(v, shown.shape))[shown]
            for name, v in self.columns.items()
        }
        return keyed_table(self.keys, np.nonzero(shown)[0], columns)

    def _display(self) -> Display:
        return Display(self.title, self.frame(), self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class Anova(Result):
    """What `anova` and `drop1` return. `models` is the table that `glance` gives."""

    models: Result | None = None
    adds_up: bool = False


def labels(*names: str) -> Any:
    """Return a column of text."""
    return np.array(names, dtype=object)


def with_first(first: Any, values: Any) -> Floats:
    """Put one more row, a constant or a value per problem, above each problem's rows."""
    return np.column_stack([np.full(len(values), first), values])


def with_last(values: Any, last: Any) -> Any:
    """Put one more row below each problem's rows."""
    return np.column_stack([values, np.full(len(values), last)])


def fall(values: Any) -> Floats:
    """Return how much each row is below the one before it, with NaN for the first."""
    return with_first(np.nan, values[:, :-1] - values[:, 1:])


def formula_of(batch: Batch) -> str:
    return batch.design.recipe.terms.formula


def fit_of(batch: Batch) -> Result:
    """Return what `glance` says of a table about one model."""
    columns = {"deviance": batch.deviance, "df.residual": batch.df_residual}
    return Result.of(batch, "", {name: values[:, None] for name, values in columns.items()})
