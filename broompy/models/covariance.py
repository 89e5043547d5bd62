"""The covariance of a model's coefficients: its own, a robust one, or the caller's."""

import functools
import itertools
from typing import Any, Literal, NamedTuple, Protocol, TypedDict

import numpy as np
import pandas as pd

from broompy.arguments import check_choice, check_count, listing
from broompy.conditions import GroupFitWarning, PerfectFitWarning, quietly, warn
from broompy.frames.groups import name_groups
from broompy.frames.typing import ColumnLike, Floats, Integers
from broompy.models.binding import Binding
from broompy.models.clusters import sum_by_cluster, ways_of
from broompy.models.sample import Sample, members_of
from broompy.numerics.products import norms, product
from broompy.numerics.sandwich import Scores, Stretch, cluster_meat, row_meat
from broompy.numerics.tiles import Tile

ONE_FIT_PER_MATRIX = "A `vcov` matrix belongs to one fit. Pass it with each fit in turn."
_SCORES_AT_ONCE = 2**18
_LEVERAGE_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0, "HAC": 0.0}


class CovarianceOptions(TypedDict, total=False):
    """The options that choose a covariance, which mean the same wherever they are taken.

    vcov
        "HC0" to "HC3" for unequal variances, "HAC" for Newey and West's, or a matrix.
    cluster
        A column's name, a list of names, a formula like "~ firm + year", or a value per row.
        With it `vcov` defaults to "HC1" for a linear model, and to "HC0" for other models.
    lag, adjust
        For "HAC": how many rows back errors may be correlated, and whether to multiply by
        n / (n - k). There is no prewhitening.
    """

    vcov: Literal["HC0", "HC1", "HC2", "HC3", "HAC"] | pd.DataFrame | Floats | None
    cluster: str | ColumnLike | pd.DataFrame | None
    lag: int | None
    adjust: bool | None


class Covariance(NamedTuple):
    """`root @ middle @ root.T` for each problem, kept apart because the product loses digits.

    None for `middle` is the identity. `df` is infinite for normal and chi-squared tests.
    """

    root: Floats
    df: Floats
    middle: Floats | None = None
    name: str = ""

    @classmethod
    def from_matrix(cls, matrix: Floats, df: float, name: str = "") -> "Covariance":
        """For one problem. The rows and columns of aliased coefficients must be zero."""
        return cls(np.eye(len(matrix))[None], np.array([float(df)]), matrix[None], name)

    def take(self, item: int) -> "Covariance":
        middle = None if self.middle is None else self.middle[[item]]
        return Covariance(self.root[[item]], self.df[[item]], middle, self.name)

    def of(self, combinations: Floats) -> "Covariance":
        """Return the covariance of linear combinations, which are the rows of a matrix."""
        return self._replace(root=combinations @ self.root)

    def matrix(self) -> Floats:
        left = self.root if self.middle is None else self.root @ self.middle
        return left @ self.root.swapaxes(1, 2)

    @quietly
    def errors(self) -> Floats:
        """Rounding can take a variance that is really 0 just below it. Further below is NaN."""
        if self.middle is None:
            return norms(self.root, axis=2)
        variances = np.einsum("gij,gij->gi", self.root @ self.middle, self.root)
        bounds = np.einsum(
            "gij,gij->gi", np.abs(self.root) @ np.abs(self.middle), np.abs(self.root)
        )
        return np.sqrt(np.where(np.abs(variances) < 1e-14 * bounds, 0, variances))

    def on_rows(self, tile: Tile) -> Floats:
        """Return the variance of each row's linear predictor. Few clusters can make it negative."""
        basis = tile.times(self.root[tile.items].swapaxes(1, 2))
        other = basis if self.middle is None else product(self.middle[tile.items], basis)
        return np.einsum("gkm,gkm->gm", basis, other)


class Scored(Protocol):
    """The part of a model that a covariance is chosen for."""

    @property
    def sample(self) -> Sample: ...
    @property
    def is_least_squares(self) -> bool: ...
    @property
    def kind(self) -> str: ...
    @property
    def estimates(self) -> Floats: ...
    @property
    def names(self) -> Any: ...
    @property
    def nobs(self) -> Integers: ...
    @property
    def df_residual(self) -> Integers: ...
    def scores(self, power: float) -> Scores: ...


@quietly
def chosen_covariance(
    model: Scored, vcov: Any = None, cluster: Any = None, lag: Any = None, adjust: Any = None
) -> Covariance:
    """As in `lmtest::coeftest`, least squares gets t tests with it, and other models z tests."""
    is_hac, df = isinstance(vcov, str) and vcov == "HAC", model.df_residual.astype(float)
    df = np.where(df > 0, df, np.nan) if model.is_least_squares else np.full(len(df), np.inf)
    if not is_hac and (lag is not None or adjust is not None):
        raise ValueError('`lag` and `adjust` belong to `vcov="HAC"`. Pass that, or leave them out.')
    if cluster is not None and (is_hac or not isinstance(vcov, str | None)):
        raise ValueError('`cluster` goes with a `vcov` from "HC0" to "HC3". Leave one of them out.')
    if not isinstance(vcov, str | None):
        return Covariance.from_matrix(_given_matrix(model, vcov), df[0], "given")
    default = "HC1" if model.kind == "linear" else "HC0"
    name = check_choice("vcov", default if vcov is None else vcov, _LEVERAGE_POWERS)
    scores, known = model.scores(_LEVERAGE_POWERS[name]), ~np.isnan(model.estimates)
    if is_hac:
        meat = _newey_west(model, scores, lag)
    elif cluster is None:
        meat = row_meat(model.sample.rows, scores)
    else:
        meat = _clustered(model.sample, cluster, scores)
    if name == "HC1" or adjust:
        rows = model.nobs
        meat *= ((rows - (cluster is not None)) / (rows - known.sum(axis=1)))[:, None, None]
    is_defined = (model.df_residual > 0) & known.any(axis=1)
    meat[~is_defined] = np.nan
    covariance = Covariance(scores.root, df, meat, name if cluster is None else f"clustered {name}")
    _report(model.sample, is_defined & (known & np.isnan(covariance.errors())).any(axis=1), name)
    return covariance


