"""The errors and warnings that callers may want to catch or filter by class."""

import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
T = TypeVar("T")


class FormulaError(ValueError):
    """A formula can't be read, or can't be evaluated on this data."""


class DataSourceError(ValueError):
    """A dataset or Dask frame is corrupt, inconsistent, or changed while it was being read."""


class BroompyWarning(UserWarning):
    """Base class of every warning that broompy gives."""


class FormulaWarning(BroompyWarning):
    """A formula is valid, but probably doesn't mean what was intended."""


class DataWarning(BroompyWarning):
    """The data is usable, but something in it looks like a mistake."""


class AliasedTermWarning(BroompyWarning):
    """A column is a combination of earlier ones, so its coefficient is NaN."""


class PerfectFitWarning(BroompyWarning):
    """The residuals are zero to rounding, so tests and diagnostics are undefined."""


class ConvergenceWarning(BroompyWarning):
    """An iterative fit stopped before it converged."""


class SeparationWarning(BroompyWarning):
    """Predictors separate the outcomes, so some estimates are really infinite."""


class SingularFitWarning(BroompyWarning):
    """A mixed model's variance is zero, or its effects are perfectly correlated."""


class GroupFitWarning(BroompyWarning):
    """Some groups or resamples could not be fitted in full."""


class ApproximationWarning(BroompyWarning):
    """A test's p-value or interval is approximate, where an exact or a better one was expected."""


class UndefinedMetricWarning(BroompyWarning):
    """A metric has no value on this data, and is NaN."""


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather our warnings' texts instead of giving them, in this thread only."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def warn(message: str, category: type[BroompyWarning]) -> None:
    """Warn, pointing at the first line outside broompy and the `pipe` that may have called it."""
    if (messages := _collected.get()) is not None:
        messages.append(message)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    ours = ("broompy.", "pandas.", "functools")
    while frame and frame.f_globals.get("__name__", "").startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def quietly(function: Callable[P, T]) -> Callable[P, T]:
    """Let undefined arithmetic give NaN without NumPy's warnings.

    `np.errstate` can decorate too, but before NumPy 2 that isn't safe in threads.
    """

    @functools.wraps(function)
    def quiet(*args: P.args, **kwargs: P.kwargs) -> T:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return quiet
