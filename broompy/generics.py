"""The three verbs. Tidiers register on them, and so can users."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, Concatenate, ParamSpec, TypeVar

import pandas as pd

P = ParamSpec("P")
T = TypeVar("T")


@singledispatch
def tidy(x: Any, *args: Any, **options: Any) -> pd.DataFrame:
    """Summarise a model's components, one row each."""
    raise _unsupported("tidy", x)


@singledispatch
def glance(x: Any, *args: Any, **options: Any) -> pd.DataFrame:
    """Summarise a whole model in one row."""
    raise _unsupported("glance", x)


@singledispatch
def augment(x: Any, *args: Any, **options: Any) -> pd.DataFrame:
    """Add a model's fitted values and diagnostics to data, one row per observation."""
    raise _unsupported("augment", x)


def _unsupported(verb: str, x: object) -> TypeError:
    kind = type(x)
    return TypeError(
        f"`{verb}` has no method for {kind.__module__}.{kind.__qualname__}. To add one:\n\n"
        f"    @broompy.{verb}.register({kind.__name__})\n"
        f"    def _(x):\n"
        f"        return pandas.DataFrame(...)"
    )


class Chainable:
    """The verbs as methods, for method chains."""

    def tidy(self, **options: Any) -> pd.DataFrame:
        """Return `tidy(self, ...)`."""
        return tidy(self, **options)

    def glance(self, **options: Any) -> pd.DataFrame:
        """Return `glance(self, ...)`."""
        return glance(self, **options)

    def augment(self, *args: Any, **options: Any) -> pd.DataFrame:
        """Return `augment(self, ...)`."""
        return augment(self, *args, **options)

    def pipe(self, function: Callable[Concatenate[Any, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Return `function(self, ...)`."""
        return function(self, *args, **kw)
