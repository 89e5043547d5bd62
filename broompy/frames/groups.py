"""Turn a pandas groupby into one integer code per row."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.typing import DataFrameGroupBy

from broompy.arguments import listing
from broompy.frames.columns import is_mixed, kind_of, unsorted_factor
from broompy.frames.levels import match_levels, spelt_alike
from broompy.frames.tables import column, table
from broompy.frames.text_checks import check_spellings, warn_of_lost_labels


@dataclass(frozen=True)
class Groups:
    """`keys` has a row per group, in the groupby's order, and a column per key.

    `codes` gives each data row's position in `keys`, or -1 if its key was dropped as missing.
    """

    codes: NDArray[np.intp]
    keys: pd.DataFrame

    def __len__(self) -> int:
        return len(self.keys)


def split_groupby(grouped: DataFrameGroupBy) -> tuple[pd.DataFrame, Groups]:
    """Return the frame (its selected columns, if any were selected) and its groups.

    The groups are the rows of `grouped.size()`, so `sort`, `dropna` and `observed` all apply.
    """
    frame = grouped.obj
    if not isinstance(frame, pd.DataFrame):
        raise TypeError("This groupby has one column. Leave out the `[...]` after `groupby`.")
    keys = _plain_keys(grouped)
    if keys is not None:
        groups = group_by_columns(keys, grouped.sort, grouped.dropna, grouped.observed)
        if groups.codes.min(initial=0) < 0:
            warn_of_lost_keys(groups.keys, {k.name: k.isna().sum() for k in keys}, len(frame))
    else:
        groups = united_groups(_ask_pandas(grouped))
        # To bin by time, pandas sorts the frame. Values given by position need the old order.
        if (sorter := getattr(grouped._grouper, "indexer", None)) is not None:
            places = np.argsort(sorter)
            frame, groups = frame.take(places), Groups(groups.codes[places], groups.keys)
    check_key_spellings(groups.keys)
    return frame if grouped._selection is None else frame[grouped._selection], groups


def check_key_spellings(keys: pd.DataFrame) -> None:
    """Warn of groups that are probably one group typed two ways, or a missing value."""
    for name, key in keys.items():
        if key.dtype.kind in "OU":
            check_spellings(str(name), (key if keys.shape[1] == 1 else key.unique()).tolist())


def warn_of_lost_keys(keys: pd.DataFrame, gaps: Mapping[Any, int], rows: int) -> None:
    """Warn of a key of text whose `gaps` leave many of the rows in no group."""
    for name, key in keys.items():
        if kind_of(key) == "text":
            warn_of_lost_labels(str(name), gaps[name], rows)


def group_by_columns(
    keys: Sequence[pd.Series], sort: bool = True, dropna: bool = True, observed: bool = True
) -> Groups:
    """Group as pandas does, but for taking 7 and "7" as one key.

    `observed=False` is for one sorted key.
    """
    return united_groups(_grouped(keys, sort, dropna, observed))


def united_groups(groups: Groups) -> Groups:
    """Make one group of those whose keys differ only as 7 and "7" do."""
    keys = [key for _, key in groups.keys.items()]
    if not any(is_mixed(getattr(key.dtype, "categories", key)) for key in keys):
        return groups
    united = _grouped(list(map(_respelt, keys)), sort=False, dropna=False, observed=True)
    return Groups(np.append(united.codes, -1)[groups.codes], united.keys)


def _respelt(key: pd.Series) -> pd.Series:
    if isinstance(key.dtype, pd.CategoricalDtype):
        factor = unsorted_factor(key)
        labels = pd.Categorical.from_codes(factor.codes, list(factor.levels), factor.ordered)
        return pd.Series(labels, name=key.name)
    return (
        pd.Series(spelt_alike(key.tolist()), dtype=object, name=key.name) if is_mixed(key) else key
    )


def _grouped(keys: Sequence[pd.Series], sort: bool, dropna: bool, observed: bool) -> Groups:
    """Small integers and categories are coded without hashing."""
    codes, values = _code_key(keys[0], dropna, observed)
    columns = {keys[0].name: values}
    for key in keys[1:]:
        inner, values = _code_key(key, dropna, observed)
        pairs = codes * len(values) + inner
        pairs[(codes < 0) | (inner < 0)] = -1
        codes, pairs = _drop_missing(*code_integers(pairs))
        outer, inner = np.divmod(pairs, max(len(values), 1))
        columns = {name: kept.take(outer) for name, kept in columns.items()}
        columns[key.name] = values.take(inner)
    if not sort:
        order = pd.unique(codes)
        order = order[order >= 0]
        codes = np.append(np.argsort(order), -1).take(codes)
        columns = {name: kept.take(order) for name, kept in columns.items()}
    return Groups(codes, table(columns))


def code_integers(
    values: NDArray[Any], *, narrow: bool = False
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each integer's position among the distinct ones, and those in rising order.

    Positions are `intp`, or with `narrow` may be of a smaller type.
    """
    low, high = (int(values.min()), int(values.max())) if len(values) else (0, -1)
    if high - low > 2 * len(values) + 1000 or high > np.iinfo(np.intp).max:
        return pd.factorize(values, sort=True)
    # A cast that wraps round is undone by a subtraction that wraps back.
    codes = values.astype(np.min_scalar_type(low - high - 1) if narrow and len(values) else np.intp)
    if low:
        codes -= np.array(low).astype(codes.dtype)
    seen = np.zeros(high - low + 1, dtype=bool)
    # The first rows often show every value, which saves looking at the others.
    head = 20 * len(seen)
    seen[codes[:head]] = True
    if not seen.all():
        seen[codes[head:]] = True
    if not seen.all():
        codes = (np.cumsum(seen) - 1).astype(codes.dtype).take(codes)
    return codes, (np.flatnonzero(seen) + low).astype(values.dtype)


