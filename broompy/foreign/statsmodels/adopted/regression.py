"""A statsmodels fit with one linear predictor: its own inference, and our batch for the rest."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from broompy.conditions import AliasedTermWarning, warn
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.generalized import (
    AdoptedGeneralized,
    family_of,
    fixed_scale,
)
from broompy.foreign.statsmodels.adopted.observations import Observations, check_has_data
from broompy.foreign.statsmodels.adopted.sample import AdoptedSample, CountedSample
from broompy.foreign.statsmodels.library import class_name, is_restricted, unwrapped
from broompy.frames.typing import Booleans, Floats
from broompy.models.covariance import Covariance
from broompy.models.lm import LinearBatch
from broompy.numerics.irls import Control
from broompy.numerics.products import norms
from broompy.numerics.tiles import multiply

LINEAR = ("OLS", "WLS")
GENERALIZED = ("GLM", "Logit", "Probit", "Poisson", "NegativeBinomial", "NegativeBinomialP")
LM_TOLERANCE = 1e-7
# A covariance better conditioned than this comes from columns that R would all keep.
SURELY_FULL_RANK = 1e12


def covariance_of(results: Any) -> Floats:
    """Return NaN where statsmodels could not invert the Hessian."""
    try:
        return np.asarray(results.cov_params(), float)
    except ValueError:
        return np.full((results.params.size,) * 2, np.nan)


def df_of(results: Any) -> float:
    """Return the degrees of freedom of statsmodels' tests: infinite for z tests."""
    df = getattr(results, "df_resid_inference", results.df_resid) if results.use_t else np.inf
    return float(df)


def check_unrestricted(results: Any) -> None:
    if is_restricted(results):
        raise TypeError(
            "This fit is constrained or penalised, so the usual degrees of freedom and "
            "leverage don't hold, and only `tidy` applies. Fit the reduced model itself."
        )


class Aliasing(NamedTuple):
    """R's columns, those of them that are not aliased, and their weights on statsmodels' own."""

    columns: DesignColumns
    kept: Booleans
    change: Floats
    check: LinearBatch | None = None


class Inference(NamedTuple):
    """In R's order, with zeros for aliased columns."""

    estimate: Floats
    covariance: Floats
    df: float


