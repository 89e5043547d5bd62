"""Predict all folds of a linear or generalised linear model at once, where that is exact.

The folds must share one design: nothing may be learned from the rows that would change a
prediction. A fold with any doubt about it is left to be refitted on its own.
"""

from typing import Any

import numpy as np

from broompy.conditions import collected_warnings, quietly
from broompy.formula.design import Design, encode
from broompy.formula.learning import ColumnKind
from broompy.formula.syntax import Call, names_in, walk
from broompy.frames.tables import spread_rows, table
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.base import Request
from broompy.models.batch import MeanBatch
from broompy.models.binding import Binding
from broompy.models.lm import LinearBatch
from broompy.models.responses import with_classes
from broompy.models.sample import MOST_GROUP_CELLS
from broompy.numerics.least_squares import condition, solve
from broompy.numerics.tiles import Layout, Tile, Tiles, without_offset
from broompy.numerics.triangle import Problem, triangulate, upper_factor
from broompy.resampling.drawn import Overlapping
from broompy.resampling.learners import PREDICTION, Predictions, Updater
from broompy.resampling.splits import Folds

# These learn only which levels there are.
_FACTORS = {"factor", "as.factor", "ordered", "relevel", "fct_relevel", "C"}
# Beside an intercept, these span the same columns whatever they learn.
_SAME_SPAN = {"poly", "scale"}
# Beyond this magnification of rounding, a fold needs the refinement that a fit of its own has.
MOST_MAGNIFICATION = 1e5


@quietly
def predict_folds(learner: Updater, folds: Folds) -> tuple[Predictions, Booleans] | None:
    """Return predictions for the folds' test rows in turn, and which folds they are right for."""
    model = learner.fit._model
    if not isinstance(model, MeanBatch) or not _is_learned_alike(model.design):
        return None
    with collected_warnings():
        try:
            model = learner.on_all_rows()._model
            new = model.sample.new_rows(new_levels="nan")(learner.frame)
        except ValueError:
            return None
    training, rows = model.sample.in_memory("This"), folds._held_out[0]
    by_formula = folds._leaves_one_out and isinstance(model, LinearBatch)
    is_too_many = len(folds) * (model.design.width + 1) ** 2 > MOST_GROUP_CELLS // 8
    if model.aliased.any() or (is_too_many and not by_formula):
        return None
    if by_formula:
        linear, is_sound = _without_each_row(model, training, new)
        linear, is_sound = linear[rows], is_sound[rows]
    else:
        layout = _test_layout(training, folds)
        if isinstance(model, LinearBatch):
            coefficients, is_sound = _merged(model, training.tiles.with_layout(layout), folds)
        else:
            coefficients, is_sound = _refitted(model, layout, folds)
        linear = _on_test_rows(new, coefficients, folds)
    is_sound &= _has_every_level(model.design, training, folds)
    means = model.link.inverse(linear)[0]
    if learner.truth is None or not learner.truth.has_classes:
        return {PREDICTION: means}, is_sound
    return with_classes(model.sample, lambda _: {".fitted": means})(None), is_sound


def _is_learned_alike(design: Design) -> bool:
    """Whether all training rows that have every level give the same model's predictions."""
    if any(map(callable, design.env.values())):
        return False
    learning = {
        label for (label, _), fact in design.facts.items() if not isinstance(fact, ColumnKind)
    }
    crossed = {
        design.terms.variables[position].label
        for term in design.terms.terms
        for position in term.variables
        if len(term.variables) > 1
    }
    for label in learning & {*design.variables, *(v.label for v in design.variables.values())}:
        if label not in design.variables:
            return False
        node = design.variables[label].node
        calls = [part for part in walk(node) if isinstance(part, Call) and part.function != "c"]
        function = calls[0].function if len(calls) == 1 and calls[0] is node else None
        is_alone = design.has_intercept and label in design.predictors and label not in crossed
        has_constant_options = not any(map(names_in, node.children[1:]))
        is_same_span = function in _SAME_SPAN and is_alone and has_constant_options
        if not (function in _FACTORS or is_same_span):
            return False
    return True


