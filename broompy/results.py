"""What every object that broompy returns has in common."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar

from broompy.display import Displayable
from broompy.generics import VERBS
from broompy.spellings import no_such_attribute

P = ParamSpec("P")
T = TypeVar("T")


class Result(Displayable):
    """A fit, a test or a table of results. It is immutable, prints well and has `.pipe`.

    A subclass's `tidy`, `glance` and `augment` methods are its tidiers: the verbs call them.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for verb in VERBS:
            if verb.__name__ in vars(cls):
                verb.register(cls, vars(cls)[verb.__name__])

    def pipe(self, function: Callable[Concatenate[Self, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Return `function(self, ...)`."""
        return function(self, *args, **kw)

    if not TYPE_CHECKING:  # To a type checker, this would make every misspelt name valid.

        def __getattr__(self, name: str) -> object:
            if hasattr(type(self), name):  # A property raised, and its own message is better.
                return object.__getattribute__(self, name)
            raise AttributeError(no_such_attribute(f"A {type(self).__name__}", name))