class Regression:
    def __init__(self, x: Any) -> None:
        self.results = unwrapped(x)
        self.model = self.results.model
        self.kind = str(class_name(self.model))
        if np.ndim(self.results.params) != 1:
            raise ValueError("This model has several responses. Fit and tidy each in turn.")
        self.width = len(self.results.params) - getattr(self.model, "k_extra", 0)

    @cached_property
    def aliasing(self) -> Aliasing:
        """statsmodels shares an effect among collinear columns, where R gives it to the first."""
        columns, exog = DesignColumns.of(self.model, self.width), self.model.exog
        if exog is None or self._is_well_conditioned:
            kept = np.ones(self.width, bool)
            return Aliasing(columns, kept, np.eye(self.width)[columns.order])
        columns = columns.without_unused_levels(exog)
        vectors = {"y": np.zeros(len(exog)), "weights": self.weights}
        sample = AdoptedSample.of(Observations(self.model, columns), vectors)
        check = LinearBatch.fit(sample, LM_TOLERANCE if self.kind in LINEAR else Control().tol)
        kept = check.solution.kept[0]
        change = np.eye(self.width)[columns.order] * kept[:, None]
        if len(others := np.setdiff1d(np.arange(self.width), columns.order[kept])):
            rows = exog if self.weights is None else exog * np.sqrt(self.weights)[:, None]
            basis = rows[:, columns.order[kept]]
            lengths = norms(basis[None], axis=1)
            shares = np.linalg.lstsq(basis / lengths, rows[:, others], rcond=None)[0]
            change[np.ix_(kept, others)] = shares / lengths.T
        return Aliasing(columns, kept, change, check)

    @property
    def rank(self) -> int:
        return int(self.aliasing.kept.sum())

    @cached_property
    def _is_well_conditioned(self) -> bool:
        spread = self.results.normalized_cov_params
        if spread is None or not np.isfinite(spread).all():
            return False
        sizes = np.linalg.eigvalsh(np.asarray(spread)[: self.width, : self.width])
        return bool(sizes[0] * SURELY_FULL_RANK > sizes[-1])

    def warn_of_aliases(self) -> None:
        for trouble in self.aliasing.check.troubles() if self.aliasing.check else ():
            if trouble.category is AliasedTermWarning:
                warn(trouble.advice(), AliasedTermWarning)

    @cached_property
    def observations(self) -> Observations:
        return Observations(self.model, self.aliasing.columns)

    @cached_property
    def weights(self) -> Floats | None:
        """R's prior weights."""
        names = {"WLS": "weights", "GEE": "weights", "GLM": "var_weights"}
        return _unless_ones(getattr(self.model, names.get(self.kind, ""), None))

    @property
    def counts(self) -> Floats | None:
        """How many rows each stands for."""
        return _unless_ones(getattr(self.model, "freq_weights", None))

    @property
    def is_plain_least_squares(self) -> bool:
        is_plain = self.kind in LINEAR and self.results.cov_type == "nonrobust"
        return is_plain and self.results.use_t and not is_restricted(self.results)

    @cached_property
    def inference(self) -> Inference:
        """What statsmodels computed, unless it misjudged the rank or counted rows of no weight."""
        is_weightless = self.weights is not None and not self.weights.all()
        if self.is_plain_least_squares and (is_weightless or self.aliasing.check is not None):
            batch = self.linear
            root = batch.solution.root[0]
            covariance = root @ root.T * batch.dispersion[0]
            return Inference(batch.solution.coefficients[0], covariance, batch.df_test[0])
        covariance = covariance_of(self.results)[: self.width, : self.width]
        estimate, change = self.results.params[: self.width], self.aliasing.change
        if self.aliasing.kept.sum() == self.width:  # A product would spread any NaN.
            order = self.aliasing.columns.order
            return Inference(estimate[order], covariance[np.ix_(order, order)], df_of(self.results))
        return Inference(change @ estimate, change @ covariance @ change.T, df_of(self.results))

    @property
    def in_own_order(self) -> tuple[Floats, Floats]:
        """That estimate and covariance, for statsmodels' columns."""
        estimate, covariance, _ = self.inference
        placed = np.eye(self.width)[self.aliasing.columns.order]
        return estimate @ placed, placed.T @ covariance @ placed

    @property
    def stated(self) -> Covariance | None:
        """The robust covariance that the fit was asked for, if any."""
        if self.results.cov_type == "nonrobust":
            return None
        return Covariance.from_matrix(*self.inference[1:], self.results.cov_type)

    @property
    def response(self) -> Floats:
        check_has_data(self.model)
        check_unrestricted(self.results)
        y = np.asarray(self.model.endog, float)
        if not np.isfinite(y).all():
            raise ValueError('The response has missing or infinite values. Use `missing="drop"`.')
        return y

    @property
    def sample(self) -> AdoptedSample:
        vectors: dict[str, Any] = {"y": self.response, "weights": self.weights}
        if (trials := _unless_ones(getattr(self.model, "n_trials", None))) is not None:
            vectors |= {"weights": multiply(self.weights, trials), "trials": trials}
        if (counts := self.counts) is None:
            return AdoptedSample.of(self.observations, vectors)
        return CountedSample.counting(self.observations, vectors, counts)

    @cached_property
    def linear(self) -> LinearBatch:
        """Least squares again. statsmodels shares the caller's arrays, which may have changed."""
        batch = LinearBatch.fit(self.sample, LM_TOLERANCE)
        if self.kind in LINEAR and self._is_well_conditioned:
            theirs = self.results.params[self.aliasing.columns.order]
            slack = 1e-6 * (np.abs(theirs).max() + np.nan_to_num(batch.std_errors[0]))
            if (np.abs(batch.solution.coefficients[0] - theirs) > slack).any():
                raise ValueError(
                    "The model's arrays have been changed since the fit. Fit it again."
                )
        return batch

    @cached_property
    def generalized(self) -> AdoptedGeneralized:
        """The model at statsmodels' coefficients."""
        sample = self.sample
        if not np.isfinite(estimate := self.inference.estimate).all():
            raise ValueError("This fit failed: its coefficients are not finite. Fit it again.")
        family = family_of(self.results, self.kind)
        batch = AdoptedGeneralized.at(sample, family, estimate, self.aliasing.kept)
        if self.kind != "GLM":
            return batch
        return batch.with_scale(float(self.results.scale), fixed_scale(self.results) is not None)


def _unless_ones(values: Any) -> Floats | None:
    return None if values is None or np.all(values == 1) else np.asarray(values, float)
