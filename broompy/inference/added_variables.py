"""The residuals behind an added-variable plot, as `car::avPlot` makes them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from broompy.frames.typing import Floats
from broompy.models.base import Model
from broompy.models.batch import MeanBatch
from broompy.models.glm_batch import GeneralizedBatch
from broompy.models.lm import LinearBatch
from broompy.numerics.irls import fit_irls


class AddedVariable(NamedTuple):
    """A column and the response, each less what the other columns explain, on the weighted rows.

    `line` has the ends of their least-squares line, and `sway` is each row's pull on its slope.
    """

    x: Floats
    y: Floats
    index: pd.Index
    line: Floats
    sway: Floats


@functools.singledispatch
def added_variable(model: Model) -> Callable[[int], AddedVariable]:
    """Return a function of the position of a column whose coefficient was estimated."""
    raise TypeError(
        f"Added-variable plots are for linear models and GLMs, and this one is {model.kind}. "
        "Try `diagnostics` or `coefficients`."
    )


@added_variable.register
def _of_linear(model: LinearBatch) -> Callable[[int], AddedVariable]:
    binding, residuals = model.sample.in_memory("`added_variables`"), model.residuals()
    left = binding.tiles.collect(residuals)["response"]
    weights = binding.vector("weights")
    freed = _freeing(model)

    def of_column(column: int) -> AddedVariable:
        x = freed(column)
        return _with_line(x, left + model.estimates[0, column] * x, weights, binding.index)

    return of_column


@added_variable.register
def _of_generalized(model: GeneralizedBatch) -> Callable[[int], AddedVariable]:
    """Wang's (1985) plot has the Pearson residuals of the model without the column."""
    binding, working = model.sample.in_memory("`added_variables`"), model.working()
    weights = binding.tiles.collect(lambda tile: {"weights": working(tile)[1]})["weights"]
    freed = _freeing(model)

    def of_column(column: int) -> AddedVariable:
        free = np.isfinite(model.estimates) & (np.arange(model.design.width) != column)
        rest = fit_irls(model.sample.rows, model.family, model.control, free=free)
        if not rest.converged.all():
            raise ValueError(
                f"The model without `{model.names[0][column]}` did not converge. Raise `maxit`, "
                "or leave that one out of `terms`."
            )
        smaller = model.of(model.sample, model.family, model.control, rest, model.theta)
        y = binding.tiles.collect(smaller.residuals())["pearson"]
        return _with_line(freed(column), y, weights, binding.index)

    return of_column


def _freeing(model: MeanBatch) -> Callable[[int], Floats]:
    """Column j of the inverse cross-product, scaled to 1 at j, takes the others out of column j."""
    matrix = model.sample.in_memory("`added_variables`").matrix()
    root = np.nan_to_num(model.solution.root[0])
    return lambda column: matrix @ (root @ root[column]) / (root[column] @ root[column])


def _with_line(x: Floats, y: Floats, weights: Floats | None, index: pd.Index) -> AddedVariable:
    weights = np.ones(len(x)) if weights is None else weights
    x, y, weights, index = (values[weights > 0] for values in (x, y, weights, index))
    middle = np.average([x, y], axis=1, weights=weights)
    across, up = x - middle[0], y - middle[1]
    slope = (weights * across) @ up / ((weights * across) @ across or 1)
    ends = np.array([across.min(), across.max()])
    line = middle[:, None] + [ends, slope * ends]
    return AddedVariable(x, y, index, line, np.abs(weights * across * (up - slope * across)))
