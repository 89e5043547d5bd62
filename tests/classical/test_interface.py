"""What the tests accept, what they refuse, and what their results can do."""

import dataclasses
import pickle
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import broompy as bp
from broompy.glossary import GLOSSARY

X, Y = [1.5, 2.0, 4.5, 3.0, 9.0], [2.2, 1.1, 7.4, 8.3, 6.7]
TABLE = [[12, 8], [7, 16]]
RESULTS = {
    "t": lambda: bp.t_test(X, Y),
    "cor": lambda: bp.cor_test(X, Y),
    "wilcox": lambda: bp.wilcox_test(X, Y, conf_int=True),
    "kruskal": lambda: bp.kruskal_test({"a": X, "b": Y}),
    "shapiro": lambda: bp.shapiro_test(X),
    "chisq": lambda: bp.chisq_test(TABLE),
    "fisher": lambda: bp.fisher_test(TABLE),
    "prop": lambda: bp.prop_test(TABLE),
    "binom": lambda: bp.binom_test(7, 20),
    "oneway": lambda: bp.oneway_test([X, Y]),
    "var": lambda: bp.var_test(X, Y),
    "mcnemar": lambda: bp.mcnemar_test(TABLE),
}


@pytest.mark.parametrize("name", RESULTS)
def test_contract(name):
    result = RESULTS[name]()
    row = result.tidy()
    assert len(row) == 1
    assert {column.rstrip("12") for column in row} <= set(GLOSSARY)
    pd.testing.assert_frame_equal(row, result.pipe(bp.glance))
    pd.testing.assert_frame_equal(row, pickle.loads(pickle.dumps(result)).tidy())
    assert repr(result).startswith(result.method)
    assert "p.value</th>" in result._repr_html_()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.p_value = 0
    with pytest.raises(TypeError, match="can't be changed"):
        result.estimate["mean"] = 0


def test_every_way_to_pass_a_formula(mtcars):
    renamed = mtcars.rename(columns={"mpg": "miles per gallon"})
    results = [
        mtcars.pipe(bp.t_test, "mpg ~ am"),
        bp.t_test("mpg ~ am", data=mtcars),
        bp.t_test("mpg ~ factor(am)", pa.Table.from_pandas(mtcars)),
        bp.t_test("`miles per gallon` ~ am", renamed),
        bp.t_test("mpg ~ am", mtcars.assign(am=pd.Categorical(mtcars.am, [5, 0, 1]))),
        bp.t_test(mtcars.mpg[mtcars.am == 0], mtcars.mpg[mtcars.am == 1]),
    ]
    for result in results:
        pd.testing.assert_frame_equal(result.tidy(), bp.t_test("mpg ~ am", mtcars).tidy())


@pytest.mark.parametrize(
    "values",
    [
        [*X, None],
        (*X, np.nan),
        pd.Series([*X, None], dtype="Float64"),
        pd.Series([*X, pd.NA], dtype=object),
        pa.array([*X, None]),
        np.ma.array([*X, 99], mask=[0, 0, 0, 0, 0, 1]),
        np.array(X, dtype=np.float32),
    ],
)
@pytest.mark.parametrize("test", [bp.t_test, bp.wilcox_test, bp.shapiro_test])
def test_any_column_will_do(test, values):
    assert test(values).p_value == test(X).p_value


def test_inputs_are_neither_changed_nor_kept():
    x, y, table = np.array(X), np.array(Y), np.array(TABLE, dtype=float)
    bp.wilcox_test(x, y), bp.shapiro_test(y), bp.cor_test(x, y, method="spearman")
    assert (x.tolist(), y.tolist()) == (X, Y)
    result = bp.chisq_test(table)
    table[:] = 0
    cells = result.augment()
    cells.loc[0, ".observed"] = 0
    assert result.observed.to_numpy().tolist() == TABLE


@pytest.mark.parametrize("scale", [1e-200, 1e-7, 1e200])
def test_units_change_nothing(scale):
    x, y = np.array(X) * scale, np.array(Y) * scale
    for test in (bp.t_test, bp.cor_test):
        assert test(x, y).p_value == pytest.approx(test(X, Y).p_value, rel=1e-12)
    assert bp.shapiro_test(x).p_value == pytest.approx(bp.shapiro_test(X).p_value, rel=1e-12)


