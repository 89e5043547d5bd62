import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import broompy as bp
from broompy import metrics

pytestmark = pytest.mark.filterwarnings("error::broompy.BroompyWarning")
CHANCES = [".pred_Biscoe", ".pred_Dream", ".pred_Torgersen"]


@pytest.fixture
def fit(penguins):
    return bp.multinom("island ~ bill_length_mm + sex", penguins)


def test_two_classes_are_a_logistic_regression(trial):
    table = bp.multinom("won ~ x + a + offset(z / 4)", trial, weights="k").tidy(split_terms=True)
    options = {"family": "binomial", "weights": "k", "epsilon": 1e-15}
    expected = bp.glm("won ~ x + a + offset(z / 4)", trial, **options).tidy(split_terms=True)
    assert set(table.pop("y.level")) == {"1"}
    pd.testing.assert_frame_equal(table, expected, rtol=1e-6)


def test_units_origins_and_the_scale_of_weights_cost_no_digits(trial):
    plain = bp.multinom("g ~ k + z", trial).params
    moved = bp.multinom("g ~ I(k + 1e6) + I(z * 1e-12)", trial, weights=np.full(60, 1e-9)).params
    np.testing.assert_allclose(moved.iloc[1::3], plain.iloc[1::3], rtol=1e-6)
    np.testing.assert_allclose(moved.iloc[2::3], plain.iloc[2::3] * 1e12, rtol=1e-6)


def test_weights_are_repeated_rows(trial):
    weighted = bp.multinom("g ~ x + a", trial, weights="k - 1")
    repeated = bp.multinom("g ~ x + a", trial.loc[trial.index.repeat(trial.k - 1)])
    pd.testing.assert_frame_equal(weighted.tidy(), repeated.tidy(), rtol=1e-6)
    assert weighted.nobs == (trial.k > 1).sum()


def test_augment_is_ready_for_metrics(fit, penguins):
    rows = fit.augment()
    assert list(rows) == ["island", "bill_length_mm", "sex", ".pred_class", *CHANCES]
    assert (".pred_" + rows[".pred_class"].astype(str)).tolist() == rows[CHANCES].idxmax(
        axis=1
    ).tolist()
    loss = metrics.mn_log_loss(rows, "island", *CHANCES)[".estimate"][0]
    assert loss == pytest.approx(fit.deviance / 2 / fit.nobs)
    accuracy = metrics.accuracy(fit.augment(penguins), "island", ".pred_class")[".estimate"][0]
    assert accuracy == pytest.approx((fit.predict() == rows.island).mean())


def test_incomplete_rows_keep_their_place(fit, penguins):
    whole, new = fit.augment(penguins), fit.augment(newdata=penguins.drop(columns="island"))
    assert whole[".pred_class"].isna().tolist() == penguins.sex.isna().tolist()
    pd.testing.assert_frame_equal(new, whole.drop(columns="island"))


def test_classes_keep_their_type(mtcars):
    fit = bp.multinom("gear ~ qsec", mtcars)
    assert fit.classes == fit.predict().cat.categories.tolist() == [3, 4, 5]
    assert list(fit.augment())[-3:] == [".pred_3", ".pred_4", ".pred_5"]
    assert fit.augment().gear.dtype == mtcars.gear.dtype


def test_methods_and_attributes_agree_with_the_tables(fit, penguins):
    fit, table = (
        pickle.loads(pickle.dumps(fit)),
        fit.tidy(conf_int=True).set_index(["y.level", "term"]),
    )
    pd.testing.assert_series_equal(fit.pvalues, table["p.value"], check_names=False)
    pd.testing.assert_frame_equal(fit.conf_int(), table[["conf.low", "conf.high"]])
    np.testing.assert_allclose(np.diag(fit.cov_params()), fit.bse**2)
    odds = np.log(fit.fittedvalues.Dream / fit.fittedvalues.Biscoe)
    np.testing.assert_allclose(odds, fit.model_matrix() @ fit.params["Dream"])
    np.testing.assert_allclose(fit.model_matrix().T @ fit.resid, 0, atol=1e-4)
    shares = penguins.dropna().island.value_counts()
    assert fit.null_deviance == pytest.approx(-2 * (shares * np.log(shares / 333)).sum())
    assert (fit.df_model, fit.df_resid, fit.converged) == (4, 660, True)
    assert "against island = Biscoe" in repr(fit)
    assert "11 dropped" in fit._repr_html_()


def test_the_summary_is_laid_out_as_in_r(mtcars):
    summary = bp.multinom("gear ~ qsec", mtcars).summary()
    assert summary.startswith("Call:\nmultinom(formula = gear ~ qsec)\n\nCoefficients:\n")
    assert "Std. Errors:\n  (Intercept)      qsec\n4     6.30657 0.3445559\n" in summary
    assert summary.endswith("Residual Deviance: 46.76165\nAIC: 54.76165")
    assert "  Values Std. Err.\n(Intercept) 12.04037" in bp.multinom("am ~ wt", mtcars).summary()


