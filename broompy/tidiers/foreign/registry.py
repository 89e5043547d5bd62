"""Find the tidier for another library's object by the name of its class.

The verbs look here only when `singledispatch` has found nothing, so a user's registration
always stands. No class is ever bound to a verb: that would hand a parent's tidier to children
with other statistics, and make the outcome depend on which type was seen first.

A tidier module registers on its library's entry in `libraries.py`:

    @STATSMODELS.register("tidy", "RegressionResults", model=["WLS", "GLS"])
    def tidy_least_squares(x, *, conf_int=False): ...
"""

import importlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, TypeVar

import pandas as pd

from broompy.arguments import strict
from broompy.generics import Verb

Tidier = Callable[..., pd.DataFrame]
F = TypeVar("F", bound=Tidier)


class Kind(NamedTuple):
    """A class by name, narrowed to one class of `.model` if that is given."""

    name: str
    model: str | None = None


@dataclass(frozen=True)
class Refusal:
    """Stands in for a tidier where a verb makes no sense."""

    verb: Verb
    reason: str

    def __call__(self, x: object, *args: Any, **options: Any) -> NoReturn:
        raise TypeError(f"`{self.verb}` does not apply to this {type(x).__name__}. {self.reason}")


@dataclass
class Library:
    """One library's tidiers, which live in the module of this package that has its `name`."""

    name: str
    is_unfitted: Callable[[Any], bool] = lambda x: False
    unwrap: Callable[[Any], Any] = lambda x: x
    tidiers: dict[Kind, dict[Verb, Tidier]] = field(default_factory=dict)
    inherited: set[str] = field(default_factory=set)

    def register(
        self, verb: Verb, *names: str, model: str | Sequence[str] = (), inherited: bool = False
    ) -> Callable[[F], F]:
        """Make the decorated function the tidier of the classes named, with strict options.

        Names are matched after unwrapping, but the tidier gets the object as it was passed.
        `model` narrows them to results whose `.model` has one of those classes. The library's
        own subclasses are left out unless `inherited` is set; other people's are included.
        """

        def add(tidier: F) -> F:
            # A tidier that takes `**options` hands them on to one that checks them.
            hands_on = inspect.getfullargspec(inspect.unwrap(tidier)).varkw is not None
            self._add(verb, names, model, tidier if hands_on else strict(tidier))
            self.inherited.update(names if inherited else ())
            return tidier

        return add

    def refuse(self, verb: Verb, *names: str, model: str | Sequence[str] = (), reason: str) -> None:
        """Have `verb` explain, in `reason`, why it makes no sense for the classes named."""
        self._add(verb, names, model, Refusal(verb, reason))

    def load(self) -> dict[Kind, dict[Verb, Tidier]]:
        """Return every registration. Python's import lock makes this safe in threads."""
        importlib.import_module(f"{__package__}.{self.name}")
        return self.tidiers

    def find(self, verb: Verb, x: object) -> Tidier | None:
        """Return the most specific tidier or refusal for `x`."""
        tidiers = self.load()
        return next((tidiers[k][verb] for k in self.kinds(x) if verb in tidiers.get(k, ())), None)

    def supports(self, verb: Verb, x: object) -> bool:
        """Whether `verb` has a tidier for `x` that is not a refusal."""
        return not isinstance(self.find(verb, x), Refusal | None)

    def kinds(self, x: object) -> Iterator[Kind]:
        """Yield the keys under which a tidier for `x` may be registered, most specific first."""
        x = self.unwrap(x)
        names = self.ancestry(x)
        for name in names[:1]:
            for model in self.ancestry(getattr(x, "model", None))[:1]:
                yield Kind(name, model)
            yield Kind(name)
        yield from (Kind(name) for name in names[1:] if name in self.inherited)

    def ancestry(self, x: object) -> list[str]:
        """Name this library's classes among those that `x` is an instance of, nearest first."""
        return [c.__name__ for c in type(x).__mro__ if package_of(c) == self.name]

    def _add(
        self, verb: Verb, names: Sequence[str], model: str | Sequence[str], tidier: Tidier
    ) -> None:
        models: Sequence[str | None] = [model] if isinstance(model, str) else model or [None]
        for kind in (Kind(name, model) for name in names for model in models):
            if self.tidiers.setdefault(kind, {}).setdefault(verb, tidier) is not tidier:
                raise ValueError(f"`{verb}` is registered twice for {kind} in {self.name}.")


def package_of(kind: type) -> str:
    """Name the top-level package that defines a class."""
    return str(kind.__module__).partition(".")[0]
