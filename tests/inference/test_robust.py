import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import broompy as bp


def errors(fit, **options):
    return fit.tidy(**options)["std.error"].to_numpy()


@pytest.mark.parametrize("options", [{"vcov": "HC3"}, {"cluster": "trials"}])
def test_predictors_far_from_zero_lose_no_digits(trial, options):
    near, far = (bp.lm(f"y ~ I(k + {shift}) + a", trial) for shift in (0, 1e6))
    np.testing.assert_allclose(errors(far, **options)[1:], errors(near, **options)[1:], rtol=1e-8)


@pytest.mark.parametrize("vcov", ["HC1", "HC2", "HC3"])
def test_clusters_of_one_row_are_no_clusters(trial, vcov):
    fit = bp.lm("y ~ x + a", trial, weights="w")
    np.testing.assert_allclose(errors(fit, cluster=trial.index, vcov=vcov), errors(fit, vcov=vcov))


def test_every_way_to_give_clusters(trial):
    frame = trial.set_index("trials", drop=False).rename_axis("place")
    fit = bp.lm("y ~ gappy", frame)
    expected = errors(bp.lm("y ~ gappy", trial.dropna()), cluster="trials")
    for cluster in [
        "trials",
        "place",
        ["trials"],
        frame.trials,
        frame[["trials"]],
        frame.trials.astype(str).tolist(),
        pd.Categorical(frame.trials, range(30)),
        frame.dropna().trials,
        frame.trials.where(frame.gappy.notna()),
    ]:
        np.testing.assert_allclose(errors(fit, cluster=cluster), expected)


def test_later_edits_of_the_frame_do_not_move_clusters(trial):
    fit = bp.lm("y ~ x", trial)
    before = errors(fit, cluster="trials")
    trial.loc[:30, "trials"] = 0
    np.testing.assert_array_equal(errors(fit, cluster="trials"), before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vcov": "hc3"}, "Did you mean `HC3`"),
        ({"vcov": "HC1", "conf_method": "profile", "conf_int": True}, "Wald limits"),
        ({"cluster": "trails"}, "Did you mean `trials`"),
        ({"cluster": "gappy"}, "`gappy` is missing in"),
        ({"cluster": np.arange(7)}, "has 7 values"),
        ({"cluster": np.ones(60)}, "one value"),
        ({"cluster": pd.Series(range(60))[::-1]}, "index"),
    ],
)
def test_bad_options(trial, options, message):
    with pytest.raises(ValueError, match=message):
        bp.lm("y ~ x", trial).tidy(**options)


def test_where_clusters_do_not_apply(trial):
    with pytest.raises(TypeError, match="column name"):
        bp.lm("y ~ x", ds.dataset(pa.table(trial))).tidy(cluster=trial.k)
    with pytest.raises(TypeError, match="resamples"):
        bp.bootstrap(bp.lm("y ~ x", trial), 2).tidy(cluster="k")


def test_leverage_of_one_gives_nan_and_a_way_out(mtcars):
    fit = bp.lm("mpg ~ factor(carb)", mtcars)
    with pytest.warns(bp.PerfectFitWarning, match='vcov="HC1"'):
        assert np.isnan(errors(fit, vcov="HC3")).all()
    assert np.isfinite(errors(fit, vcov="HC1")).all()


def test_a_group_with_one_cluster_is_named(trial):
    fits = bp.lm("y ~ x", trial.assign(k=trial.k * (trial.g != "g2")).groupby("g"))
    with pytest.warns(bp.GroupFitWarning, match="g=g2"):
        assert np.isnan(errors(fits, cluster="k")).tolist() == [0, 0, 1, 1, 0, 0]
