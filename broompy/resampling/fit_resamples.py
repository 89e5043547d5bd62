"""`fit_resamples`: score models on rows that they weren't fitted to."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from broompy.arguments import listing, strict
from broompy.conditions import GroupFitWarning, warn
from broompy.display import Display
from broompy.frames.levels import Factor
from broompy.frames.tables import column, table
from broompy.generics import stack
from broompy.metrics import accuracy, brier_class, metric_set, rmse, roc_auc, rsq
from broompy.metrics.engine.metric import Scorer
from broompy.models.fit import Fit
from broompy.models.responses import PREDICTED
from broompy.resampling.held_out import HeldOut, hold_out
from broompy.resampling.learners import PREDICTION
from broompy.resampling.splits import Folds
from broompy.resampling.trainers import learner_for
from broompy.results import Result

POOLED = "Pooled"


class Estimator(Protocol):
    """A scikit-learn estimator or pipeline."""

    def get_params(self) -> Mapping[str, object]: ...


Learnable: TypeAlias = Fit[Any] | Estimator | Callable[[pd.DataFrame], object]


@dataclass(frozen=True, eq=False, repr=False)
class ResampleResults(Result):
    """What `fit_resamples` returns. For a dict of models, its tables start with `model`."""

    _folds: Folds
    _models: pd.DataFrame | None
    _held: tuple[HeldOut, ...]
    _scores: tuple[pd.DataFrame, ...]

    @strict
    def collect_metrics(self, *, summarize: bool = True) -> pd.DataFrame:
        """Return each metric's `mean` and `std_err` over the `n` folds in which it has a value.

        With `summarize=False` there is a row for each fold and metric. The folds of `loo_cv` are
        scored together, so `n` counts their rows and there is no `std_err`.
        """
        if not summarize:
            return self._stacked([scores.copy() for scores in self._scores])
        return self._stacked(list(map(self._summarised, self._scores, self._held)))

    def collect_predictions(self) -> pd.DataFrame:
        """Return each fold's test rows, with their index: predictions, `id` and the response."""
        return self._stacked([self._predictions(held) for held in self._held], keep_index=True)

    @strict
    def tidy(self, *, summarize: bool = True) -> pd.DataFrame:
        """Return the table of `collect_metrics`."""
        return self.collect_metrics(summarize=summarize)

    def _stacked(self, tables: list[pd.DataFrame], keep_index: bool = False) -> pd.DataFrame:
        return (
            tables[0]
            if self._models is None
            else stack(self._models, tables, keep_index=keep_index)
        )

    def _summarised(self, scores: pd.DataFrame, held: HeldOut) -> pd.DataFrame:
        names = [name for name in scores if name not in (*self._folds._ids, ".estimate")]
        grouped = scores.groupby(names, dropna=False, observed=True)[".estimate"]
        counts = grouped.count()
        columns = {"mean": grouped.mean(), "n": counts, "std_err": grouped.std() / counts**0.5}
        if self._folds._leaves_one_out:
            columns["n"] = counts * held.is_scored.sum()
        return table(columns).reset_index()

    def _predictions(self, held: HeldOut) -> pd.DataFrame:
        (columns, truth), ids = held.labelled(), self._folds._ids
        if held.truth.name in ids:
            raise ValueError(
                f"The response `{held.truth.name}` is named like the folds. Rename it."
            )
        columns |= {name: values.array.take(held.owners) for name, values in ids.items()}
        return table(columns | {held.truth.name: truth}, self._folds._data.index.take(held.rows))

    def _display(self) -> Display:
        notes = [f"Scored on the held-out values of {self._held[0].truth.name}."]
        return Display(self._folds._title, self.collect_metrics(), notes)


@strict
def fit_resamples(
    model: Learnable | Mapping[Any, Learnable],
    resamples: Folds,
    *,
    metrics: Scorer | None = None,
    response: str | None = None,
    event: Hashable = None,
) -> ResampleResults:
    """Fit a model to each fold's training rows and score it on the test rows, as tune does.

    Knots, centres and levels are learned again in each fold. Test rows that can't be predicted
    are NaN, a fold that can't be fitted is left out, and one warning tells of both.

    Parameters
    ----------
    model
        A fit of ours, a scikit-learn estimator, a function from training rows to a fit, or a
        dict of these to compare.
    resamples
        Folds from `vfold_cv` or `loo_cv`.
    metrics
        A metric or a `metric_set`. By default `rmse` and `rsq`, or for classes `accuracy`,
        `roc_auc` and `brier_class`.
    response
        The column to score against, which an estimator predicts from all the others. A model of
        `log(y)` is scored on the log scale, unless `response="y"` or it is compared with a model
        of `y`: then its predictions are turned back.
    event
        Which of two classes is the event. By default it is the first level, as in tune, but 1
        or True for plain numbers or flags.

    Examples
    --------
    >>> from broompy import datasets, lm, vfold_cv
    >>> cars = datasets.mtcars()
    >>> results = fit_resamples(lm("mpg ~ wt", cars), vfold_cv(cars, v=4, seed=123))
    >>> results.collect_metrics().columns.tolist()
    ['.metric', '.estimator', 'mean', 'n', 'std_err']
    """
    if not isinstance(resamples, Folds):
        raise TypeError(
            f"`resamples` must come from `vfold_cv` or `loo_cv`, not be a "
            f"{type(resamples).__name__}. The model comes first: `fit_resamples(fit, folds)`."
        )
    scorer = None if metrics is None else metric_set(metrics)
    models = dict(model) if isinstance(model, Mapping) else {None: model}
    if not models:
        raise ValueError("The dict of models is empty.")
    if response is not None:
        column(resamples._data, response)
    learners = [learner_for(own, resamples._data, response) for own in models.values()]
    held = []
    for name, learner in zip(models, learners, strict=True):
        try:
            held.append(hold_out(learner, resamples))
        except Exception as error:
            error.add_note(f"Every fold failed{f' for model `{name}`' * (name is not None)}.")
            raise
    complaints = [
        " ".join([f"Model `{name}`:"] * (name is not None) + list(own.complaints))
        for name, own in zip(models, held, strict=True)
        if own.complaints
    ]
    if blank := [own for own in held if not own.is_scored.any()]:
        raise ValueError(" ".join(["There is no prediction to score.", *blank[0].complaints]))
    for own in held:
        _check_scale(own)
    if not all(np.array_equal(own.rows, held[0].rows) for own in held[1:]):
        raise ValueError(
            "The models have different `subset`s, so they would be scored on different rows. Make "
            "the folds from the rows to compare on. To leave rows out of the training alone, pass "
            'a function, such as `lambda rows: lm("y ~ x", rows.query("x < 9"))`.'
        )
    held = _on_one_scale(held, resamples._data, response)
    event = held[0].truth.usual_event if event is None else event
    scores = tuple(_score(own, resamples, scorer, event) for own in held)
    if complaints:
        warn("\n".join(complaints), GroupFitWarning)
    keys = table({"model": list(models)}) if isinstance(model, Mapping) else None
    return ResampleResults(resamples, keys, tuple(held), scores)


