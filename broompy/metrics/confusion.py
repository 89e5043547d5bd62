"""The confusion matrix."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.display import Display
from broompy.frames.groups import with_keys
from broompy.frames.tables import table
from broompy.frames.typing import ColumnLike, Data, Grouped
from broompy.metrics import classification
from broompy.metrics.engine.accumulation import open_source
from broompy.metrics.engine.class_labels import check_table_size
from broompy.metrics.engine.classes import EventLevel
from broompy.metrics.engine.count_tables import ClassCounts
from broompy.metrics.engine.mergeable import Statistic, confusion_table
from broompy.metrics.engine.request import MetricData, NameOrValues, request_of
from broompy.metrics.sets import metric_set
from broompy.results import Result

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
class ConfusionMatrix(ClassCounts, Result):
    """Counts with predictions in rows and the truth in columns. Any class metric accepts one."""

    _names: tuple[str, str]

    def __post_init__(self) -> None:
        self._counts.flags.writeable = False

    @property
    def table(self) -> pd.DataFrame:
        """The counts as a frame."""
        index, columns = (pd.Index(self._classes.labels, name=name) for name in self._names)
        return pd.DataFrame(self._counts, index=index, columns=columns, copy=True)

    @strict
    def summary(
        self,
        *,
        prevalence: float | Sequence[float] | None = None,
        beta: float = 1,
        estimator: classification.ClassEstimator | None = None,
        event: Hashable = None,
        event_level: EventLevel | None = None,
    ) -> pd.DataFrame:
        """Return yardstick's thirteen usual class metrics, a row each."""
        return _SUMMARY(
            self,
            prevalence=prevalence,
            beta=beta,
            estimator=estimator,
            event=event,
            event_level=event_level,
        )

    @strict
    def tidy(self) -> pd.DataFrame:
        """Return a row per cell, going down each column. `cell_2_1` is row 2 of column 1."""
        places = range(1, len(self._counts) + 1)
        names = [f"cell_{row}_{column}" for column in places for row in places]
        return table({"name": names, "value": self._counts.flatten(order="F")})

    def _display(self) -> Display:
        shown = self.table.iloc[:MOST_CLASSES_SHOWN, :MOST_CLASSES_SHOWN]
        note = f"{len(shown)} of {len(self._classes):,} classes shown. `.table` has them all."
        notes = [note] * (len(shown) < len(self._classes))
        return Display("", pd.concat({self._names[1]: shown}, axis=1), notes)


class _InFrame(ConfusionMatrix):
    """A matrix in a cell of a frame, where pandas shows what `str` gives."""

    def __str__(self) -> str:
        return f"<conf_mat {len(self._classes)} x {len(self._classes)}>"


@overload
def conf_mat(
    data: Data | ColumnLike | ClassCounts | None = None, truth: NameOrValues = None,
    estimate: NameOrValues = None, *, dnn: tuple[str, str] = ..., case_weights: NameOrValues = None,
) -> ConfusionMatrix: ...  # fmt: skip
@overload
def conf_mat(
    data: Grouped, truth: NameOrValues, estimate: NameOrValues,
    *, dnn: tuple[str, str] = ..., case_weights: NameOrValues = None,
) -> pd.DataFrame: ...  # fmt: skip
@strict
def conf_mat(
    data: MetricData = None,
    truth: NameOrValues = None,
    estimate: NameOrValues = None,
    *,
    dnn: tuple[str, str] = ("Prediction", "Truth"),
    case_weights: NameOrValues = None,
) -> ConfusionMatrix | pd.DataFrame:
    """Cross-tabulate predicted classes, in rows, against true ones, in columns.

    This is the transpose of scikit-learn's matrix. The result has `.table`, `.tidy()` and
    `.summary()`, and `dnn` names its two axes. Rows with a missing value are left out. For
    grouped data the result is a frame of the keys and a `conf_mat` column. The data may also be
    a table of counts in this layout, such as `pd.crosstab(estimate, truth)`.

    Examples
    --------
    >>> conf_mat(["a", "a", "b", "b"], ["a", "b", "b", "b"])
                Truth
    Prediction      a  b
    ----------  -----  -
    a               1  0
    b               1  2
    """
    if isinstance(dnn, str) or len(dnn) != 2:
        raise ValueError(f"`dnn` must be two names, for the rows and the columns, not {dnn!r}.")
    data, request = request_of({"class"}, [data, truth], estimate, weights=case_weights)
    source = open_source(data, request)
    classes, names = source.classes, (str(dnn[0]), str(dnn[1]))
    assert classes
    check_table_size(len(classes))
    ((counts, _),) = source.summarise([Statistic(confusion_table, np.add, cells=len(classes) ** 2)])
    if not source.weighted or (case_weights is None and (counts % 1 == 0).all()):
        counts = counts.astype(np.int64)
    if source.keys is None:
        return ConfusionMatrix(counts[0], classes, names)
    matrices = np.fromiter((_InFrame(each, classes, names) for each in counts), dtype=object)
    return with_keys(source.keys, np.arange(len(counts)), {"conf_mat": matrices})
