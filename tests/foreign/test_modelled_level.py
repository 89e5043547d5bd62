import numpy as np
import pytest

import broompy as bp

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
