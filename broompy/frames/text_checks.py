"""Notice text columns that were not meant to be the labels they would become."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from broompy.arguments import listing
from broompy.conditions import DataWarning, warn

MOST_NUMERIC_LEVELS = 20
# So few quantities or times of day are doses, bands or shifts.
MOST_DOSES = 8
# Gaps in text are rarely this common, unless a label such as "None" was read as missing.
SUSPECT_SHARE, SUSPECT_COUNT = 0.1, 3

_PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
# Digits with any separators, sign, currency or percent sign that people type around them.
_DIGITS = r"""[\s'"=(+\-\u2212$€£¥₹]*([A-Z]{3}\s)?[.,]?\d[\d.,'\u2019_\s]*+([eE][-+]?\d+)?"""
_TYPED_NUMBER = re.compile(_DIGITS + r"""[\s'")%$€£¥₹\-]*""")
_QUANTITY = re.compile(
    rf"\s*[<>≤≥~≈]?(?P<number>{_DIGITS})(?!(?i:st|nd|rd|th)\b)"
    r"(?P<unit>(°\s?|sq\.?\s)?[^\W\d_]{1,12}(\^?[23])?(/\w{1,6})?\.?|[°%‰*]?)\s*"
)
_UNITS = re.compile(r"[kcmµμn][mgl]|lbs?|oz|ft|in|(sec|min|hr|hour|day|week|month|year)s?|[kmgt]b")
# Several parts ("2h 54m", "5 ft 10 in"), a margin, an age, or a currency in letters.
_NUMBER = r"\d+([.,]\d+)*+"
_PHRASE = re.compile(
    rf"\s*(({_NUMBER}\s*([dhms]|st|{_UNITS.pattern})\b[.,]?\s*){{2,4}}"
    rf"|(\d+\s*[dhms]){{2,4}}|-?\d+\sdays?,?\s\+?\d+:\d\d:\d\d(\.\d+)?"
    rf"|-?{_NUMBER}\s*(±|\+/-)\s*{_NUMBER}\s*\S*"
    rf"|{_NUMBER}\s*[a-z]+\.?\s(old|ago|per\s[a-z]+)"
    rf"|(rs\.?|rp\.?|kr\.?|[a-z]{{1,2}}\$)\s?{_NUMBER})\s*",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\s*\d{1,3}(:\d\d){1,2}(\.\d+)?\s*([ap]\.?m\.?)?\s*", re.IGNORECASE)
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?)\.?"
)
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_DATE = re.compile(
    r"\s*((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?"
    rf"(\d{{4}}[-/.](\d\d?|{_MONTH})[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){{1,2}}"
    rf"|({_DAY}(\sof)?[-/\s]*{_MONTH}|{_MONTH}[-/\s]+{_DAY})([-/,\s]*(\d\d){{1,2}})?)"
    r"((,?\s(at\s)?|T)\d.*)?\s*",
    re.IGNORECASE,
)
_PLACEHOLDERS = {"", "-", "--", "\u2013", "\u2014", "?", ".", "n/a", "na", "nan", "null", "#n/a"}
_SEPARATOR = "\N{SYMBOL FOR UNIT SEPARATOR}"


