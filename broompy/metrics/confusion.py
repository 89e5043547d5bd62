"""The confusion matrix."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.display import Column, Grid, as_html, as_text, label_of, number_cells
from broompy.frames.groups import with_keys
from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.generics import Chainable, tidy
from broompy.metrics import classification
from broompy.metrics.classes import Classes
from broompy.metrics.inputs import Request
from broompy.metrics.metric import split_arguments
from broompy.metrics.rows import Rows
from broompy.metrics.sets import metric_set
from broompy.metrics.sources import InMemory, Source, Tabulated, open_source
from broompy.metrics.summaries import Statistic, confusion_table

MOST_CLASSES_SHOWN = 30

_SUMMARY = metric_set(
    classification.accuracy,
    classification.kap,
    classification.sens,
    classification.spec,
    classification.ppv,
    classification.npv,
    classification.mcc,
    classification.j_index,
    classification.bal_accuracy,
    classification.detection_prevalence,
    classification.precision,
    classification.recall,
    classification.f_meas,
)


@dataclass(frozen=True, repr=False, eq=False)
class ConfusionMatrix(Tabulated, Chainable):
    """Counts with predictions in rows and the truth in columns. Any class metric accepts one."""

    _counts: Floats
    _classes: Classes
    _names: tuple[str, str]

    @property
    def table(self) -> pd.DataFrame:
        """The counts as a frame."""
        index, columns = (pd.Index(self._classes.labels, name=name) for name in self._names)
        return pd.DataFrame(self._counts, index=index, columns=columns, copy=True)

    @strict
    def summary(
        self,
        *,
        prevalence: float | None = None,
        beta: float = 1,
        estimator: str | None = None,
        event: Any = None,
        event_level: str | None = None,
    ) -> pd.DataFrame:
        """Return yardstick's thirteen usual class metrics, a row each."""
        events = {"event": event, "event_level": event_level}
        return _SUMMARY(self, prevalence=prevalence, beta=beta, estimator=estimator, **events)

    def _source(self) -> Source:
        estimate, truth = np.nonzero(self._counts)
        weights = self._counts[estimate, truth].astype(np.float64)
        rows = Rows(truth, estimate, weights=weights, n_classes=len(self._classes))
        return InMemory(rows, self._classes)

    def _grid(self) -> Grid:
        labels = [label_of(label) for label in self._classes.labels[:MOST_CLASSES_SHOWN]]
        shown = self._counts[: len(labels), : len(labels)]
        cells = number_cells(shown.T.ravel().astype(np.float64))
        predicted, true = self._names
        columns = [Column(("", predicted), labels)] + [
            Column((true, label), cells[i * len(labels) : (i + 1) * len(labels)], "r")
            for i, label in enumerate(labels)
        ]
        note = f"{len(labels)} of {len(self._classes):,} classes shown. `.table` has them all."
        return Grid(columns, notes=[note] * (len(labels) < len(self._classes)))

    def __repr__(self) -> str:
        grid = self._grid()
        # Text can't span columns, so the truth's heading goes above the first alone.
        later = [replace(c, header=("", c.header[1])) for c in grid.columns[2:]]
        return as_text(replace(grid, columns=[*grid.columns[:2], *later]))

    def _repr_html_(self) -> str:
        return as_html(self._grid())


class _InFrame(ConfusionMatrix):
    """A matrix in a cell of a frame, where pandas shows what `str` gives."""

    def __str__(self) -> str:
        return f"<conf_mat {len(self._classes)} x {len(self._classes)}>"


@strict
def conf_mat(
    data: Any = None,
    truth: Any = None,
    estimate: Any = None,
    *,
    dnn: tuple[str, str] = ("Prediction", "Truth"),
    case_weights: Any = None,
) -> Any:
    """Cross-tabulate predicted classes, in rows, against true ones, in columns.

    This is the transpose of scikit-learn's matrix. The result has `.table`, `.tidy()` and
    `.summary()`, and `dnn` names its two axes. Rows with a missing value are left out. For
    grouped data the result is a frame of the keys and a `conf_mat` column.

    Examples
    --------
    >>> conf_mat(["a", "a", "b", "b"], ["a", "b", "b", "b"])
                Truth
    Prediction      a  b
    ----------  -----  -
    a               1  0
    b               1  2
    """
    data, truth, rest = split_arguments(data, truth, () if estimate is None else (estimate,))
    if truth is None or len(rest) != 1:
        raise TypeError("Give `truth` and `estimate`, as column names or as values.")
    if isinstance(dnn, str) or len(dnn) != 2:
        raise ValueError(f"`dnn` must be two names, for the rows and the columns, not {dnn!r}.")
    source = open_source(data, Request(truth, rest[0], weights=case_weights, has_classes=True))
    classes, names = source.classes, (str(dnn[0]), str(dnn[1]))
    assert classes
    ((counts, _),) = source.summarise([Statistic(confusion_table, np.add, cells=len(classes) ** 2)])
    counts = counts if source.weighted else counts.astype(np.int64)
    if source.keys is None:
        return ConfusionMatrix(counts[0], classes, names)
    matrices = np.fromiter((_InFrame(each, classes, names) for each in counts), dtype=object)
    return with_keys(source.keys, np.arange(len(counts)), {"conf_mat": matrices})


@tidy.register(ConfusionMatrix)
@strict
def _tidy(x: ConfusionMatrix) -> pd.DataFrame:
    """A row per cell, going down each column. `cell_2_1` is row 2 of column 1."""
    places = range(1, len(x._counts) + 1)
    names = [f"cell_{row}_{column}" for column in places for row in places]
    return table({"name": names, "value": x._counts.flatten(order="F")})
