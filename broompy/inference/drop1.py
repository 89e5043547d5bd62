"""`drop1`: the model without each term in turn."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from broompy.arguments import strict
from broompy.conditions import quietly
from broompy.frames.typing import Floats
from broompy.inference.comparable import kind_of
from broompy.inference.deviance_tests import (
    check_f_test,
    deviance_test,
    has_fixed_dispersion,
    read_test,
)
from broompy.inference.results import Anova, Columns, fit_of, formula_of, labels, with_first
from broompy.inference.submodels import containing, find_terms, losses
from broompy.models.adoption import batch_of
from broompy.models.batch import Batch
from broompy.numerics.distributions import chi_squared_p


@strict
@quietly
def drop1(
    fit: Any, scope: str | Iterable[str] | None = None, *, test: str | None = None, k: float = 2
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
    batch, test = batch_of(fit, "drop1"), read_test(test)
    if not isinstance(k, Real):
        raise TypeError(f"`k` must be a number, such as 2, not {k!r}.")
    if scope is None:
        terms = np.flatnonzero(~containing(batch)[1:].any(axis=1)) + 1
    else:
        terms = find_terms(batch, scope, "scope")
    loss, df = losses(batch, terms)
    loss, df = with_first(0.0, loss), with_first(0, df)
    columns = {
        "term": labels("<none>", *batch.design.term_labels)[np.append(0, terms)],
        "df": _blank_first(df),
        **_fit_without(batch, loss, df, k),
    }
    if test == "F":
        check_f_test(batch)
        dispersion = batch.deviance / batch.df_residual
        columns |= deviance_test("F", loss, df, dispersion, batch.df_residual)
    elif test == "Chisq":
        ratio = _likelihood_ratio(batch, loss)
        if kind_of(batch) != "linear":
            columns["LRT" if has_fixed_dispersion(batch) else "scaled.dev."] = _blank_first(ratio)
        columns["p.value"] = chi_squared_p(ratio, df)
    title = f"Single term deletions: {formula_of(batch)}"
    return Anova.of(batch, title, columns, models=fit_of(batch))


def _blank_first(values: Any) -> Floats:
    return with_first(np.nan, values[:, 1:])


def _likelihood_ratio(batch: Batch, loss: Floats) -> Floats:
    """Only a Gaussian model estimates its dispersion again for each submodel."""
    if kind_of(batch) in ("linear", "gaussian"):
        return np.log1p(loss / batch.deviance[:, None]) * batch.nobs[:, None]
    return loss / batch.dispersion[:, None]


def _fit_without(batch: Batch, loss: Floats, df: Any, k: float) -> Columns:
    deviance, rank = batch.deviance[:, None] + loss, batch.solution.rank
    change = _likelihood_ratio(batch, loss) - k * df
    if kind_of(batch) == "linear":
        aic = batch.nobs * np.log(batch.deviance / batch.nobs) + k * rank
        return {"sumsq": _blank_first(loss), "rss": deviance, "AIC": aic[:, None] + change}
    if kind_of(batch).startswith("quasi"):
        return {"deviance": deviance}
    # Theta is held fixed here, and R doesn't count it.
    aic = batch.aic + (k - 2) * rank - 2 * (kind_of(batch) == "negative_binomial")
    return {"deviance": deviance, "AIC": aic[:, None] + change}
