"""A GLM at statsmodels' coefficients, with its `scale=` and its frequency weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from broompy.foreign.columns import normal_log_likelihood
from broompy.foreign.statsmodels.adopted.sample import FREQUENCY, CountedSample
from broompy.frames.levels import level_label
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.base import Predict, Request
from broompy.models.glm_batch import GeneralizedBatch
from broompy.models.responses import PREDICTED
from broompy.models.sample import Sample
from broompy.numerics.families import Family, Gaussian, NegativeBinomial
from broompy.numerics.irls import Control, fit_irls
from broompy.numerics.sandwich import Scores
from broompy.numerics.theta import Theta
from broompy.numerics.tiles import Tile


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
        levels = self.design.levels.get(self.design.recipe.response.label)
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
