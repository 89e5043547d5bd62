"""What `lmer` and `glmer` return."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack, get_args

import numpy as np
import pandas as pd

from broompy.arguments import check_choice, check_count, check_level, strict
from broompy.conditions import quietly
from broompy.display import Display
from broompy.frames.tables import table
from broompy.frames.typing import Data
from broompy.models.base import Interval
from broompy.models.binding import NewData, NewLevels
from broompy.models.covariance import CovarianceOptions
from broompy.models.fit import Fit
from broompy.models.mixed import tidiers
from broompy.models.mixed.model import MixedModel
from broompy.models.mixed.predictions import Conditioning
from broompy.models.mixed.summary import group_counts, singularity_notes, summarise
from broompy.models.mixed.variances import (
    Scales,
    bootstrap_limits,
    component_profiles,
    components,
    simulated_responses,
)
from broompy.models.reports import Summary
from broompy.models.responses import describe_success
from broompy.numerics.random_stream import Seed, as_stream

EffectKind = Literal["fixed", "ran_pars", "ran_vals", "ran_coefs"]


class MixedFit(Fit[MixedModel]):
    """A mixed model. `params` and the like are about its fixed effects."""

    @strict
    @quietly
    def tidy(  # type: ignore[override]
        self,
        *,
        effects: EffectKind | Sequence[EffectKind] = ("fixed", "ran_pars"),
        scales: Scales = "sdcor",
        conf_int: bool = False,
        conf_level: float = 0.95,
        conf_method: Literal["wald", "profile", "boot"] | None = None,
        nsim: int = 500,
        seed: Seed = None,
        exponentiate: bool = False,
        **covariance: Unpack[CovarianceOptions],
    ) -> pd.DataFrame:
        """Return broom.mixed's table, with Satterthwaite's tests for `lmer`.

        Parameters
        ----------
        effects
            One or several of "fixed"; "ran_pars", the standard deviations and correlations;
            "ran_vals", each group's random effects; and "ran_coefs", those plus the fixed effects.
        scales
            "vcov" gives variances and covariances as the "ran_pars".
        conf_int, conf_level, conf_method
            Add `conf.low` and `conf.high`. Wald's limits, the default, leave out the "ran_pars".
            "profile" has them, and as in R keeps Satterthwaite's limits for the fixed effects of
            `lmer`, whose profiles `conf_int` gives. "boot" is the parametric bootstrap.
        nsim, seed
            The bootstrap's number of refits, and its seed.
        exponentiate
            Exponentiate the fixed effects and their limits, and scale their errors to match.
        vcov
            A matrix to use as the covariance of the fixed effects.
        """
        model, level = self._model.with_covariance(**covariance), check_level(conf_level)
        listed = effects if isinstance(effects, list | tuple) and effects else [effects]
        wanted = {check_choice("effects", effect, get_args(EffectKind)) for effect in listed}
        method = conf_int and (conf_method or "wald")
        if method not in (False, "wald") and (model.stated or "ran_vals" in wanted):
            raise ValueError(
                '"ran_vals" and a given `vcov` have Wald limits only. Leave `conf_method` out.'
            )
        fixed: Any = None
        random: Any = np.full((2, len(components(model))), np.nan) if method else None
        if method == "boot" and wanted & {"fixed", "ran_pars"}:
            count = check_count("nsim", nsim, 2)
            fixed, random = bootstrap_limits(model, scales, level, count, as_stream(seed))
        elif method and "fixed" in wanted:
            fixed = model.limits(level, "wald" if model.has_residual else method)  # type: ignore[arg-type]
        if method == "profile" and "ran_pars" in wanted:
            random = component_profiles(model, scales, level)
        tables = {
            "fixed": lambda: [tidiers.fixed_effects(model, fixed, exponentiate)],
            "ran_pars": lambda: [tidiers.variance_components(model, scales, random)],
            "ran_vals": lambda: tidiers.random_values(model, level if conf_int else None),
            "ran_coefs": lambda: tidiers.random_coefficients(model, conf_int),
        }
        return tidiers.stacked([(e, part) for e in tables if e in wanted for part in tables[e]()])

    @strict
    def augment(
        self,
        data: Data | None = None,
        newdata: NewData | None = None,
        *,
        re_form: str | None = None,
        allow_new_levels: bool = False,
        se_fit: bool = False,
        interval: Interval | None = None,
        conf_level: float = 0.95,
        type_predict: Literal["link", "response", "prob"] | None = None,
        type_residuals: Literal["deviance", "pearson"] | None = None,
        new_levels: NewLevels = "error",
        **covariance: Unpack[CovarianceOptions],
    ) -> pd.DataFrame:
        """Return a row per observation. `.fitted` has the random effects, and `.fixed` doesn't.

        `re_form` and `allow_new_levels` are as for `predict`, and the others as for `glm`'s fits.
        The residuals and `.hat` are always those of the whole model.
        """
        return self._conditioned(re_form, allow_new_levels).augment(
            data,
            newdata,
            se_fit=se_fit,
            interval=interval,
            conf_level=conf_level,
            type_predict=type_predict,
            type_residuals=type_residuals,
            new_levels=new_levels,
            **covariance,
        )

    @strict
    def predict(
        self,
        newdata: NewData | None = None,
        *,
        re_form: str | None = None,
        allow_new_levels: bool = False,
        type: Literal["link", "response"] | None = None,
        se_fit: bool = False,
        interval: Interval | None = None,
        conf_level: float = 0.95,
        new_levels: NewLevels = "error",
        **covariance: Unpack[CovarianceOptions],
    ) -> pd.Series | pd.DataFrame:
        """Predict every row of `newdata`, or the rows that were used.

        Parameters
        ----------
        re_form
            The random effects to include: by default all, "~0" for none, or some of them as in
            "~ (1 | school)". `se_fit` and `interval` need "~0".
        allow_new_levels
            Give a group that the fit didn't see, or a missing one, random effects of zero.
        """
        return self._conditioned(re_form, allow_new_levels).predict(
            newdata,
            type=type,
            se_fit=se_fit,
            interval=interval,
            conf_level=conf_level,
            new_levels=new_levels,
            **covariance,
        )

    def _conditioned(self, re_form: str | None, allow_new_levels: bool) -> Fit[MixedModel]:
        return Fit(self._model.conditioned(Conditioning(re_form, allow_new_levels)))

    @strict
    def simulate(self, nsim: int = 1, *, seed: Seed = None) -> pd.DataFrame:
        """Draw responses for the rows that were used, each time with new random effects.

        The columns are `sim_1`, `sim_2` and so on. A binomial's are shares of successes, or
        their numbers if the response was `cbind(successes, failures)`.
        """
        binding = self._model.binding
        draws = simulated_responses(self._model, check_count("nsim", nsim), as_stream(seed))
        if (trials := binding.vector("trials")) is not None:
            draws = (np.rint(shares * trials) for shares in draws)
        return table({f"sim_{i}": y for i, y in enumerate(draws, start=1)}, binding.index)

    @strict
    def residuals(
        self, *, type: Literal["deviance", "pearson", "working", "response"] | None = None
    ) -> pd.Series:
        """Return R's `residuals`: by default "response" for `lmer`, and "deviance" for `glmer`."""
        model = self._model
        if type is None:
            return self.resid
        return pd.Series(model.residuals(model.linear_predictor)[type], model.binding.index.view())

    @property
    def is_singular(self) -> bool:
        """Whether a variance is zero, or some random effects are perfectly correlated."""
        return bool(self._model.singular_terms)

    @property
    def llf(self) -> float:
        """The log-likelihood, which is the restricted one of a fit by REML."""
        return float(self._model.log_likelihood[0])

    @property
    def aic(self) -> float:
        """R's AIC, which counts the variances and correlations as parameters."""
        return float(self._model.aic[0])

    @property
    def bic(self) -> float:
        """R's BIC."""
        return float(self._model.bic[0])

    def summary(self) -> Summary:
        """Return a report like lme4's, with the variance components."""
        return summarise(self._model)

    def _display(self) -> Display:
        model = self._model
        outcome = describe_success(model.design)
        notes = f"Groups: {group_counts(model)}.", *singularity_notes(model)
        return self._shown(model.title, outcome and f"Models {outcome}.", *notes)
