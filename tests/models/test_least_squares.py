"""The core against exact arithmetic, on each of its routes."""

import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import broompy as bp
from broompy.numerics.products import accurate_product
from tests.oracle import data


def exact_fit(x, y):
    """Return estimates and standard errors from the normal equations in rational numbers."""
    columns = np.column_stack([x, y]).T
    shifts = 53 - np.frexp(columns)[1].min(axis=1)
    whole = np.vectorize(int, otypes=[object])(np.ldexp(columns, shifts[:, None]))
    units = np.array([Fraction(2) ** -int(shift) for shift in shifts])
    swept = whole @ whole.T * np.outer(units, units)
    for k in range(x.shape[1]):
        pivot, column = swept[k, k], swept[:, k].copy()
        swept -= np.outer(column, column) / pivot
        swept[k, :] = swept[:, k] = column / pivot
        swept[k, k] = -1 / pivot
    variances = -swept.diagonal()[:-1] * swept[-1, -1] / (len(y) - x.shape[1])
    return swept[:-1, -1].astype(float), np.sqrt(variances.astype(float))


def make(kind, rows):
    random = np.random.RandomState(0)
    x, z, noise = random.normal(size=(3, rows))
    return pd.DataFrame(
        {
            "plain": {"x": x, "z": z, "y": 1 + x - z + noise},
            "far from zero": {"x": x + 1e6, "z": z - 1e5, "y": 1e9 + x - z + noise},
            "collinear": {"x": x, "z": x + 1e-6 * z, "y": 1 + x + noise},
            "tight": {"x": x, "z": z, "y": 1 + x - z + 1e-10 * noise},
            "odd units": {"x": x * 1e-120, "z": z * 1e120, "y": 1 + x - z + noise},
        }[kind]
    )


@pytest.mark.parametrize("rows", [50, 9000])
@pytest.mark.parametrize("kind", ["plain", "far from zero", "collinear", "tight", "odd units"])
def test_twelve_digits_however_conditioned(kind, rows):
    fit = bp.lm("y ~ x + z", frame := make(kind, rows))
    estimates, errors = exact_fit(fit.model_matrix().to_numpy(), frame["y"].to_numpy())
    np.testing.assert_allclose(fit.params, estimates, rtol=1e-12)
    np.testing.assert_allclose(fit.bse, errors, rtol=1e-12)


def test_polynomial_of_degree_ten():
    x = np.linspace(-9, -3, 80)
    frame = pd.DataFrame({"x": x, "y": np.sin(x) + np.random.RandomState(1).normal(0, 0.01, 80)})
    fit = bp.lm("y ~ poly(x, 10, raw = TRUE)", frame, tol=1e-12)
    estimates, errors = exact_fit(fit.model_matrix().to_numpy(), frame["y"].to_numpy())
    np.testing.assert_allclose(fit.params, estimates, rtol=1e-11)
    np.testing.assert_allclose(fit.bse, errors, rtol=1e-11)


def test_accurate_product_survives_cancellation():
    x = np.random.RandomState(2).normal(size=40)
    matrix, tile = np.array([[[1 / 3, -1.0]]]), np.array([[x, x / 3 + 1e-7 * x[::-1]]])
    exact = [float(Fraction(1 / 3) * Fraction(a) - Fraction(b)) for a, b in tile[0].T]
    np.testing.assert_allclose(accurate_product(matrix, tile)[0, 0], exact, rtol=1e-15, atol=1e-22)


@pytest.mark.parametrize("rows", [30, 70_000])
@pytest.mark.parametrize("unit", [1e-170, 1e-16, 1, 1e16])
def test_the_later_column_goes_whatever_the_units(unit, rows):
    frame = make("plain", rows).assign(a=lambda d: d.x * unit, b=lambda d: d.x + d.z, empty=0.0)
    with pytest.warns(bp.AliasedTermWarning, match="`empty`, `x` and `z`"):
        fit = bp.lm("y ~ empty + a + x + b + z + I(z^2)", frame)
    reference = bp.lm("y ~ x + b + I(z^2)", frame)
    np.testing.assert_allclose(fit.params.dropna() * [1, unit, 1, 1], reference.params, rtol=1e-9)
    pd.testing.assert_frame_equal(fit.glance(), reference.glance(), rtol=1e-9)


