"""`glmer`: binomial and Poisson mixed models."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, Unpack, overload

import numpy as np
import scipy

from broompy.arguments import check_count, listing, strict
from broompy.conditions import SeparationWarning, quietly
from broompy.frames.typing import Floats, FrameLike, Grouped
from broompy.models.base import Trouble
from broompy.models.covariance import Covariance
from broompy.models.fitting import SampleOptions, finish, read_data
from broompy.models.glm import read_family
from broompy.models.many import FitLoop, fit_each
from broompy.models.mixed.fit import MixedFit
from broompy.models.mixed.model import NO_OPTIMUM, MixedModel, MixedRows, read_rows
from broompy.models.responses import family_response
from broompy.models.sample import GroupedFrame
from broompy.models.verbs import Fitter
from broompy.numerics.families import Family
from broompy.numerics.links import Link
from broompy.numerics.mixed.generalized import GeneralizedProblem, LaplaceDeviance, fit_generalized
from broompy.numerics.mixed.nesting import RandomColumns
from broompy.numerics.mixed.newton import NoOptimumError
from broompy.numerics.mixed.structure import totals
from broompy.numerics.random_stream import RStream
from broompy.numerics.tiles import Tile

MOST_NODES = 100

MixedFamily = Literal["binomial", "poisson"]
MixedLink = Literal["logit", "probit", "cloglog", "cauchit", "log", "identity", "sqrt"]


class GlmerOptions(SampleOptions, total=False):
    """`glmer` describes these."""

    family: MixedFamily
    link: MixedLink | None
    n_agq: int


@overload
def glmer(formula: str, data: FrameLike, **options: Unpack[GlmerOptions]) -> MixedFit: ...
@overload
def glmer(formula: FrameLike, data: str, **options: Unpack[GlmerOptions]) -> MixedFit: ...
@overload
def glmer(
    formula: str | Grouped, data: Grouped | str, **options: Unpack[GlmerOptions]
) -> FitLoop[MixedFit]: ...
@strict
def glmer(
    formula: str | FrameLike | Grouped,
    data: FrameLike | Grouped | str | None = None,
    *,
    family: str | None = None,
    link: str | None = None,
    n_agq: int = 1,
    **options: Unpack[SampleOptions],
) -> MixedFit | FitLoop[MixedFit]:
    """Fit a binomial or Poisson mixed model, as lme4's `glmer`.

    Parameters
    ----------
    formula, data, weights, offset, subset, contrasts, env
        As for `lmer`, with a response as for `glm`.
    family, link
        "binomial" or "poisson", and one of its links. The default link is R's.
    n_agq
        The number of points of adaptive Gauss-Hermite quadrature. 1 is Laplace's approximation.
        More are more accurate, and need a single random effect such as `(1 | g)`.

    Returns
    -------
    MixedFit, or FitLoop for a groupby.

    Examples
    --------
    >>> from broompy import datasets
    >>> fit = glmer("sex ~ bill_depth_mm + (1 | species)", datasets.penguins(), family="binomial")
    >>> fit.params.round(2).to_dict()
    {'(Intercept)': -38.86, 'bill_depth_mm': 2.26}
    """
    if family not in ("binomial", "poisson"):
        raise ValueError(
            f'`glmer` needs `family="binomial"` or `family="poisson"`, not {family!r}. For a '
            "normal response use `lmer`. For overdispersion, add a random effect with a level for "
            "every row."
        )
    chosen, nodes = read_family(family, link), check_count("n_agq", n_agq)
    if nodes > MOST_NODES:
        raise ValueError(f"`n_agq` may be {MOST_NODES} at most, not {nodes}. 25 is usually exact.")
    own = {"family": family, "link": link, "n_agq": n_agq}
    formula, rows = read_data(formula, data)
    if isinstance(rows, GroupedFrame):
        return fit_each(glmer, formula, rows, **own, **options)
    response = functools.partial(family_response, chosen)
    read = read_rows(formula, rows, response, options, has_residual=False)
    return finish(
        GeneralizedMixed.fit(read, _problem(read, chosen, nodes)), MixedFit, Fitter(glmer, own)
    )


def _problem(rows: MixedRows, family: Family, nodes: int) -> GeneralizedProblem:
    if nodes > 1 and sum(term.design.width for term in rows.terms) > 1:
        raise ValueError(
            "`n_agq` above 1 needs a single random effect, such as `(1 | g)`, and the model has "
            f"{listing(term.bar for term in rows.terms)}. Leave `n_agq` out."
        )
    binding, label = rows.sample.in_memory("`glmer`"), rows.sample.design.response.label
    y, weights, offset = map(binding.vector, ("y", "weights", "offset"))
    weights = np.ones(len(y)) if weights is None else weights
    trials = binding.vector("trials")
    counts = y * (1 if family.name == "poisson" else weights if trials is None else trials)
    if (np.abs(counts - np.rint(counts)) > 1e-3).any():
        raise ValueError(
            f"The response `{label}` gives counts that aren't whole, so it has no {family.name} "
            "likelihood. A binomial's `weights` are its trials, so a proportion needs them and "
            "they must be whole. A rate needs its exposure as an `offset`."
        )
    if not np.ptp(y[weights > 0]):
        raise ValueError(
            f"The response `{label}` is the same in every row, so nothing explains it."
        )
    return GeneralizedProblem(
        rows.standard, family, y, weights, 0.0 if offset is None else offset, nodes
    )


@dataclass(frozen=True, eq=False)
class GeneralizedMixed(MixedModel):
    best: LaplaceDeviance

    has_residual = False

    @classmethod
    @quietly
    def fit(cls, rows: MixedRows, problem: GeneralizedProblem) -> Self:
        try:
            return cls(rows.sample, rows, fit_generalized(problem))
        except (NoOptimumError, np.linalg.LinAlgError):
            other = "" if problem.is_canonical else " The default link is the likeliest to work."
            raise ValueError(NO_OPTIMUM + other) from None

    def with_response(self, y: Floats) -> Self:
        return self.fit(self.rows, replace(self.best.problem, y=y))

    @property
    def kind(self) -> str:
        return self.best.problem.family.name

    @property
    def link(self) -> Link:
        return self.best.problem.family.link

    @property
    def title(self) -> str:
        nodes = self.best.problem.nodes
        method = "Laplace's approximation" if nodes == 1 else f"quadrature with {nodes} points"
        return f"Generalised mixed model ({self.kind}, {self.link.name} link) by {method}"

    @property
    def standard_estimates(self) -> Floats:
        return self.best.point.free

    @cached_property
    @quietly
    def log_likelihood(self) -> Floats:
        family = self.best.problem.family

        def saturated(tile: Tile) -> Floats:
            mu, unused = family.starting_mean(tile), np.ones((1, 1))
            lost = tile.total(family.unit_deviance(tile.y, mu)) / 2
            return family.log_likelihood(tile, mu, unused, unused) + lost

        return self.sample.rows.sum(saturated) - self.best.value / 2

    def criterion(self) -> dict[str, float]:
        return {"deviance": self.best.response.deviances.sum()}

    @cached_property
    @quietly
    def own_covariance(self) -> Covariance:
        root = self.rows.standard.basis @ self.best.covariance_root()
        return Covariance(root[None], np.array([np.inf]))

    @cached_property
    def leverages(self) -> Floats:
        return self.rows.standard.leverages(self.best.elimination, self.best.response.weights)

    @quietly
    def residuals(self, eta: Floats) -> dict[str, Floats]:
        problem, (mu, slope) = self.best.problem, self.link.inverse(eta)
        plain = {"response": problem.y - mu, "working": (problem.y - mu) / slope}
        return plain | problem.family.residuals(problem.y, mu, problem.weights)

    def draw(self, eta: Floats, stream: RStream) -> Floats:
        """By inversion, which is how R draws small counts."""
        mu, chances = self.link.inverse(eta)[0], stream.runif(len(eta))
        if self.kind == "poisson":
            return scipy.stats.poisson.ppf(chances, mu.clip(0)).clip(0)
        trials = self.binding.vector("trials")
        trials = np.rint(self.best.problem.weights if trials is None else trials)
        rarer = scipy.stats.binom.ppf(chances, trials, np.minimum(mu, 1 - mu).clip(0)).clip(0)
        return np.where(mu > 0.5, trials - rarer, rarer) / trials.clip(1)

    def troubles(self) -> Iterator[Trouble]:
        values, vectors = np.linalg.eigh(self.best.precision)
        basis = self.rows.standard.basis
        shares = np.linalg.norm(basis @ vectors[:, values < 1e-7], axis=1)
        runaway = shares > 1e-3 * np.linalg.norm(basis, axis=1)
        yield Trouble(
            runaway.any(keepdims=True),
            "separation",
            lambda: (
                "Separation: some outcomes are predicted perfectly, so the true estimates of "
                f"{listing(self.names[0][runaway])} are infinite and their standard errors and "
                "p-values mean nothing. Merge levels, or drop the predictor."
            ),
            SeparationWarning,
        )
        problem = self.best.problem
        terms = zip(self.rows.terms, self.rows.standard.structure.terms, strict=True)
        unanimous = [term.grouping.name for term, own in terms if _is_unanimous(problem, own)]
        yield Trouble(
            np.array([bool(unanimous)]),
            "groups with one outcome each",
            lambda: (
                f"Every group of `{unanimous[0]}` has only successes or only failures, so its "
                "variance can't be estimated and the results mean nothing. Use `glm`, on one row "
                "for each group."
            ),
            SeparationWarning,
        )
        yield from super().troubles()


def _is_unanimous(problem: GeneralizedProblem, term: RandomColumns) -> bool:
    outcomes = problem.weights * np.array([problem.y, 1 - problem.y])
    is_binomial = problem.family.name == "binomial"
    return is_binomial and not totals(term.codes, term.size, outcomes).all(axis=0).any()
