"""Sum a fit's scores by cluster, in memory or over partitions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.formula.syntax import Name
from broompy.formula.terms import read_terms
from broompy.frames.groups import check_key_spellings, group_by_columns
from broompy.frames.tables import as_series, column_or_values, no_such_column
from broompy.frames.typing import Floats, Integers
from broompy.models.binding import Binding
from broompy.models.sample import MOST_GROUP_CELLS, Sample
from broompy.models.streaming import StreamedSample
from broompy.numerics.sandwich import Scores, cluster_sums, sums_per_cluster

PROBLEM = -1


class Clusters(NamedTuple):
    """`sums` has a column for each row of `labels`.

    The columns of `labels` are numbered by way of clustering, after `PROBLEM` if there are groups.
    """

    labels: pd.DataFrame
    sums: Floats

    @property
    def problems(self) -> Integers:
        if PROBLEM in self.labels:
            return self.labels[PROBLEM].to_numpy(dtype=np.intp)
        return np.zeros(len(self.labels), np.intp)

    def pooled(self, ways: Any) -> "Clusters":
        """Add up the clusters that agree in these ways."""
        keys = [values for way, values in self.labels.items() if way == PROBLEM or way in ways]
        groups = group_by_columns(keys, dropna=False)
        sums = [np.bincount(groups.codes, line, len(groups)) for line in self.sums]
        return Clusters(groups.keys, np.array(sums))


def ways_of(cluster: Any, sample: Sample) -> list[Any]:
    """Return a column's name or values for each way of clustering."""
    if isinstance(cluster, str) and cluster.lstrip().startswith("~"):
        terms = read_terms(cluster, [])
        plain = [v.node.name for v in terms.variables if isinstance(v.node, Name)]
        if not plain or len(plain) != len(terms.terms):
            raise ValueError(f'`cluster` must add up columns, as "~ firm + year" does: {cluster}')
        return plain
    if isinstance(cluster, pd.DataFrame):
        return [values for _, values in cluster.items()]
    is_short = isinstance(cluster, list | tuple) and 0 < len(cluster) < min(sample.sizes.sum(), 6)
    return list(cluster) if is_short and all(isinstance(c, str) for c in cluster) else [cluster]


def sum_by_cluster(sample: Sample, ways: list[Any], scores: Scores) -> Clusters:
    """Return the clusters that have any row of positive weight."""
    sample.check_rows_are_data("`cluster`")
    names = [way for way in ways if isinstance(way, str)]
    if len(names) < len(ways) and isinstance(sample, StreamedSample):
        raise TypeError("On partitioned data, `cluster` must be a column name, not values.")
    parts = sample.reduce(lambda rows: [_summarise(rows, ways, scores)], _gathered, also=names)
    labels, sums = united(parts) if len(parts) > 1 else parts[0]
    if not (used := sums[0] > 0).all():
        labels, sums = labels[used], sums[:, used]
    for position, way in enumerate(ways):
        name = way if isinstance(way, str) else "cluster"
        if count := int(sums[0, labels[position].isna().to_numpy()].sum()):
            raise ValueError(
                f"`{name}` is missing in {count:,} of the rows that the model used. Fill it in, or "
                "drop those rows and fit again."
            )
        check_key_spellings(labels[position].drop_duplicates().to_frame(name))
    return Clusters(labels, sums)


def _summarise(binding: Binding, ways: list[Any], scores: Scores) -> Clusters:
    keys = [_on_kept_rows(binding, way).rename(position) for position, way in enumerate(ways)]
    evaluated = binding.model_frame
    if len(scores.root) > 1:
        keys.insert(0, pd.Series(evaluated.on_kept_rows(evaluated.scope.groups), name=PROBLEM))
    groups = group_by_columns(keys, dropna=False)
    if len(groups) * sums_per_cluster(scores) > MOST_GROUP_CELLS:
        raise ValueError(
            f"{len(groups):,} clusters are too many for a model of {binding.tiles.width:,} "
            'columns. Use larger clusters, or `vcov="HC1"`, which needs less for each.'
        )
    return Clusters(groups.keys, cluster_sums(binding.tiles, groups.codes, len(groups), scores))


def _on_kept_rows(binding: Binding, way: Any) -> pd.Series:
    """Values may cover every row of the data, or only those that were kept."""
    frame, kept = binding.frame, binding.kept
    if isinstance(way, str):
        if way not in frame.columns and way in frame.index.names:
            way = frame.index.get_level_values(way)
        elif way not in frame.columns:
            raise ValueError(
                f"{no_such_column(way, frame)} If it was added after fitting, pass its values: "
                f"`cluster=data[{way!r}]`."
            )
    elif kept is not None and len(as_series(way, "cluster")) == len(kept):
        frame, kept = pd.DataFrame(index=binding.index), None
    values = column_or_values(frame, way, "cluster")
    return values if kept is None else pd.Series(values.array.take(kept))


def _gathered(first: list[Clusters], second: list[Clusters]) -> list[Clusters]:
    """Unite the parts only once they have doubled, so that many clusters cost linear time."""
    parts = first + second
    sizes = [len(part.labels) for part in parts]
    return [united(parts)] if sum(sizes) >= 2 * max(sizes) else parts


def united(parts: list[Clusters]) -> Clusters:
    parts = [part for part in parts if len(part.labels)] or parts[:1]
    labels = pd.concat([part.labels for part in parts], ignore_index=True)
    return Clusters(labels, np.hstack([part.sums for part in parts])).pooled(labels.columns)
