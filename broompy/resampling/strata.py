"""Turn a column into strata, by rsample's rules and with its draws."""

from numbers import Real

import numpy as np
import pandas as pd

from broompy.arguments import check_count, plural
from broompy.conditions import DataWarning, quietly, warn
from broompy.formula.learning import Scope
from broompy.frames.columns import as_factor, as_numbers, kind_of
from broompy.frames.levels import level_label, sort_key
from broompy.frames.typing import Integers
from broompy.numerics.random_stream import RStream

# Numbers with no more distinct values than this are labels.
FEW_VALUES = 5
LEAST_ROWS_PER_QUANTILE = 20


@quietly
def make_strata(values: pd.Series, breaks: int, pool: float, stream: RStream) -> Integers:
    """Number each row's stratum: its label, or its quantile among `breaks`."""
    check_count("breaks", breaks, 2)
    if kind_of(values) in ("text", "factor") or values.nunique() <= FEW_VALUES:
        return labelled_strata(values, pool, stream)
    numbers = as_numbers(values, values.name)
    if (count := min(breaks, len(numbers) // LEAST_ROWS_PER_QUANTILE)) < 2:
        return _unstratified(values, f"its quantiles need {2 * LEAST_ROWS_PER_QUANTILE} rows")
    if count < breaks:
        warn(
            f"{plural(len(numbers), 'row')} are too few for {breaks} quantiles, so the strata are "
            f"{count}. Pass `breaks={count}` to ask for that.",
            DataWarning,
        )
    edges = np.unique(Scope(pd.DataFrame()).quantiles(numbers, np.arange(count + 1) / count))
    codes = np.where(np.isnan(numbers), -1, np.searchsorted(edges[1:-1], numbers))
    return _with_gaps_filled(codes, len(edges) - 1, stream)


def labelled_strata(values: pd.Series, pool: float, stream: RStream) -> Integers:
    """Number the labels that have at least `pool` of the rows, in the order of their spellings."""
    if not isinstance(pool, Real) or not 0 <= pool < 1:
        raise ValueError(f"`pool` must be a share from 0 to under 1, such as 0.1, not {pool!r}.")
    factor = as_factor(values)
    counts = np.bincount(factor.codes.astype(np.intp) + 1, minlength=len(factor.levels) + 1)[1:]
    common = [
        factor.levels[i] for i in np.flatnonzero((counts / len(values) >= pool) & (counts > 0))
    ]
    if not common:
        return _unstratified(values, f"no value has `pool={pool}` of the rows")
    common.sort(key=lambda level: sort_key(level_label(level)))
    return _with_gaps_filled(factor.with_levels(common).codes.astype(np.intp), len(common), stream)


def _with_gaps_filled(codes: Integers, count: int, stream: RStream) -> Integers:
    gaps = codes < 0
    codes[gaps] = stream.sample(count, int(gaps.sum()), replace=True)
    return codes


def _unstratified(values: pd.Series, reason: str) -> Integers:
    warn(f"The rows aren't stratified by `{values.name or 'strata'}`: {reason}.", DataWarning)
    return np.zeros(len(values), np.intp)
