"""Link functions. Like R's, they keep the mean and its slope just off their bounds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from broompy.frames.typing import Booleans, Floats

EPS = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Link:
    """`inverse` takes the linear predictor to the mean and the mean's derivative."""

    name: str
    apply: Callable[[Floats], Floats]
    inverse: Callable[[Floats], tuple[Floats, Floats]]
    is_valid: Callable[[Floats], Booleans] | None = None

    def mean_interval(self, eta: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Carry an interval around `eta` over to the mean, stopping at 0 where the link does."""
        if self.is_valid is not None:
            low = np.where((eta > 0) & (low < 0), 0.0, low)
            high = np.where((eta < 0) & (high > 0), -0.0, high)
        ends = self.inverse(low)[0], self.inverse(high)[0]
        return np.minimum(*ends), np.maximum(*ends)

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return link_named, (self.name,)


def _inverse_logit(eta: Floats) -> tuple[Floats, Floats]:
    odds = np.exp(eta)
    if extreme := bool(odds.size and np.abs(eta).max() > 30):
        odds = np.where(eta < -30, EPS, np.where(eta > 30, 1 / EPS, odds))
    total = 1 + odds
    mu = odds / total
    return mu, np.where(np.abs(eta) > 30, EPS, mu / total) if extreme else mu / total


def _inverse_probit(eta: Floats) -> tuple[Floats, Floats]:
    bound = -scipy.special.ndtri(EPS)
    density = np.exp(-0.5 * eta**2) / np.sqrt(2 * np.pi)
    return scipy.special.ndtr(np.clip(eta, -bound, bound)), np.maximum(density, EPS)


def _inverse_cauchit(eta: Floats) -> tuple[Floats, Floats]:
    mu = np.clip(np.arctan2(1, -eta) / np.pi, EPS, 1 - EPS)
    return mu, np.maximum(1 / (np.pi * (1 + eta**2)), EPS)


def _inverse_cloglog(eta: Floats) -> tuple[Floats, Floats]:
    hazard = np.exp(np.minimum(eta, 700))
    return np.clip(-np.expm1(-hazard), EPS, 1 - EPS), np.maximum(hazard * np.exp(-hazard), EPS)


def _inverse_log(eta: Floats) -> tuple[Floats, Floats]:
    mu = np.maximum(np.exp(eta), EPS)
    return mu, mu


_LINKS = [
    Link("logit", lambda mu: np.log(mu / (1 - mu)), _inverse_logit),
    Link("probit", lambda mu: scipy.special.ndtri(mu), _inverse_probit),
    Link("cauchit", lambda mu: np.tan(np.pi * (mu - 0.5)), _inverse_cauchit),
    Link("cloglog", lambda mu: np.log(-np.log1p(-mu)), _inverse_cloglog),
    Link("log", np.log, _inverse_log),
    Link("identity", lambda mu: mu, lambda eta: (eta, np.ones_like(eta))),
    Link("sqrt", np.sqrt, lambda eta: (eta**2, 2 * eta), lambda eta: eta > 0),
    Link("inverse", np.reciprocal, lambda eta: (1 / eta, -1 / eta**2), lambda eta: eta != 0),
    Link(
        "1/mu^2", lambda mu: mu**-2, lambda eta: (eta**-0.5, -0.5 * eta**-1.5), lambda eta: eta > 0
    ),
]
LINKS = {link.name: link for link in _LINKS}


def link_named(name: str) -> Link:
    return LINKS[name]
