"""broom.mixed's four tables of effects."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.models.coefficients import tidy_model
from broompy.models.mixed.model import MixedModel
from broompy.models.mixed.random_terms import Grouping
from broompy.models.mixed.variances import Scales, component_estimates, component_names
from broompy.numerics.distributions import critical_value

_TEXT = ("effect", "group", "level", "term")
_NUMBERS = ("estimate", "std.error", "statistic", "df", "p.value", "conf.low", "conf.high")

EffectColumns = dict[str, Any]


def fixed_effects(model: MixedModel, limits: Any, exponentiate: bool) -> EffectColumns:
    """As in lme4, an aliased coefficient has no row, and odds ratios get errors of their own."""
    kept = model.rows.standard.kept
    ends: Any = None if limits is None else tuple(np.reshape(limits, (2, 1, -1)))
    tidied = tidy_model(model, ends, exponentiate, split_terms=False)
    columns = {str(name): values.to_numpy()[kept] for name, values in tidied.items()}
    if exponentiate:
        columns["std.error"] *= columns["estimate"]
    return columns | ({"df": model.df_tests[0, kept]} if model.has_residual else {})


def variance_components(model: MixedModel, scales: Scales, limits: Any) -> EffectColumns:
    columns: EffectColumns = component_names(model, scales)
    columns["estimate"] = component_estimates(model, scales)
    return columns if limits is None else columns | {"conf.low": limits[0], "conf.high": limits[1]}


def _by_grouping(model: MixedModel) -> Iterator[tuple[Grouping, list[int]]]:
    terms = model.rows.terms
    for grouping in dict.fromkeys(term.grouping for term in terms):
        yield grouping, [i for i, term in enumerate(terms) if term.grouping is grouping]


def _by_level(grouping: Grouping, names: Sequence[str], values: Floats) -> EffectColumns:
    return {
        "group": [grouping.name] * values.size,
        "level": grouping.labels * len(names),
        "term": np.repeat(np.array(names, dtype=object), grouping.size),
        "estimate": values[:, grouping.order].ravel(),
    }


def random_values(model: MixedModel, level: float | None) -> Iterator[EffectColumns]:
    """Yield the conditional modes, with their conditional standard deviations."""
    for grouping, terms in _by_grouping(model):
        for i in terms:
            columns = _by_level(grouping, model.rows.terms[i].names, model.effects[i])
            columns["std.error"] = errors = model.effect_errors[i][:, grouping.order].ravel()
            if level:
                margin = critical_value(level, np.inf) * errors
                columns["conf.low"] = columns["estimate"] - margin
                columns["conf.high"] = columns["estimate"] + margin
            yield columns


def random_coefficients(model: MixedModel, with_limits: bool) -> Iterator[EffectColumns]:
    """Yield each group's coefficients: the fixed effects plus its own."""
    kept = model.rows.standard.kept
    fixed = dict(zip(model.names[0][kept], model.estimates[0, kept], strict=True))
    lacking = {n: 0.0 for term in model.rows.terms for n in term.names if n not in fixed}
    for grouping, terms in _by_grouping(model):
        own = {name: np.full(grouping.size, value) for name, value in (lacking | fixed).items()}
        for i in terms:
            for name, effects in zip(model.rows.terms[i].names, model.effects[i], strict=True):
                own[name] += effects
        columns = _by_level(grouping, list(own), np.array(list(own.values())))
        blank = np.full(len(columns["term"]), np.nan)
        yield columns | ({"conf.low": blank, "conf.high": blank} if with_limits else {})


def stacked(parts: Sequence[tuple[str, EffectColumns]]) -> pd.DataFrame:
    """Stack tables under their kind of effect. A column that one lacks is missing there."""
    tables = [{"effect": [effect] * len(part["term"])} | part for effect, part in parts]
    columns = {}
    for name in (*_TEXT, *_NUMBERS):
        if any(name in part for part in tables):
            kind = object if name in _TEXT else float
            cells = [np.asarray(t.get(name, [np.nan] * len(t["term"])), kind) for t in tables]
            columns[name] = np.concatenate(cells)
    return table(columns)
