"""Find the function that serves an object: by its class, or else by its class's name.

A registration by class comes first, then a user's by name, then a `Library`'s. A name is never
bound to a class: that would hand a parent's tidier to children with other statistics, and make
the outcome depend on which type was seen first.

A tidier module in `foreign` registers on its library:

    @STATSMODELS.register("tidy", "RegressionResults", model=["WLS", "GLS"])
    def tidy_least_squares(x, *, conf_int=False): ...
"""

import functools
import importlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, ParamSpec, Protocol, TypeVar, cast, overload

from broompy.arguments import strict

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Method = Callable[..., Any]
F = TypeVar("F", bound=Method)

# For each package that we know, the module that makes its `Library` when imported.
PLUGINS: dict[str, str] = {}
_LIBRARIES: dict[str, "Library"] = {}


class Shape(NamedTuple):
    """A result that its class doesn't identify, such as a plain tuple. It goes by `name`."""

    package: str
    name: str
    matches: Callable[[Any], bool]


SHAPES: list[Shape] = []


class ClassName(NamedTuple):
    """A class by name, narrowed to one class of `.model` if that is given."""

    name: str
    model: str | None = None


class Dispatcher(Protocol[P, T_co]):
    """A `functools.singledispatch` function whose `register` also takes a class's name."""

    __name__: str
    registry: Mapping[Any, Method]
    by_name: dict[ClassName, Method]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T_co: ...
    def dispatch(self, cls: type) -> Method: ...
    @overload
    def register(self, cls: type | str, *, model: str | None = None) -> Callable[[F], F]: ...
    @overload
    def register(self, cls: type | str, func: F, *, model: str | None = None) -> F: ...
    @overload
    def register(self, cls: F) -> F: ...


def generic(default: Callable[P, T]) -> Dispatcher[P, T]:
    """Make a generic function. `default` gets what has no class registered, and calls `by_name`."""
    function: Any = functools.singledispatch(default)
    by_class, function.by_name = function.register, {}

    def register(cls: Any, func: Method | None = None, *, model: str | None = None) -> Any:
        if not isinstance(cls, str):
            if model is not None:
                raise TypeError(f'`model` narrows a name. Pass "{cls.__name__}" for the class.')
            return by_class(cls, func)
        if func is None:
            return functools.partial(register, cls, model=model)
        # Libraries move their classes between modules, so only the package counts.
        *path, name = cls.split(".")
        function.by_name[ClassName(".".join([*path[:1], name]), model)] = func
        return func

    function.register = register
    return cast(Dispatcher[P, T], function)


def by_name(function: Dispatcher[..., Any], x: object) -> Method | None:
    """Return the method or `Refusal` that is registered under a name of the class of `x`."""
    library = library_of(x)
    subject = library.unwrap(x) if library else x
    model = type(getattr(subject, "model", None)).__name__ if function.by_name else None
    for package, bare in identities(subject) if function.by_name else ():
        for name in (f"{package}.{bare}", bare):
            for key in (ClassName(name, model), ClassName(name)):
                if key in function.by_name:
                    return function.by_name[key]
        if library and package == library.name:
            break
    return library.find(function.__name__, x) if library else None


def method_for(function: Dispatcher[..., Any], x: object) -> Method | None:
    """Return what `function` would call for `x`, or None if it doesn't apply."""
    method = function.dispatch(type(x))
    found = by_name(function, x) if method is function.dispatch(object) else method
    return None if isinstance(found, Refusal) else found


def takes_option(function: Dispatcher[..., Any], x: object, name: str) -> bool:
    """Whether the method that `function` has for `x` takes an option, or hands its options on."""
    options = inspect.signature(method_for(function, x) or function).parameters.values()
    return any(option.name == name or option.kind is option.VAR_KEYWORD for option in options)


@dataclass(frozen=True)
class Refusal:
    """Stands in for a tidier where a verb makes no sense."""

    verb: str
    reason: str

    def __call__(self, x: object, *args: Any, **options: Any) -> NoReturn:
        raise TypeError(f"`{self.verb}` does not apply to this {type(x).__name__}. {self.reason}")


