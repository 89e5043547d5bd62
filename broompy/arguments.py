"""Checks on what callers pass, and the phrases that messages share."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from numbers import Real
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def suggest(name: object, known: Iterable[object]) -> str:
    """Return " Did you mean `x`?" for the nearest known name, or "" if none is near."""
    by_spelling = {str(candidate).casefold().strip(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold().strip(), by_spelling, n=1)
    return f" Did you mean `{by_spelling[nearest[0]]}`?" if nearest else ""


def listing(items: Iterable[object], *, most: int = 5, form: str = "`{}`") -> str:
    """Join items for a message, as in "`a`, `b` and 3 more"."""
    items = list(items)
    shown = [form.format(item) for item in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def plural(count: int, noun: str) -> str:
    """Return "1 row" or "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_choice(option: str, value: T, choices: Collection[object]) -> T:
    """Return `value` if it is one of `choices`."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        allowed = ", ".join(map(repr, choices))
        hint = suggest(value, choices) if isinstance(value, str) else ""
        raise ValueError(f"`{option}` must be one of {allowed}, not {value!r}.{hint}")
    return value


def check_level(conf_level: object) -> float:
    """Return a confidence level strictly between 0 and 1."""
    if not isinstance(conf_level, Real):
        raise TypeError(f"`conf_level` must be a number between 0 and 1, not {conf_level!r}.")
    level = float(conf_level)
    if not 0 < level < 1:
        hint = f" Did you mean {level / 100:g}?" if 1 < level < 100 else ""
        raise ValueError(f"`conf_level` must be between 0 and 1, not {conf_level}.{hint}")
    return level


def strict(function: Callable[P, T]) -> Callable[P, T]:
    """Make an unknown keyword a TypeError that names the nearest option."""
    parameters = inspect.signature(function).parameters.values()
    options = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    known = frozenset(options)

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        if not known.issuperset(kwargs):
            name = next(name for name in kwargs if name not in known)
            hint = suggest(name, options) or f" The arguments are {listing(options, most=20)}."
            raise TypeError(f"`{name}` is not an option here.{hint}")
        return function(*args, **kwargs)

    return checked
