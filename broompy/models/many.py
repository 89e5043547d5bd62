"""Many fits of one formula: one per group, or one per resample."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from broompy.display import Display
from broompy.formula.variables import rows_in
from broompy.frames.align import at_rows
from broompy.frames.groups import check_key_names, find_groups
from broompy.frames.tables import as_frame
from broompy.frames.typing import FrameLike, Integers
from broompy.models.base import Model
from broompy.models.binding import NewData, refuse_unknown_groups
from broompy.models.fit import Fit, notes_on_data
from broompy.models.sample import GroupedFrame, members_of
from broompy.models.verbs import Fitted
from broompy.results import Collection, Looped

F = TypeVar("F", bound=Fit[Any])

_PER_ROW = ("weights", "offset", "subset", "env")


@dataclass(frozen=True, eq=False, repr=False)
class FitCollection(Fitted[Model], Collection[F], Generic[F]):
    """What `lm`, `glm` and `multinom` return for a groupby. `fits[key]` is an ordinary fit."""

    _fit_class: type[F] = field(kw_only=True)

    @property
    def _keys(self) -> pd.DataFrame:
        assert self._model.sample.keys is not None
        return self._model.sample.keys

    def _member(self, position: int) -> F:
        return self._fit_class(self._model.take(position), self._fitter)

    def _display(self) -> Display:
        glanced = self.glance()
        headline = ["r.squared", "sigma", "AIC", "deviance", "nobs"]
        shown = glanced[[*self._keys, *(name for name in headline if name in glanced)]]
        return Display(f"{len(self):,} fits of {self.formula}", shown, notes_on_data(self._model))


@dataclass(frozen=True, eq=False, repr=False)
class FitLoop(Looped[F]):
    """What a model that is fitted one group at a time returns for a groupby."""

    _codes: Integers

    def augment(
        self, data: FrameLike | None = None, newdata: NewData | None = None, **options: Any
    ) -> pd.DataFrame:
        """Give each row the values of its group's fit, in the order of the data."""
        if data is None and newdata is None:
            return self._in_order(self._codes, None, lambda fit, rows: fit.augment(**options))
        if newdata is None:
            frame, codes, argument = as_frame(data), self._codes, "data"
            if len(frame) != len(codes):
                raise ValueError("`data` is not the frame that was grouped. Use `newdata=` for it.")
        else:
            frame, argument = as_frame(newdata, argument="newdata"), "newdata"
            codes, options = find_groups(self._keys, frame), options | {"data": data}
            if options.get("new_levels") != "nan":
                refuse_unknown_groups(self._keys, frame.iloc[np.flatnonzero(codes < 0)])
        return self._in_order(
            codes, frame, lambda fit, rows: fit.augment(**{argument: frame.take(rows)}, **options)
        )

    def update(self, formula: str | None = None, **arguments: Any) -> "FitLoop[F]":
        """Update each group's fit."""
        if "data" in arguments:
            raise ValueError("Each group keeps its rows. For other data, group it and fit again.")
        return self.of(
            self._keys, lambda i: self._member(i).update(formula, **arguments), self._codes
        )

    def _in_order(self, codes: Integers, frame: pd.DataFrame | None, make: Any) -> pd.DataFrame:
        """Without a frame there are only the rows used, led by their keys."""
        tables, places = [], []
        for fit, rows in zip(self._outcomes, members_of(codes, len(self)), strict=True):
            if not isinstance(fit, ValueError):
                kept = fit._model.sample.in_memory("`augment`").kept if frame is None else None
                tables.append(make(fit, rows))
                places.append(rows if kept is None else rows[kept])
        if frame is not None and len(rest := np.setdiff1d(range(len(frame)), np.hstack(places))):
            tables.append(frame.take(rest))
            places.append(rest)
        order = np.argsort(np.hstack(places))
        stacked = pd.concat(tables).take(order)
        if frame is not None:
            return stacked
        check_key_names(self._keys, [name for name in stacked if str(name).startswith(".")])
        keys = self._keys.take(codes[np.hstack(places)[order]]).set_axis(stacked.index)
        return pd.concat([keys, stacked.drop(columns=[*keys], errors="ignore")], axis=1)


def fit_each(fitter: Any, formula: str, data: GroupedFrame, **arguments: Any) -> FitLoop[Any]:
    """Call `fitter` on each group. An argument with a value per row is split with the rows."""
    frame, groups = data
    members = members_of(groups.codes, len(groups))
    frame = frame.drop(columns=[key for key in groups.keys if key in frame and key not in formula])
    if not isinstance(arguments.get("subset"), str | None):
        arguments["subset"] = _mask_of(frame, arguments["subset"])

    def share(value: Any, rows: Integers) -> Any:
        if isinstance(value, dict):
            return {name: share(item, rows) for name, item in value.items()}
        if isinstance(value, str) or np.shape(value)[:1] != (len(frame),):
            return value
        return at_rows(value if hasattr(value, "take") else np.asarray(value), rows)

    def fit(group: int) -> Any:
        rows = members[group]
        own = {n: share(v, rows) if n in _PER_ROW else v for n, v in arguments.items()}
        return fitter(formula, frame.take(rows), **own)

    return FitLoop.of(groups.keys, fit, groups.codes)


def _mask_of(frame: pd.DataFrame, subset: Any) -> Any:
    rows = rows_in(frame, subset)
    return None if rows is None else np.bincount(rows, minlength=len(frame)) > 0
