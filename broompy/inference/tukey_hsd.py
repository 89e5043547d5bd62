"""`tukey_hsd`: every difference between the levels of a factor."""

import functools
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from broompy.arguments import check_level, listing, strict
from broompy.conditions import FormulaWarning, quietly, warn
from broompy.frames.levels import level_label
from broompy.frames.typing import Floats
from broompy.inference.results import Cells, ResultTable
from broompy.inference.submodels import batch_of, containing, find_terms
from broompy.models.batch import Batch
from broompy.models.lm import LinearBatch
from broompy.numerics.products import product
from broompy.numerics.studentized_range import range_p, range_quantile
from broompy.numerics.tiles import Tile, Tiles

MOST_COMPARISONS = 5_000_000


@strict
@quietly
def tukey_hsd(
    fit: object,
    which: str | Iterable[str] | None = None,
    *,
    conf_level: float = 0.95,
    ordered: bool = False,
) -> ResultTable:
    """Compare all pairs of levels with Tukey's adjustment, as R's `TukeyHSD(aov(...))`.

    Parameters
    ----------
    fit
        A linear model, or a collection of them. As in R, a term's means are adjusted for the
        terms before it only, so in an unbalanced design the order of the terms matters.
        Unlike in R, weights count in the means and in their errors.
    which
        The terms to compare. By default, all that consist of factors.
    conf_level
        The joint confidence level of each term's intervals.
    ordered
        Whether to sort the levels by their means, which makes every difference positive.

    Returns
    -------
    ResultTable
        `tidy` gives a row per pair, with NaN where a combination of levels has no rows.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> pairs = tukey_hsd(lm("mpg ~ factor(cyl)", datasets.mtcars())).tidy()
    >>> pairs[["contrast", "estimate", "adj.p.value"]].round(4)
      contrast  estimate  adj.p.value
    0      6-4   -6.9208       0.0003
    1      8-4  -11.5636       0.0000
    2      8-6   -4.6429       0.0112
    """
    batch, level = batch_of(fit, "tukey_hsd", LinearBatch), check_level(conf_level)
    factors = _factor_terms(batch, which)
    tables = [
        _comparisons(batch, term, factors[term], means, weights, level, ordered)
        for term, (means, weights) in zip(factors, _cell_means(batch, factors), strict=True)
    ]
    columns = {name: np.hstack([table[name] for table in tables]) for name in tables[0]}
    shown = columns.pop("shown")
    title = f"Tukey's comparisons of means: {batch.formula}"
    note = f"The intervals of each term hold jointly with {100 * level:g}% confidence."
    return ResultTable.of(batch, title, columns, shown, notes=[note])