def test_wilcoxon_limits_in_small_units():
    options = {"exact": False, "conf_int": True}
    small = bp.wilcox_test(np.array(X) * 1e-7, np.array(Y) * 1e-7, **options)
    assert np.array(small.conf_int) * 1e7 == pytest.approx(
        bp.wilcox_test(X, Y, **options).conf_int, abs=2e-3
    )


def test_probabilities_are_matched_by_label(penguins):
    counts, p = penguins.species.value_counts(), {"Chinstrap": 0.2, "Adelie": 0.45, "Gentoo": 0.35}
    for given in (p, pd.Series(p)):
        assert bp.chisq_test(counts, p=given).expected.to_dict() == pytest.approx(
            {k: 344 * v for k, v in p.items()}
        )


def test_chi_squared_tables_keep_their_labels(penguins):
    table = pd.crosstab(penguins.species, penguins.sex)
    result = bp.chisq_test(table.astype("Int64"))
    assert result.expected.loc["Adelie", "male"] == pytest.approx(146 * 168 / 333)
    assert result.stdres.index.name == "species"
    assert result.residuals.columns.tolist() == ["female", "male"]
    assert bp.t_test(X).observed is None


def test_samples_are_called_by_their_keys_or_positions(mtcars):
    parts = dict(iter(mtcars.groupby("cyl").mpg))
    by_formula = bp.pairwise_t_test("mpg ~ cyl", mtcars).tidy()
    pd.testing.assert_frame_equal(bp.pairwise_t_test(parts).tidy(), by_formula)
    assert bp.pairwise_t_test([*parts.values()]).tidy().group1.tolist() == ["x[1]", "x[2]", "x[2]"]


def test_a_condition_labels_its_groups_as_r_does(mtcars):
    assert [*bp.t_test("mpg ~ I(wt > 3)", mtcars).estimate] == [
        "mean in group FALSE",
        "mean in group TRUE",
    ]


def test_tidy_can_confirm_or_drop_the_interval():
    result = bp.t_test(X, conf_level=0.9)
    pd.testing.assert_frame_equal(result.tidy(conf_int=True, conf_level=0.9), result.tidy())
    assert "conf.low" not in result.tidy(conf_int=False)


@pytest.mark.parametrize(
    ("call", "category", "message"),
    [
        (lambda: bp.wilcox_test([1, 2, 2], [2, 3]), bp.ApproximationWarning, "ties"),
        (lambda: bp.wilcox_test([0, 1, 2]), bp.ApproximationWarning, "zero"),
        (lambda: bp.wilcox_test([1, 2, 4], conf_int=True), bp.ApproximationWarning, "75%"),
        (
            lambda: bp.cor_test([1, 2, 2], [1, 2, 3], method="spearman"),
            bp.ApproximationWarning,
            "ties",
        ),
        (lambda: bp.chisq_test([[1, 2], [3, 4]]), bp.ApproximationWarning, "only 1.2"),
        (lambda: bp.prop_test(1, 5), bp.ApproximationWarning, "binom_test"),
        (lambda: bp.oneway_test({"a": X, "b": [0.1] * 3}), bp.DataWarning, "`b` is constant"),
        (lambda: bp.var_test(X, [2, 2]), bp.DataWarning, "`y` is constant"),
        (lambda: bp.mcnemar_test([[4, 0], [0, 5]]), bp.DataWarning, "No pair changes"),
        (lambda: bp.cor_test([0.1] * 5, Y), bp.DataWarning, "`x` is constant"),
        (lambda: bp.t_test(X, X, paired=True), bp.DataWarning, "all zero"),
        (lambda: bp.kruskal_test([[1, 1], [1]]), bp.DataWarning, "all tied"),
        (lambda: bp.wilcox_test([0, 0], conf_int=False), bp.DataWarning, "all tied"),
    ],
)
def test_warnings(call, category, message):
    with pytest.warns(category, match=message):
        call()


