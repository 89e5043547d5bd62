"""The three verbs. Tidiers register on them, and so can users."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

import pandas as pd

from broompy.arguments import listing

P = ParamSpec("P")
T = TypeVar("T")
Verb = Literal["tidy", "glance", "augment"]


@singledispatch
def tidy(x: Any, *args: Any, **options: Any) -> pd.DataFrame:
    """Summarise a model's components, one row each."""
    return _foreign_tidier("tidy", x)(x, *args, **options)


@singledispatch
def glance(x: Any, *args: Any, **options: Any) -> pd.DataFrame:
    """Summarise a whole model in one row."""
    return _foreign_tidier("glance", x)(x, *args, **options)


@singledispatch
def augment(x: Any, *args: Any, **options: Any) -> pd.DataFrame:
    """Add a model's fitted values and diagnostics to data, one row per observation."""
    return _foreign_tidier("augment", x)(x, *args, **options)


_VERBS: dict[Verb, Any] = {"tidy": tidy, "glance": glance, "augment": augment}


def _foreign_tidier(verb: Verb, x: object) -> Callable[..., pd.DataFrame]:
    """Find a tidier for a type that has none registered on `verb`, or say why there is none."""
    # The tidiers import this module, so it can import them only once it is in use.
    from broompy.tidiers.foreign.libraries import library_of

    kind = type(x)
    if isinstance(x, type):
        raise TypeError(f"`{verb}` needs a fitted model, not the class {x.__name__} itself.")
    library = library_of(x)
    if library and library.is_unfitted(x):
        raise TypeError(
            f"This {kind.__name__} has not been fitted. "
            f"Call `.fit()` first, and pass what it returns to `{verb}`."
        )
    if library and (tidier := library.find(verb, x)):
        return tidier
    supported = [
        name
        for name, generic in _VERBS.items()
        if generic.dispatch(kind) is not generic.dispatch(object)
        or (library and library.supports(name, x))
    ]
    label = f"{kind.__module__}.{kind.__qualname__}"
    if library and (subject := library.unwrap(x)) is not x:
        label += f" around {type(subject).__name__}"
    problem = (
        f"does not apply to {label}, which has only {listing(supported)}"
        if supported
        else f"has no method for {label}"
    )
    raise TypeError(
        f"`{verb}` {problem}. To add a method:\n\n"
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
