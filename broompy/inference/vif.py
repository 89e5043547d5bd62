"""`vif`: how much collinearity inflates the variance of each term."""

from typing import Any, Literal

import numpy as np

from broompy.arguments import listing, strict
from broompy.conditions import FormulaWarning, quietly, warn
from broompy.frames.typing import Booleans, Floats
from broompy.inference.results import ResultTable, labels
from broompy.inference.submodels import batch_of, membership
from broompy.models.batch import Batch, MeanBatch
from broompy.numerics.products import norms
from broompy.numerics.triangle import upper_factor


@strict
@quietly
def vif(fit: object, *, per: Literal["term", "column"] = "term") -> ResultTable:
    """Return variance inflation factors, generalised for factors, as `car::vif`.

    `tidy` gives a row per term, with the same columns for every model: `vif` (car's GVIF), `df`,
    and `adj.vif`, which is `vif ** (1 / (2 * df))`. That is the factor by which standard errors
    grow, and is comparable between terms of different sizes. `per="column"` gives a row for each
    column of the design instead, as `rms::vif`.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> vif(lm("mpg ~ wt + factor(cyl)", datasets.mtcars())).tidy().round(2)
              term   vif  df  adj.vif
    0           wt  2.58   1     1.61
    1  factor(cyl)  2.58   2     1.27
    """
    batch = batch_of(fit, "vif", MeanBatch)
    terms, names = membership(batch)[1:], labels(*batch.design.term_labels)
    kept = batch.solution.kept
    shown: Any = True
    if per == "column":
        slopes = batch.assign > 0
        terms = np.diag(slopes)[slopes]
        names, shown = batch.names[:, slopes], batch.present[:, slopes]
    _check(batch, len(terms))
    # A term's factor is the determinant of its block of the covariance, times that of its block
    # of the covariance's inverse. Leaving out R's first row centres the columns.
    covariance_root = batch.solution.root.swapaxes(1, 2)
    inverse_root = batch.r[:, int(batch.design.has_intercept) :, :-1]
    log_sizes = sum(_log_volumes(root, kept, terms) for root in (covariance_root, inverse_root))
    df = kept.astype(int) @ terms.T
    log_sizes = np.where((batch.aliased.any(axis=1) | batch.unfitted)[:, None], np.nan, log_sizes)
    columns = {
        "term": names,
        "vif": np.exp(2 * log_sizes),
        "df": df,
        "adj.vif": np.exp(log_sizes / df),
    }
    note = "adj.vif is the factor by which collinearity widens a term's standard errors."
    return ResultTable.of(batch, f"Variance inflation: {batch.formula}", columns, shown, [note])


def _log_volumes(matrix: Floats, kept: Booleans, terms: Booleans) -> Floats:
    """Return the log of the volume that each term's kept columns span."""
    volumes = np.log(norms(matrix, axis=1)[:, terms.argmax(axis=1)])
    for term in np.flatnonzero(terms.sum(axis=1) > 1):
        own = kept[:, None, terms[term]]
        padded = np.concatenate([matrix[:, :, terms[term]] * own, np.eye(own.shape[2]) * ~own], 1)
        volumes[:, term] = np.log(np.abs(np.einsum("gii->gi", upper_factor(padded)))).sum(axis=1)
    return volumes


def _check(batch: Batch, count: int) -> None:
    if count < 2:
        raise ValueError(f"`vif` needs two terms or more, and `{batch.formula}` has fewer.")
    if batch.sample.keys is None and batch.aliased.any():
        raise ValueError(
            f"The inflation is infinite, because {listing(batch.names[batch.aliased])} can be "
            "made from earlier columns. Drop the redundant terms first."
        )
    if not batch.design.has_intercept:
        warn("Without an intercept, variance inflation factors may mean little.", FormulaWarning)