def _code_key(key: pd.Series, dropna: bool, observed: bool) -> tuple[NDArray[np.intp], Any]:
    """Return one key's codes and its sorted values, of which a missing one is the last."""
    if isinstance(key.dtype, np.dtype) and key.dtype.kind in "iub":
        return code_integers(key.to_numpy())
    if not isinstance(key.dtype, pd.CategoricalDtype):
        values = key.to_numpy() if isinstance(key.dtype, np.dtype) else key.array
        codes, distinct = pd.factorize(values, sort=True, use_na_sentinel=dropna)
        return codes, pd.Index(distinct).infer_objects() if key.dtype == object else distinct
    codes = key.array.codes
    if observed:
        codes, used = _drop_missing(*code_integers(codes))
    else:
        codes, used = codes.astype(np.intp), np.arange(len(key.dtype.categories))
    if not dropna and (missing := codes < 0).any():
        codes[missing], used = len(used), np.append(used, -1)
    return codes, pd.Categorical.from_codes(used, dtype=key.dtype, validate=False)


def _drop_missing(
    codes: NDArray[np.intp], values: NDArray[Any]
) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Give the value -1, which sorts first, the code -1."""
    return (codes - 1, values[1:]) if len(values) and values[0] < 0 else (codes, values)


def _plain_keys(grouped: DataFrameGroupBy) -> list[pd.Series] | None:
    """Return the key columns, unless pandas must work out the keys or their combinations."""
    names = grouped.keys if isinstance(grouped.keys, list) else [grouped.keys]
    frame = grouped.obj
    if grouped.level is not None or not all(isinstance(name, str) for name in names):
        return None
    if len(set(names)) < len(names) or not all(name in frame.columns for name in names):
        return None
    keys = [frame[name] for name in names]
    has_categories = any(isinstance(key.dtype, pd.CategoricalDtype) for key in keys)
    if has_categories and not grouped.observed and (len(keys) > 1 or not grouped.sort):
        return None
    return keys


def _ask_pandas(grouped: DataFrameGroupBy) -> Groups:
    """Group the row numbers in the same way, and see where each group's first row lands."""
    rows = pd.Series(np.arange(len(grouped.obj)), index=grouped.obj.index)
    by_group = rows.groupby(
        grouped._grouper, sort=grouped.sort, dropna=grouped.dropna, observed=grouped.observed
    )
    first_rows = by_group.min()
    names = [f"level_{i}" if n is None else n for i, n in enumerate(first_rows.index.names)]
    if len(set(names)) < len(names):
        raise ValueError(f"The group keys {listing(names)} repeat a name. Rename one of them.")
    filled = np.flatnonzero(first_rows.notna())
    # `ngroup` tells the groups apart, but doesn't count the empty ones.
    numbers = by_group.ngroup().fillna(-1).to_numpy(dtype=np.intp)
    code_of_number = np.full(numbers.max(initial=0) + 2, -1)
    code_of_number[numbers[first_rows.to_numpy()[filled].astype(np.intp)]] = filled
    codes = code_of_number[numbers]
    keys = first_rows.index.set_names(names).to_frame(index=False)
    for name, key in keys.items():
        # With `sort=False`, pandas 2 forgets a Categorical's order.
        own: Any = getattr(grouped.obj.get(name), "dtype", None)
        if _same_categories(key.dtype, own):
            keys[name] = key.cat.set_categories(own.categories, ordered=own.ordered)
    return Groups(codes, keys)


