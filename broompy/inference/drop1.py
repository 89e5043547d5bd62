"""`drop1`: the model without each term in turn."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from broompy.arguments import strict
from broompy.conditions import quietly
from broompy.frames.typing import Floats
from broompy.inference.deviance_tests import TestName, deviance_test, read_test
from broompy.inference.results import Anova, Cells, fit_of, labels, with_first
from broompy.inference.submodels import batch_of, containing, find_terms, losses
from broompy.models.batch import Batch
from broompy.numerics.distributions import chi_squared_p


@strict
@quietly
def drop1(
    fit: object,
    scope: str | Iterable[str] | None = None,
    *,
    test: TestName | None = None,
    k: float = 2,
) -> Anova:
    """Show what dropping each term would cost, as R's `drop1`.

    Parameters
    ----------
    fit
        A fit or a collection. Every smaller model uses the same rows as the full one.
    scope
        The terms to drop, as labels or as a formula like `"~ a + b"`. By default, those that no
        interaction contains.
    test
        "F" or "Chisq" (also called "LRT"). As in R, there is none by default.
    k
        AIC's penalty for each coefficient. The log of the number of rows gives BIC.

    Returns
    -------
    Anova
        The first row, `<none>`, is the full model. As in R, the AIC of a linear model leaves out
        a constant that `glance` includes.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> drop1(lm("mpg ~ wt + hp", datasets.mtcars())).tidy().round(1)
         term   df  sumsq    rss   AIC
    0  <none>  NaN    NaN  195.0  63.8
    1      wt  1.0  252.6  447.7  88.4
    2      hp  1.0   83.3  278.3  73.2
    """
    batch = batch_of(fit, "drop1")
    if scope is None:
        terms: Any = np.flatnonzero(~containing(batch)[1:].any(axis=1)) + 1
    else:
        terms = find_terms(batch, scope, "scope")
    loss, df = losses(batch, terms)
    columns = {"term": labels("<none>", *batch.design.term_labels)[np.append(0, terms)]}
    columns |= single_changes(batch, loss, df, read_test(test), k)
    return Anova.of(
        batch, f"Single term deletions: {batch.formula}", columns, True, (), fit_of(batch)
    )


def single_changes(batch: Batch, rise: Floats, df: Any, test: str | None, k: float) -> Cells:
    """Tabulate the model, and then others whose deviance and residual df are higher by these."""
    if not isinstance(k, Real):
        raise TypeError(f"`k` must be a number, such as 2, not {k!r}.")
    rise, df = with_first(0.0, rise), with_first(0, df)
    deviance, ratio = batch.deviance[:, None] + rise, batch.likelihood_ratio(rise)
    columns = {"df": _blank_first(np.abs(df))}
    if batch.is_least_squares:
        columns |= {"sumsq": _blank_first(np.abs(rise)), "rss": deviance}
    else:
        columns["deviance"] = deviance
    information = batch.information(k)
    if batch.unfitted.all() or not np.isnan(information).all():  # A quasi family has none.
        columns["AIC"] = information[:, None] + ratio - k * df
    if test == "F":
        batch.check_f_test()
        # The larger of the two models gives the dispersion.
        df_larger = batch.df_residual[:, None] + np.minimum(df, 0)
        dispersion = np.where(df < 0, deviance, batch.deviance[:, None]) / df_larger
        columns |= deviance_test("F", rise, df, dispersion, df_larger)
    elif test == "Chisq":
        if not batch.is_least_squares:
            name = "LRT" if (batch.dispersion == 1).all() else "scaled.dev."
            columns[name] = _blank_first(np.abs(ratio))
        columns["p.value"] = chi_squared_p(np.abs(ratio), np.abs(df))
    return columns


def _blank_first(values: Any) -> Floats:
    return with_first(np.nan, values[:, 1:])
