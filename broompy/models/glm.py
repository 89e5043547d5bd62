"""`glm`: generalised linear models."""

import functools
import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, Self, Unpack, overload

import numpy as np

from broompy.arguments import check_choice, check_count, listing, strict
from broompy.display import Display
from broompy.frames.typing import Data, Floats, Grouped, Integers
from broompy.models.fit import RegressionFit
from broompy.models.fitting import SampleOptions, finish, make_sample
from broompy.models.glm_batch import GeneralizedBatch
from broompy.models.many import FitCollection
from broompy.models.reports import (
    DIGITS,
    Summary,
    call_line,
    coefficient_lines,
    dropped_lines,
    flush_right,
    significant,
    together,
)
from broompy.models.responses import describe_success, family_response
from broompy.models.verbs import Fitter
from broompy.numerics.families import FAMILIES, Family, NegativeBinomial
from broompy.numerics.irls import Control
from broompy.numerics.links import LINKS

FamilyName = Literal[
    "gaussian",
    "binomial",
    "poisson",
    "gamma",
    "inverse_gaussian",
    "quasibinomial",
    "quasipoisson",
    "negative_binomial",
    "Gamma",
    "inverse.gaussian",
]
LinkName = Literal[
    "identity", "log", "inverse", "sqrt", "logit", "probit", "cloglog", "cauchit", "1/mu^2"
]


class GlmOptions(SampleOptions, total=False):
    """`glm` describes these."""

    family: FamilyName
    link: LinkName | None
    theta: float | None
    start: Sequence[float] | Floats | None
    epsilon: float
    maxit: int


@overload
def glm(formula: str, data: Data, **options: Unpack[GlmOptions]) -> "GeneralizedFit": ...
@overload
def glm(formula: Data, data: str, **options: Unpack[GlmOptions]) -> "GeneralizedFit": ...
@overload
def glm(
    formula: str | Grouped, data: Grouped | str, **options: Unpack[GlmOptions]
) -> "FitCollection[GeneralizedFit]": ...
@strict
def glm(
    formula: str | Data | Grouped,
    data: Data | Grouped | str | None = None,
    *,
    family: str = "gaussian",
    link: str | None = None,
    theta: float | None = None,
    start: Sequence[float] | Floats | None = None,
    epsilon: float = 1e-8,
    maxit: int = 25,
    **options: Unpack[SampleOptions],
) -> "GeneralizedFit | FitCollection[GeneralizedFit]":
    """Fit a generalised linear model, as R's `glm` and `MASS::glm.nb`.

    Parameters
    ----------
    formula, data, weights, offset, subset, contrasts, env
        As for `lm`. A binomial response is 0/1, bool, text of two values or a factor (whose
        first level is the failure), a proportion with `weights`, or `cbind(successes, failures)`.
    family
        "gaussian", "binomial", "poisson", "gamma", "inverse_gaussian", "quasibinomial",
        "quasipoisson" or "negative_binomial".
    link
        One of the family's links, by R's name. The default is R's.
    theta
        A negative binomial's shape, as in `MASS::negative.binomial`. By default it is estimated.
    start, epsilon, maxit
        Starting coefficients, and R's stopping rule.

    Returns
    -------
    GeneralizedFit, or FitCollection for a groupby.

    Examples
    --------
    >>> from broompy import datasets
    >>> glm("am ~ wt", datasets.mtcars(), family="binomial").params.round(3).to_dict()
    {'(Intercept)': 12.04, 'wt': -4.024}
    """
    chosen = read_family(family, link, theta)
    if not (isinstance(epsilon, Real) and epsilon > 0):
        raise ValueError(f"`epsilon` must be a positive number, not {epsilon!r}.")
    control = Control(epsilon, check_count("maxit", maxit))
    sample = make_sample(formula, data, functools.partial(family_response, chosen), **options)
    if start is not None:
        start = np.array(start, dtype=float)
        if start.shape != (sample.design.width,) or not np.isfinite(start).all():
            terms = listing(sample.design.names[0], most=10)
            raise ValueError(f"`start` needs one finite number for each of {terms}.")
    own = {"family": family, "link": link, "theta": theta, "start": start}
    tied = {"formula": ("start",), "link": ("start",), "family": ("link", "theta", "start")}
    fitter = Fitter(glm, own | {"epsilon": epsilon, "maxit": maxit}, tied)
    return finish(GeneralizedBatch.fit(sample, chosen, control, start), GeneralizedFit, fitter)


