"""`multinom`: multinomial logistic models."""

from typing import Any, Literal, Unpack, overload

import numpy as np
import pandas as pd

from broompy.arguments import check_count, strict
from broompy.display import Display
from broompy.formula.design import Design, encode
from broompy.formula.model_frame import ModelFrame
from broompy.formula.values import Matrix
from broompy.frames.levels import Levels, level_label
from broompy.frames.typing import Data, Floats, Grouped, Integers
from broompy.models.base import Request
from broompy.models.binding import NewData, NewLevels
from broompy.models.fit import LikelihoodFit
from broompy.models.fitting import SampleOptions, finish, make_sample
from broompy.models.many import FitCollection
from broompy.models.multinom_batch import MultinomialBatch
from broompy.models.reports import Summary, call_line, dropped_lines, matrix_lines, significant
from broompy.models.responses import PREDICTED, probability_names
from broompy.models.sample import MOST_GROUP_CELLS, Sample
from broompy.models.verbs import Fitter
from broompy.numerics.multinomial import share_name

MOST_COEFFICIENTS = 3000
# Fractions with more distinct values than this are measurements, not codes for classes.
MOST_FRACTIONAL_CLASSES = 20


@overload
def multinom(
    formula: str, data: Data, *, maxit: int = ..., **options: Unpack[SampleOptions]
) -> "MultinomialFit": ...
@overload
def multinom(
    formula: Data, data: str, *, maxit: int = ..., **options: Unpack[SampleOptions]
) -> "MultinomialFit": ...
@overload
def multinom(
    formula: str | Grouped,
    data: Grouped | str,
    *,
    maxit: int = ...,
    **options: Unpack[SampleOptions],
) -> "FitCollection[MultinomialFit]": ...
@strict
def multinom(
    formula: str | Data | Grouped,
    data: Data | Grouped | str | None = None,
    *,
    maxit: int = 100,
    **options: Unpack[SampleOptions],
) -> "MultinomialFit | FitCollection[MultinomialFit]":
    """Fit a multinomial logistic regression, as `nnet::multinom`.

    Each class is set against the first. The fit runs to the exact optimum, where nnet by default
    stops a few digits short of it.

    Parameters
    ----------
    formula, data, weights, offset, subset, contrasts, env
        As for `lm`. The response is a column of classes of any type, or `cbind` of one column
        of counts per class.
    maxit
        The most steps of Newton's method to take.

    Returns
    -------
    MultinomialFit, or FitCollection for a groupby.

    Examples
    --------
    >>> from broompy import datasets
    >>> multinom("island ~ bill_depth_mm", datasets.penguins()).tidy().iloc[:, :3].round(2)
         y.level           term  estimate
    0      Dream    (Intercept)    -16.48
    1      Dream  bill_depth_mm      0.94
    2  Torgersen    (Intercept)    -18.14
    3  Torgersen  bill_depth_mm      0.98
    """
    check_count("maxit", maxit)
    sample = make_sample(formula, data, class_response, classifies=True, **options)
    levels, ranked = _classes_of(sample)
    _check(sample.design, levels, ranked)
    batch = MultinomialBatch.fit(sample, levels, ranked, maxit)
    return finish(batch, MultinomialFit, Fitter(multinom, {"maxit": maxit}))


def class_response(design: Design, frame: ModelFrame, weights: Floats | None) -> dict[str, Any]:
    """Read classes as their ranks, and columns of counts as shares weighted by their total."""
    response = design.response
    value = frame.values[response.label]
    if not isinstance(value, Matrix):
        return {"y": encode(design, frame, response.label).astype(float), "weights": weights}
    if frame.on_kept_rows(value.values < 0).any():
        raise response.error("The counts of the classes can't be negative.")
    totals = value.values.sum(axis=0)
    shares = value.values / np.where(totals > 0, totals, 1)
    vectors = {"y": shares[0], "weights": totals if weights is None else totals * weights}
    return vectors | {share_name(position): share for position, share in enumerate(shares)}


def _classes_of(sample: Sample) -> tuple[Levels, Integers]:
    design = sample.design
    if table := design.levels.get(design.response.label):
        ranked = table.by_group()
        lacking = max(2 - ranked.shape[1], 0)
        return table.levels, np.pad(ranked, [(0, 0), (0, lacking)], constant_values=-1)
    names = design.response_columns
    levels = names if len(set(names) - {""}) == len(names) else tuple(range(1, len(names) + 1))
    return levels, np.tile(np.arange(len(levels)), (design.group_count, 1))


