"""The variances and correlations of a mixed model, and intervals that need refits."""

import itertools
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from broompy.arguments import plural
from broompy.conditions import ConvergenceWarning, quietly, warn
from broompy.frames.typing import Floats
from broompy.models.mixed.model import MixedModel, warn_of_lost_limits
from broompy.numerics.mixed.profile import combination, correlation, covariance, profile_limits
from broompy.numerics.percentiles import percentile_limits
from broompy.numerics.random_stream import RStream
from broompy.numerics.triangle import upper_factor
from broompy.parallel import with_progress

Scales = Literal["sdcor", "vcov"]
_PREFIXES = {"sdcor": ("sd", "cor"), "vcov": ("var", "cov")}


class Component(NamedTuple):
    """An entry of a term's covariance. The residual's `term` is None."""

    term: int | None
    row: int = 0
    column: int = 0


def components(model: MixedModel) -> list[Component]:
    """List them in broom.mixed's order: each term's variances, and then its covariances."""
    found = []
    for term, root in enumerate(model.roots):
        found += [Component(term, i, i) for i in range(len(root))]
        found += [Component(term, *pair) for pair in itertools.combinations(range(len(root)), 2)]
    return found + [Component(None)] * model.has_residual


def component_names(model: MixedModel, scales: Scales) -> dict[str, list[str]]:
    groups, names = [], []
    for term, row, column in components(model):
        effects = ["Observation"] if term is None else model.rows.terms[term].names
        groups.append("Residual" if term is None else model.rows.terms[term].label)
        pair = effects[row] if row == column else f"{effects[row]}.{effects[column]}"
        names.append(f"{_PREFIXES[scales][row != column]}__{pair}")
    return {"group": groups, "term": names}


@quietly
def component_estimates(model: MixedModel, scales: Scales) -> Floats:
    values = []
    for term, row, column in components(model):
        root = np.array([[model.sigma]]) if term is None else model.roots[term]
        one, other = root[row], root[column]
        if scales == "vcov":
            values.append(one @ other)
        elif row == column:
            values.append(np.linalg.norm(one))
        else:
            values.append(np.clip(one @ other / np.linalg.norm(one) / np.linalg.norm(other), -1, 1))
    return np.array(values)


@quietly
def component_profiles(model: MixedModel, scales: Scales, level: float) -> Floats:
    """Return profile limits, shaped (2, components)."""
    best, quantities = model.to_profile(), {}
    limits: dict[Component, Any] = {}
    for component in components(model):
        term, row, column = component
        if term is None:
            last = np.eye(len(best.point.free))[-1]
            logs = profile_limits(best, combination(last), level, (-np.inf, np.inf))
            limits[component] = model.unit**2 * np.exp(logs)
            continue
        one, other = model.unit * model.rows.standard.term_bases[term][[row, column]]
        quantities[component] = own = covariance(term, one, other, is_relative=model.has_residual)
        if row == column or scales == "vcov":
            bounds = 0 if row == column else -np.inf, np.inf
            limits[component] = profile_limits(best, own, level, bounds)
            continue
        pair = [Component(term, i, i) for i in (row, column)]
        if 0 in (least := [limits[variance][0] for variance in pair]):
            limits[component] = -1, 1  # Beside a variance that may be zero, every one fits.
        else:
            own = correlation(own, [quantities[variance] for variance in pair], least)
            limits[component] = profile_limits(best, own, level, (-1, 1))
    warn_of_lost_limits(np.array(list(limits.values())))
    is_spread = [scales == "sdcor" and row == column for _, row, column in limits]
    found = np.array(list(limits.values())).T
    return np.where(is_spread, np.sqrt(found), found)


def simulated_responses(model: MixedModel, count: int, stream: RStream) -> Iterator[Floats]:
    """Draw new random effects and then responses, in lme4's order."""
    terms, factors = model.rows.standard.structure.terms, []
    for root, basis in zip(model.roots, model.rows.standard.term_bases, strict=True):
        upper = upper_factor(root.T)
        factors.append(np.linalg.solve(basis, upper.T * np.where(upper.diagonal() < 0, -1, 1)))
    ends = np.cumsum([term.size * term.width for term in terms])
    places = [np.argsort(term.grouping.order) for term in model.rows.terms]
    for draws in stream.rnorm(count * int(ends[-1])).reshape(count, -1):
        effects = [
            (factor @ own.reshape(-1, len(factor))[at].T)[:, None]
            for factor, at, own in zip(factors, places, np.split(draws, ends[:-1]), strict=True)
        ]
        eta = model.fixed_part + model.rows.standard.structure.on_rows(effects)[0]
        yield model.draw(eta, stream)


def bootstrap_limits(
    model: MixedModel, scales: Scales, level: float, count: int, stream: RStream
) -> tuple[Floats, Floats]:
    """Return percentile limits of the coefficients and of the components, from simulated refits."""
    draws = []
    for y in with_progress(simulated_responses(model, count, stream), "Bootstrap", count):
        try:
            fit = model.with_response(y)
        except ValueError:
            continue
        draws.append(np.append(fit.estimates, component_estimates(fit, scales)))
    if not draws:
        raise ValueError('No simulated response could be fitted. Use `conf_method="profile"`.')
    if failed := count - len(draws):
        warn(
            f"{plural(failed, 'refit')} of {count:,} failed, and were left out.", ConvergenceWarning
        )
    limits = percentile_limits(np.array(draws), level)
    return limits[:, : model.design.width], limits[:, model.design.width :]
