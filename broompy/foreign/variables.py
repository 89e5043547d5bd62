"""A formula's variables on other rows than the fit's: their levels, and their values."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from broompy.conditions import FormulaError
from broompy.foreign.term_names import factor_column
from broompy.formula.evaluation import evaluate
from broompy.formula.learning import Scope
from broompy.formula.syntax import parse_expression
from broompy.formula.terms import Variable
from broompy.formula.values import Numbers
from broompy.frames.categories import refuse_unseen
from broompy.frames.columns import kind_of, unsorted_factor
from broompy.frames.tables import column
from broompy.frames.typing import Floats


def factor_levels(spec: Any) -> dict[str, tuple[Any, ...]]:
    """Return the levels of each factor in a formulaic `spec`, by its code."""
    states = spec.encoder_state.items()
    return {code: tuple(own["categories"]) for code, (_, own) in states if "categories" in own}


def formula_levels(spec: Any) -> dict[str, Sequence[Hashable]]:
    """Return the same by the name of each factor's column."""
    return {factor_column(code) or code: own for code, own in factor_levels(spec).items()}


def with_known_levels(
    frame: pd.DataFrame, levels: Mapping[str, Sequence[Hashable]]
) -> pd.DataFrame:
    """Give labels the values that the fit knows: 4 for "4".

    Unseen levels are refused, as formulaic would code them as the baseline.
    """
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


def recomputed(label: str, frame: pd.DataFrame) -> Floats | None:
    """Evaluate R's label for a numeric variable, if each row's value comes from that row alone."""
    if "round(" in label or " ^ " in label:  # NumPy rounds 0.15 up, and its `^` is no power.
        return None
    scope = Scope(frame)
    with suppress(FormulaError):
        value = evaluate(Variable(parse_expression(label), label, label), scope)
        if isinstance(value, Numbers) and not scope.facts:
            return value.values
    return None
