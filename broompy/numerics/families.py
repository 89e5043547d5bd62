"""The GLM families, with R's starting values, deviances and likelihoods."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy

from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.links import Link
from broompy.numerics.tiles import Tile

TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True)
class Family(ABC):
    """A distribution with a link. The first of `links` is the default."""

    link: Link

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]
    estimates_dispersion: ClassVar[bool] = False
    # Parameters that AIC counts besides the coefficients.
    extra_parameters: ClassVar[int] = 0
    # Whether the response can sit on a bound that the mean only approaches.
    can_separate: ClassVar[bool] = False
    # The links with which the likelihood can have several peaks.
    bumpy_links: ClassVar[tuple[str, ...]] = ()

    def take(self, items: Integers) -> Self:
        """Return the family of some problems of a batch."""
        return self

    def starting_mean(self, tile: Tile) -> Floats:
        return tile.y

    def is_valid(self, mu: Floats) -> Booleans | None:
        return None if self.link.name == "log" else mu > 0

    @abstractmethod
    def variance(self, mu: Floats) -> Floats: ...

    @abstractmethod
    def unit_deviance(self, y: Floats, mu: Floats) -> Floats: ...

    @abstractmethod
    def log_likelihood(self, tile: Tile, mu: Floats, deviance: Floats, size: Floats) -> Floats:
        """Return the tile's share. `size` is each problem's total of `likelihood_size`."""

    def residuals(self, y: Floats, mu: Floats, weights: Floats | None) -> dict[str, Floats]:
        """Return the deviance and Pearson residuals."""
        root = 1 if weights is None else np.sqrt(weights)
        deviance = np.copysign(np.sqrt(np.maximum(self.unit_deviance(y, mu), 0)), y - mu)
        return {
            "deviance": deviance * root,
            "pearson": (y - mu) / np.sqrt(self.variance(mu)) * root,
        }

    def likelihood_size(self, tile: Tile) -> Floats:
        """What the deviance is divided by to give the likelihood's dispersion."""
        return tile.total(np.ones_like(tile.y))


def _y_log_ratio(y: Floats, mu: Floats) -> Floats:
    """Return y log(y / mu), which is 0 at y = 0."""
    ratio = y / mu
    ratio += TINY
    np.log(ratio, out=ratio)
    ratio *= y
    return ratio