def test_asking_for_the_approximation_silences_its_warning():
    with warnings.catch_warnings(action="error"):
        assert "continuity" in bp.wilcox_test([1, 2, 2], [2, 3], exact=False).method


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: bp.t_test("mpg ~ cyl", d), "exactly 2 groups, but it has `4`, `6` and `8`"),
        (lambda d: bp.t_test("mpg ~ am + vs", d), "formula like `y ~ group`"),
        (lambda d: bp.t_test("~ mpg + am", d), "formula like `y ~ group`"),
        (lambda d: bp.t_test("mpg ~ am", d, paired=True), "which rows are pairs"),
        (lambda d: bp.t_test("factor(am) ~ vs", d), "must be numeric"),
        (lambda d: bp.t_test("mpg ~ am"), "formula as text and a table"),
        (lambda d: bp.t_test(d), "one column of values"),
        (lambda d: bp.t_test(d.mpg, d.wt.sort_values(), paired=True), "index of `mpg` differs"),
        (lambda d: bp.t_test(X, paired=True), "needs `y`"),
        (lambda d: bp.t_test([1, np.nan]), "has 1 value"),
        (lambda d: bp.t_test([*X, np.inf]), "infinite"),
        (lambda d: bp.t_test([0.1] * 7), "constant"),
        (lambda d: bp.t_test(X, Y, equal_var=True), "not an option"),
        (lambda d: bp.t_test(X, Y, paired="FALSE"), "True or False"),
        (lambda d: bp.t_test(X, alternative="grater"), "Did you mean `greater`"),
        (lambda d: bp.t_test(X, mu=np.nan), "finite"),
        (lambda d: bp.t_test(X).tidy(conf_level=0.9), "Pass `conf_level` to the test"),
        (lambda d: bp.t_test(X).augment(), "only to `chisq_test`"),
        (lambda d: bp.wilcox_test(X).tidy(conf_int=True), "has no interval"),
        (lambda d: bp.cor_test(X, Y[:4]), "lengths must be equal"),
        (lambda d: bp.kruskal_test(X, [1] * 5), "at least 2 groups"),
        (lambda d: bp.kruskal_test(X), "Pass the groups"),
        (lambda d: bp.shapiro_test(range(5001)), "5,000"),
        (lambda d: bp.shapiro_test([2, 2, 2]), "constant"),
        (lambda d: bp.chisq_test(pd.crosstab(d.am, d.vs, margins=True)), "totals"),
        (lambda d: bp.chisq_test(["a", "b"]), "value_counts"),
        (lambda d: bp.chisq_test([3, -1]), "at least 0"),
        (lambda d: bp.chisq_test([3, 4], p=[0.5, 0.6]), "sum to 1"),
        (lambda d: bp.chisq_test(TABLE, p=[0.5, 0.5]), "one-way"),
        (lambda d: bp.chisq_test({"a": 3, "b": 4}, p={"a": 0.5, "c": 0.5}), "labelled"),
        (lambda d: bp.chisq_test("mpg ~ am", d), "formula like `~ a"),
        (lambda d: bp.fisher_test([[1.5, 2], [3, 4]]), "whole numbers"),
        (lambda d: bp.fisher_test(d.cyl, d.am, alternative="less"), "2 by 2"),
        (lambda d: bp.prop_test([5, 6, 7], [9, 9, 9], alternative="less"), "one-sided"),
        (lambda d: bp.prop_test(12, 10), "impossible"),
        (lambda d: bp.prop_test(12), "Pass `n`"),
        (lambda d: bp.prop_test("~ gear", d), "True or False, not 4"),
        (lambda d: bp.t_test(X, subset=[0, 1]), "needs a formula"),
        (lambda d: bp.t_test(X, Y, paired=1), "True or False"),
        (lambda d: bp.var_test(X), "two samples"),
        (lambda d: bp.oneway_test("mpg ~ carb", d), "`mpg in group 6` has 1 value"),
        (lambda d: bp.oneway_test("mpg ~ 1", d), "at least 2 groups"),
        (lambda d: bp.mcnemar_test([[1, 2, 3], [4, 5, 6]]), "square"),
        (lambda d: bp.mcnemar_test(d.am, d.vs + 1), "Only one side .* `0` and `2`"),
        (lambda d: bp.pairwise_t_test("mpg ~ am", d, paired=True), "lengths must be equal"),
        (lambda d: bp.pairwise_t_test([X, Y], paired=True, pool_sd=True), "can't pool"),
        (lambda d: bp.pairwise_t_test([[1, 1], [2, 2]]), "Nothing varies"),
        (lambda d: bp.pairwise_t_test(range(2000), np.arange(2000) // 2), "At most 500"),
        (lambda d: bp.chisq_test(range(3000), range(3000)), "too many to tabulate"),
        (lambda d: bp.chisq_test([["3", "4"], ["n/a", "5"]]), "'n/a'"),
        (lambda d: bp.binom_test(2.5, 10), "whole numbers"),
        (lambda d: bp.binom_test(2, 10, p=50), "between 0 and 1"),
    ],
)
def test_bad_input_is_explained(call, message, mtcars):
    with pytest.raises((TypeError, ValueError), match=message):
        call(mtcars)
