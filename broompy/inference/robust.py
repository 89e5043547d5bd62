"""Robust standard errors, as the sandwich package gives them to `lmtest::coeftest`."""

import itertools
from typing import Any

import numpy as np

from broompy.arguments import check_choice
from broompy.conditions import GroupFitWarning, PerfectFitWarning, quietly, warn
from broompy.frames.groups import name_groups
from broompy.frames.typing import Floats
from broompy.inference.clusters import sum_by_cluster, ways_of
from broompy.models.batch import Batch
from broompy.models.generalized import GeneralizedBatch
from broompy.models.linear import LinearBatch
from broompy.numerics.irls import working_weights
from broompy.numerics.sandwich import Residuals, Scores, cluster_variances, row_variances
from broompy.numerics.tiles import Tile, multiply

_LEVERAGE_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}


@quietly
def robust_errors(batch: Batch, vcov: str | None, cluster: Any) -> tuple[Floats, Floats]:
    """Return the standard errors, and the degrees of freedom to test them with.

    Rows of zero weight count nowhere, and neither do clusters that have no other rows.
    """
    if not isinstance(batch, LinearBatch | GeneralizedBatch):
        raise TypeError("`vcov` and `cluster` apply to fits from `lm` and `glm` only.")
    is_linear = isinstance(batch, LinearBatch)
    if vcov is None:
        vcov = "HC1" if is_linear else "HC0"
    power = _LEVERAGE_POWERS[check_choice("vcov", vcov, _LEVERAGE_POWERS)]
    scores = Scores(_residuals(batch), batch.solution.root, power)
    if cluster is None:
        variances = row_variances(batch.sample.rows, scores)
    else:
        variances = _clustered(batch, cluster, scores)
    if vcov == "HC1":
        variances *= ((batch.nobs - (cluster is not None)) / batch.df_residual)[:, None]
    defined = batch.solution.kept & ((batch.df_residual > 0) & ~batch.unfitted)[:, None]
    errors = np.where(defined, np.sqrt(variances), np.nan)
    if is_linear:  # The residuals of a perfect fit are only rounding.
        errors[defined & (batch.deviance == 0)[:, None]] = 0
    _report(batch, (defined & np.isnan(errors)).any(axis=1), vcov)
    return errors, batch.df_test if is_linear else np.full(len(errors), np.inf)


def _residuals(batch: LinearBatch | GeneralizedBatch) -> Residuals:
    coefficients = batch.solution.coefficients

    def linear(tile: Tile) -> tuple[Floats, Floats | None]:
        return multiply(tile.y - tile.linear_predictor(coefficients), tile.mass), tile.mass

    if isinstance(batch, LinearBatch):
        return linear
    family, previous = batch.family, batch.estimate.previous

    def generalized(tile: Tile) -> tuple[Floats, Floats | None]:
        mu, slope = family.link.inverse(tile.linear_predictor(coefficients))
        weights = multiply(working_weights(tile, family, previous), tile.mass)
        return (tile.y - mu) / slope * weights, weights

    return generalized


def _clustered(batch: Batch, cluster: Any, scores: Scores) -> Floats:
    """Several ways of clustering are combined by inclusion and exclusion."""
    ways = ways_of(cluster, batch.sample)
    finest = sum_by_cluster(batch.sample, ways, scores)
    variances = np.zeros(batch.solution.kept.shape)
    for size in range(1, len(ways) + 1):
        for chosen in itertools.combinations(range(len(ways)), size):
            clusters = finest if size == len(ways) else finest.pooled(chosen)
            counts = np.bincount(clusters.problems, minlength=len(variances))
            if batch.sample.keys is None and counts[0] < 2:
                raise ValueError("`cluster` has one value in the rows used, and it needs several.")
            # HC2 and HC3 already correct for the number of clusters.
            factor = np.where(counts < 2, np.nan, 1 if scores.power else counts / (counts - 1))
            part = cluster_variances(clusters.sums, clusters.problems, scores)
            variances -= (-1) ** size * factor[:, None] * part
    return variances


def _report(batch: Batch, undefined: Any, vcov: str) -> None:
    if not undefined.any():
        return
    keys = batch.sample.keys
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
