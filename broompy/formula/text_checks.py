"""Notice text columns that were not meant to be the factors they would become."""

import re
from collections import defaultdict
from collections.abc import Sequence

from broompy.arguments import listing
from broompy.conditions import DataWarning, warn
from broompy.formula.terms import Variable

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
    variable: Variable, levels: Sequence[object], most: int = MOST_NUMERIC_LEVELS
) -> None:
    """Refuse many numbers stored as text. A few may be codes, so they only get a warning."""
    texts = [str(level) for level in levels[:2000]]
    name = variable.label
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
    offending = [text for text in texts if not _PLAIN_NUMBER.fullmatch(text)]
    offending.sort(key=lambda text: bool(_TYPED_NUMBER.fullmatch(text)))
    problem = (
        f"`{name}` is text, but its values are mostly numbers, such as "
        f"{listing(offending or texts, form='{!r}')}. Convert it (`pd.to_numeric`, or `decimal=`, "
        f"`thousands=` and `na_values=` in `read_csv`), or write `factor({name})` for categories."
    )
    if len(levels) > most:
        raise variable.error(problem)
    if not all(text.isdecimal() for text in texts):
        warn(problem, DataWarning)


def check_spellings(variable: Variable, levels: Sequence[object]) -> None:
    """Warn of levels that are probably one level typed two ways, or a missing value."""
    alike = defaultdict(list)
    for level in levels:
        if isinstance(level, str):
            alike["".join(level.casefold().split())].append(level)
    if twins := [listing(same, form="{!r}") for same in alike.values() if len(same) > 1]:
        warn(
            f"`{variable.label}` has levels that differ only by case or spaces: "
            f"{'; '.join(twins[:5])}. They are fitted as different levels. "
            "To merge them, use `.str.strip().str.lower()`.",
            DataWarning,
        )
    if "+" not in alike and (blanks := [alike[key][0] for key in alike if key in _PLACEHOLDERS]):
        warn(
            f"`{variable.label}` has the level {listing(blanks, form='{!r}')}, which is fitted "
            "like any other. If it stands for a missing value, replace it with `None`.",
            DataWarning,
        )