class _KnownTheta(NegativeBinomial):
    """As for any family that R doesn't know by name, the dispersion is estimated."""

    estimates_dispersion, extra_parameters = True, 0

    def take(self, items: Integers) -> Self:
        return self


def read_family(name: Any, link: str | None, theta: float | None = None) -> Family:
    """R's own spellings, `Gamma` and `inverse.gaussian`, are accepted too."""
    spelt = name.lower().replace(".", "_") if isinstance(name, str) else name
    family = FAMILIES[check_choice("family", spelt, FAMILIES)]
    chosen = LINKS[check_choice("link", link or family.links[0], family.links)]
    if theta is None:
        return family(chosen)
    if family is not NegativeBinomial:
        raise ValueError('`theta` belongs to `family="negative_binomial"`. Leave it out.')
    if not (isinstance(theta, Real) and 0 < theta < math.inf):
        raise ValueError(f"`theta` must be a positive number, not {theta!r}.")
    return _KnownTheta(chosen, float(theta))


class GeneralizedFit(RegressionFit[GeneralizedBatch]):
    """What `glm` returns."""

    @property
    def family(self) -> str:
        """The name of the family."""
        return self._model.family.name

    @property
    def link(self) -> str:
        """The name of the link."""
        return self._model.family.link.name

    @property
    def prsquared(self) -> float:
        """McFadden's pseudo R squared: one less the ratio of the log-likelihood to the null's."""
        return float(1 - self._model.log_likelihood[0] / self._model.null_log_likelihood[0])

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        return float(self._model.null_deviance[0])

    @property
    def scale(self) -> float:
        """The dispersion."""
        return float(self._model.dispersion[0])

    @property
    def converged(self) -> bool:
        """Whether the iterations met R's stopping rule."""
        return bool(self._model.estimate.converged[0])

    @property
    def theta(self) -> float:
        """The negative binomial's shape: the variance is mu + mu**2 / theta."""
        if not isinstance(family := self._model.family, NegativeBinomial):
            raise AttributeError(f"A {self.family} model has no theta.")
        return float(np.ravel(family.theta)[0])

    def summary(self) -> Summary:
        """Return the report that R's `summary` prints."""
        batch = self._model
        family = batch.family
        name = f"Negative Binomial({batch.theta.value[0]:.4f})" if batch.theta else family.name
        lines = [
            "Call:",
            call_line("glm", batch, family=family.name, link=family.link.name),
        ]
        if outcome := describe_success(batch.design):
            lines += [f"Models {outcome}"]
        deviances = flush_right(together([batch.null_deviance[0], batch.deviance[0]], DIGITS + 1))
        dfs = flush_right([str(batch.df_null[0]), str(batch.df_residual[0])])
        dispersion = significant(batch.dispersion[0], 7)
        lines += [
            "",
            *coefficient_lines(batch),
            "",
            f"(Dispersion parameter for {name} family taken to be {dispersion})",
            "",
            f"    Null deviance: {deviances[0]}  on {dfs[0]}  degrees of freedom",
            f"Residual deviance: {deviances[1]}  on {dfs[1]}  degrees of freedom",
            *dropped_lines(batch),
            f"AIC: {together(batch.aic, DIGITS + 1)[0]}",
            "",
            f"Number of Fisher Scoring iterations: {batch.estimate.iterations[0]}",
        ]
        if batch.theta is not None:
            # R shows theta to the three leading digits of its standard error.
            spread = batch.theta.std_error[0]
            places = max(2 - math.floor(math.log10(spread)), 0) if 0 < spread < math.inf else 2
            theta, error = f"{batch.theta.value[0]:.{places}f}", f"{spread:.{places}f}"
            lines += ["", f"Theta: {theta}", f"Std. Err.: {error}"]
            lines += [f"2 x log-likelihood: {2 * batch.log_likelihood[0]:.3f}"]
        return Summary("\n".join(lines))

    def _display(self) -> Display:
        outcome = describe_success(self._model.design)
        quality = f"Deviance {self.deviance:.5g} on {self.df_resid:,} degrees of freedom"
        quality += f", theta {self.theta:.4g}." if self._model.theta else "."
        kind = f"Generalised linear model ({self.family}, {self.link} link)"
        return self._shown(kind, outcome and f"Models {outcome}.", quality)