def test_aliased_columns_are_nan_for_every_class(trial):
    with pytest.warns(bp.AliasedTermWarning, match=r"earlier ones: `twice`\.$"):
        fit = bp.multinom("g ~ x + twice + a", trial.assign(twice=2 * trial.x))
    plain = bp.multinom("g ~ x + a", trial)
    pd.testing.assert_series_equal(fit.bse.dropna(), plain.bse)
    pd.testing.assert_frame_equal(fit.glance(), plain.glance())
    with pytest.warns(bp.AliasedTermWarning, match="new rows"):
        fit.predict(trial.assign(twice=0))


def test_separation_names_only_what_runs_away(trial):
    frame = trial[(trial.g != "g3") | (trial.a != "r")]
    with pytest.warns(bp.SeparationWarning, match="estimates of `ar` for `g3` are"):
        bp.multinom("g ~ x + a", frame)


@pytest.mark.parametrize("rows", [30, 30_000])
def test_complete_separation_still_classifies(rows):
    frame = pd.DataFrame({"x": np.linspace(0, 2.999, rows)}).assign(y=lambda d: d.x // 1)
    with pytest.warns(bp.SeparationWarning):
        fit = bp.multinom("y ~ x", frame)
    assert (fit.predict() == frame.y).all()


def test_a_rare_class_is_not_separation():
    frame = pd.DataFrame({"y": [*"abcabc"], "x": [0, 0, 0, 1, 1, 1], "n": [1e6, 1e6, 1, 1e6, 1, 5]})
    np.testing.assert_allclose(
        bp.multinom("y ~ x", frame, weights="n").params, np.log([1, 1e-6, 1e-6, 5]), atol=1e-4
    )


def test_stopping_early_warns(trial):
    with pytest.warns(bp.ConvergenceWarning, match="maxit"):
        assert not bp.multinom("g ~ x + a", trial, maxit=1).converged


def test_each_group_has_its_own_classes(penguins):
    with pytest.warns(bp.GroupFitWarning, match=r"only one class in \(species=Chinstrap\)"):
        fits = bp.multinom("island ~ bill_length_mm", penguins.groupby("species", observed=True))
    adelie = bp.multinom("island ~ bill_length_mm", penguins[penguins.species == "Adelie"])
    pd.testing.assert_frame_equal(fits["Adelie"].augment(), adelie.augment())
    assert fits["Gentoo"].tidy().estimate.isna().all()
    assert fits.augment().groupby("species", observed=True)[".pred_class"].count().tolist() == [
        151,
        0,
        0,
    ]


def test_a_class_that_a_group_lacks_has_no_chance(trial):
    frame = trial[(trial.b == "m") | (trial.g != "g1")]
    fits = bp.multinom("g ~ x", frame.groupby("b", observed=True))
    rows, alone = fits.augment().query("b == 'n'"), fits["n"].augment()
    assert (rows[".pred_g1"] == 0).all()
    np.testing.assert_allclose(rows[".pred_g3"], alone[".pred_g3"])
    assert rows[".pred_class"].tolist() == alone[".pred_class"].tolist()


def test_partitions_are_augmented_lazily(fit, penguins):
    whole = pa.Table.from_pandas(penguins)
    streamed = bp.multinom(fit.formula, ds.dataset([whole[:4], whole[4:]])).augment().read_pandas()
    np.testing.assert_allclose(streamed[CHANCES], fit.augment()[CHANCES])
    assert streamed[".pred_class"].tolist() == fit.predict().tolist()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d: bp.multinom("y ~ x", d), ValueError, "measurement"),
        (lambda d: bp.multinom("g ~ x", d[d.g == "g1"]), ValueError, "only the class `g1`"),
        (lambda d: bp.multinom("g ~ x + offset(z)", d), ValueError, "two classes"),
        (lambda d: bp.multinom("cbind(k, -k) ~ x", d), ValueError, "negative"),
        (lambda d: bp.multinom("i ~ factor(i)", d.assign(i=d.index)), ValueError, "limit"),
        (lambda d: bp.multinom("g ~ x", d).augment(se_fit=True), TypeError, "no `se_fit`"),
        (lambda d: bp.multinom("g ~ x", d).augment(type_predict="link"), TypeError, "only a GLM"),
        (lambda d: bp.multinom("g ~ x", d).tidy(vcov="HC3"), ValueError, "no leverage"),
        (lambda d: bp.multinom("g ~ x", d).predict(type="prob"), ValueError, "mean `probs`"),
    ],
)
def test_bad_calls(trial, call, error, message):
    with pytest.raises(error, match=message):
        call(trial)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("shares", "width"), [([0.998 / 11] * 11 + [0.002], 10), ([1 / 40] * 40, 1)]
)
def test_separation_is_seen_when_one_step_reaches_the_plateau(shares, width, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(3000, width))).add_prefix("x")
    frame["y"] = random.choice([f"c{i:02}" for i in range(len(shares))], 3000, p=shares)
    frame["lone"] = np.arange(3000) == 0
    frame.loc[0, "y"] = "c11"
    with pytest.warns(bp.SeparationWarning, match="lone") as said:
        bp.multinom("y ~ .", frame)
    assert "`x" not in str(said[0].message)
