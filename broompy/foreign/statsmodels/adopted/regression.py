"""A statsmodels fit with one linear predictor: its own inference, and our batch for the rest."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from broompy.conditions import AliasedTermWarning, DataWarning, warn
from broompy.foreign.statsmodels.adopted.columns import Columns
from broompy.foreign.statsmodels.adopted.families import family_of
from broompy.foreign.statsmodels.adopted.observations import Observations
from broompy.foreign.statsmodels.adopted.sample import AdoptedSample
from broompy.frames.typing import Booleans, Floats
from broompy.models.batch import Batch
from broompy.models.covariance import Covariance
from broompy.models.glm_batch import GeneralizedBatch
from broompy.models.lm import LinearBatch
from broompy.numerics.irls import Control, fit_irls
from broompy.numerics.products import norms
from broompy.numerics.tiles import multiply

B = TypeVar("B", bound=Batch)

LINEAR = ("OLS", "WLS")
GENERALIZED = ("GLM", "Logit", "Probit", "Poisson", "NegativeBinomial", "NegativeBinomialP")
LM_TOLERANCE = 1e-7
# A covariance better conditioned than this comes from columns that R would all keep.
SURELY_FULL_RANK = 1e12


def class_name(x: object) -> str | None:
    """Name the nearest of statsmodels' own classes that `x` is an instance of."""
    own = (c.__name__ for c in type(x).__mro__ if c.__module__.startswith("statsmodels."))
    return next(own, None)


def unwrapped(x: Any) -> Any:
    """Return the results that hold plain arrays, whatever the model was made from."""
    return getattr(x, "_results", x)


def covariance_of(results: Any) -> Floats:
    """Return NaN where statsmodels could not invert the Hessian."""
    try:
        return np.asarray(results.cov_params(), float)
    except ValueError:
        return np.full((results.params.size,) * 2, np.nan)


def df_of(results: Any) -> float:
    """Return the degrees of freedom of statsmodels' tests: infinite for z tests."""
    return float(
        getattr(results, "df_resid_inference", results.df_resid) if results.use_t else "inf"
    )


def is_restricted(results: Any) -> bool:
    """Whether the coefficients were constrained or penalised."""
    is_penalised = hasattr(results, "regularized") or hasattr(results.model, "penal")
    return is_penalised or hasattr(results, "constraints")


def check_unrestricted(results: Any) -> None:
    if is_restricted(results):
        raise TypeError(
            "This fit is constrained or penalised, so the usual degrees of freedom and "
            "leverage don't hold, and only `tidy` applies. Fit the reduced model itself."
        )