def _factor_terms(batch: Batch, which: Any) -> dict[int, dict[str, int]]:
    """Map each term to compare to its factors, each with the most levels that a group has."""
    design = batch.design
    factors = {
        term: {name: max(int(design.levels[name].counts.max()), 1) for name, _ in parts}
        for term, parts in enumerate(design.parts, start=1)
        if all(name in design.levels for name, _ in parts)
    }
    chosen = list(factors) if which is None else find_terms(batch, which, "which").tolist()
    numeric = [design.term_labels[term - 1] for term in chosen if term not in factors]
    if numeric or not chosen:
        raise ValueError(
            f"`tukey_hsd` compares the levels of factors, and there are none to compare in "
            f"{listing(numeric or [batch.formula])}. For numeric codes, write `factor(x)`."
        )
    if covariates := [name for name in design.predictors if name not in design.levels]:
        warn(
            f"As in R, the means are not compared at equal values of {listing(covariates)}, so "
            "they are not adjusted differences. The coefficients from `tidy(fit)` are.",
            FormulaWarning,
        )
    cells = [math.prod(factors[term].values()) for term in chosen]
    if (pairs := len(batch.nobs) * sum(n * (n - 1) // 2 for n in cells)) > MOST_COMPARISONS:
        raise ValueError(
            f"That is {pairs:,} comparisons, and the limit is {MOST_COMPARISONS:,}. "
            "Choose terms with `which`, or merge levels."
        )
    return {term: factors[term] for term in chosen}


def _cell_means(batch: Batch, factors: dict[int, dict[str, int]]) -> list[tuple[Floats, Floats]]:
    """Return each term's means and total weights, shaped (problems, cells), in one pass.

    R averages the part of the fitted values that is due to the term and to those inside it.
    """
    terms = np.array(list(factors))
    inside = containing(batch).T[terms]
    inside[np.arange(len(terms)), terms] = True
    solution = batch.solution
    effects = solution.effects[:, None] * inside[:, batch.assign]
    coefficients = effects @ solution.root.swapaxes(1, 2)
    sizes = [math.prod(counts.values()) for counts in factors.values()]
    names = {name for counts in factors.values() for name in counts}

    def cell_sums(tile: Tile) -> Floats:
        parts, sums, count = product(coefficients[tile.items], tile.x), [], len(tile.items)
        for part, counts, size in zip(parts.swapaxes(0, 1), factors.values(), sizes, strict=True):
            cells: Any = np.arange(count)[:, None]
            for name in reversed(counts):
                cells = cells * counts[name] + tile.extra[f"rank of {name}"]
            for values in (part if tile.mass is None else part * tile.mass, tile.mass):
                flat = None if values is None else values.ravel()
                sums.append(np.bincount(cells.ravel(), flat, count * size).reshape(count, size))
        return np.hstack(sums)

    def summarise(tiles: Tiles) -> Floats:
        predictors: Any = tiles.predictors
        ranks = {f"rank of {name}": predictors.arrays[name] for name in names}
        return Tiles(predictors, tiles.vectors | ranks, tiles.layout).sum(cell_sums)

    totals: Any = batch.sample.rows.reduce(summarise, operator.add)
    sums = np.hsplit(totals, np.repeat(sizes, 2).cumsum()[:-1])
    return [(total / weight, weight) for total, weight in zip(sums[::2], sums[1::2], strict=True)]


def _cell_names(batch: Batch, counts: dict[str, int]) -> tuple[Any, Any]:
    """Return each cell's name, and whether its group has those levels. The first varies fastest."""
    ranks = np.unravel_index(np.arange(math.prod(counts.values())), [*counts.values()], order="F")
    names, exists = [], np.ones((1, 1), bool)
    for name, own in zip(counts, ranks, strict=True):
        table = batch.design.levels[name]
        levels = table.by_group()[:, own]
        names.append(np.array([*map(level_label, table.levels), ""], dtype=object)[levels])
        exists = exists & (levels >= 0)
    return functools.reduce(lambda first, second: first + ":" + second, names), exists


def _comparisons(
    batch: Batch,
    term: int,
    counts: dict[str, int],
    means: Floats,
    weights: Floats,
    level: float,
    ordered: bool,
) -> Cells:
    names, exists = (np.broadcast_to(v, means.shape) for v in _cell_names(batch, counts))
    if ordered:
        order = np.argsort(means, axis=1, kind="stable")
        names, exists, means, weights = (
            np.take_along_axis(values, order, axis=1) for values in (names, exists, means, weights)
        )
    earlier, later = np.triu_indices(means.shape[1], 1)
    estimate = means[:, later] - means[:, earlier]
    variance = batch.dispersion[:, None] / 2 / weights
    error = np.sqrt(variance[:, later] + variance[:, earlier])
    size, df = exists.sum(axis=1), batch.df_test
    margin = range_quantile(level, size, df)[:, None] * error
    # R leaves out a term that adds nothing to those before it.
    is_estimated = batch.solution.kept[:, batch.assign == term].any(axis=1, keepdims=True)
    return {
        "term": np.full(estimate.shape, batch.design.term_labels[term - 1], dtype=object),
        "contrast": names[:, later] + "-" + names[:, earlier],
        "null.value": np.zeros_like(estimate),
        "estimate": estimate,
        "conf.low": estimate - margin,
        "conf.high": estimate + margin,
        "adj.p.value": range_p(np.abs(estimate) / error, size[:, None], df[:, None]),
        "shown": exists[:, later] & exists[:, earlier] & is_estimated,
    }
