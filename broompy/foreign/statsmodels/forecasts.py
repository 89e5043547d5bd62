"""What `get_forecast` and `get_prediction` return. Five classes share one name."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.arguments import check_level
from broompy.foreign.statsmodels.library import STATSMODELS, unwrapped
from broompy.frames.tables import table


@STATSMODELS.register("tidy", "PredictionResults", "PredictionResultsMean")
@STATSMODELS.register("tidy", "PredictionResultsMonotonic", "PredictionResultsDelta")
def tidy_predictions(
    x: Any,
    *,
    conf_int: bool = True,
    conf_level: float = 0.95,
    interval: Literal["confidence", "prediction"] | None = None,
) -> pd.DataFrame:
    """A row per `time` that is forecast, or per `row` of a regression, with statsmodels' limits.

    A forecast's error and limits are those of a future value, and a regression's those of the
    mean. Least squares also has `interval="prediction"`.
    """
    results, alpha = unwrapped(x), 1 - check_level(conf_level)
    is_forecast = ".tsa." in type(results).__module__
    own = "prediction" if is_forecast else "confidence"
    if interval not in (None, own) and not hasattr(results, "se_obs"):
        raise ValueError(f"These results have only a {own} interval. Leave `interval` out.")
    mean = results.predicted_mean if hasattr(results, "predicted_mean") else results.predicted
    if hasattr(results, "pred_int"):  # Exponential smoothing
        errors, limits = np.sqrt(results.var_pred_mean), results.pred_int(alpha=alpha)
    elif interval not in (None, own):
        errors, limits = results.se_obs, results.conf_int(obs=True, alpha=alpha)
    else:
        errors = results.se_mean if hasattr(results, "se_mean") else results.se
        limits = results.conf_int(alpha=alpha)
    size, labels = len(np.atleast_1d(mean)), results.row_labels
    low, high = np.split(np.asarray(limits), 2, axis=1)
    numbers = {"estimate": mean, "std.error": errors}
    numbers |= {"conf.low": low, "conf.high": high} if conf_int else {}
    labels = pd.RangeIndex(size) if labels is None else pd.Index(labels).to_flat_index()
    keys = {"time" if is_forecast else "row": labels.take(np.tile(np.arange(size), low.shape[1]))}
    if low.shape[1] > 1:
        keys = {"group": np.repeat(results.model.data.ynames, size).tolist()} | keys
    return table(keys | {name: np.array(v, float).ravel("F") for name, v in numbers.items()})
