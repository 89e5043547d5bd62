"""`empirical_logits`: the log odds of an event in bins of a predictor, with no model."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_count, check_level, strict
from broompy.conditions import FormulaError
from broompy.formula.values import Matrix
from broompy.frames.align import at_rows
from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.groups import group_by_columns, with_keys
from broompy.frames.typing import ColumnLike, Floats, FrameLike, Grouped, Integers
from broompy.models.fitting import make_sample
from broompy.models.glm import read_family
from broompy.models.responses import family_response
from broompy.models.sample import members_of
from broompy.numerics.bins import quantile_bins
from broompy.numerics.distributions import critical_value


@strict
def empirical_logits(
    formula: str | FrameLike | Grouped,
    data: FrameLike | Grouped | str | None = None,
    *,
    bins: int | Sequence[float] = 10,
    weights: str | ColumnLike | None = None,
    conf_level: float = 0.95,
) -> pd.DataFrame:
    """Return the log odds of an event in each bin of a predictor, or at each of its levels.

    Parameters
    ----------
    formula, data, weights
        As for a binomial `glm`. The first predictor is binned, within each combination of any
        others and each group of a groupby.
    bins
        How many bins of about equal count, or their edges. Bins are closed on the right.

    Returns
    -------
    DataFrame
        The predictor's mean with `x.min` and `x.max`, `n`, `n.event` and their `proportion`. The
        `estimate` is the log odds after adding half an event and half a non-event, with its
        `std.error`, `conf.low` and `conf.high`.

    Examples
    --------
    >>> from broompy import datasets
    >>> empirical_logits("am ~ wt", datasets.mtcars(), bins=2).iloc[:, :7].round(2)
         wt  x.min  x.max   n  n.event  proportion  estimate
    0  2.49   1.51   3.22  16       12        0.75      1.02
    1  3.95   3.44   5.42  16        1        0.06     -2.34
    """
    critical = critical_value(check_level(conf_level), np.inf)
    read = functools.partial(family_response, read_family("quasibinomial", None))
    sample = make_sample(formula, data, read, weights=weights)
    sample.report()
    binding, design = sample.in_memory("`empirical_logits`"), sample.design
    values = binding.model_frame.values
    if not design.predictors or any(isinstance(values[n], Matrix) for n in design.predictors):
        raise FormulaError("The formula needs a predictor of one column to bin, as in `y ~ x`.")
    shares, trials = binding.vector("y"), binding.vector("weights")
    trials = np.ones(len(shares)) if trials is None else trials
    counts = np.array([trials, shares * trials])
    if not np.allclose(counts, counts.round()):
        raise ValueError(
            "Empirical logits need whole numbers of events and trials. For a proportion, give its "
            "trials as `weights=`."
        )
    shown, used = binding.model_columns(), np.flatnonzero(trials > 0)
    names = [design.variables[name].column_name for name in design.predictors]
    x, *others = (pd.Series(shown[name], name=name).take(used) for name in names)
    if sample.keys is not None:
        owners = at_rows(binding.codes, binding.kept)[used]
        others = [
            key.take(owners) for name, key in sample.keys.items() if name not in names
        ] + others
    keys = [key.reset_index(drop=True).rename(at) for at, key in enumerate(others)]
    counts, labels = counts.round()[:, used], [*(key.name for key in others), x.name]

    is_binned = kind_of(x) == "number"
    if is_binned:
        numbers = as_numbers(x, x.name)
        x = pd.Series(_bins_within(keys, numbers, counts[0], bins))
    elif kind_of(x) in ("date", "duration"):
        raise TypeError(f"`{x.name}` is not a number. Make it one first, such as a count of days.")
    cells = group_by_columns([*keys, x.reset_index(drop=True).rename(len(keys))], dropna=False)
    sizes, events = (np.bincount(cells.codes, own) for own in counts)
    leading, columns = cells.keys.set_axis(labels, axis=1), {}
    if is_binned:
        leading[labels[-1]] = np.bincount(cells.codes, numbers * counts[0]) / sizes
        ends = pd.Series(numbers).groupby(cells.codes)
        columns = {"x.min": ends.min().to_numpy(), "x.max": ends.max().to_numpy()}
    hits, misses = events + 0.5, sizes - events + 0.5
    logits, errors = np.log(hits / misses), np.sqrt(1 / hits + 1 / misses)
    columns |= {"n": sizes.astype(int), "n.event": events.astype(int), "proportion": events / sizes}
    columns |= {"estimate": logits, "std.error": errors}
    columns |= {"conf.low": logits - critical * errors, "conf.high": logits + critical * errors}
    return with_keys(leading, np.arange(len(cells)), columns)


def _bins_within(keys: list[pd.Series], x: Floats, counts: Floats, bins: Any) -> Integers:
    if np.ndim(bins):
        edges = np.asarray(bins, float)
        if not (
            len(edges) > 1
            and (np.diff(edges) > 0).all()
            and edges[0] <= x.min()
            and x.max() <= edges[-1]
        ):
            raise ValueError(
                f"The edges in `bins` must rise, and cover {x.min():g} to {x.max():g}."
            )
        return np.searchsorted(edges[1:], x)
    groups = group_by_columns(keys, dropna=False).codes if keys else np.zeros(len(x), np.intp)
    codes, count = np.empty(len(x), np.intp), check_count("bins", bins)
    for rows in members_of(groups, groups.max() + 1):
        codes[rows] = quantile_bins(x[rows], counts[rows], count)
    return codes
