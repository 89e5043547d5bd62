"""What linear and generalized mixed models share."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from broompy.arguments import listing, plural
from broompy.conditions import (
    ConvergenceWarning,
    FormulaError,
    SingularFitWarning,
    quietly,
    warn,
)
from broompy.formula.syntax import parse_formula, spell_formula
from broompy.formula.update import split_bars
from broompy.frames.partitions import Partitions
from broompy.frames.typing import Floats, Integers
from broompy.models.base import ConfMethod, Linearised, Model, Predict, Request, Trouble, aliasing
from broompy.models.binding import Binding
from broompy.models.fitting import make_sample
from broompy.models.mixed.predictions import Conditioning, Predictor
from broompy.models.mixed.random_terms import RandomTerm, expand_bars, learn_terms
from broompy.models.responses import ReadResponse, success_labels, with_classes
from broompy.models.sample import Sample
from broompy.numerics.mixed.newton import Deviance, undetermined_terms
from broompy.numerics.mixed.profile import combination, profile_limits
from broompy.numerics.mixed.rows import CollinearEffectsError, StandardRows
from broompy.numerics.random_stream import RStream


class MixedRows(NamedTuple):
    """A formula and its data, ready to be fitted."""

    sample: Sample
    written: str
    terms: Sequence[RandomTerm]
    standard: StandardRows


def read_rows(
    formula: str,
    data: pd.DataFrame | Partitions,
    read_response: ReadResponse,
    options: Any,
    *,
    has_residual: bool,
) -> MixedRows:
    if isinstance(data, Partitions):
        raise TypeError(
            "A mixed model needs its rows in memory. Read the columns that the formula uses into "
            "a DataFrame, with `pd.read_parquet` or Dask's `compute`."
        )
    fixed, bars = split_bars(formula)
    if not bars:
        raise FormulaError(
            f"`{formula[:80]}` has no random effect. Add one, as in `+ (1 | subject)`, or use `lm` "
            "or `glm`."
        )
    simple, extras = expand_bars(bars), [side for bar in bars for side in bar[:2]]
    sample = make_sample(fixed, data, read_response, extras=extras, **options)
    binding = sample.in_memory("A mixed model")
    weights = binding.vector("weights")
    terms, columns = learn_terms(simple, binding.model_frame)
    for term, own in zip(terms, columns, strict=True):
        _check_size(term, own.codes if weights is None else own.codes[weights > 0], has_residual)
    if not has_residual and weights is not None:
        weights = np.sign(weights)
    try:
        standard = StandardRows(binding.matrix().T, columns, weights)
    except CollinearEffectsError as error:
        term, kept = terms[error.args[0]], error.args[1]
        raise ValueError(
            f"In `{term.bar}`, {listing(np.array(term.names)[~kept])} is zero or a combination of "
            "the effects before it, so its variance can't be estimated. Leave it out."
        ) from None
    return MixedRows(sample, spell_formula(*parse_formula(formula)), terms, standard)


def _check_size(term: RandomTerm, codes: Integers, has_residual: bool) -> None:
    """`codes` are the groups of the rows that have weight."""
    grouping, count, levels = term.grouping, len(codes), np.count_nonzero(np.bincount(codes))
    if not count:
        raise ValueError("No complete rows with a positive weight are left.")
    if levels == 1:
        level = grouping.labels[np.argmax(grouping.order == codes[0])]
        raise ValueError(
            f"The grouping factor `{grouping.name}` has only the level `{level}` in the rows that "
            f"are used, and a variance needs two. Leave `{term.bar}` out."
        )
    if has_residual and levels >= count:
        raise ValueError(
            f"The grouping factor `{grouping.name}` has a level for every row, so its variance "
            f"can't be told from the residual's. Leave `{term.bar}` out, or group by something "
            "that repeats."
        )
    if levels * term.design.width > count - has_residual:
        raise ValueError(
            f"`{term.bar}` has {levels * term.design.width:,} random effects for "
            f"{plural(count, 'row')}, so its variances can't be estimated. Give it fewer effects, "
            f"as in `(1 | {':'.join(term.bar.variables)})`."
        )


def warn_of_lost_limits(limits: Floats) -> None:
    if np.isnan(limits).any():
        warn(
            "Some profile limits are NaN, because the fits that they need did not converge. "
            '`tidy` can bootstrap them, with `conf_method="boot"`.',
            ConvergenceWarning,
        )


NO_OPTIMUM = (
    "The fit did not converge: no maximum of the likelihood was found. Simplify the random "
    "effects, or look for predictors or groups that determine the response exactly."
)


@dataclass(frozen=True, eq=False)
class MixedModel(Model):
    """`best` is the minimum of the deviance, in the standard units of `rows`."""

    rows: MixedRows
    best: Any
    conditioning: Conditioning = field(default=Conditioning(), kw_only=True)

    has_residual: ClassVar[bool]

    @property
    @abstractmethod
    def log_likelihood(self) -> Floats: ...

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def standard_estimates(self) -> Floats: ...

    @abstractmethod
    def with_response(self, y: Floats) -> Self:
        """Fit the same rows to other responses. Only the estimates of the result are valid."""

    @abstractmethod
    def draw(self, eta: Floats, stream: RStream) -> Floats:
        """Draw responses, as the model holds them, around a linear predictor."""

    @abstractmethod
    def residuals(self, eta: Floats) -> dict[str, Floats]:
        """Return each kind of residual of the training rows."""

    @abstractmethod
    def criterion(self) -> dict[str, float]:
        """Return the column of `glance` that depends on how the model was fitted."""

    @property
    @abstractmethod
    def leverages(self) -> Floats: ...

    @property
    def unit(self) -> float:
        """The response's standard unit."""
        return 1.0

    @property
    def sigma(self) -> float:
        return 1.0

    @property
    def by_likelihood(self) -> Self:
        """The fit by maximum likelihood."""
        return self

    def to_profile(self) -> Deviance:
        """Return the minimum of the deviance, with every parameter free."""
        return self.best

    @property
    def formula(self) -> str:
        return self.rows.written

    @property
    def binding(self) -> Binding:
        return self.sample.in_memory("A mixed model")

    @cached_property
    def estimates(self) -> Floats:
        standard = self.rows.standard
        return np.where(standard.kept, standard.basis @ self.standard_estimates, np.nan)[None]

    @cached_property
    def effects(self) -> list[Floats]:
        """Each term's conditional modes, shaped (columns, levels)."""
        parts = zip(self.rows.standard.term_bases, self.best.effects, self.roots, strict=True)
        return [self.unit * root.any() * basis @ effects[:, 0] for basis, effects, root in parts]

    @cached_property
    def effect_errors(self) -> list[Floats]:
        bases, variances = self.rows.standard.term_bases, self.best.elimination.inverse.variances
        return [
            self.sigma
            * root.any()
            * np.einsum("ki,ijm,kj->km", basis, blocks, basis).clip(0) ** 0.5
            for basis, blocks, root in zip(bases, variances, self.roots, strict=True)
        ]

    @cached_property
    def roots(self) -> list[Floats]:
        """Each term's covariance is its root times the transpose."""
        parts = zip(self.rows.standard.term_bases, self.best.point.roots, strict=True)
        return [self.sigma * basis @ root for basis, root in parts]

    @property
    def singular_terms(self) -> list[RandomTerm]:
        parts = zip(self.rows.terms, self.best.point.spreads, strict=True)
        return [term for term, spreads in parts if not spreads.all()]

    @property
    def parameter_count(self) -> Integers:
        covariances = sum(len(root) * (len(root) + 1) // 2 for root in self.roots)
        return np.array([len(self.rows.standard.x) + covariances + self.has_residual])

    @property
    def df_residual(self) -> Integers:
        return self.nobs - self.parameter_count

    @property
    def aic(self) -> Floats:
        return 2 * self.parameter_count - 2 * self.log_likelihood

    @property
    def bic(self) -> Floats:
        return np.log(self.nobs) * self.parameter_count - 2 * self.log_likelihood

    def statistics(self) -> dict[str, Any]:
        return {
            "nobs": self.nobs,
            "sigma": [self.sigma],
            "logLik": self.log_likelihood,
            "AIC": self.aic,
            "BIC": self.bic,
            **{name: [value] for name, value in self.criterion().items()},
            "df.residual": self.df_residual,
        }

    def arbitrary_directions(self) -> Floats | None:
        return self.rows.standard.aliases

    def own_limits(self, level: float, method: ConfMethod | None) -> tuple[Floats, Floats]:
        if method != "profile":
            return self.wald_limits(level)
        best, standard = self.to_profile(), self.rows.standard
        centres = self.by_likelihood.estimates[0]
        limits = np.full((2, *self.estimates.shape), np.nan)
        for column in np.flatnonzero(standard.kept):
            weights = np.append(self.unit * standard.basis[column], [0.0] * self.has_residual)
            found = profile_limits(best, combination(weights), level, (-np.inf, np.inf))
            limits[:, 0, column] = np.add(found, centres[column] - weights @ best.point.free)
        warn_of_lost_limits(limits[:, 0, standard.kept])
        return limits[0], limits[1]

    def successes(self) -> dict[str, str]:
        return success_labels(self.sample, only_logical=self.kind != "binomial")

    def conditioned(self, conditioning: Conditioning) -> Self:
        """Return the same fit, which predicts with other random effects."""
        return self._with("conditioning", conditioning)

    @property
    def conditions(self) -> list[str]:
        design = self.design
        return [name for name in design.columns_of(design.extras) if name not in self.inputs]

    def linearise(self, frame: pd.DataFrame) -> Linearised:
        """Rows that name their groups get those groups' random effects, held fixed."""
        fixed = super().linearise(frame)
        if not (self.conditions and set(self.conditions) <= set(frame.columns)):
            return fixed
        whole = self.predictor(Request(False, False))(self.sample.new_rows()(frame))
        return Linearised(whole[".fitted"][None], fixed.gradient)

    def column_lengths(self) -> Floats:
        return np.linalg.norm(self.binding.matrix(), axis=0)[None]

    def predictor(self, request: Request) -> Predict:
        if request.type_predict == "prob":
            if self.kind != "binomial" or request.se_fit or request.has_interval:
                raise ValueError(
                    '`type_predict="prob"` gives the classes of a binomial model, without `se_fit` '
                    'or `interval`. Use `type_predict="response"`.'
                )
            means = self.predictor(Request(request.training, False, type_predict="response"))
            return with_classes(self.sample, means)
        has_errors = request.se_fit or request.has_interval
        predict = Predictor(
            request,
            self.conditioning.allow_new_levels,
            np.nan_to_num(self.estimates[0]),
            self.conditioning.chosen(self.rows.terms, self.effects),
            self.link,
            self.covariance if has_errors else None,
            None if request.training else self.arbitrary_directions(),
        )
        if not request.has_diagnostics:
            return predict
        return lambda binding: predict(binding) | self._diagnostics(request)

    @cached_property
    def fixed_part(self) -> Floats:
        offset = self.binding.vector("offset")
        return self.standard_estimates @ self.rows.standard.x + (0 if offset is None else offset)

    @cached_property
    def linear_predictor(self) -> Floats:
        random = self.rows.standard.structure.on_rows(self.best.effects)[0]
        return self.fixed_part + self.unit * random

    @quietly
    def _diagnostics(self, request: Request) -> dict[str, Floats]:
        residuals, hat = self.residuals(self.linear_predictor), self.leverages
        rank = len(self.rows.standard.x)
        cooks = (residuals["pearson"] / self.sigma / (1 - hat)) ** 2 * hat / rank
        usual = "response" if self.has_residual else "deviance"
        is_mean = request.type_predict == "response"
        return {
            ".resid": residuals[request.type_residuals or usual],
            ".hat": hat.copy(),
            ".cooksd": np.where(np.isinf(cooks), np.nan, cooks),
            ".fixed": self.link.inverse(self.fixed_part)[0] if is_mean else self.fixed_part.copy(),
        }

    def troubles(self) -> Iterator[Trouble]:
        yield aliasing(self.names, ~self.rows.standard.kept[None])
        undetermined = [self.rows.terms[term].bar for term in undetermined_terms(self.best)]
        yield Trouble(
            np.array([bool(undetermined)]),
            "variances that can't be estimated",
            lambda: (
                f"The data doesn't determine the variances of {listing(undetermined)}: other "
                "values fit just as well. Look for an effect that is in the model twice, as a "
                "fixed and a random one or in two random terms, or that doesn't vary within groups."
            ),
            ConvergenceWarning,
        )
        yield Trouble(
            np.array([bool(self.singular_terms)]),
            "a singular fit",
            lambda: (
                f"The fit is singular: in {listing(term.bar for term in self.singular_terms)}, a "
                "variance is zero or the effects are perfectly correlated. These are the best "
                "estimates, but the data would support simpler random effects."
            ),
            SingularFitWarning,
        )
