"""Read the options that may differ by column or by model."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias, TypeVar

import pandas as pd

from broompy.arguments import check_count, check_flag, listing, plural, suggest
from broompy.display.cells import P_VALUE_DECIMALS, NumberFormat, is_p_value, label_of
from broompy.frames.tables import column_or_values

DEFAULT_DIGITS = 3
MOST_DIGITS = 22

T = TypeVar("T")
# One value for all, a list with one for each, or a dict with some by name.
OneOrEach: TypeAlias = T | Sequence[T] | Mapping[Any, T]
# One name or several. A dict also gives each its label.
ChosenNames: TypeAlias = str | Sequence[str] | Mapping[str, str] | None
# A format specification like ".1%", a template like "${:,.0f}", or a function.
CellFormatter: TypeAlias = str | Callable[[Any], str]


def for_each(
    option: str, value: Any, names: Sequence[Hashable], noun: str, default: Any = None
) -> list[Any]:
    """Give each of `names` its value of an option. `noun` is what they name, such as "model"."""
    if isinstance(value, Mapping):
        check_known(option, value, names, f"no {noun} of the table")
        return [value.get(name, default) for name in names]
    if isinstance(value, str) or not isinstance(value, Collection):
        return [value] * len(names)
    if len(value) != len(names):
        raise ValueError(
            f"`{option}` has {plural(len(value), 'value')} but the table has "
            f"{plural(len(names), noun)}. Give one for each, or a dict by {noun} name."
        )
    return list(value)


def flags_for_each(
    option: str, value: object, names: Sequence[Hashable], default: bool | None = False
) -> list[Any]:
    """Give each model its value of an option that is True or False."""
    given = for_each(option, value, names, "model", default)
    return [flag if flag is default else check_flag(option, flag) for flag in given]


def check_known(option: str, wanted: Iterable[Any], known: Collection[Any], what: str) -> None:
    """Refuse a name that is not among the `known`."""
    for name in wanted:
        if name not in known:
            names = dict.fromkeys(known)
            hint = suggest(name, names) or f" There are {listing(names, most=15) or 'none'}."
            raise ValueError(f"`{option}` names `{name}`, which is {what}.{hint}")


def number_formats(
    names: Sequence[Hashable],
    noun: str,
    digits: OneOrEach[int] | None,
    signif: OneOrEach[int] | None,
    big_mark: OneOrEach[str],
    formatters: Mapping[Any, CellFormatter] | None,
) -> list[NumberFormat]:
    """Return the format of each column or statistic. What names one wins over what is for all."""
    if not isinstance(formatters, Mapping | None):
        raise TypeError(f"`formatters` must be a dict by {noun} name, not {formatters!r}.")
    own_digits, own_signif = map(pd.api.types.is_list_like, (digits, signif))
    if digits is not None and signif is not None and not (own_digits or own_signif):
        raise ValueError(f"Give `digits` or `signif` for all, and the other as a dict by {noun}.")
    formats = []
    for name, places, figures, mark, formatter in zip(
        names,
        for_each("digits", digits, names, noun),
        for_each("signif", signif, names, noun),
        for_each("big_mark", big_mark, names, noun, ""),
        for_each("formatters", formatters, names, noun),
        strict=True,
    ):
        decimals = DEFAULT_DIGITS if places is None else _check_digits(places)
        if figures is not None:
            figures = check_count("signif", _check_digits(figures, "signif"))
        if not own_signif and (places is not None or is_p_value(name)):
            figures = None
        if not own_digits and is_p_value(name):
            decimals = max(decimals, P_VALUE_DECIMALS)
        if not isinstance(mark, str):
            raise TypeError(f'`big_mark` must be text, such as ",", not {mark!r}.')
        function = None if formatter is None else formatting_function(formatter, name)
        formats.append(NumberFormat(decimals, places is None, figures, mark, function))
    return formats


def _check_digits(digits: object, option: str = "digits") -> int:
    if isinstance(digits, bool) or not isinstance(digits, Integral):
        raise TypeError(f"`{option}` must be a whole number, not {digits!r}.")
    if abs(int(digits)) > MOST_DIGITS:
        raise ValueError(f"`{option}` can't go beyond {MOST_DIGITS} digits, as {digits} does.")
    return int(digits)


def formatting_function(formatter: CellFormatter, name: Hashable) -> Callable[[Any], str]:
    """Return the function that spells a value of the column or statistic `name`."""
    if callable(formatter):
        return formatter
    text = str(formatter)

    def spell(value: object) -> str:
        try:
            return text.format(value) if "{" in text else format(value, text)
        except (ValueError, TypeError, LookupError):
            raise ValueError(
                f"The format {formatter!r} doesn't suit the value {value!r} of `{name}`. "
                'Give one like ".1%" or "${:,.0f}", or a function.'
            ) from None

    return spell


def lines_of(notes: object) -> list[str]:
    """Return no text, one or several as a list."""
    if isinstance(notes, Iterable) and not isinstance(notes, str):
        return list(map(label_of, notes))
    return [] if notes is None else [label_of(notes)]


def renaming(names: str | Iterable[str], option: str) -> dict[str, str]:
    """Map each name to its label, which in a list is the name itself."""
    if isinstance(names, Mapping):
        return {name: label_of(label) for name, label in names.items()}
    if not isinstance(names, Iterable):
        raise TypeError(f"`{option}` must be a list or a dict of names, not {names!r}.")
    return {name: name for name in lines_of(names)}


def highlight_mask(frame: pd.DataFrame, flags: object) -> list[bool]:
    """Read a flag for each row. A missing one is False."""
    return column_or_values(frame, flags, "highlight").astype("boolean").fillna(False).tolist()