def _check(design: Design, levels: Levels, ranked: Integers) -> None:
    response, (count, most) = design.response, ranked.shape
    if (
        sum(isinstance(level, float) and level % 1 > 0 for level in levels)
        > MOST_FRACTIONAL_CLASSES
    ):
        raise response.error(
            f"The response `{response.label}` looks like a measurement, with {len(levels):,} "
            "values. Use `lm`, or make classes with `cut`."
        )
    if design.offsets and len(levels) > 2:
        raise ValueError("An offset applies only with two classes. Leave it out of the formula.")
    size = (most - 1) * design.width
    if size > MOST_COEFFICIENTS or count * size**2 > MOST_GROUP_CELLS // 8:
        raise ValueError(
            f"{most:,} classes and {design.width:,} columns make {size:,} coefficients. The limit "
            f"is {MOST_COEFFICIENTS:,}, and {MOST_GROUP_CELLS // 8:,} for groups times their "
            "square. Merge rare classes, drop terms, or fit fewer groups at once."
        )


class MultinomialFit(LikelihoodFit[MultinomialBatch]):
    """What `multinom` returns. `params` and the like are indexed by `y.level` and `term`."""

    @property
    def classes(self) -> list[Any]:
        """The classes, of which the first is the baseline."""
        return list(self._model.levels)

    @property
    def fittedvalues(self) -> pd.DataFrame:  # type: ignore[override]
        """The probability of each class, for the rows that were used."""
        return self.predict(type="probs")

    @property
    def resid(self) -> pd.DataFrame:  # type: ignore[override]
        """Each row's share in each class, which is 1 or 0, minus the probability."""
        tiles, classes = self._model.sample.in_memory("`resid`").tiles, self._model.classes
        names = probability_names(self.classes)
        observed = tiles.collect(
            lambda tile: dict(zip(names, classes.observed(tile).swapaxes(0, 1), strict=False))
        )
        return np.column_stack(list(observed.values())) - self.fittedvalues

    @property
    def df_model(self) -> int:
        """The number of coefficients that were estimated, besides the intercepts."""
        return int(self._model.df_null[0]) - self.df_resid

    @property
    def prsquared(self) -> float:
        """McFadden's pseudo R squared: one less the ratio of the log-likelihood to the null's."""
        return 1 - self.deviance / self.null_deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercepts."""
        return float(self._model.null_deviance[0])

    @property
    def converged(self) -> bool:
        """Whether the optimum was reached."""
        return bool(self._model.converged[0])

    @strict
    def predict(  # type: ignore[override]
        self,
        newdata: NewData | None = None,
        *,
        type: Literal["class", "probs"] = "class",
        new_levels: NewLevels = "error",
    ) -> pd.Series | pd.DataFrame:
        """Predict the likeliest class of each row, or with `type="probs"` a column per class."""
        predicted = self._per_row(Request(newdata is None), newdata, new_levels)
        if type == "class":
            return predicted[PREDICTED].rename(None)
        return predicted.drop(columns=PREDICTED).set_axis(self.classes, axis=1)

    def summary(self) -> Summary:
        """Return the report that R's `summary` prints."""
        batch, classes = self._model, self._model.outcomes
        terms, shape = list(batch.design.names[0]), (len(classes) - 1, -1)
        estimates, errors = batch.estimates.reshape(shape), batch.std_errors.reshape(shape)
        lines = [
            "Call:",
            call_line("multinom", batch),
            "",
            "Coefficients:",
        ]
        if len(classes) == 2:
            lines += matrix_lines(np.vstack([estimates, errors]).T, terms, ["Values", "Std. Err."])
        else:
            lines += [*matrix_lines(estimates, classes[1:], terms), "", "Std. Errors:"]
            lines += matrix_lines(errors, classes[1:], terms)
        lines += [
            "",
            f"Residual Deviance: {significant(batch.deviance[0], 7)}",
            *dropped_lines(batch),
        ]
        return Summary("\n".join([*lines, f"AIC: {significant(batch.aic[0], 7)}"]))

    def _display(self) -> Display:
        response = self._model.design.response.label
        baseline = f"Log odds against {response} = {level_label(self.classes[0])}."
        quality = f"Deviance {self.deviance:.5g}, AIC {self.aic:.5g}."
        return self._shown("Multinomial model", baseline, quality)
