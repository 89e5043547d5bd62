"""Models' scores on the folds of a cross-validation."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.frames.tables import as_frame
from broompy.plots.canvas import NEUTRAL, finished, label_axes, set_note
from broompy.plots.marks import dot_panels, draw_dots, draw_paths
from broompy.plots.series import SeriesRows, SeriesSplit, columns_before, is_frame, stack_models
from broompy.resampling.fit_resamples import ResampleResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_JOINED = 30
_OWN = ("id", "id2", ".metric", ".estimator", ".estimate")


@strict
def cross_validation(results: object, *, ax: "Axes | None" = None) -> "Axes | Figure":
    """Draw each model's score in each fold, with their mean and one standard error to each side.

    `results` is what `fit_resamples` returns, its `collect_metrics(summarize=False)`, or a dict of
    these. A line joins the models' scores in one fold, if they came from one call. Each metric has
    a panel, and with several the Figure is returned.

    Examples
    --------
    >>> from broompy import datasets, fit_resamples, lm, vfold_cv
    >>> cars = datasets.mtcars()
    >>> figure = cross_validation(fit_resamples(lm("mpg ~ wt", cars), vfold_cv(cars, v=4, seed=1)))
    >>> [ax.get_xlabel() for ax in figure.axes]
    ['rmse', 'rsq']
    """
    scores, models = stack_models(results, _read)
    metrics = SeriesSplit.by(scores, ["metric"], sort=False)
    count = len(metrics)
    axes = dot_panels([""] * count, [models.labels] * count, 1, ax, 0.55)
    # Folds of different calls may share their names and nothing else.
    is_paired = isinstance(results, ResampleResults) or is_frame(results)
    for each, metric, members in zip(axes, metrics.labels, metrics.members, strict=True):
        own = scores.iloc[members].assign(row=models.codes[members])
        each.scatter(own["score"], own["row"], 14, NEUTRAL, alpha=0.7, linewidths=0, zorder=2)
        if is_paired and len(models) > 1 and own["fold"].nunique() <= _MOST_JOINED:
            paths = [fold[["score", "row"]].to_numpy() for _, fold in own.groupby("fold")]
            draw_paths(each, paths, colors=NEUTRAL, linewidths=0.6, alpha=0.5)
        means, errors = (summary := own.groupby("row")["score"].agg(["mean", "sem"])).to_numpy().T
        values = np.array([means - errors, means, means + errors])
        draw_dots(each, summary.index.to_numpy(float), values, SeriesSplit.whole(len(means)), None)
        label_axes(each, metric, models.title * (each is axes[0]))
        each.tick_params(left=len(models) > 1)
    if scores["fold"].nunique() > 1:
        set_note(axes[0], "Folds, and their mean ± 1 SE")
    return finished(axes)


def _read(results: Any) -> SeriesRows:
    if isinstance(results, ResampleResults):
        results = results.collect_metrics(summarize=False)
    frame = as_frame(results) if is_frame(results) else pd.DataFrame()
    if not {"id", ".metric", ".estimate"} <= {*frame}:
        raise TypeError(
            "`cross_validation` draws what `fit_resamples` returns, or its "
            "`collect_metrics(summarize=False)`."
        )
    keys = columns_before(frame, "id")
    # A metric of each class or of some groups has more columns that say which it is.
    details = [name for name in frame if name not in (*keys, *_OWN)]
    metrics = frame[[".metric", *details]].astype("string")
    folds = SeriesSplit.by(frame, [name for name in ("id", "id2") if name in frame])
    columns = {
        "metric": metrics.apply(lambda row: ", ".join(row.dropna()), axis=1),
        "fold": folds.codes,
        "score": frame[".estimate"],
    }
    return pd.DataFrame(columns), SeriesSplit.by(frame, keys, sort=False)
