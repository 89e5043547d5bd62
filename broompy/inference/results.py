"""The tables that tests return. They print well and go through `tidy`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.display import Display
from broompy.frames.groups import check_key_names, keyed_table
from broompy.frames.typing import Booleans, Floats
from broompy.models.base import Model
from broompy.results import Result

# Each column is shaped (problems, rows), or broadcasts to that.
Cells = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class ResultTable(Result):
    """A table of tests or comparisons, such as `tukey_hsd` and `vif` return."""

    # Each problem has the same rows, of which only those shown apply to it.
    _title: str
    _keys: pd.DataFrame | None
    _columns: Mapping[str, Any]
    _shown: Booleans
    _notes: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        model: Model,
        title: str,
        columns: Cells,
        shown: Any = True,
        notes: Sequence[str] = (),
        *more: Any,
    ) -> Self:
        keys = model.sample.keys
        check_key_names(keys, columns)
        shape = np.broadcast_shapes((len(model.nobs), 1), *(v.shape for v in columns.values()))
        return cls(title, keys, columns, np.broadcast_to(shown, shape), notes, *more)

    @strict
    def tidy(self) -> pd.DataFrame:
        """Return a row per term or contrast, with any keys first."""
        shown = self._shown
        columns = {
            name: np.broadcast_to(v, shown.shape)[shown] for name, v in self._columns.items()
        }
        return keyed_table(self._keys, np.nonzero(shown)[0], columns)

    def _display(self) -> Display:
        return Display(self._title, self.tidy(), self._notes)


@dataclass(frozen=True, eq=False, repr=False)
class Anova(ResultTable):
    """What `anova`, `drop1` and `add1` return."""

    _models: ResultTable | None = None
    _adds_up: bool = False

    @strict
    def tidy(self, *, total: bool = False) -> pd.DataFrame:
        """Return a row per term or model. `total` adds one with the total `df` and `sumsq`."""
        if not total:
            return super().tidy()
        if not self._adds_up:
            raise ValueError(
                "`total` needs rows that add up, and only those of `anova(fit)` for one linear "
                "model with `type=1` do."
            )
        totals = {name: self._columns[name].sum(axis=1) for name in ("df", "sumsq")}
        columns = with_row(dict(self._columns), "Total", **totals)
        return replace(self, _columns=columns, _shown=with_last(self._shown, True)).tidy()

    @strict
    def glance(self) -> pd.DataFrame:
        """Return the `deviance` and `df.residual` of the model, or of each that is tested."""
        if self._models is None:
            raise TypeError("This table has no deviance for `glance`. Use `tidy`.")
        return self._models.tidy()


def labels(*names: str) -> Any:
    """Return a column of text."""
    return np.array(names, dtype=object)


def with_first(first: Any, values: Any) -> Floats:
    """Put one more row, a constant or a value per problem, above each problem's rows."""
    return np.column_stack([np.full(len(values), first), values])


def with_last(values: Any, last: Any) -> Any:
    """Put one more row below each problem's rows."""
    return np.column_stack([values, np.full(len(values), last)])


def with_row(columns: Cells, term: str, **last: Any) -> Cells:
    """End a table with a row for `term`, which is NaN in the columns that `last` leaves out."""
    return {
        name: labels(*values, term) if name == "term" else with_last(values, last.get(name, np.nan))
        for name, values in columns.items()
    }


def of_each(models: Sequence[Model], attribute: str) -> Any:
    """Return a column with a row for each model."""
    return np.column_stack([getattr(model, attribute) for model in models])


def fall(values: Any) -> Floats:
    """Return how much each row is below the one before it, with NaN for the first."""
    return with_first(np.nan, values[:, :-1] - values[:, 1:])


def fit_of(model: Any) -> ResultTable:
    """Return what `glance` says of a table about one model."""
    columns = {"deviance": model.deviance, "df.residual": model.df_residual}
    return ResultTable.of(model, "", {name: values[:, None] for name, values in columns.items()})


def covariance_notes(model: Model) -> list[str]:
    return [f"With the {model.stated.name} covariance."] if model.stated else []
