"""nls beyond R's stored tables: groups, exact data, bounds, updates and failures."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import broompy as bp

CURVE, START = "y ~ top * z / (half + z)", {"top": 3, "half": 0.5}


@pytest.fixture
def doses(trial):
    return trial.assign(y=5 * trial.z / (1 + trial.z) + 0.1 * trial.gappy).set_axis(
        range(60, 0, -1)
    )


def test_a_linear_curve_is_lm_in_every_table(trial):
    line = bp.lm("y ~ x + gappy", trial, weights="w")
    curve = bp.nls("y ~ i + b * x + c * gappy", trial, start=dict.fromkeys("ibc", 0), weights="w")
    for ask in (
        lambda f: f.tidy(conf_int=True).iloc[:, 1:],
        lambda f: f.tidy(vcov="HC3", cluster="k").iloc[:, 1:],
        lambda f: f.predict(trial, se_fit=True, interval="prediction"),
        lambda f: f.glance()[["sigma", "logLik", "AIC", "BIC", "deviance", "nobs"]],
        lambda f: bp.avg_slopes(f).tidy(),
        lambda f: bp.emmeans(f, "~ x", at={"x": [1, 2]}).pairs().tidy(),
    ):
        assert_frame_equal(ask(curve), ask(line), rtol=1e-6)


def test_groups_equal_a_loop_and_a_failed_one_is_nan(doses):
    frame = doses.assign(g=doses.g.mask(doses.index == 60, "lone"))
    with pytest.warns(bp.GroupFitWarning, match="g=lone"):
        fits = bp.nls(CURVE, frame.groupby("g"), start=START, weights=frame.w.to_numpy())
    alone = bp.nls(CURVE, frame[frame.g == "g2"], start=START, weights="w")
    assert_frame_equal(fits["g2"].tidy(), alone.tidy())
    assert fits.glance()["nobs"].isna().tolist() == [False, False, False, True]
    for table in (fits.augment(), fits.augment(frame), fits.augment(newdata=frame)):
        assert table.index.is_monotonic_decreasing
        pd.testing.assert_series_equal(table[".fitted"][alone.resid.index], alone.fittedvalues, check_names=False)  # fmt: skip


@settings(max_examples=15)
@given(st.floats(-6, 6), st.floats(-4, 4))
def test_units_do_not_matter(y_power, z_power):
    z = np.linspace(0.2, 6, 20)
    frame = pd.DataFrame({"z": z, "y": 5 * z / (1 + z) + 0.1 * np.sin(7 * z)})
    units = np.array([10**y_power, 10**z_power])
    plain = bp.nls(CURVE, frame, start=START)
    scaled = bp.nls(CURVE, frame[["y", "z"]] * units, start=pd.Series(START) * units)
    np.testing.assert_allclose(scaled.tvalues, plain.tvalues, rtol=1e-6)


def test_data_on_the_curve_is_a_perfect_fit(doses):
    with pytest.warns(bp.PerfectFitWarning):
        fit = bp.nls(CURVE, doses.assign(y=5 * doses.z / (1 + doses.z)), start=START)
    assert fit.params.tolist() == pytest.approx([5, 1], rel=1e-10)


def test_a_bound_is_reached_exactly_and_survives_an_update(doses):
    fit = bp.nls(CURVE, doses, start=START, upper={"half": 0.8})
    assert fit.params["half"] == fit.update(data=doses.head(40)).params["half"] == 0.8
    wider = fit.update(". ~ . + k0", start=START | {"k0": 0})
    assert list(wider.params.index) == ["top", "half", "k0"]


def test_what_the_curve_learned_applies_to_new_rows_and_pickles(doses):
    fit = bp.nls("y ~ i + b * (z - mean(z)) * c0", doses, start={"i": 1, "b": 1}, env={"c0": 2})
    rows = doses.dropna().head(3)
    assert (
        pickle.loads(pickle.dumps(fit)).predict(rows).tolist() == fit.fittedvalues.head(3).tolist()
    )
    assert "Parameters:" in fit.summary() and "Nonlinear model" in repr(fit)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (CURVE, {}, "start={'top': 1, 'half': 1}"),
        (CURVE, {"start": {"top": 1}}, "`half` is neither"),
        (CURVE, {"start": START | {"other": 1}}, "which the formula lacks"),
        (CURVE, {"start": START, "lower": 1}, "must lie between"),
        (CURVE, {"start": START, "maxiter": 1}, "did not converge"),
        ("y ~ top * log(z - half)", {"start": {"top": 1, "half": 3}}, "undefined at `start`"),
        ("y ~ top * half * z", {"start": START}, "singular"),
        ("y ~ top * exp(-half * z)", {"start": {"top": 1, "half": 5000}}, "singular"),
        ("y ~ SSlogis(z, top, half, s)", {}, "Write the curve out"),
    ],
)
def test_a_failure_says_what_to_do(doses, formula, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bp.nls(formula, doses, **options)