def _test_layout(binding: Binding, folds: Folds) -> Layout:
    """Make each fold's complete test rows a problem. `places` says that they interleave."""
    (rows, owners), complete = folds._held_out, binding.model_frame.complete
    usable = slice(None) if complete is None else complete[rows]
    sizes = np.bincount(owners[usable], minlength=len(folds))
    return Layout(sizes.cumsum() - sizes, sizes, rows[usable], places=np.arange(sizes.sum()))


def _merged(model: LinearBatch, tests: Tiles, folds: Folds) -> tuple[Floats, Booleans]:
    """A fold's training factor merges the factors of the folds before it and after it."""

    def pose(tile: Tile) -> Problem:
        return Problem(without_offset(tile), tile.mass, tile.count()[:, None])

    own = triangulate(tests, pose).r
    by_fold = own.reshape(-1, folds._per_repeat, *own.shape[1:]).swapaxes(0, 1)
    from_both_ends = np.stack([by_fold, by_fold[::-1]], axis=1)
    running = np.zeros_like(from_both_ends)
    for fold, factors in enumerate(from_both_ends[:-1]):
        running[fold + 1] = upper_factor(np.concatenate([running[fold], factors], axis=-2))
    r = upper_factor(np.concatenate([running[:, 0], running[::-1, 1]], axis=-2))
    r = r.swapaxes(0, 1).reshape(own.shape)
    solution = solve(r, model.tol)
    is_sound = solution.kept.all(axis=1) & (condition(r, solution) < MOST_MAGNIFICATION)
    return solution.coefficients, is_sound


def _refitted(model: MeanBatch, tests: Layout, folds: Folds) -> tuple[Floats, Booleans]:
    """With a repeat's test rows written out twice, a fold's training rows follow its own."""
    order: Any = tests.order
    count = len(order) // len(folds._holders)
    twice = np.tile(order.reshape(-1, count), 2).ravel()
    starts = tests.starts + tests.sizes + np.arange(len(folds)) // folds._per_repeat * count
    layout = Layout(starts, count - tests.sizes, twice)
    batch = model.refit(
        Overlapping.of(model.sample, table({"fold": range(len(folds))}), layout=layout)
    )
    return batch.solution.coefficients, ~np.any([t.where for t in batch.troubles()], axis=0)


def _on_test_rows(new: Binding, coefficients: Floats, folds: Folds) -> Floats:
    tests = new.tiles.with_layout(_test_layout(new, folds))
    found = tests.collect(lambda tile: {PREDICTION: tile.linear_predictor(coefficients)})
    rows, complete = folds._held_out[0], new.model_frame.complete
    if complete is not None:
        found = spread_rows(found, np.flatnonzero(complete[rows]), len(rows))
    return found[PREDICTION]


def _without_each_row(
    model: LinearBatch, training: Binding, new: Binding
) -> tuple[Floats, Booleans]:
    """Leaving a row out moves its prediction by its residual times h / (1 - h)."""
    linear = new.on_all_rows(model.predictor(Request(False, False))(new))[".fitted"]
    found = training.on_all_rows(model.predictor(Request(True))(training))
    hat, residual = np.nan_to_num(found[".hat"]), np.nan_to_num(found[".resid"])
    return linear - residual * hat / (1 - hat), (1 - hat) * MOST_MAGNIFICATION > 1


def _has_every_level(design: Design, training: Binding, folds: Folds) -> Booleans:
    """A level whose rows are all in one fold is missing from that fold's training rows."""
    evaluated = training.model_frame
    has_all = np.ones((len(folds._holders), folds._per_repeat), bool)
    for name in design.levels:
        ranks: Integers = evaluated.on_kept_rows(encode(design, evaluated, name))
        for own, holders in zip(has_all, evaluated.on_kept_rows(folds._holders), strict=True):
            one_holder = np.zeros(ranks.max() + 1, holders.dtype)
            one_holder[ranks] = holders
            elsewhere = np.bincount(ranks, holders != one_holder[ranks])
            own[one_holder[elsewhere == 0]] = False
    return has_all.ravel()
