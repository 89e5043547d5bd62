"""Past a limit the refusal comes before the allocation. Below it, wide models work."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import broompy as bp

MEGABYTE = 2**20


def numbers(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns + 1))
    return pd.DataFrame(values, columns=["y", *(f"x{i}" for i in range(columns))])


def refusal_and_peak(formula, data):
    tracemalloc.start()
    try:
        with pytest.raises(bp.FormulaError) as refusal:
            bp.lm(formula, data)
        return str(refusal.value), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def long():
    data = numbers(1_000_000, 2)
    return data.assign(shop=data.index % 100, item=data.index // 10_000)


def test_a_million_ids_are_refused_by_name(long):
    data = long.assign(customer=[f"c{i}" for i in range(len(long))])
    with pytest.raises(bp.FormulaError, match=r"`customer`.*1,000,000 levels.*5,000 columns.*ID"):
        bp.lm("y ~ x0 + customer", data)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (
            "y ~ factor(shop) * factor(item)",
            "widest term is `factor(shop):factor(item)`, with 9,801",
        ),
        ("y ~ interaction(shop, item)", "more than 5,000 combinations"),
        ("y ~ poly(x0, 1e6)", "`degree` must be a whole number from 1 to 50"),
        ("y ~ poly(x0, x1, shop, degree = 40)", "1,000 columns at most"),
        ("y ~ bs(x0, df = 1e9)", "`df` must be a whole number from 1 to 1,000"),
        ("y ~ bs(x0, df = 1000)", "1,000 columns of 1,000,000 rows"),
        ("y ~ ns(x0, knots = 1:5000 / 5000)", "1,000 knots at most"),
        ("y ~ cut(x0, 1e9)", "`breaks` must be a whole number from 2 to 5,000"),
        ("y ~ cut(x0, 1:9000)", "5,000 intervals at most"),
        ("y ~ cut(x0, 1:1e12)", "from 1 to 100,000 values"),
    ],
)
def test_wide_terms_on_long_data(long, formula, message):
    refusal, peak = refusal_and_peak(formula, long)
    assert message in refusal
    assert peak < 150 * MEGABYTE


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        pytest.param("y ~ .^9", "`.^9` expands to more than 5,000 terms", id="power"),
        pytest.param(
            "y ~ " + "*".join(f"x{i}" for i in range(40)), "more than 5,000 terms", id="product"
        ),
        pytest.param("y ~ " + " + ".join(["x0"] * 50_000), "the limit is 200,000", id="length"),
        pytest.param("y ~ " + "(" * 5000 + "x0" + ")" * 5000, "more than 50 deep", id="brackets"),
        pytest.param("y ~ " + "abs(" * 5000 + "x0" + ")" * 5000, "more than 50 deep", id="calls"),
        pytest.param("y ~ " + "-" * 5000 + "x0", "more than 50 deep", id="signs"),
        pytest.param("y ~ I(" + "x0^" * 5000 + "2)", "more than 50 deep", id="exponents"),
        pytest.param("y ~ I(x0 %in% c(" + "1:99999, " * 5000 + "1))", "100,000 values", id="list"),
        pytest.param(
            "y ~ " + " + ".join(f"bs(x{i}, df = 999)" for i in range(40)),
            "5,994 columns",
            id="bases",
        ),
    ],
)
def test_large_formulas(formula, message):
    refusal, peak = refusal_and_peak(formula, numbers(20, 40))
    assert message in refusal
    assert len(refusal) < 1000
    assert peak < 100 * MEGABYTE


def test_products_that_only_repeat_terms_are_bounded_too():
    with pytest.raises(bp.FormulaError, match="repeat or cancel"):
        bp.lm("y ~ (.^12):(.^12)", numbers(20, 12))


def test_the_deepest_formula_allowed_fits():
    data = numbers(20, 1)
    fit = bp.lm("y ~ " + "I(0 + 1 * " * 15 + "x0" + ")" * 15, data)
    np.testing.assert_allclose(fit.params, bp.lm("y ~ x0", data).params)
    assert len(bp.lm("y ~ " + "I(" * 49 + "x0" + ")" * 49, data).params) == 2


def test_1200_terms_fit():
    data = numbers(1300, 1200)
    fit = bp.lm("y ~ " + " + ".join(data.columns[1:]), data)
    assert fit.params.index.tolist() == ["(Intercept)", *data.columns[1:]]
    design = data.assign(y=1.0).to_numpy()
    np.testing.assert_allclose(
        design.T @ (data["y"] - design @ fit.params.to_numpy()), 0, atol=1e-8
    )
