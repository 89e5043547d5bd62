"""Hold new rows to the levels of a fit. formulaic would code any other as the baseline."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from broompy.frames.categories import refuse_unseen
from broompy.frames.columns import kind_of, unsorted_factor
from broompy.frames.tables import column


def formula_levels(spec: Any) -> dict[str, Sequence[Hashable]]:
    """Return the levels of each factor in a formulaic `spec`, by the name of its column."""
    states = {factor_column(code): state for code, (_, state) in spec.encoder_state.items()}
    return {name: state["categories"] for name, state in states.items() if "categories" in state}


def factor_column(code: str) -> str:
    """Return the `a` of `a` or of `C(a, contr.sum)`."""
    inside = re.fullmatch(r"C\((`[^`]*`|[^,]*)(,.*)?\)", code)
    return (inside[1] if inside else code).strip("`")


def with_known_levels(
    frame: pd.DataFrame, levels: Mapping[str, Sequence[Hashable]]
) -> pd.DataFrame:
    """Refuse unseen levels, and give labels the values that the fit knows: 4 for "4"."""
    recoded = {}
    for name in (name for name in levels if name in frame.columns):
        values, known = column(frame, name), list(levels[name])
        if kind_of(values) in ("text", "factor"):
            codes = unsorted_factor(values).with_levels(known).codes
            recoded[name] = pd.Categorical.from_codes(codes, known)
            values = values[codes < 0]
        refuse_unseen(name, values, known)
    if recoded:
        frame = frame.copy(deep=False)
        for name, categories in recoded.items():
            frame[name] = categories
    return frame
