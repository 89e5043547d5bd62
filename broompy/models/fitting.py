"""`lm` and `glm`."""

import functools
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from broompy.arguments import check_choice, listing, strict
from broompy.models.batch import Batch
from broompy.models.collections import FitCollection
from broompy.models.fits import as_fit
from broompy.models.generalized import GeneralizedBatch
from broompy.models.intake import make_sample
from broompy.models.linear import LinearBatch
from broompy.models.responses import family_response, numeric_response
from broompy.numerics.families import FAMILIES, Family
from broompy.numerics.irls import Control
from broompy.numerics.links import LINKS


@strict
def lm(
    formula: Any,
    data: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    tol: float = 1e-7,
) -> Any:
    """Fit a linear model, as R's `lm`. Rows with missing values are dropped.

    Parameters
    ----------
    formula, data
        An R formula and a table, in either order. The table is a pandas DataFrame, anything
        that exports Arrow, a `pyarrow.dataset` or a Dask DataFrame. A groupby gives one fit
        per group.
    weights, offset
        A column name, an expression such as `"1 / x"`, or one value per row.
    contrasts
        Maps a factor to "treatment", "sum", "helmert" or "poly".
    env
        Further values and functions that the formula may name.
    tol
        A column is aliased if less than this share of it lies outside the earlier columns.

    Returns
    -------
    LinearFit, or FitCollection for a groupby.

    Examples
    --------
    >>> from broompy import datasets
    >>> lm("mpg ~ wt", datasets.mtcars()).params.round(3).to_dict()
    {'(Intercept)': 37.285, 'wt': -5.344}
    """
    if not isinstance(tol, Real) or not 0 <= tol < 1:
        raise ValueError(f"`tol` must be a small number, such as 1e-7, not {tol!r}.")
    options = {"weights": weights, "offset": offset, "contrasts": contrasts, "env": env}
    return _finished(LinearBatch.fit(make_sample(formula, data, numeric_response, **options), tol))


@strict
def glm(
    formula: Any,
    data: Any = None,
    *,
    family: str = "gaussian",
    link: str | None = None,
    weights: Any = None,
    offset: Any = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    start: Any = None,
    epsilon: float = 1e-8,
    maxit: int = 25,
) -> Any:
    """Fit a generalised linear model, as R's `glm` and `MASS::glm.nb`.

    Parameters
    ----------
    formula, data, weights, offset, contrasts, env
        As for `lm`. A binomial response is 0/1, bool, a factor or text (whose first level is
        the failure), a proportion with `weights`, or `cbind(successes, failures)`.
    family
        "gaussian", "binomial", "poisson", "gamma", "inverse_gaussian", "quasibinomial",
        "quasipoisson" or "negative_binomial".
    link
        One of the family's links, by R's name. The default is R's.
    start, epsilon, maxit
        Starting coefficients, and R's stopping rule.

    Returns
    -------
    GeneralizedFit, or FitCollection for a groupby.

    Examples
    --------
    >>> from broompy import datasets
    >>> glm("am ~ wt", datasets.mtcars(), family="binomial").params.round(3).to_dict()
    {'(Intercept)': 12.04, 'wt': -4.024}
    """
    chosen = _family(family, link)
    if not (
        isinstance(maxit, Integral) and maxit > 0 and isinstance(epsilon, Real) and epsilon > 0
    ):
        raise ValueError(
            "`maxit` must be a positive whole number, and `epsilon` a positive number."
        )
    options = {"weights": weights, "offset": offset, "contrasts": contrasts, "env": env}
    sample = make_sample(formula, data, functools.partial(family_response, chosen), **options)
    if start is not None:
        start = np.asarray(start, dtype=float)
        if start.shape != (sample.design.width,) or not np.isfinite(start).all():
            terms = listing(sample.design.names[0], most=10)
            raise ValueError(f"`start` needs one finite number for each of {terms}.")
    return _finished(GeneralizedBatch.fit(sample, chosen, Control(epsilon, maxit), start))


def _family(name: Any, link: str | None) -> Family:
    """R's own spellings, `Gamma` and `inverse.gaussian`, are accepted too."""
    spelt = name.lower().replace(".", "_") if isinstance(name, str) else name
    family = FAMILIES[check_choice("family", spelt, FAMILIES)]
    return family(LINKS[check_choice("link", link or family.links[0], family.links)])


def _finished(batch: Batch) -> Any:
    batch.report()
    return as_fit(batch) if batch.sample.keys is None else FitCollection(batch)
