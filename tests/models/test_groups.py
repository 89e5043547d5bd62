"""A grouped fit equals a loop of single fits."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import broompy as bp
from tests.oracle import data

pytestmark = pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")

SIDES = [
    "x + z",
    "far + z",
    "x * a + gappy",
    "0 + a + x",
    "scale(x) + poly(z, 2) + o",
    "bs(x, df = 4) + v",
    "ns(x, df = 3) + offset(z / 9)",
    "cut(x, 3) + I(z - mean(z))",
    "factor(k):x + as.numeric(factor(trials))",
    "x + sometimes_constant",
    "ranked(x)",
]
ENV = {"ranked": lambda x: x.argsort().argsort()}


def ragged(seed, sizes):
    frame = data.trial(sum(sizes), seed)
    key = np.repeat(np.arange(len(sizes)), sizes)
    frame = frame.assign(
        key=key, far=frame.x + 1e5 * (key + 1), sometimes_constant=frame.z * (key % 2) + 1
    )
    return frame.sample(frac=1, random_state=seed)


def assert_same(ours, theirs):
    pd.testing.assert_frame_equal(
        ours, theirs, rtol=1e-6, atol=1e-8, check_dtype=False, check_categorical=False
    )


def compare_with_loop(fit, frame, **tidying):
    fits = fit(frame.groupby("key"))
    tidied, glanced, augmented = fits.tidy(**tidying), fits.glance(), fits.augment(frame)
    assert glanced.key.tolist() == sorted(set(frame.key))
    for key, part in frame.groupby("key"):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", bp.SeparationWarning)
                warnings.simplefilter("error", bp.ConvergenceWarning)
                alone = fit(part)
        except (ValueError, bp.BroompyWarning):
            continue
        for stacked, single in [(tidied, alone.tidy(**tidying)), (glanced, alone.glance())]:
            assert_same(
                stacked[stacked.key == key].drop(columns="key").reset_index(drop=True), single
            )
        assert_same(augmented[augmented.key == key], alone.augment(part))
        assert_same(fits[key].tidy(), alone.tidy())
        assert_same(fits[key].augment(), alone.augment())


@settings(max_examples=60)
@given(
    st.integers(0, 999),
    st.lists(st.sampled_from([1, 2, 3, 9, 14, 15, 40]), min_size=1, max_size=5).map(
        lambda s: [*s, 25]
    ),
    st.sampled_from(SIDES),
    st.sampled_from([None, "w"]),
)
def test_lm_equals_a_loop(seed, sizes, side, weights):
    compare_with_loop(
        lambda d: bp.lm(f"y ~ {side}", d, weights=weights, env=ENV),
        ragged(seed, sizes),
        conf_int=True,
    )


@settings(max_examples=30)
@given(
    st.integers(0, 999),
    st.lists(st.sampled_from([1, 30, 33, 70]), min_size=1, max_size=3).map(lambda s: [*s, 50]),
    st.sampled_from(SIDES[:5]),
    st.sampled_from(
        [
            ("won", "binomial"),
            ("b", "binomial"),
            ("count", "quasipoisson"),
            ("count", "negative_binomial"),
        ]
    ),
)
def test_glm_equals_a_loop(seed, sizes, side, model):
    compare_with_loop(
        lambda d: bp.glm(f"{model[0]} ~ {side}", d, family=model[1]),
        ragged(seed, sizes),
        conf_int=True,
    )


@pytest.mark.parametrize("side", ["far + a", "x + sometimes_constant + gappy"])
def test_equals_a_loop_across_tiles(side):
    compare_with_loop(lambda d: bp.lm(f"y ~ {side}", d), ragged(0, [60_000, 2, 3000, 3100, 20, 21]))


def test_more_groups_than_sixteen_bits_hold():
    key = np.tile(np.arange(70_000), 2)
    frame = pd.DataFrame({"key": key, "y": key + np.repeat([-1.0, 1.0], 70_000)})
    np.testing.assert_allclose(
        bp.lm("y ~ 1", frame.groupby("key")).tidy().estimate, np.arange(70_000), atol=1e-9
    )


def test_unfit_groups_are_named_once_and_give_nan(trial):
    frame = trial.assign(
        g=["lone", "void", "void", *trial.g[3:]], y=trial.y.mask(trial.index.isin([1, 2]))
    )
    with pytest.warns(
        bp.GroupFitWarning, match=r"no usable rows in \(g=void\).*\(g=lone\)"
    ) as caught:
        fits = bp.lm("y ~ x", frame.groupby("g"))
    assert len(caught) == 1
    assert fits.tidy().query("g == 'void'").estimate.isna().all()
    assert fits.glance().set_index("g").sigma.isna().to_dict() == {
        "g1": False,
        "g2": False,
        "g3": False,
        "lone": True,
        "void": True,
    }
    assert fits.augment(newdata=frame)[".fitted"][1:3].isna().all()


def test_a_group_without_valid_coefficients_does_not_stop_the_others(trial):
    frame = trial.assign(y=trial.y.mask(trial.g == "g2", -1.0))
    with pytest.warns(bp.GroupFitWarning, match=r"no valid coefficients in \(g=g2\)"):
        fits = bp.glm("y ~ x", frame.groupby("g"), link="log")
    assert fits.glance().deviance.isna().tolist() == [False, True, False]
    assert fits.tidy(conf_int=True)["conf.low"].isna().tolist() == [
        False,
        False,
        True,
        True,
        False,
        False,
    ]


def test_a_group_of_only_successes_is_not_flipped(trial):
    frame = trial.assign(said=np.where(trial.won | (trial.g == "g1"), "yes", "no"))
    fits = bp.glm("said ~ 1", frame.groupby("g"), family="binomial")
    assert fits.tidy().estimate[0] > 10
    assert fits["g1"].resid.abs().max() < 1e-3


@pytest.mark.parametrize("options", [{"sort": False}, {"dropna": False}, {"observed": False}])
def test_groupby_options_and_key_dtypes(penguins, options):
    grouped = penguins.groupby(["sex", "year"], **{"observed": True} | options)
    fits = bp.lm("body_mass_g ~ bill_length_mm", grouped)
    keys = grouped.size().index.to_frame(index=False)
    pd.testing.assert_frame_equal(fits.glance()[["sex", "year"]], keys, check_categorical=False)
    assert fits.tidy().sex.dtype == penguins.sex.dtype
    assert len(fits) == len(keys) == len(list(fits))
    assert fits["male", 2008].nobs == 57


def test_augment_keeps_order_and_index(penguins):
    frame = penguins.sample(frac=1, random_state=1).set_axis(np.arange(344) // 2)
    fits = bp.lm("body_mass_g ~ bill_length_mm", frame.groupby("sex", observed=True))
    used = frame.dropna(subset=["sex", "body_mass_g"])
    pd.testing.assert_frame_equal(
        fits.augment().iloc[:, :3], used[["sex", "body_mass_g", "bill_length_mm"]]
    )
    np.testing.assert_allclose(
        fits.augment(newdata=frame)[".fitted"].dropna(), fits.augment()[".fitted"]
    )


def test_newdata_of_an_unknown_group(trial):
    fits = pickle.loads(pickle.dumps(bp.lm("y ~ x", trial.groupby("g"))))
    with pytest.raises(ValueError, match=r"no model for \(g=g9\)"):
        fits.augment(newdata=trial.assign(g="g9"))
    with pytest.raises(KeyError, match="no fit for 'g9'"):
        fits["g9"]


def test_dot_leaves_out_the_keys(trial):
    assert set(bp.lm("y ~ .", trial[["y", "x", "g"]].groupby("g")).tidy().term) == {
        "(Intercept)",
        "x",
    }


def test_a_key_that_clashes_is_an_error(trial):
    with pytest.raises(ValueError, match="`term` has the name of an output column"):
        bp.lm("y ~ x", trial.assign(term=trial.g).groupby("term")).tidy()


def test_newdata_is_refused_where_the_key_was_computed(trial):
    with pytest.raises(ValueError, match="keys were computed"):
        bp.lm("y ~ x", trial.groupby(1 - trial.won)).augment(newdata=trial)


def test_newdata_with_selected_columns_and_index_keys(trial):
    for grouped in (trial.groupby("g")[["y", "x"]], trial.set_index("g").groupby(level="g")):
        fits = bp.lm("y ~ x", grouped)
        np.testing.assert_allclose(
            fits.augment(newdata=trial)[".fitted"], fits.augment()[".fitted"]
        )