def _given_matrix(model: Scored, given: Any) -> Floats:
    """A frame is matched by its labels. Aliased coefficients may be left out."""
    if model.sample.keys is not None:
        raise ValueError(ONE_FIT_PER_MATRIX)
    names, known = model.names[0].tolist(), ~np.isnan(model.estimates[0])
    wanted = list(itertools.compress(names, known))
    if isinstance(given, pd.DataFrame) and given.index.inferred_type == "string":
        if lacking := [n for n in wanted if n not in given.index or n not in given.columns]:
            raise ValueError(f"`vcov` has no row and column for {listing(lacking)}.")
        given = given if [*given.index] == names == [*given.columns] else given.loc[wanted, wanted]
    matrix = np.asarray(given)
    if matrix.dtype.kind not in "fiu" or matrix.shape not in {
        (len(n),) * 2 for n in (names, wanted)
    }:
        raise ValueError(
            f"`vcov` must be one of {listing(_LEVERAGE_POWERS, form='{!r}')}, or a matrix of "
            f"{len(wanted)} by {len(wanted)} numbers, for {listing(wanted)}."
        )
    matrix = matrix[np.ix_(known, known)] if len(matrix) == len(names) else matrix
    scale = np.sqrt(np.outer(*[np.diag(matrix)] * 2))
    if np.diag(matrix).min(initial=0) < 0 or not (np.abs(matrix - matrix.T) <= 1e-6 * scale).all():
        raise ValueError("`vcov` must be finite and symmetric, with no negative variance.")
    whole = np.zeros((len(names), len(names)))
    whole[np.ix_(known, known)] = matrix
    return whole


def _newey_west(model: Scored, scores: Scores, lag: Any) -> Floats:
    """The rows are taken in the data's order, within each group."""
    if lag is None:
        usual = int(4 * (model.nobs.max() / 100) ** (2 / 9))
        raise ValueError(f'`vcov="HAC"` needs `lag`. A common rule gives `lag={usual}` here.')
    if check_count("lag", lag, least=0) >= model.nobs.max():
        raise ValueError(f"`lag` must be less than the {model.nobs.max():,} rows, not {lag}.")
    count, width = scores.root.shape[:2]
    model.sample.check_rows_are_data('`vcov="HAC"`')

    def stretches(binding: Binding) -> list[Stretch]:
        lines = binding.tiles.collect(lambda t: dict(enumerate(scores.on(t).score.swapaxes(0, 1))))  # type: ignore[arg-type]
        evaluated, step = binding.model_frame, max(_SCORES_AT_ONCE // width, 8 * lag)

        def stretch(rows: Integers) -> Stretch:
            blocks = np.split(rows, range(step, len(rows), step))
            parts = (np.array([line[block] for line in lines.values()]).T for block in blocks)
            return functools.reduce(Stretch.merge, (Stretch.of(part, lag) for part in parts))

        if count == 1:
            return [stretch(np.arange(len(evaluated)))]
        return list(map(stretch, members_of(evaluated.on_kept_rows(evaluated.scope.groups), count)))

    merged = model.sample.reduce(stretches, lambda a, b: list(map(Stretch.merge, a, b)))
    return np.array([stretch.meat for stretch in merged])


def _clustered(sample: Sample, cluster: Any, scores: Scores) -> Floats:
    """Several ways of clustering are combined by inclusion and exclusion."""
    ways = ways_of(cluster, sample)
    finest = sum_by_cluster(sample, ways, scores)
    meat = np.zeros(scores.root.shape)
    for size in range(1, len(ways) + 1):
        for chosen in itertools.combinations(range(len(ways)), size):
            clusters = finest if size == len(ways) else finest.pooled(chosen)
            counts = np.bincount(clusters.problems, minlength=len(meat))
            if sample.keys is None and counts[0] < 2:
                raise ValueError("`cluster` has one value in the rows used, and it needs several.")
            # HC2 and HC3 already correct for the number of clusters.
            factor = np.where(counts < 2, np.nan, 1 if scores.power else counts / (counts - 1))
            part = cluster_meat(clusters.sums, clusters.problems, scores)
            meat -= (-1) ** size * factor[:, None, None] * part
    return meat


def _report(sample: Sample, undefined: Any, vcov: str) -> None:
    if not undefined.any():
        return
    keys = sample.keys
    where = "" if keys is None else f" in {name_groups(keys, np.flatnonzero(undefined))}"
    if _LEVERAGE_POWERS[vcov]:
        cause = (
            "some row or cluster has leverage 1, as when it is alone in its level. "
            'Use `vcov="HC1"`, or merge rare levels'
        )
    else:
        cause = "there are too few clusters. Use smaller clusters, or leave `cluster` out"
    warn(
        f"{vcov} standard errors are NaN{where}, because {cause}.",
        PerfectFitWarning if keys is None else GroupFitWarning,
    )