class Coding(NamedTuple):
    """R's columns, those of them that are not aliased, and their weights on statsmodels' own."""

    columns: Columns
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
    def coding(self) -> Coding:
        """statsmodels shares an effect among collinear columns, where R gives it to the first."""
        columns, exog = Columns.of(self.model, self.width), self.model.exog
        if exog is None or self._is_well_conditioned:
            kept = np.ones(self.width, bool)
            return Coding(columns, kept, np.eye(self.width)[columns.order])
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
        return Coding(columns, kept, change, check)

    @cached_property
    def _is_well_conditioned(self) -> bool:
        spread = self.results.normalized_cov_params
        if spread is None or not np.isfinite(spread).all():
            return False
        sizes = np.linalg.eigvalsh(np.asarray(spread)[: self.width, : self.width])
        return bool(sizes[0] * SURELY_FULL_RANK > sizes[-1])

    def warn_of_aliases(self) -> None:
        for trouble in self.coding.check.troubles() if self.coding.check else ():
            if trouble.category is AliasedTermWarning:
                warn(trouble.advice(), AliasedTermWarning)

    @property
    def modelled_level(self) -> str | None:
        """A response with levels becomes their dummies, and statsmodels models the first."""
        names = self.model.endog_names
        has_levels = isinstance(names, list) and names[0].endswith("]")
        return names[0] if self.coding.columns.engine and has_levels else None

    def warn_of_first_level(self) -> None:
        if self.modelled_level:
            warn(
                f"This fit models the probability of `{self.modelled_level}`, the first level, "
                "where R and `broompy.glm` model the second. Code the response as 0 and 1 to "
                "choose.",
                DataWarning,
            )

    @cached_property
    def observations(self) -> Observations:
        return Observations(self.model, self.coding.columns)

    @cached_property
    def weights(self) -> Floats | None:
        """R's prior weights, which stand for each kind that statsmodels has."""
        names = {"WLS": ["weights"], "GEE": ["weights"], "GLM": ["freq_weights", "var_weights"]}
        weights = None
        for name in names.get(self.kind, ()):
            if (given := getattr(self.model, name)) is not None and np.any(given != 1):
                weights = multiply(weights, np.asarray(given, float))
        return weights

    @property
    def is_plain_least_squares(self) -> bool:
        is_plain = self.kind in LINEAR and self.results.cov_type == "nonrobust"
        return is_plain and self.results.use_t and not is_restricted(self.results)

    @cached_property
    def inference(self) -> Inference:
        """What statsmodels computed, unless it misjudged the rank or counted rows of no weight."""
        is_weightless = self.weights is not None and not self.weights.all()
        if self.is_plain_least_squares and (is_weightless or self.coding.check is not None):
            batch = self.linear
            root = batch.solution.root[0]
            covariance = root @ root.T * batch.dispersion[0]
            return Inference(batch.solution.coefficients[0], covariance, batch.df_test[0])
        covariance = covariance_of(self.results)[: self.width, : self.width]
        estimate, change = self.results.params[: self.width], self.coding.change
        if self.coding.kept.sum() == self.width:  # A product would spread any NaN.
            order = self.coding.columns.order
            return Inference(estimate[order], covariance[np.ix_(order, order)], df_of(self.results))
        return Inference(change @ estimate, change @ covariance @ change.T, df_of(self.results))

    def sample(self, **vectors: Any) -> AdoptedSample:
        observations = self.observations
        check_unrestricted(self.results)
        y = np.asarray(self.model.endog, float)
        if not np.isfinite(y).all():
            raise ValueError('The response has missing or infinite values. Use `missing="drop"`.')
        defaults = {"y": y, "weights": self.weights, "offset": observations.offset}
        return AdoptedSample.of(observations, defaults | vectors)

    @cached_property
    def linear(self) -> LinearBatch:
        """Least squares again. statsmodels shares the caller's arrays, which may have changed."""
        batch = LinearBatch.fit(self.sample(), LM_TOLERANCE)
        if self.kind in LINEAR and self._is_well_conditioned:
            theirs = self.results.params[self.coding.columns.order]
            slack = 1e-6 * (np.abs(theirs).max() + np.nan_to_num(batch.std_errors[0]))
            if (np.abs(batch.solution.coefficients[0] - theirs) > slack).any():
                raise ValueError(
                    "The model's arrays have been changed since the fit. Fit it again."
                )
        return batch

    @cached_property
    def generalized(self) -> GeneralizedBatch:
        """The model at statsmodels' coefficients, from which no further step is taken."""
        family, vectors = family_of(self.results, self.kind), {}
        trials: Any = getattr(self.model, "n_trials", 1)
        if np.any(trials != 1):
            vectors = {"weights": multiply(self.weights, trials), "trials": trials}
        sample, kept = self.sample(**vectors), self.coding.kept[None]
        start = self.inference.estimate
        if not np.isfinite(start).all():
            raise ValueError("This fit failed: its coefficients are not finite. Fit it again.")
        estimate = fit_irls(sample.rows, family, Control(maxit=0), start=start, free=kept)
        estimate = replace(estimate, converged=np.ones(1, bool))
        return GeneralizedBatch.of(sample, family, Control(), estimate, None)

    def predicting(self, batch: B) -> B:
        """Return `batch` with statsmodels' coefficients and covariance. It has no diagnostics."""
        estimate, covariance, df = self.inference
        solution = replace(batch.solution, coefficients=estimate[None])
        stated = Covariance.from_matrix(
            covariance, df, self.results.cov_type if hasattr(self.results, "cov_type") else ""
        )
        return replace(batch, solution=solution, stated=stated)