@given(st.integers(0, 2**31), st.sampled_from([12, 700, 20_001]), st.integers(1, 60), st.booleans())
def test_equals_lapack_at_any_shape(seed, rows, columns, weighted):
    random = np.random.RandomState(seed)
    columns = min(columns, rows - 3, 4 if rows > 1000 else 60)
    x, y = random.normal(size=(rows, columns)), random.normal(size=rows)
    weights = random.uniform(0.1, 3, rows) if weighted else None
    fit = bp.lm("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), weights=weights)
    root = np.sqrt(weights) if weighted else np.ones(rows)
    q, r = np.linalg.qr(np.column_stack([np.ones(rows), x]) * root[:, None])
    np.testing.assert_allclose(fit.params, np.linalg.solve(r, q.T @ (y * root)), atol=1e-10)
    np.testing.assert_allclose(fit.augment()[".hat"], (q**2).sum(axis=1), rtol=1e-9)


def test_sigma_is_that_of_a_refit(trial):
    sigma = bp.lm("y ~ x + a", trial, weights="w").augment()[".sigma"]
    refits = [bp.lm("y ~ x + a", trial.drop(i), weights="w").mse_resid ** 0.5 for i in trial.index]
    np.testing.assert_allclose(sigma, refits, rtol=1e-12)


class TestUndefinedValuesAreNaN:
    @pytest.fixture(autouse=True)
    def no_other_warnings(self):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            yield

    def test_perfect_fit(self, trial):
        with pytest.warns(bp.PerfectFitWarning, match="perfect"):
            fit = bp.lm("I(0.1 + 0.3 * x) ~ x + z", trial)
        tidied = fit.tidy(conf_int=True)
        np.testing.assert_allclose(tidied["estimate"], [0.1, 0.3, 0], rtol=1e-14)
        np.testing.assert_array_equal(tidied["p.value"], [0, 0, np.nan])
        assert fit.rsquared == 1
        assert fit.augment()[[".cooksd", ".std.resid"]].isna().all(axis=None)
        assert "Residual standard error: 0 on 57" in fit.summary()

    def test_constant_response(self, trial):
        with pytest.warns(bp.PerfectFitWarning):
            fit = bp.lm("y ~ x", trial.assign(y=0.7))
        assert fit.params.tolist() == [pytest.approx(0.7), 0]
        assert fit.glance()[["r.squared", "statistic"]].isna().all(axis=None)

    def test_saturated_fit(self, trial):
        with pytest.warns(bp.PerfectFitWarning, match="every row"):
            fit = bp.lm("y ~ x + z", trial.head(3))
        assert fit.tidy(conf_int=True).drop(columns=["term", "estimate"]).isna().all(axis=None)
        assert fit.glance()[["sigma", "adj.r.squared"]].isna().all(axis=None)
        assert fit.augment()[".hat"].tolist() == [1, 1, 1]
        assert "on 0 degrees" in fit.summary()

    def test_no_coefficients(self, trial):
        fit = bp.lm("y ~ 0", trial)
        assert fit.tidy(conf_int=True).shape == (0, 7)
        assert fit.deviance == pytest.approx((trial.y**2).sum())
        assert fit.augment(se_fit=True)[[".fitted", ".hat", ".se.fit"]].eq(0).all(axis=None)
        assert "No coefficients" in fit.summary()

    def test_glm_without_coefficients(self, trial):
        fit = bp.glm("count ~ 0 + offset(x)", trial, family="poisson")
        assert fit.deviance == pytest.approx(fit.null_deviance)
        assert fit.tidy(conf_int=True).empty
        np.testing.assert_array_equal(fit.augment()[".fitted"], trial.x)

    def test_zero_weight(self, trial):
        fit = bp.lm("y ~ x", trial, weights=np.arange(60) > 0)
        first = fit.augment().iloc[0]
        assert (fit.nobs, first[".hat"], first[".cooksd"]) == (59, 0, 0)
        assert first[".sigma"] == fit.glance()["sigma"].item()
        assert np.isnan(first[".std.resid"])

    def test_overflow_is_refused(self, trial):
        with pytest.raises(ValueError, match="overflow"):
            bp.lm("y ~ x:z", trial.assign(x=trial.x * 1e200, z=trial.z * 1e200))


@pytest.mark.parametrize("side", ["x + many + a", "0 + many + x", "many + x + I(x + 1e-5 * z)"])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("fit", [bp.lm, lambda *a, **k: bp.glm(*a, family="quasipoisson", **k)])
def test_counting_by_level_equals_dense_products(monkeypatch, fit, grouped, side):
    frame = data.trial(9000).assign(many=lambda d: (d.index % 59 + d.k).astype("category"))

    def tables():
        fitted = fit(
            f"count ~ {side} + gappy", frame.groupby("g") if grouped else frame, weights="w"
        )
        return fitted.tidy(), fitted.glance(), fitted.augment()

    counted = tables()
    monkeypatch.setattr("broompy.models.binding.MANY_DUMMIES", 1000)
    for ours, dense in zip(counted, tables(), strict=True):
        pd.testing.assert_frame_equal(ours, dense, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")
@given(
    st.integers(0, 2**31), st.integers(1, 12), st.integers(1, 14), st.sampled_from([0.1, 0.3, 0.7])
)
def test_sparse_designs_keep_each_column_that_adds_rank(seed, rows, columns, density):
    random = np.random.RandomState(seed)
    x, y = 1.0 * (random.rand(3, rows, columns) < density), random.normal(size=(3, rows))
    frame = (
        pd.DataFrame(np.vstack(x))
        .add_prefix("x")
        .assign(y=y.ravel(), key=np.repeat(range(3), rows))
    )
    estimates = bp.lm("y ~ 0 + .", frame.groupby("key")).tidy().estimate.to_numpy().reshape(3, -1)
    for own_x, own_y, found in zip(x, y, estimates, strict=True):
        kept = np.diff([0, *(np.linalg.matrix_rank(own_x[:, : j + 1]) for j in range(columns))]) > 0
        np.testing.assert_array_equal(~np.isnan(found), kept)
        np.testing.assert_allclose(found[kept], np.linalg.pinv(own_x[:, kept]) @ own_y, atol=1e-10)


def test_underflow_is_refused(trial):
    with pytest.raises(ValueError, match="Rescale"):
        bp.lm("y ~ x:z", trial.assign(x=trial.x * 1e-160, z=trial.z * 1e-160))