class Gaussian(Family):
    name, links = "gaussian", ("identity", "log", "inverse", "sqrt")
    bumpy_links = ("log", "inverse", "sqrt")
    estimates_dispersion, extra_parameters = True, 1

    def is_valid(self, mu: Floats) -> None:
        return None

    def variance(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        return (y - mu) ** 2

    def likelihood_size(self, tile: Tile) -> Floats:
        return tile.count()

    def log_likelihood(self, tile: Tile, mu: Floats, deviance: Floats, size: Floats) -> Floats:
        total = -tile.count() * (np.log(2 * np.pi * deviance / size)[:, 0] + 1)
        if tile.mass is not None:
            total += np.log(np.where(tile.mass > 0, tile.mass, 1)).sum(axis=1)
        return total / 2


class Binomial(Family):
    name, links = "binomial", ("logit", "probit", "cloglog", "cauchit", "log", "identity")
    bumpy_links = ("cauchit",)
    can_separate = True

    def starting_mean(self, tile: Tile) -> Floats:
        trials = tile.extra.get("trials", 1 if tile.weights is None else tile.weights)
        return (trials * tile.y + 0.5) / (trials + 1)

    def is_valid(self, mu: Floats) -> Booleans | None:
        return (mu > 0) & (mu < 1) if self.link.name in ("log", "identity") else None

    def variance(self, mu: Floats) -> Floats:
        return mu * (1 - mu)

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        failures = 1 - y
        if not (y * failures).any():  # With only 0 and 1, one logarithm will do.
            return -2 * np.log(np.abs(failures - mu))
        return 2 * (_y_log_ratio(y, mu) + _y_log_ratio(failures, 1 - mu))

    def log_likelihood(self, tile: Tile, mu: Floats, deviance: Floats, size: Floats) -> Floats:
        """The weights count the trials unless `cbind` did. R rounds counts that aren't whole."""
        trials = tile.extra.get("trials", tile.weights)
        if trials is None:
            return tile.total(np.log(np.abs(1 - np.rint(tile.y) - mu)))
        n, k = np.rint(trials), np.rint(trials * tile.y)
        log_choose = -np.log1p(n) - scipy.special.betaln(n - k + 1, k + 1)
        density = log_choose + k * np.log(mu) + (n - k) * np.log1p(-mu)
        return tile.total(np.where(trials > 0, density / trials, 0))


class Poisson(Family):
    name, links = "poisson", ("log", "identity", "sqrt")
    can_separate = True

    def starting_mean(self, tile: Tile) -> Floats:
        return tile.y + 0.1

    def variance(self, mu: Floats) -> Floats:
        return mu

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        return 2 * (_y_log_ratio(y, mu) - (y - mu))

    def log_likelihood(self, tile: Tile, mu: Floats, deviance: Floats, size: Floats) -> Floats:
        density = tile.y * np.log(mu) - mu - scipy.special.gammaln(tile.y + 1)
        is_count = np.abs(tile.y - np.rint(tile.y)) <= 1e-7 * np.maximum(tile.y, 1)
        return tile.total(density) + np.where(tile.total(1.0 - is_count) > 0, -np.inf, 0)


class Gamma(Family):
    name, links = "gamma", ("inverse", "log", "identity", "sqrt")
    bumpy_links = ("identity", "sqrt")
    estimates_dispersion, extra_parameters = True, 1

    def variance(self, mu: Floats) -> Floats:
        return mu**2

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        return -2 * (np.log(y / mu) - (y - mu) / mu)

    def log_likelihood(self, tile: Tile, mu: Floats, deviance: Floats, size: Floats) -> Floats:
        shape = size / deviance
        scaled = tile.y * shape / mu
        return tile.total(
            shape * np.log(scaled) - scaled - np.log(tile.y) - scipy.special.gammaln(shape)
        )


class InverseGaussian(Family):
    name, links = "inverse_gaussian", ("1/mu^2", "inverse", "log", "identity")
    bumpy_links = ("log", "identity")
    estimates_dispersion, extra_parameters = True, 1

    def variance(self, mu: Floats) -> Floats:
        return mu**3

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        return (y - mu) ** 2 / (y * mu**2)

    def log_likelihood(self, tile: Tile, mu: Floats, deviance: Floats, size: Floats) -> Floats:
        return -tile.total(1 + np.log(2 * np.pi * deviance / size) + 3 * np.log(tile.y)) / 2


class _Quasi:
    """A mean and a variance, but no likelihood."""

    estimates_dispersion: ClassVar[bool] = True

    def log_likelihood(self, tile: Tile, mu: Floats, deviance: Floats, size: Floats) -> Floats:
        return np.full(len(tile.items), np.nan)


class QuasiBinomial(_Quasi, Binomial):
    name = "quasibinomial"


class QuasiPoisson(_Quasi, Poisson):
    name = "quasipoisson"


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """`theta` has one row per problem."""

    theta: Any = None

    name, links = "negative_binomial", ("log", "sqrt", "identity")
    bumpy_links = ("sqrt", "identity")
    extra_parameters, can_separate = 1, True

    def take(self, items: Integers) -> Self:
        return replace(self, theta=self.theta[items])

    def starting_mean(self, tile: Tile) -> Floats:
        return tile.y + (tile.y == 0) / 6

    def variance(self, mu: Floats) -> Floats:
        return mu + mu**2 / self.theta

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        pooled = (y + self.theta) * np.log1p((y - mu) / (mu + self.theta))
        return 2 * (y * np.log(np.maximum(y, 1) / mu) - pooled)

    def log_likelihood(
        self, tile: Tile, mu: Floats, deviance: Any = None, size: Any = None
    ) -> Floats:
        y, theta, gammaln = tile.y, self.theta, scipy.special.gammaln
        arrangements = gammaln(theta + y) - gammaln(theta) - gammaln(y + 1)
        return tile.total(
            arrangements + y * np.log(mu / (theta + mu)) - theta * np.log1p(mu / theta)
        )


FAMILIES: dict[str, type[Family]] = {
    family.name: family  # type: ignore[type-abstract]
    for family in (
        Gaussian,
        Binomial,
        Poisson,
        Gamma,
        InverseGaussian,
        QuasiBinomial,
        QuasiPoisson,
        NegativeBinomial,
    )
}
