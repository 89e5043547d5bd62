"""A GLM as statsmodels fitted it: its family, coefficients, `scale=` and frequency weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from broompy.foreign.statsmodels.adopted.sample import FREQUENCY, CountedSample
from broompy.frames.levels import level_label
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.base import Predict, Request
from broompy.models.glm_batch import GeneralizedBatch
from broompy.models.responses import PREDICTED
from broompy.models.sample import Sample
from broompy.numerics.distributions import normal_log_likelihood
from broompy.numerics.families import FAMILIES, Family, Gaussian, NegativeBinomial
from broompy.numerics.irls import Control, fit_irls
from broompy.numerics.links import LINKS, Link
from broompy.numerics.sandwich import Scores
from broompy.numerics.theta import Theta
from broompy.numerics.tiles import Tile

_LINK_NAMES = {"inversepower": "inverse", "inversesquared": "1/mu^2", "cauchy": "cauchit"}
_FAMILY_NAMES = {"inversegaussian": "inverse_gaussian"}
_DISCRETE = {"Logit": ("binomial", "logit"), "Probit": ("binomial", "probit")}
_DISCRETE["Poisson"] = ("poisson", "log")


class GivenTheta(NegativeBinomial):
    """`MASS::negative.binomial`, whose theta is given and so doesn't count in AIC."""

    extra_parameters = 0

    def take(self, items: Integers) -> Self:
        return self


class QuasiGivenTheta(GivenTheta):
    estimates_dispersion = True


@dataclass(frozen=True)
class Borrowed(Family):
    """A family that we lack, such as Tweedie. As in R, it has no likelihood."""

    source: Any = None

    name, links, estimates_dispersion = "quasi", (), True

    def starting_mean(self, tile: Tile) -> Floats:
        return self.source.starting_mu(tile.y)

    def is_valid(self, mu: Floats) -> None:
        return None

    def variance(self, mu: Floats) -> Floats:
        return self.source.variance(mu)

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        return self.source.resid_dev(y, mu) ** 2

    def log_likelihood(self, tile: Tile, mu: Floats, deviance: Floats, size: Floats) -> Floats:
        return np.full(len(tile.items), np.nan)


def family_of(results: Any, kind: str) -> Family:
    """`kind` is the name of the model's class in statsmodels."""
    model = results.model
    if kind in _DISCRETE:
        name, link = _DISCRETE[kind]
        return FAMILIES[name](LINKS[link])
    if kind.startswith("NegativeBinomial"):
        return _discrete_negative_binomial(results)
    own, name = link_of(model.family.link), _class_name(model.family)
    # These families have a scale of 1 unless the fit was asked for another.
    is_quasi = kind == "GLM" and results.scale != 1 and fixed_scale(results) is None
    if name == "negativebinomial":
        return (QuasiGivenTheta if is_quasi else GivenTheta)(own, 1 / model.family.alpha)
    if name in ("binomial", "poisson") and is_quasi:
        name = f"quasi{name}"
    name = _FAMILY_NAMES.get(name, name)
    return FAMILIES[name](own) if name in FAMILIES else Borrowed(own, model.family)


def fixed_scale(results: Any) -> float | None:
    """A number given as `scale=` comes back as an array, and an estimate as a scalar."""
    return float(results.scale) if isinstance(results.scale, np.ndarray) else None


def link_of(link: Any) -> Link:
    name = _class_name(link)
    if known := LINKS.get(_LINK_NAMES.get(name, name)):
        return known
    return Link(name, link, lambda eta: (link.inverse(eta), link.inverse_deriv(eta)))


def _discrete_negative_binomial(results: Any) -> Family:
    form = getattr(results.model, "parameterization", None) or results.model.loglike_method
    if form == "geometric":
        return GivenTheta(LINKS["log"], 1.0)
    if form not in (2, "nb2"):
        raise TypeError(
            "Only the negative binomial with a quadratic variance is a GLM, with deviances and "
            'leverage. Use `tidy`, or fit with `loglike_method="nb2"` or `p=2`.'
        )
    return NegativeBinomial(LINKS["log"], 1 / np.asarray(results.params)[None, -1:])


