import numpy as np
import pandas as pd
import pytest

import broompy as bp
from broompy.foreign.columns import binary_columns

sm = pytest.importorskip("statsmodels.api")


@pytest.mark.filterwarnings("ignore::broompy.DataWarning")
@pytest.mark.parametrize("with_data", [False, True])
@pytest.mark.parametrize("response", ["said", "b", "v"])
def test_metrics_score_the_level_that_statsmodels_modelled(trial, response, with_data):
    trial = trial.assign(said=np.where(trial.won, "yes", "no"))
    fits = (
        sm.formula.glm(f"{response} ~ x", trial, family=sm.families.Binomial()).fit(),
        bp.glm(f"{response} ~ x", trial, family="binomial"),
    )
    theirs, ours = (
        bp.augment(fit, trial if with_data else None, type_predict="response") for fit in fits
    )
    for metric in (bp.metrics.roc_auc, bp.metrics.mn_log_loss):
        assert metric(theirs, response, ".fitted")[".estimate"][0] == pytest.approx(
            metric(ours, response, ".fitted")[".estimate"][0]
        )


def test_an_even_chance_predicts_the_success_as_glm_does():
    frame = pd.DataFrame({"y": [0, 1, 0, 1], "x": [1.0, 1.0, -1.0, -1.0]})
    ours = bp.augment(
        bp.glm("y ~ x - 1", frame, family="binomial"), newdata={"x": 0}, type_predict="prob"
    )
    theirs = binary_columns(np.array([0.5]), frame, "y")
    assert theirs[".pred_class"][0] == ours[".pred_class"][0] == 1