def check_numbers_as_text(
    name: str,
    levels: Sequence[object],
    most: int = MOST_NUMERIC_LEVELS,
    error: Callable[[str], Exception] = ValueError,
) -> None:
    """Refuse more than `most` numbers, dates or times stored as text, and warn of fewer.

    With `most=0` the column must be numeric, so categories aren't offered as a way out.
    """
    texts = [str(level) for level in levels[:: len(levels) // 2000 + 1]]
    shown, is_few = name.strip("`"), len(levels) <= min(most, MOST_DOSES)

    def mostly(pattern: re.Pattern[str]) -> bool:
        return 2 * sum(bool(pattern.fullmatch(text)) for text in texts) > len(texts)

    if (are_dates := mostly(_DATE)) or (not is_few and mostly(_CLOCK)):
        problem = (
            f"`{shown}` is text that looks like {'dates' if are_dates else 'times'}, such as "
            f"{texts[len(texts) // 2]!r}. Convert it with `pd.to_datetime`, giving its `format=`."
        )
    elif mostly(_TYPED_NUMBER):
        if len(levels) <= most and all(text.isdecimal() for text in texts):
            return
        problem = (
            f"`{shown}` is text, but its values are mostly numbers. {_culprits(levels)} Convert it "
            "(`pd.to_numeric`, or `decimal=`, `thousands=` and `na_values=` in `read_csv`)."
        )
    elif not is_few and 2 * _count_quantities(texts) > len(texts):
        problem = (
            f"`{shown}` is text, but its values are mostly numbers with a unit or a bound. "
            f"{_culprits(levels)} Bring them to one unit, take the marks off with "
            "`.str.replace`, and convert it with `pd.to_numeric`."
        )
    else:
        return
    if most:
        problem += f' For categories, use `.astype("category")`, or `factor({name})` in a formula.'
    if len(levels) > most:
        raise error(problem)
    warn(problem, DataWarning)


def _count_quantities(texts: list[str]) -> int:
    """Count the likes of "18.7mm" and "<2". Whole numbers with assorted letters are IDs: "12B"."""
    found = [match for text in texts if (match := _QUANTITY.fullmatch(text))]
    units = Counter(match["unit"] for match in found)
    return sum(bool(_PHRASE.fullmatch(text)) for text in texts) + sum(
        not match["unit"].isalnum()
        or "." in match["number"].rstrip(".")
        or units[match["unit"]] > 0.8 * len(found)
        or bool(_UNITS.fullmatch(match["unit"].lower()))
        for match in found
    )


def not_numbers(levels: Sequence[object]) -> list[str]:
    """Return the values that keep a column from being numeric, words before separators."""
    offending = [text for text in map(str, levels) if not _PLAIN_NUMBER.fullmatch(text)]
    return sorted(offending, key=lambda text: any(map(str.isdigit, text)))


def _culprits(levels: Sequence[object]) -> str:
    if offending := not_numbers(levels):
        return f"Not plain numbers: {listing(offending, form='{!r}')}."
    return f"They are stored as text, like {listing(map(str, levels[:3]), form='{!r}')}."


def check_spellings(name: str, levels: Sequence[object]) -> None:
    """Warn of labels that are probably one label typed two ways, or a missing value."""
    texts = [level for level in levels if isinstance(level, str)]
    readings = _as_read(texts)
    distinct = set(readings)
    if len(distinct) == len(texts) and distinct.isdisjoint(_PLACEHOLDERS):
        return
    alike = defaultdict(list)
    for reading, text in zip(readings, texts, strict=True):
        alike[reading].append(text)
    if twins := [
        listing(same, form=_telling_form(same)) for same in alike.values() if len(same) > 1
    ]:
        warn(
            f"`{name.strip('`')}` has levels that differ only by case, spaces or hidden marks: "
            f"{'; '.join(twins[:5])}. They count as different levels. "
            "To merge them, use `.str.strip().str.lower()`, or `.replace`.",
            DataWarning,
        )
    if "+" not in alike and (blanks := [alike[key][0] for key in alike if key in _PLACEHOLDERS]):
        warn(
            f"`{name.strip('`')}` has the level {listing(blanks, form='{!r}')}, which counts "
            "like any other. If it stands for a missing value, replace it with `None`.",
            DataWarning,
        )


def warn_of_near_misses(expression: str, levels: Iterable[object], words: Collection[str]) -> None:
    """Warn of each level that a comparison with `words` passes over only for how it is typed."""
    meant = dict(zip(_as_read([*words]), words, strict=True))
    others = sorted(level for level in levels if isinstance(level, str) and level not in words)
    for reading, level in zip(_as_read(others), others, strict=True):
        if reading in meant:
            warn(
                f"In `{expression}`, the data's {level!a} doesn't count as {meant[reading]!a}, "
                "from which it differs only by case, spaces or hidden marks. If they are one "
                "label, merge them with `.str.strip().str.lower()`, or `.replace`.",
                DataWarning,
            )


def warn_of_lost_labels(label: str, count: int, offered: int) -> None:
    """Warn if a column of labels has so many gaps that one of its levels was probably lost."""
    if count >= max(SUSPECT_COUNT, SUSPECT_SHARE * offered):
        warn(
            f"`{label}` is missing in {count:,} of {offered:,} rows, which are dropped. "
            '`read_csv` takes labels such as "None", "NA" and "null" for missing values. To keep '
            'them, read with `keep_default_na=False, na_values=[""]`.',
            DataWarning,
        )


def _as_read(texts: list[str]) -> list[str]:
    """Leave out what a reader doesn't tell apart: case, spaces, and how accents are encoded."""
    # As one string, since a groupby may have 100,000 keys.
    joined = _SEPARATOR.join([text.replace(_SEPARATOR, "") for text in texts])
    folded = "".join(unicodedata.normalize("NFKC", joined).casefold().split())
    visible = folded if folded.isprintable() else "".join(filter(str.isprintable, folded))
    return visible.split(_SEPARATOR) if texts else []


def _telling_form(twins: list[str]) -> str:
    """Escape accents only if the levels would otherwise print alike."""
    look_alike = len({unicodedata.normalize("NFC", twin) for twin in twins}) < len(twins)
    return "{!a}" if look_alike else "{!r}"
