"""nls beyond R's stored tables: groups, exact data, bounds, updates and failures."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import broompy as bp
from broompy.formula.syntax import parse_expression
from broompy.numerics.derivatives import ExactCurve, OpaqueCurve, gradient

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


@pytest.mark.parametrize("origin", [2e3, 1.7e9])
def test_the_origin_of_the_input_does_not_matter(origin):
    x = np.linspace(0, 3, 25)
    frame = pd.DataFrame({"x": x, "y": 9 / (1 + np.exp(5 * (1.4 - x))) + 0.2 * np.sin(11 * x)})
    near = bp.nls("y ~ SSlogis(x, top, middle, width)", frame)
    far = near.update(data=frame.assign(x=x + origin))
    np.testing.assert_allclose(far.params - [0, origin, 0], near.params, rtol=1e-6)
    np.testing.assert_allclose(far.bse, near.bse, rtol=1e-5)


@pytest.mark.parametrize(
    ("formula", "x", "truth", "start"),
    [
        ("a * (b + x)^(-1 / c)", (7.4, 12.3), [-2523, 46.7, 0.932], [-2000, 50, 0.8]),
        ("a * exp(b / (x + c))", (50, 125), [0.0056, 6181, 345], [0.02, 4000, 250]),
        ("a / (1 + exp(b - c * x))", (9, 79), [72.5, 2.62, 0.067], [100, 1, 0.1]),
    ],
)
def test_a_narrow_valley_is_followed_to_its_end(formula, x, truth, start):
    frame = pd.DataFrame({"x": np.linspace(*x, 40)})
    exact = frame.eval(formula.replace("^", "**"), local_dict={}, resolvers=[dict(zip("abc", truth, strict=True))])  # fmt: skip
    frame["y"] = exact * (1 + 1e-8 * np.sin(range(40)))
    fit = bp.nls(f"y ~ {formula}", frame, start=pd.Series(start, list("abc")))
    np.testing.assert_allclose(fit.params, truth, rtol=1e-3)


def test_an_index_follows_the_levels_of_the_fit(doses):
    frame = doses.assign(a=pd.Categorical(doses.a, ["r", "p", "q"]))
    fit = bp.nls("y ~ top[a] * z / (half + z)", frame, start={"top": [3, 3, 3], "half": 1})
    rows = pd.DataFrame({"a": ["q", "r", "new"], "z": 1e12})
    predicted = fit.predict(rows, new_levels="nan")
    np.testing.assert_allclose(predicted, [*fit.params[["top3", "top1"]], np.nan])
    bounded = fit.update(upper={"top": [9, 4, 9]})
    assert bounded.params["top2"] == 4


def test_a_self_starting_curve_starts_each_group_and_resample(doses):
    fits = bp.nls("y ~ SSmicmen(z, top, half)", doses.groupby("g"))
    assert_frame_equal(fits.tidy(), bp.nls(CURVE, doses.groupby("g"), start=START).tidy())
    own, written = (bp.bootstrap(f, times=3, seed=1) for f in (fits["g1"], fits["g1"].update(CURVE, start=START)))  # fmt: skip
    assert_frame_equal(own.tidy(), written.tidy())


def test_augment_has_the_columns_of_a_transformed_response(doses):
    fit = bp.nls("log(y) ~ log(top * z / (half + z))", doses, start=START)
    assert fit.augment()["y"].equals(doses.y.dropna())


def test_a_table_of_models_names_the_parameters(doses):
    fit = bp.nls(CURVE, doses, start=START)
    with pytest.raises(TypeError, match="no design matrix"):
        fit.model_matrix()
    shown = str(bp.model_table([fit, bp.lm("y ~ z", doses)]))
    assert "half" in shown and f"{fit.params['top']:.2f}"[:-1] in shown
    with pytest.raises(ValueError, match="crude"):
        bp.model_table([fit], crude=True)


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
        ("y ~ SSlogis(z, top, half, 2)", {}, "`start` must name"),
        ("y ~ SSlogis(v, top, half, s)", {}, "distinct values, and it has 2"),
        ("y ~ top[k] * z", {"start": {"top": [1, 1, 1]}}, "positions run from 1 to 3"),
        ("y ~ top[0] + top[1] * z", {"start": {"top": [1, 1]}}, "has the position 0"),
        ("y ~ top[v] * z", {"start": {"top": [1, 1]}}, r"`factor\(x\)`"),
        ("y ~ top * z[k]", {"start": {"top": 1}}, "take an index"),
        ("y ~ cbind(1, z^half)", {"start": {"half": 1}}, "plinear"),
    ],
)
def test_a_failure_says_what_to_do(doses, formula, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bp.nls(formula, doses, **options)


def test_split_terms_name_the_parameters(doses):
    table = bp.nls(CURVE, doses, start=START).tidy(split_terms=True)
    assert table["variable"].tolist() == ["top", "half"]


def opaque(formula):
    """A function of the caller's has no rule, so the same curve goes by differences."""
    return formula.replace("~", "~ same(") + ")", {"same": lambda values: values}