def _same_categories(first: Any, second: Any) -> bool:
    both = isinstance(first, pd.CategoricalDtype) and isinstance(second, pd.CategoricalDtype)
    return both and set(first.categories) == set(second.categories)


def with_keys(keys: pd.DataFrame, owners: NDArray[Any], columns: Mapping[str, Any]) -> pd.DataFrame:
    """Make a table whose row `i` starts with the keys of group `owners[i]`."""
    check_key_names(keys, columns)
    return table({**{name: key.array.take(owners) for name, key in keys.items()}, **columns})


def keyed_table(
    keys: pd.DataFrame | None, owners: NDArray[Any], columns: Mapping[str, Any]
) -> pd.DataFrame:
    """Like `with_keys`, for results that may have no groups."""
    return table(columns) if keys is None else with_keys(keys, owners, columns)


def check_key_names(keys: pd.DataFrame | None, outputs: Container[str]) -> None:
    if keys is not None and (clashing := [name for name in keys.columns if name in outputs]):
        raise ValueError(
            f"The group key {listing(clashing)} has the name of an output column. "
            "Rename it before grouping."
        )


def name_groups(keys: pd.DataFrame, chosen: NDArray[np.intp]) -> str:
    """Name some groups for a message, as in "g=a, g=b and 3 more"."""
    named = [
        ", ".join(f"{name}={value}" for name, value in zip(keys.columns, key, strict=True))
        for key in keys.iloc[chosen[:5]].itertuples(index=False)
    ]
    return listing([*named, *chosen[5:]], form="({})")


def find_groups(keys: pd.DataFrame, frame: pd.DataFrame) -> NDArray[np.intp]:
    """Return the position in `keys` of each row's key, or -1. Keys may be in the index too."""
    ours, theirs = np.zeros(len(keys), np.intp), np.zeros(len(frame), np.intp)
    for name, key in keys.items():
        in_index = name not in frame.columns and name in frame.index.names
        values = frame.index.get_level_values(name).to_series() if in_index else column(frame, name)
        known, found = unsorted_factor(key), unsorted_factor(values)
        # Missing keys come out as 0, and unknown ones as -1.
        labels = spelt_alike([*known.levels, *found.levels])
        position = match_levels(labels[len(known.levels) :], labels[: len(known.levels)])
        codes = np.append(np.where(position < 0, -1, position + 1), 0)[found.codes]
        size = len(known.levels) + 1
        ours, pairs = pd.factorize(ours * size + known.codes + 1)
        theirs = pd.Index(pairs).get_indexer(np.where(codes < 0, -1, theirs * size + codes))
    return theirs