def _check_scale(held: HeldOut) -> None:
    """Only a fit of ours says what it predicts. Another shows a wrong scale by missing it."""
    values = held.truth.values
    if held.truth.model is not None or isinstance(values, Factor):
        return
    (low, high), (least, most) = (
        (np.nanmin(own), np.nanmax(own)) for own in (values, held.columns[PREDICTION])
    )
    if low < high and (most < low or least > high):
        raise ValueError(
            f"The predictions run from {least:.4g} to {most:.4g}, and `{held.truth.name}` from "
            f"{low:.4g} to {high:.4g}, so they are on another scale. Return a function that turns "
            "them back, or use scikit-learn's `TransformedTargetRegressor`."
        )


def _on_one_scale(held: list[HeldOut], data: pd.DataFrame, response: str | None) -> list[HeldOut]:
    def agree(compared: list[HeldOut]) -> bool:
        is_asked = response is None or any(own.truth.is_of(response) for own in compared)
        return is_asked and all(own.truth.equals(compared[0].truth) for own in compared[1:])

    if agree(held):
        return held
    scales = [None if own.truth.name == response else own.truth.scale() for own in held]
    undone = [own.undone(data, s) if s else own for own, s in zip(held, scales, strict=True)]
    if agree(undone):
        return undone
    kinds = [
        f"{'classes' if own.truth.has_classes else 'values'} of `{own.truth.name}`" for own in held
    ]
    kinds += [f"`response={response!r}`"] * (response is not None)
    raise ValueError(
        f"There are different things to predict: {listing(dict.fromkeys(kinds), form='{}')}. "
        "Scores compare only on one response, so call `fit_resamples` for each."
    )


def _score(held: HeldOut, folds: Folds, scorer: Scorer | None, event: Hashable) -> pd.DataFrame:
    held = held.only(held.is_scored)
    ids, names, owners = folds._ids, folds._names, held.owners
    if folds._leaves_one_out:
        ids, names, owners = table({"id": [POOLED]}), [POOLED], 0 * owners
    columns, truth = held.labelled()
    chances = [name for name in columns if name not in (PREDICTION, PREDICTED)]
    scorer = scorer or _default_metrics(held)
    kinds = _checked_kinds(scorer, held)
    options: dict[str, Any] = {}
    if kinds != {"probability"}:
        options["estimate"] = PREDICTION if kinds == {"numeric"} else PREDICTED
    if event is not None and ("event" in scorer.options or event != held.truth.usual_event):
        options["event"] = event
    for by in {metric.by for metric in scorer.metrics if metric.by}:
        columns[by] = column(folds._data, by).array.take(held.rows)
    columns |= {held.truth.name: truth}
    columns[".fold"] = pd.Categorical.from_codes(owners, names)
    grouped = table(columns).groupby(".fold", observed=True)
    scores = scorer(grouped, held.truth.name, *chances * ("probability" in kinds), **options)
    owners = scores.pop(".fold").array.codes
    order = np.argsort(owners, kind="stable")
    parts = ids.take(owners[order]), scores.take(order)
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def _default_metrics(held: HeldOut) -> Scorer:
    if not held.truth.has_classes:
        return metric_set(rmse, rsq)
    return metric_set(accuracy, roc_auc, brier_class) if len(held.columns) > 1 else accuracy


def _checked_kinds(scorer: Scorer, held: HeldOut) -> set[str]:
    predicted = {"numeric"}
    if held.truth.has_classes:
        predicted = {"class", "probability"} if len(held.columns) > 1 else {"class"}
    if unfit := [metric.name for metric in scorer.metrics if metric.kind not in predicted]:
        what = "numbers" if "numeric" in predicted else "classes"
        what += " without probabilities" * (predicted == {"class"})
        usual = listing(metric.name for metric in _default_metrics(held).metrics)
        raise ValueError(
            f"{listing(unfit)} can't score this model, which predicts {what}. Use metrics like "
            f"{usual}."
        )
    return {metric.kind for metric in scorer.metrics}
