"""`bptest`: Breusch and Pagan's test for unequal variances."""

from typing import Any, overload

import numpy as np

from broompy.arguments import strict
from broompy.classical.result import HypothesisTest
from broompy.conditions import collected_warnings, quietly
from broompy.frames.typing import Floats
from broompy.inference.combinations import for_each_fit
from broompy.inference.submodels import batch_of
from broompy.models.lm import LinearBatch
from broompy.models.verbs import as_fit
from broompy.numerics.distributions import chi_squared_p
from broompy.numerics.least_squares import solve
from broompy.numerics.tiles import Rows, Tile, Tiles
from broompy.numerics.triangle import Problem, triangulate
from broompy.results import Collection, Looped


@overload
def bptest(  # type: ignore[overload-overlap]
    fit: Collection[Any], varformula: str | None = None, *, studentize: bool = ...
) -> Looped[HypothesisTest]: ...
@overload
def bptest(
    fit: object, varformula: str | None = None, *, studentize: bool = ...
) -> HypothesisTest: ...
@strict
@quietly
def bptest(
    fit: object, varformula: str | None = None, *, studentize: bool = True
) -> HypothesisTest | Looped[HypothesisTest]:
    """Test whether a linear model's error variance depends on its predictors, as `lmtest::bptest`.

    Parameters
    ----------
    fit
        A linear model, or a collection of them.
    varformula
        Other terms for the variance, such as `"~ x + I(x^2)"`.
    studentize
        Koenker's version, which doesn't need normal errors.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> round(bptest(lm("mpg ~ wt + hp", datasets.mtcars())).p_value, 3)
    0.644
    """
    if isinstance(fit, Collection):
        return for_each_fit(Looped, fit, bptest, varformula, studentize=studentize)
    batch = batch_of(fit, "bptest", LinearBatch)
    if not batch.deviance[0]:
        raise ValueError("The fit is perfect, so it has no error variance to test.")
    rows, coefficients = batch.sample.rows, batch.solution.coefficients
    if varformula is not None:
        rows = _on_other_terms(fit, batch, varformula)
        coefficients = np.zeros((1, rows.width))
    variance = batch.deviance[0] / batch.nobs[0]

    def pose(tile: Tile) -> Problem:
        excess: Floats = (tile.y - tile.linear_predictor(coefficients)) ** 2 / variance - 1
        return Problem(excess, tile.mass, (excess**2).sum(axis=1, keepdims=True))

    triangle = triangulate(rows, pose)
    solution = solve(triangle.r, batch.tol)
    if (df := int(solution.rank[0]) - 1) < 1:
        raise ValueError("`bptest` needs an intercept and a predictor. Name some in `varformula`.")
    scale = batch.nobs[0] / triangle.totals[0, 0] if studentize else 0.5
    statistic = float(scale * (solution.effects**2).sum())
    return HypothesisTest(
        f"{'studentized ' * studentize}Breusch-Pagan test",
        batch.formula,
        float(chi_squared_p(statistic, df)),
        statistic,
        "BP",
        df,
    )


def _on_other_terms(fit: object, batch: LinearBatch, formula: str) -> Rows:
    """Return the other terms' columns on the fit's rows, with its residuals as the response."""
    binding, own = batch.sample.in_memory("`varformula`"), as_fit(fit, "bptest")
    with collected_warnings():
        other: Any = batch_of(
            own.update(f"~ {formula.split('~')[-1]}", subset=binding.kept), "bptest"
        )
    if other.sample.sizes[0] < batch.sample.sizes[0]:
        raise ValueError(
            "`varformula` has missing values on the fit's rows: "
            f"{other.sample.dropped.by_variable(other.design)}. Fit without those rows."
        )
    residuals = np.zeros(len(binding.frame))
    residuals[slice(None) if binding.kept is None else binding.kept] = own.resid  # type: ignore[attr-defined]
    tiles = other.sample.rows
    return Tiles(tiles.predictors, tiles.vectors | {"y": residuals, "offset": None}, tiles.layout)
