"""The family and link of a statsmodels model, as ours."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from broompy.frames.typing import Floats, Integers
from broompy.numerics.families import FAMILIES, Family, NegativeBinomial
from broompy.numerics.links import LINKS, Link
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
