"""Least squares and GLMs, with the tables of R's `lm`, `glm` and `glm.nb`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from broompy.foreign.columns import wald_columns
from broompy.foreign.statsmodels.adopted.new_rows import NewRows
from broompy.foreign.statsmodels.adopted.regression import GENERALIZED, Regression
from broompy.foreign.statsmodels.adopted.sample import bind
from broompy.foreign.statsmodels.library import STATSMODELS
from broompy.foreign.statsmodels.shared import augmented, new_rows, standard_errors
from broompy.frames.modelled import with_modelled
from broompy.frames.tables import table
from broompy.models.base import Request
from broompy.models.batch import Batch
from broompy.models.glm import GeneralizedFit
from broompy.models.lm import LinearFit

GLM_RESULTS = [f"{model}Results" for model in GENERALIZED]


@STATSMODELS.register("tidy", "OLSResults", "RLMResults", "GEEResults", *GLM_RESULTS)
@STATSMODELS.register("tidy", "CountResults", model="NegativeBinomial")
@STATSMODELS.register("tidy", "RegressionResults", model=["WLS", "GLS"])
def tidy_regression(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """A row per coefficient, in R's order. An aliased one has NaN, and earlier ones its effect."""
    regression = Regression(x)
    regression.warn_of_aliases()
    regression.warn_of_first_level()
    (columns, kept, *_), (estimate, covariance, df) = regression.coding, regression.inference
    estimate, errors = np.where(kept, [estimate, standard_errors(covariance)], np.nan)
    return table(
        wald_columns(columns.names, estimate, errors, df, conf_int, conf_level, exponentiate)
    )


@STATSMODELS.register("glance", "OLSResults")
@STATSMODELS.register("glance", "RegressionResults", model="WLS")
def glance_least_squares(x: Any) -> pd.DataFrame:
    """R's values, so `AIC` is statsmodels' plus 2. A robust covariance gives a robust F test."""
    regression = Regression(x)
    result = LinearFit(regression.linear).glance()
    columns, kept, change, _ = regression.coding
    slopes = change[kept][int(columns.has_intercept) :]
    if x.cov_type != "nonrobust" and len(slopes):
        test = regression.results.f_test(slopes)
        result["statistic"], result["p.value"] = np.ravel(test.fvalue), np.ravel(test.pvalue)
    return result


@STATSMODELS.register("glance", *GLM_RESULTS)
@STATSMODELS.register("glance", "CountResults", model="NegativeBinomial")
def glance_generalized(x: Any) -> pd.DataFrame:
    """R's deviances and likelihood, at statsmodels' coefficients."""
    return GeneralizedFit(Regression(x).generalized).glance()


@STATSMODELS.register("augment", "OLSResults")
@STATSMODELS.register("augment", "RegressionResults", model="WLS")
def augment_least_squares(
    x: Any,
    data: Any = None,
    newdata: Any = None,
    *,
    se_fit: bool = False,
    interval: str | None = None,
    conf_level: float = 0.95,
    type_predict: str = "response",
) -> pd.DataFrame:
    """R's diagnostics, in closed form. `.se.fit` and intervals use the fit's covariance."""
    regression = Regression(x)
    request = Request(newdata is None, True, se_fit, interval, conf_level, type_predict)
    new = new_rows(regression.observations, data, newdata)
    added = per_row(regression, regression.linear, request, new)
    return augmented(regression.observations, data, new, added, regression.weights)


@STATSMODELS.register("augment", *GLM_RESULTS)
@STATSMODELS.register("augment", "CountResults", model="NegativeBinomial")
def augment_generalized(
    x: Any,
    data: Any = None,
    newdata: Any = None,
    *,
    se_fit: bool = False,
    interval: str | None = None,
    conf_level: float = 0.95,
    type_predict: str = "link",
    type_residuals: str = "deviance",
    offset: Any = None,
) -> pd.DataFrame:
    """As for R's `glm`: `.fitted` on the link scale, deviance residuals and expected leverage."""
    regression, is_training = Regression(x), newdata is None
    regression.warn_of_first_level()
    options = se_fit, interval, conf_level, type_predict, type_residuals
    new = new_rows(regression.observations, data, newdata, offset)
    added = per_row(
        regression, regression.generalized, Request(is_training, is_training, *options), new
    )
    result = augmented(regression.observations, data, new, added, regression.weights)
    response = regression.observations.response_label.strip("`")
    if (modelled := regression.modelled_level) and response in result:
        level = modelled.removeprefix(f"{regression.observations.response_label}[")[:-1]
        return with_modelled(result, {response: level})
    return result


@STATSMODELS.register("as_fit", "OLSResults")
@STATSMODELS.register("as_fit", "RegressionResults", model="WLS")
def adopt_least_squares(x: Any) -> LinearFit:
    regression = Regression(x)
    batch = regression.linear
    return LinearFit(batch if x.cov_type == "nonrobust" else regression.predicting(batch))


@STATSMODELS.register("as_fit", *GLM_RESULTS)
@STATSMODELS.register("as_fit", "CountResults", model="NegativeBinomial")
def adopt_generalized(x: Any) -> GeneralizedFit:
    regression = Regression(x)
    batch = regression.generalized
    return GeneralizedFit(batch if x.cov_type == "nonrobust" else regression.predicting(batch))


def per_row(
    regression: Regression, batch: Batch, request: Request, new: NewRows | None
) -> dict[str, Any]:
    """Uncertainty comes from statsmodels' covariance, and diagnostics from `batch`'s own."""
    binding = batch.sample.in_memory("`augment`")
    if new is not None:
        y = new.response(regression.observations) if request.residuals else None
        vectors = {"y": np.zeros(len(new.kept)) if y is None else y, "offset": new.offset}
        binding = bind(batch.design, new.matrix, vectors)  # type: ignore[arg-type]
        request = replace(request, residuals=y is not None)
    if regression.is_plain_least_squares or not (request.se_fit or request.has_interval):
        return batch.predictor(request)(binding)
    predicted = regression.predicting(batch).predictor(replace(request, residuals=False))(binding)
    if not request.residuals:
        return predicted
    return predicted | batch.predictor(replace(request, se_fit=False, interval=None))(binding)
