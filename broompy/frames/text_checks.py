"""Notice text columns that were not meant to be the factors they would become."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence

from broompy.arguments import listing
from broompy.conditions import DataWarning, warn

MOST_NUMERIC_LEVELS = 20

_PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
# Digits with any separators, sign, currency, percent sign or unit that people type around them.
_TYPED_NUMBER = re.compile(
    r"""[\s'"=(+\-\u2212$€£¥₹]*([A-Z]{3}\s)?[.,]?\d[\d.,'\u2019_\s]*([eE][-+]?\d+)?"""
    r"""(\s[a-zA-Z]{1,3})?[\s'")%$€£¥₹\-]*"""
)
_DATE = re.compile(r"\d{1,4}([-/.])(\d{1,2}|[A-Za-z]{3})\1\d{1,4}([ T]\d.*)?")
_PLACEHOLDERS = {"", "-", "--", "\u2013", "\u2014", "?", ".", "n/a", "na", "nan", "null", "#n/a"}


def check_numbers_as_text(
    name: str,
    levels: Sequence[object],
    most: int = MOST_NUMERIC_LEVELS,
    error: Callable[[str], Exception] = ValueError,
) -> None:
    """Refuse many numbers stored as text. A few may be codes, so they only get a warning."""
    texts = [str(level) for level in levels[:: len(levels) // 2000 + 1]]
    if 2 * sum(bool(_DATE.fullmatch(text)) for text in texts) > len(texts):
        warn(
            f"`{name}` is text that looks like dates, and each date becomes a level. For a trend, "
            f"convert it with `pd.to_datetime`; to keep the levels, write `factor({name})`.",
            DataWarning,
        )
        return
    numeric = sum(bool(_TYPED_NUMBER.fullmatch(text)) for text in texts)
    if 2 * numeric <= len(texts):
        return
    problem = (
        f"`{name}` is text, but its values are mostly numbers. {_culprits(levels)} Convert it "
        "(`pd.to_numeric`, or `decimal=`, `thousands=` and `na_values=` in `read_csv`), or write "
        f"`factor({name})` for categories."
    )
    if len(levels) > most:
        raise error(problem)
    if not all(text.isdecimal() for text in texts):
        warn(problem, DataWarning)


def _culprits(levels: Sequence[object]) -> str:
    """Show the values that keep a column from being numeric, words before separators."""
    texts = list(map(str, levels))
    offending = [text for text in texts if not _PLAIN_NUMBER.fullmatch(text)]
    if not offending:
        return f"They are stored as text, like {listing(texts[:3], form='{!r}')}."
    offending.sort(key=lambda text: any(map(str.isdigit, text)))
    return f"Not plain numbers: {listing(offending, form='{!r}')}."


def check_spellings(name: str, levels: Sequence[object]) -> None:
    """Warn of levels that are probably one level typed two ways, or a missing value."""
    alike = defaultdict(list)
    for level in levels:
        if isinstance(level, str):
            alike[_as_read(level)].append(level)
    if twins := [
        listing(same, form=_telling_form(same)) for same in alike.values() if len(same) > 1
    ]:
        warn(
            f"`{name}` has levels that differ only by case, spaces or hidden marks: "
            f"{'; '.join(twins[:5])}. They are fitted as different levels. "
            "To merge them, use `.str.strip().str.lower()`.",
            DataWarning,
        )
    if "+" not in alike and (blanks := [alike[key][0] for key in alike if key in _PLACEHOLDERS]):
        warn(
            f"`{name}` has the level {listing(blanks, form='{!r}')}, which is fitted "
            "like any other. If it stands for a missing value, replace it with `None`.",
            DataWarning,
        )


def _as_read(level: str) -> str:
    """Leave out what a reader doesn't tell apart: case, spaces, and how accents are encoded."""
    folded = "".join(unicodedata.normalize("NFKC", level).casefold().split())
    return folded if folded.isprintable() else "".join(filter(str.isprintable, folded))


def _telling_form(twins: list[str]) -> str:
    """Escape accents only if the levels would otherwise print alike."""
    look_alike = len({unicodedata.normalize("NFC", twin) for twin in twins}) < len(twins)
    return "{!a}" if look_alike else "{!r}"
