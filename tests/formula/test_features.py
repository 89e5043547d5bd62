"""What formulas do beyond R, or differently on purpose."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import broompy as bp
from broompy.formula.variables import rows_in


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ("I(k**2)", "I(k^2)"),
        ("(x + z + a)**2", "(x + z + a)^2"),
        ("np.log(z) + np.sqrt(z) + np.arctan(x)", "log(z) + sqrt(z) + atan(x)"),
        ("np.where(v == True, x, np.maximum(z, 2))", "ifelse(v, x, pmax(z, 2))"),
        ("C(k)", "factor(k)"),
        ("C(a, Treatment('q'))", "relevel(factor(a), 'q')"),
        ("C(k, Treatment(reference=3))", "relevel(factor(k), '3')"),
        ("C(o, Treatment)", "factor(o, ordered = FALSE)"),
        ("C(a, Sum)", "C(factor(a), contr.sum)"),
        ("C(a, levels=['r', 'q', 'p'])", "factor(a, levels = c('r', 'q', 'p'))"),
        ("Q('x') + Q(\"z\")", "x + z"),
        ("center(x)", "I(x - mean(x))"),
        ("bs(z, knots=[1, 2])", "splines::bs(z, knots = c(1, 2))"),
        ("x +  # the dose\n z", "x + z"),
    ],
)
def test_python_habits(trial, python, r):
    assert_allclose(bp.lm(f"y ~ {python}", trial).params, bp.lm(f"y ~ {r}", trial).params)


def test_arithmetic_is_in_doubles(trial):
    small = trial.assign(k=(trial["k"] * 60).astype("uint8"))
    matrix = bp.lm("y ~ 0 + I(k^2) + I(k^-1) + I(v + v)", small).model_matrix()
    k = trial["k"] * 60.0
    assert_allclose(matrix, np.column_stack([k**2, 1 / k, 2 * trial["v"]]))


@pytest.mark.parametrize(
    "term",
    [
        "I(x - mean(x))", "I(scale(x)^2)", "I(x / sd(x))", "I(x > median(x))", "cut(x, 3)", "poly(gappy, 2)",
        "cut(x, quantile(x), include.lowest = TRUE)", "as.numeric(factor(a))", "relevel(a, 'r')",
        "factor(k, labels = c('a', 'b', 'c', 'd'))", "interaction(a, v)", "ns(z, 3):b", "bs(z, df = 5)",
    ],
)  # fmt: skip
def test_what_was_learned_carries_over_to_new_data_and_through_a_pickle(trial, term):
    fit = bp.lm(f"y ~ {term}", trial)
    copy = pickle.loads(pickle.dumps(fit))
    for row in fit.fittedvalues.index[:4]:
        assert_allclose(copy.predict(trial.loc[[row]]), fit.fittedvalues[row])


@pytest.mark.parametrize(
    "term", ["interaction(b, v)", "C(a, Treatment('q'))", "cut(z, seq(0, 4.2, 0.3))", "cut(z, 12)"]
)
def test_groups_learn_as_single_fits_do(trial, term):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bp.BroompyWarning)
        together = bp.lm(f"y ~ {term}", trial.groupby("g")).tidy()
        apart = pd.concat(bp.lm(f"y ~ {term}", rows).tidy() for _, rows in trial.groupby("g"))
    assert together["term"].tolist() == apart["term"].tolist()
    assert_allclose(together["estimate"], apart["estimate"])


def test_contrasts_reach_only_the_factor_that_they_name(trial):
    with pytest.warns(bp.AliasedTermWarning):
        fit = bp.lm("y ~ a + I(a == 'q') + factor(k)", trial, contrasts={"a": "sum", "k": "poly"})
    assert fit.params.index[1:5].tolist() == ["a1", "a2", 'I(a == "q")TRUE', "factor(k).L"]


def test_env_gives_constants_columns_and_functions(trial):
    env = {
        "power": 2,
        "knots": [1, 2],
        "base": "q",
        "dose": trial["z"].to_numpy(),
        "half": lambda v, by=2: v / by,
    }
    ours = bp.lm(
        "y ~ I(x^power) + relevel(a, base) + ns(dose, knots = knots) + half(k, by = half(8))",
        trial,
        env=env,
    )
    plain = bp.lm("y ~ I(x^2) + relevel(a, 'q') + ns(z, knots = c(1, 2)) + I(k/4)", trial)
    assert_allclose(ours.params, plain.params)
    assert_allclose(ours.predict(trial.assign(dose=trial["z"], power=9)), plain.fittedvalues)


def test_a_column_comes_before_env_and_the_callers_variables_never_count(trial):
    assert_allclose(
        bp.lm("y ~ x", trial, env={"x": trial["z"]}).params, bp.lm("y ~ x", trial).params
    )
    with pytest.raises(bp.FormulaError, match="no column `trial`"):
        bp.lm("y ~ trial", trial)


def test_env_functions_may_return_factors_and_matrices(trial):
    env = {
        "size": lambda z: pd.Categorical(np.where(z > 2, "big", "small"), ["small", "big"]),
        "waves": lambda x: np.column_stack([np.sin(x), np.cos(x)]),
    }
    fit = bp.lm("y ~ size(z) + waves(x)", trial, env=env)
    assert fit.params.index[1:].tolist() == ["size(z)big", "waves(x)1", "waves(x)2"]
    assert_allclose(fit.params, bp.lm("y ~ I(z > 2) + sin(x) + cos(x)", trial).params)


def test_env_is_copied_and_its_functions_cannot_edit_the_data(trial):
    def doubled(values):
        values *= 2
        return values

    before, knots = trial.copy(), np.array([1.0, 2.0])
    fit = bp.lm(
        "y ~ doubled(x) + x:z + ns(z, knots = knots)",
        trial,
        env={"knots": knots, "doubled": doubled},
    )
    knots += 1
    assert_allclose(fit.predict(trial), fit.fittedvalues)
    pd.testing.assert_frame_equal(trial, before)


@pytest.mark.parametrize(
    ("formula", "value", "message"),
    [
        ("y ~ q", [1, 2, 3], "3 values, and a variable needs one for each row"),
        ("y ~ q", np.ones((59, 2)), "a row for each row"),
        ("y ~ I(x * q)", {"a": 1}, "must be a number"),
        ("y ~ q(x)", np.mean, "one value per row"),
    ],
)
def test_env_errors(trial, formula, value, message):
    with pytest.raises(bp.FormulaError, match=message):
        bp.lm(formula, trial, env={"q": value})


def test_fct_relevel_sets_the_baseline(trial):
    trial.index = trial.index[::-1]
    moved = bp.fct_relevel(trial["a"].mask(trial.index == 3), "r", "q")
    assert moved.cat.categories.tolist() == ["r", "q", "p"]
    assert moved.dropna().to_dict() == trial["a"].drop(3).to_dict()
    assert bp.lm("y ~ a", trial.assign(a=moved)).params.index[1:].tolist() == ["aq", "ap"]
    assert bp.fct_relevel(trial["k"], 3).cat.categories.tolist() == [3, 1, 2, 4]
    assert bp.fct_relevel(trial["o"], ["hi"]).dtype == pd.CategoricalDtype(
        ["hi", "lo", "mid"], True
    )
    with pytest.raises(ValueError, match=r"`a` has no level `Q`\. Did you mean `q`"):
        bp.fct_relevel(trial["a"], "Q")


def test_split_terms_comes_from_the_design_not_the_name(trial):
    data = trial.rename(columns={"z": "aq"})
    table = bp.tidy(bp.lm("y ~ a + aq + v + o + b:x", data), split_terms=True)
    assert table.columns[:4].tolist() == ["term", "variable", "level", "estimate"]
    assert table.iloc[:, :3].fillna("-").to_numpy().tolist() == [
        ["(Intercept)", "(Intercept)", "-"],
        ["aq", "a", "q"],
        ["ar", "a", "r"],
        ["aq", "aq", "-"],
        ["vTRUE", "v", "TRUE"],
        ["o.L", "o", ".L"],
        ["o.Q", "o", ".Q"],
        ["bn:x", "b:x", "n"],
        ["bm:x", "b:x", "m"],
    ]


def test_a_subsets_mask_goes_by_position_under_any_index():
    frame = pd.DataFrame({"x": [1, 2, 3]}, index=[2, 0, 0])
    assert rows_in(frame, [True, False, True]).tolist() == [0, 2]


def test_a_comparison_labels_the_groups_of_a_classical_test(trial):
    by_column = bp.t_test("y ~ big", trial.assign(big=trial["x"] > 2))
    by_expression = bp.t_test("y ~ I(x > 2)", trial)
    pd.testing.assert_frame_equal(by_expression.tidy(), by_column.tidy())
    assert "TRUE" in repr(by_expression)