def _class_name(x: object) -> str:
    """Only the class itself counts: statsmodels derives its probit link from its logit."""
    is_stock = type(x).__module__.startswith("statsmodels.")
    return type(x).__name__.lower().replace("_", "") if is_stock else "custom"


@dataclass(frozen=True, eq=False)
class AdoptedGeneralized(GeneralizedBatch):
    """`scale` is a fixed dispersion, "dev" for the deviance's estimate, or None for R's."""

    scale: float | Literal["dev"] | None = None

    @classmethod
    def at(cls, sample: Sample, family: Family, coefficients: Floats, kept: Booleans) -> Self:
        """Take no further step from these coefficients."""
        estimate = fit_irls(
            sample.rows, family, Control(maxit=0), start=coefficients, free=kept[None]
        )
        converged, theta = np.ones(1, bool), None
        if isinstance(family, NegativeBinomial) and family.extra_parameters:
            theta = Theta(family.theta[0], np.full(1, np.nan), converged)
        return cls.of(sample, family, Control(), replace(estimate, converged=converged), theta)

    def with_scale(self, scale: float, is_fixed: bool) -> Self:
        """Go on with the rule that gave statsmodels this scale."""
        if is_fixed:
            return replace(self, scale=scale)
        is_deviance = np.isclose(scale * self.df_residual[0], self.deviance[0], 1e-9, 0)
        return replace(self, scale="dev") if is_deviance else self

    def refit(self, sample: Sample) -> Self:
        return replace(super().refit(sample), scale=self.scale)

    def take(self, item: int) -> Self:
        return replace(super().take(item), scale=self.scale)

    @property
    def modelled(self) -> str | None:
        """The level whose chance is modelled, if the response has labels: it is not R's."""
        levels = self.design.levels.get(self.design.response.label)
        return None if levels is None else level_label(levels.levels[1])

    @property
    def df_test(self) -> Floats:
        return np.full(len(self.nobs), np.inf) if isinstance(self.scale, float) else super().df_test

    @cached_property
    def dispersion(self) -> Floats:
        if self.scale == "dev" and self.family.estimates_dispersion:
            return self.deviance / self.df_test
        if isinstance(self.scale, float):
            return np.full(len(self.nobs), self.scale)
        return super().dispersion

    def likelihood_ratio(self, change: Floats) -> Floats:
        if isinstance(self.scale, float):
            return change / self.scale
        return super().likelihood_ratio(change)

    @cached_property
    def nobs(self) -> Integers:  # type: ignore[override]
        if not isinstance(sample := self.sample, CountedSample):
            return self.counted
        weights = sample.binding.vector("weights")
        return sample.total(1 if weights is None else weights > 0)

    @cached_property
    def log_likelihood(self) -> Floats:
        """Only the Gaussian's tells many rows from one of great weight."""
        sample = self.sample
        if not (isinstance(sample, CountedSample) and isinstance(self.family, Gaussian)):
            return super().log_likelihood
        weights = sample.binding.vector("weights")
        logs = 0 if weights is None else sample.total(np.log(np.where(weights > 0, weights, 1)))
        return logs / 2 + normal_log_likelihood(self.deviance, self.nobs)

    def scores(self, power: float) -> Scores:
        scores = super().scores(power)

        def residuals(tile: Tile) -> tuple[Floats, Floats | None]:
            """A row that stands for several adds its square that many times."""
            values, weights = scores.residuals(tile)
            if FREQUENCY not in tile.extra:
                return values, weights
            counts = np.where(tile.extra[FREQUENCY] > 0, tile.extra[FREQUENCY], 1)
            return values / np.sqrt(counts), weights / counts

        return scores._replace(residuals=residuals)

    def predictor(self, request: Request) -> Predict:
        predict = super().predictor(request)
        if request.type_predict != "prob" or self.modelled is None:
            return predict

        def in_order(binding: Any) -> dict[str, Any]:
            """The design has the modelled level last, and the data has it first."""
            (_, classes), *chances = predict(binding).items()
            ordered = classes.reorder_categories(classes.categories[::-1])
            return {PREDICTED: ordered, **dict(chances[::-1])}

        return in_order
