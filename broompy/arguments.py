"""Checks on what callers pass, and the phrases that messages share."""

import difflib
import functools
import inspect
import math
import sys
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, Unpack, get_args, get_origin

import numpy as np

from broompy.spellings import our_option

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
    value = value.item() if isinstance(value, np.generic) else value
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


def check_number(
    option: str, value: object, low: float = -math.inf, high: float = math.inf
) -> float:
    """Return a finite number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"`{option}` must be one number, not {value!r}.")
    if not (low <= float(value) <= high and math.isfinite(value)):
        wanted = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        wanted = "finite" if low == -math.inf else wanted
        raise ValueError(f"`{option}` must be {wanted}, not {value}.")
    return float(value)


def check_flag(option: str, value: object) -> bool:
    """Return a Python or NumPy bool. Text like "FALSE" would count as true, so nothing else is."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"`{option}` must be True or False, not {value!r}.")
    return bool(value)


def check_count(option: str, value: object, least: int = 1) -> int:
    """Return a whole number of `least` or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        wanted = "a positive whole number" if least == 1 else f"a whole number from {least} up"
        raise ValueError(f"`{option}` must be {wanted}, not {value!r}.")
    return int(value)


def strict(function: Callable[P, T]) -> Callable[P, T]:
    """Hold keywords to the signature: a known name, a flag for `bool`, a choice for `Literal`."""
    signature = inspect.signature(function)
    parameters = [p for given in signature.parameters.values() for p in _unpacked(given)]
    checks = {
        p.name: _check_for(p.annotation)
        for p in parameters
        if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) and p.name != "self"
    }
    options = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
    takes_any = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    most = sys.maxsize if takes_any else len(parameters) - len(options)

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        if len(args) > most:
            raise TypeError(_by_position(args[most], options))
        for name, value in kwargs.items():
            if name not in checks:
                others = f" The arguments are {listing(checks, most=20)}." if checks else ""
                hint = our_option(name, list(checks)) or suggest(name, checks) or others
                raise TypeError(f"`{name}` is not an option here.{hint}")
            if check := checks[name]:
                kwargs[name] = check(name, value)
        return function(*args, **kwargs)

    checked.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return checked


def _by_position(value: object, options: list[str]) -> str:
    shown = repr(value) if isinstance(value, str | int | float) else "..."
    if not options:
        return f"There is one argument too many: {type(value).__name__}."
    return (
        f"Options are passed by name, as in `{options[0]}={shown}`. "
        f"They are {listing(options, most=20)}."
    )


def _unpacked(parameter: inspect.Parameter) -> list[inspect.Parameter]:
    """Spell out `**options: Unpack[SomeDict]`, so that `help` shows them too."""
    if get_origin(parameter.annotation) is not Unpack:
        return [parameter]
    return [
        inspect.Parameter(name, parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in get_args(parameter.annotation)[0].__annotations__.items()
    ]


def _check_for(annotation: object) -> Callable[[str, Any], Any] | None:
    is_union = get_origin(annotation) in (Union, UnionType)
    kinds = get_args(annotation) if is_union else (annotation,)
    given = [kind for kind in kinds if kind is not NoneType]
    if given == [bool]:
        return lambda name, v: None if v is None and is_union else check_flag(name, v)
    if given and all(get_origin(kind) is Literal for kind in given):
        choices = [choice for kind in kinds for choice in get_args(kind) or [None]]
        return lambda name, value: check_choice(name, value, choices)
    return None
