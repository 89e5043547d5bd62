"""Stray labels, mixed spellings and misaligned Series, in every test that can meet them."""

import io

import numpy as np
import pandas as pd
import pytest

import broompy as bp

pytestmark = pytest.mark.filterwarnings("ignore::broompy.ApproximationWarning")
BY_GROUP = [bp.t_test, bp.wilcox_test, bp.var_test]
BY_GROUPS = [bp.kruskal_test, bp.oneway_test, bp.pairwise_t_test]
OF_LABELS = [bp.chisq_test, bp.fisher_test, bp.mcnemar_test]


@pytest.fixture
def rows():
    random = np.random.default_rng(3)
    labels = {name: random.choice(["no", "yes"], 40).astype(object) for name in "ab"}
    return pd.DataFrame({"y": random.normal(size=40), **labels})


@pytest.mark.parametrize("test", BY_GROUP)
def test_a_stray_third_group_is_named(test, rows):
    rows.loc[7, "a"] = "yse"
    with pytest.raises(ValueError, match="The rarest is `yse`, in 1 row"):
        test("y ~ a", rows)
    assert test("y ~ a", rows, subset="a != 'yse'").p_value == test("y ~ a", rows.drop(7)).p_value


@pytest.mark.parametrize("test", BY_GROUP)
def test_a_group_without_values_is_no_group(test, rows):
    rows.loc[7, ["y", "a"]] = np.nan, "unsure"
    assert test("y ~ a", rows).p_value == test("y ~ a", rows.drop(7)).p_value


@pytest.mark.parametrize("stray", ["Yes ", "."])
@pytest.mark.parametrize("test", BY_GROUPS + OF_LABELS)
def test_misspelt_labels_are_pointed_out(test, stray, rows):
    rows.loc[:3, "a"] = rows.loc[2:5, "b"] = stray
    calls = [("y ~ a", rows), (rows.y, rows.a)]
    if test in OF_LABELS:
        calls = [("~ a + b", rows), (rows.a, rows.b), (pd.crosstab(rows.a, rows.b),)]
    for arguments in calls:
        with pytest.warns(bp.DataWarning, match=f"`[ab]` has .*'{stray}'"):
            test(*arguments)


@pytest.mark.parametrize("test", BY_GROUP + BY_GROUPS + OF_LABELS)
def test_a_number_and_its_text_are_one_label(test, rows):
    clean = rows.assign(a=np.where(rows.a == "no", 7, 8), b=np.where(rows.b == "no", 7, 8))
    mixed = clean.assign(a=clean.a.astype(object).mask(rows.index > 20, clean.a.astype(str)))
    formula = "~ a + b" if test in OF_LABELS else "y ~ a"
    pd.testing.assert_frame_equal(test(formula, mixed).tidy(), test(formula, clean).tidy())


@pytest.mark.parametrize(("test", "formula"), [(bp.t_test, "y ~ a"), (bp.chisq_test, "~ a + b")])
def test_a_label_that_read_csv_took_for_missing_is_pointed_out(test, formula, rows):
    rows.loc[:9, "a"] = "None"
    with pytest.warns(bp.DataWarning, match=r"`a` is missing in 10 of 40 rows.*keep_default_na"):
        test(formula, pd.read_csv(io.StringIO(rows.to_csv())))


def test_counts_of_a_number_and_its_text_are_added():
    counts = pd.Series([10, 30, 12], index=[7, 8, "7"])
    assert bp.chisq_test(counts).observed.to_dict() == {"7": 22, "8": 30}
    assert bp.chisq_test(counts, p={8: 0.75, 7: 0.25}).expected.tolist() == [13, 39]
    table = pd.DataFrame([[1, 5, 8], [9, 6, 2]], columns=[7, 8, "7"])
    assert bp.chisq_test(table).observed.to_numpy().tolist() == [[9, 5], [11, 6]]


@pytest.mark.parametrize(
    "call",
    [
        bp.cor_test,
        bp.prop_test,
        *OF_LABELS,
        *BY_GROUPS,
        lambda x, y: bp.t_test(x, y, paired=True),
        lambda x, y: bp.wilcox_test(x, y, paired=True),
        lambda x, y: bp.pairwise_t_test({"a": x, "b": y}, paired=True),
        lambda x, y: bp.prop_test(x, [99] * len(x), p=y / 10),
    ],
)
def test_series_with_different_indexes_are_never_paired(call, mtcars):
    with pytest.raises(ValueError, match=r"index of .* differs"):
        call(mtcars.carb.iloc[1:], mtcars.gear.iloc[:-1])


def test_the_advice_on_indexes_works(mtcars):
    x, y = mtcars.mpg.iloc[1:], mtcars.wt.iloc[:-1]
    assert bp.cor_test(*x.align(y)).estimate["cor"] == pytest.approx(x.corr(y))


def test_probabilities_in_a_series_follow_the_labels():
    counts = pd.Series([30, 10], index=[1, 0])
    assert bp.chisq_test(counts, p=pd.Series([0.25, 0.75])).statistic == 0


def test_mcnemar_matches_rows_to_columns_by_label(rows):
    expected = bp.mcnemar_test(rows.a, rows.b).p_value
    table = pd.crosstab(rows.a, rows.b)
    assert bp.mcnemar_test(rows.a, pd.Categorical(rows.b, ["yes", "no"])).p_value == expected
    assert bp.mcnemar_test(table[["yes", "no"]]).p_value == expected
    assert bp.mcnemar_test(table.add_prefix("after: ")).p_value == expected
    with pytest.raises(ValueError, match="Only one side"):
        rows.assign(b=rows.b == "yes").pipe(bp.mcnemar_test, "~ a + b")


@pytest.mark.parametrize("test", BY_GROUP + BY_GROUPS)
def test_the_text_that_spoils_a_response_is_shown(test, rows):
    dirty = rows.assign(y=rows.y.astype(str).mask(rows.index == 30, "#DIV/0!"))
    with pytest.raises(TypeError, match="#DIV/0!"):
        test("y ~ a", dirty)
    with pytest.raises(TypeError, match="#DIV/0!"):
        test(dirty.y, rows.y)
