"""Estimate the negative binomial's theta, alternating with IRLS as `MASS::glm.nb` does."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats
from broompy.numerics.families import NegativeBinomial, Poisson
from broompy.numerics.irls import Control, Estimate, descend, fit_irls
from broompy.numerics.links import EPS, Link
from broompy.numerics.tiles import Rows, Tile

NEWTON_TOLERANCE = EPS**0.25


class Theta(NamedTuple):
    value: Floats
    std_error: Floats
    converged: Booleans


@quietly
def fit_negative_binomial(
    rows: Rows, link: Link, control: Control, start: Floats | None
) -> tuple[Estimate, Theta]:
    """As in R, the final fit used the theta of one round before the one reported."""
    estimate = fit_irls(rows, Poisson(link), control, start=start)
    theta = _most_likely_theta(rows, link, estimate.coefficients, control)
    scale = np.sqrt(2 * np.maximum(estimate.nobs - estimate.solution.rank, 1))
    likelihood = _log_likelihood(rows, link, estimate.coefficients, theta.value)
    fitted_with, means_from = theta.value, estimate.coefficients
    active, first_errors = np.ones(rows.count, bool), estimate.first_errors
    for _ in range(control.maxit):
        # A finished problem repeats its last round, and so keeps its result.
        fitted_with = np.where(active, theta.value, fitted_with)
        means_from = np.where(active[:, None], estimate.coefficients, means_from)
        estimate = descend(rows, NegativeBinomial(link, fitted_with[:, None]), control, means_from)
        theta = _most_likely_theta(rows, link, means_from, control)
        before, likelihood = (
            likelihood,
            _log_likelihood(rows, link, estimate.coefficients, theta.value),
        )
        change = np.abs(likelihood - before) / scale + np.abs(fitted_with - theta.value)
        if not (active := active & (change > control.epsilon)).any():
            break
    estimate = replace(estimate, first_errors=first_errors)
    return estimate, theta._replace(converged=theta.converged & ~active)


def _log_likelihood(rows: Rows, link: Link, coefficients: Floats, theta: Floats) -> Floats:
    def share(tile: Tile) -> Floats:
        mu, _ = link.inverse(tile.linear_predictor(coefficients))
        return NegativeBinomial(link, tile.each(theta)).log_likelihood(tile, mu)

    return rows.sum(share)


def _most_likely_theta(rows: Rows, link: Link, coefficients: Floats, control: Control) -> Theta:
    """Newton's method from the moment estimate, with the means held fixed."""

    def moments(tile: Tile) -> Floats:
        mu, _ = link.inverse(tile.linear_predictor(coefficients))
        return np.column_stack([tile.total(np.ones_like(mu)), tile.total((tile.y / mu - 1) ** 2)])

    def score_and_information(tile: Tile) -> Floats:
        mu, _ = link.inverse(tile.linear_predictor(coefficients))
        y, t = tile.y, tile.each(theta)
        digamma, trigamma = _polygamma_differences(y, t)
        score = digamma - np.log1p(mu / t) + (mu - y) / (mu + t)
        information = -trigamma - 1 / t + 2 / (mu + t) - (y + t) / (mu + t) ** 2
        return np.column_stack([tile.total(score), tile.total(information)])

    total, spread = rows.sum(moments).T
    theta, information = total / spread, np.full(rows.count, np.nan)
    active = np.isfinite(theta)
    for _ in range(control.maxit - 1):
        theta = np.where(active, np.abs(theta), theta)
        score, curvature = rows.only(active).sum(score_and_information).T
        information = np.where(active, curvature, information)
        theta = np.where(active, theta + score / curvature, theta)
        if not (active := active & (np.abs(score / curvature) > NEWTON_TOLERANCE)).any():
            break
    return Theta(np.maximum(theta, 0), information**-0.5, ~active & (theta > 0))


def _polygamma_differences(y: Floats, theta: Floats) -> tuple[Floats, Floats]:
    """Return f(theta + y) - f(theta) for digamma and trigamma."""
    largest = y.max(initial=0)
    if largest > y.shape[1] or (y % 1).any():
        digamma, zeta = scipy.special.digamma, scipy.special.zeta
        return digamma(theta + y) - digamma(theta), zeta(2, theta + y) - zeta(2, theta)
    # For small counts both are short sums, which can be tabulated.
    steps = np.pad(1 / (theta + np.arange(largest)), [(0, 0), (1, 0)])
    cells = y.astype(np.intp) + steps.shape[1] * np.arange(len(y))[:, None]
    return steps.cumsum(axis=1).take(cells), -(steps**2).cumsum(axis=1).take(cells)