@dataclass
class Library:
    """Our methods for the classes of the package `name`, which we never import.

    `oldest` is the first version that the methods can read. Every verb warns about an object
    that `is_unconverged`.
    """

    name: str
    is_unfitted: Callable[[Any], bool] = lambda x: False
    unwrap: Callable[[Any], Any] = lambda x: x
    is_unconverged: Callable[[Any], bool] = lambda x: False
    oldest: str = "0"
    methods: dict[ClassName, dict[str, Method]] = field(default_factory=dict)
    inherited: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        _LIBRARIES[self.name] = self

    def register(
        self, verb: str, *names: str, model: str | Sequence[str] = (), inherited: bool = False
    ) -> Callable[[F], F]:
        """Make the decorated function the method of the classes named, with strict options.

        Names are matched after unwrapping, but the method gets the object as it was passed.
        `model` narrows them to results whose `.model` has one of those classes. The library's
        own subclasses are left out unless `inherited` is set; other people's are included.
        """

        def add(method: F) -> F:
            # A method that takes `**options` hands them on to one that checks them.
            hands_on = inspect.getfullargspec(inspect.unwrap(method)).varkw is not None
            self._add(verb, names, model, method if hands_on else strict(method))
            self.inherited.update(names if inherited else ())
            return method

        return add

    def refuse(self, verb: str, *names: str, model: str | Sequence[str] = (), reason: str) -> None:
        """Have `verb` explain, in `reason`, why it makes no sense for the classes named."""
        self._add(verb, names, model, Refusal(verb, reason))

    def find(self, verb: str, x: object) -> Method | None:
        """Return the most specific method or refusal for `x`."""
        found = (self.methods.get(key, {}).get(verb) for key in self.names_of(x))
        method = next(filter(None, found), None)
        version = getattr(sys.modules.get(self.name), "__version__", self.oldest)
        if method and (0,) < _release(version) < _release(self.oldest):
            raise ImportError(
                f"broompy reads the objects of {self.name} {self.oldest} and later, but this is "
                f"{self.name} {version}. Upgrade it, and fit the model again."
            )
        return method

    def names_of(self, x: object) -> Iterator[ClassName]:
        """Yield the names under which a method for `x` may be registered, most specific first."""
        x = self.unwrap(x)
        names = self.ancestry(x)
        for name in names[:1]:
            for model in self.ancestry(getattr(x, "model", None))[:1]:
                yield ClassName(name, model)
            yield ClassName(name)
        yield from (ClassName(name) for name in names[1:] if name in self.inherited)

    def ancestry(self, x: object) -> list[str]:
        """Name this library's classes among those that `x` is an instance of, nearest first."""
        return [name for package, name in identities(x) if package == self.name]

    def _add(
        self, verb: str, names: Sequence[str], model: str | Sequence[str], method: Method
    ) -> None:
        models: Sequence[str | None] = [model] if isinstance(model, str) else model or [None]
        for key in (ClassName(name, model) for name in names for model in models):
            if self.methods.setdefault(key, {}).setdefault(verb, method) is not method:
                raise ValueError(f"`{verb}` is registered twice for {key} in {self.name}.")


def load_library(name: str) -> Library:
    """Return a library with all its methods. Python's import lock makes this safe in threads."""
    importlib.import_module(PLUGINS[name])
    return _LIBRARIES[name]


def library_of(x: object) -> Library | None:
    """Return the library of the nearest class in the ancestry of `x` that has one."""
    return next((load_library(package) for package, _ in identities(x) if package in PLUGINS), None)


def identities(x: object) -> list[tuple[str, str]]:
    """Return the package and name of any shape that `x` has, and of its classes, nearest first."""
    shapes = [(shape.package, shape.name) for shape in SHAPES if shape.matches(x)]
    return shapes + [(package_of(kind), kind.__name__) for kind in type(x).__mro__]


def _release(version: str) -> tuple[int, ...]:
    """Read "1.6.0rc1" as (1, 6, 0), and a build that doesn't know its version as (0,)."""
    numbers = re.match(r"\d+(\.\d+)+", version)
    return tuple(map(int, numbers[0].split("."))) if numbers else (0,)


def package_of(kind: type) -> str:
    """Name the top-level package that defines a class."""
    return str(kind.__module__).partition(".")[0]


def has_fit_method(x: object) -> bool:
    """Where fitting returns a separate results object, only the model has `fit`."""
    return callable(getattr(type(x), "fit", None))