SMOOTH = "exp expm1 log log2 log10 log1p sqrt sin cos tan sinh cosh tanh atan plogis pnorm np.exp I"


@pytest.mark.parametrize(
    "right",
    [
        *(f"p * {function}(q * z / 10)" for function in SMOOTH.split()),
        "-p + z^q - (p / z)^2 + q^-p * +z",
        "SSlogis(log(z), scal = q, p, mean(z))",
        "p[1] * sqrt(q * (z > 1)) + (z > 1)^q",
        "p / (1 + exp(q * 2000 * (z > 1)))",
    ],
)
def test_the_chain_rule_agrees_with_differences(doses, right):
    fit = bp.nls("y ~ p * z / (q + z)", doses, start={"p": 3, "q": 1})
    variable = replace(fit._model.curve.variable, node=parse_expression(right))
    formula = replace(fit._model.curve, variable=variable)
    curve, at = formula.on(doses), np.array([1.3, 0.7])
    assert isinstance(curve, ExactCurve)
    expected = gradient(OpaqueCurve(lambda p: formula.parts(doses, p).values[0]), at)
    for ours, theirs in zip(gradient(curve, at), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "start"),
    [
        ("y ~ a * exp(-b * x) + c", {"a": 1, "b": 1, "c": 0}),
        ("y ~ a[g] * exp(-b * x) + c", {"a": [1, 1, 1], "b": 1, "c": 0}),
        ("y ~ a * exp(-b * x) + c * (x + 3000) + d", {"a": 1, "b": 1, "c": 0, "d": 0}),
        ("y ~ a * exp(-sqrt(b * floor(x)))", {"a": 1, "b": 1}),
    ],
)
def test_many_rows_in_blocks_give_what_differences_do(formula, start):
    random, rows = np.random.default_rng(1), 70_001
    x = np.sort(random.uniform(0, 5, rows))
    frame = pd.DataFrame({"x": x, "y": 2.5 * np.exp(-1.3 * x) + random.normal(0.5, 0.2, rows)})
    frame["g"] = np.where(frame.index < 3, "rare", np.where(frame.index % 2, "odd", "even"))
    frame["w"] = random.choice([0, 1, 2.5, np.nan], rows)
    frame.loc[:2, "w"] = 1
    wrapped, env = opaque(formula)
    exact = bp.nls(formula, frame, start=start, weights="w")
    slow = bp.nls(wrapped, frame, start=start, weights="w", env=env)
    for ask in (lambda f: f.tidy(), lambda f: f.tidy(vcov="HC3"), lambda f: f.glance()):
        columns = ask(slow).columns.drop(["finTol", "p.value"], errors="ignore")
        assert_frame_equal(ask(exact)[columns], ask(slow)[columns], rtol=1e-5)


def test_a_sample_of_rows_does_not_choose_among_minima():
    random = np.random.default_rng(2)
    x = random.uniform(0, 5, 66_000)
    frame = pd.DataFrame({"x": x, "y": 2 * np.sin(3 * x + 1) + random.normal(0, 3, len(x))})
    wrapped, env = opaque(formula := "y ~ a * sin(b * x + c)")
    for values in ([1.96, 3.75, 3.08], [3.52, 1.14, 0.29], [1.5, 2.9, 1.2]):
        start = pd.Series(values, list("abc"))
        slow = bp.nls(wrapped, frame, start=start, env=env)
        np.testing.assert_allclose(bp.nls(formula, frame, start=start).params, slow.params, 1e-5)


def test_a_later_edit_does_not_reach_robust_errors(doses):
    frame = doses.dropna().copy()
    expected = bp.nls(CURVE, frame.copy(), start=START).tidy(vcov="HC0")
    fit = bp.nls(CURVE, frame, start=START)
    frame.iloc[0, frame.columns.get_loc("z")] = 99.0
    assert_frame_equal(fit.tidy(vcov="HC0"), expected)
    assert_frame_equal(pickle.loads(pickle.dumps(fit)).tidy(vcov="HC0"), expected)
