"""Resample a mixed model by its outermost groups, whose rows aren't independent."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.formula.syntax import names_in, parse_expression
from broompy.formula.update import split_bars
from broompy.frames.columns import unsorted_factor
from broompy.frames.typing import Integers
from broompy.models.base import Model
from broompy.models.fit import Fit
from broompy.models.mixed.random_terms import expand_bars
from broompy.models.sample import members_of
from broompy.numerics.random_stream import RStream
from broompy.numerics.resamples import Resampling
from broompy.resampling.learners import refit_to


def has_random_effects(model: Model) -> bool:
    """Their variables are a recipe's extras. So are those of a curve, fitted by least squares."""
    return bool(model.design.extras) and not model.is_least_squares


class WholeGroups:
    """A function from a replicate's position to its fit. A group drawn twice counts as two."""

    def __init__(self, fit: Fit[Any], rows: Integers, times: int, stream: RStream) -> None:
        model = fit._model
        frame, read = model.sample.in_memory("`bootstrap`").frame, model.design.data_columns
        self._fit, self._frame = fit, frame[[name for name in frame if name in read]].take(rows)
        bars = expand_bars(split_bars(fit.formula)[1])
        groupings = [_columns_in(bar.variables) for bar in bars]
        self._codes = {
            name: pd.factorize(unsorted_factor(self._frame[name]).codes)[0]
            for own in groupings
            for name in own
        }
        # A column that some effect reads too must keep its values.
        effects = {*model.inputs, *_columns_in(bar.effects for bar in bars)}
        self._renumbered = [name for name in self._codes if name not in effects]
        outermost = self._outermost(groupings)
        self._members = members_of(outermost, outermost.max() + 1)
        self._draws = Resampling(stream, np.arange(len(self._members)), times, replace=True)

    def __call__(self, item: int) -> Fit[Any]:
        drawn = [self._members[group] for group in self._draws.resample(item)]
        rows, copies = np.hstack(drawn), np.arange(len(drawn)).repeat(list(map(len, drawn)))
        frame = self._frame.take(rows)
        for name in self._renumbered:
            frame[name] = pd.factorize(self._codes[name][rows] * len(drawn) + copies)[0] + 1
        return refit_to(self._fit, frame)

    def _outermost(self, groupings: list[list[str]]) -> Integers:
        """Return the codes of the grouping column within which every other grouping lies."""
        codes = pd.DataFrame(self._codes)
        for name in self._renumbered:
            if all(
                set(own) & set(self._renumbered) and codes.groupby(own)[name].nunique().max() == 1
                for own in groupings
            ):
                return self._codes[name]
        raise ValueError(
            f"The groups of {listing(self._codes)} are crossed or are fixed effects too, so there "
            'are no independent ones to draw. Use `tidy(conf_int=True, conf_method="boot")`.'
        )


def _columns_in(expressions: Iterable[str]) -> list[str]:
    return [
        *dict.fromkeys(name for text in expressions for name in names_in(parse_expression(text)))
    ]
