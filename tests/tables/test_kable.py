import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from broompy import kable, lm, metrics, tidy
from broompy.display import Display, Displayable

FORMATS = ["text", "markdown", "html", "latex"]


def cells(values, name="x", **options):
    return kable(pd.DataFrame({name: values}), **options).grid.columns[0].cells


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.23456, -20.0, np.nan], ["1.235", "-20.000", ""]),
        ([21.0, 22.8], ["21.0", "22.8"]),
        ([2.0, np.nan], ["2", ""]),
        ([0.75001], ["0.750"]),
        ([-1e-9, -0.0, 0.00055, 0.0014], ["-1.0e-09", "0.000", "0.00055", "0.001"]),
        ([np.inf, -np.inf, 1.5e20, 0.1234], ["Inf", "-Inf", "1.500e+20", "0.123"]),
        (np.array([0.1, 2.5], dtype=np.float32), ["0.1", "2.5"]),
        (pd.array([2**62 + 1, None], dtype="Int64"), [str(2**62 + 1), ""]),
        (pd.array([0.12345, None], dtype="Float64"), ["0.123", ""]),
        (pd.array([0.12345, None], dtype="double[pyarrow]"), ["0.123", ""]),
        (pd.array([True, None], dtype="boolean"), ["True", ""]),
        (
            pd.array(["007", "1e5", "1.50", "nan", None], dtype="string"),
            ["007", "1e5", "1.50", "nan", ""],
        ),
        (pd.Categorical(["a", None]), ["a", ""]),
        (pd.to_datetime(["2024-03-01", None]), ["2024-03-01", ""]),
        (
            pd.to_datetime(["2024-03-01 00:00", "2024-03-01 10:30"]),
            ["2024-03-01 00:00:00", "2024-03-01 10:30:00"],
        ),
        (pd.to_timedelta(["1 day", None]), ["1 days 00:00:00", ""]),
        ([datetime.date(2024, 3, 1), None], ["2024-03-01", ""]),
        ([decimal.Decimal("1.50"), None], ["1.50", ""]),
        (["a", 0.12345, 7, None, [1, 2]], ["a", "0.123", "7", "", "[1, 2]"]),
    ],
)
def test_cells(values, expected):
    assert cells(values) == expected


@pytest.mark.parametrize("name", ["p.value", "adj.p.value", "p.value.log", "pvalue", "Pr(>F)"])
def test_p_values(name):
    assert cells([0, 0.00099, 0.001, 1, np.nan], name, digits=1) == [
        "<0.001",
        "<0.001",
        "0.001",
        "1.000",
        "",
    ]


def test_p_values_follow_digits_and_survive_renaming():
    assert cells([1e-9], "p.value", digits=5, col_names=["P"]) == ["<0.00001"]
    assert cells([0.004], "p.value", digits={"p.value": 2}) == ["<0.01"]
    assert cells([0.0], "top.value") == ["0"]


def test_text_layout():
    frame = pd.DataFrame({"name": ["東京", "e\u0301", "a\nb"], "n": [5, 100, 20]})
    assert str(kable(frame, caption="Cities", notes="A note.")).splitlines() == [
        "Cities", "", "name    n", "----  ---", "東京    5", "e\u0301     100", "a b    20", "", "A note.",
    ]  # fmt: skip


def test_markdown_and_latex_layout():
    table = kable(pd.DataFrame({"a": ["x"], "b": [1.5], "c": [2]}), align={"c": "c"})
    assert table.to_markdown() == "| a   |   b |  c  |\n|:----|----:|:---:|\n| x   | 1.5 |  2  |"
    assert table.to_latex().splitlines() == [
        r"\begin{tabular}{lrc}", r"\toprule", r"a & b & c \\", r"\midrule", r"x & 1.5 & 2 \\",
        r"\bottomrule", r"\end{tabular}",
    ]  # fmt: skip
    assert "| x   | 1.5 |  2  |" in table.to_text(box="grid")


def test_a_long_table_is_whole_and_breaks_across_pages(penguins):
    table = kable(penguins, caption="Birds")
    assert len(str(table).splitlines()) == 344 + 4
    assert table.to_latex().startswith(r"\begin{longtable}")
    assert table.to_latex().count(r"\caption") == 1


def test_only_a_meaningful_index_is_shown(mtcars):
    def headers(frame, **options):
        return [column.header[-1] for column in kable(frame, **options).grid.columns]

    plain = mtcars[["mpg"]].reset_index(drop=True).query("mpg > 30")
    assert headers(plain) == ["mpg"]
    assert headers(plain, row_names=True) == ["", "mpg"]
    assert headers(mtcars[["mpg"]], row_names=False) == ["mpg"]
    assert headers(mtcars[["mpg"]], col_names=["Car", "Miles"]) == ["Car", "Miles"]
    assert headers(mtcars.groupby(["cyl", "am"]).mpg.mean(), col_names=["M"]) == ["cyl", "am", "M"]


def test_column_levels_span(mtcars):
    table = kable(mtcars.groupby("am")[["mpg", "wt"]].agg(["min", "max"]))
    assert '<th colspan="2" scope="colgroup" style="text-align:center">mpg</th>' in table.to_html()
    assert r"\cmidrule(lr){2-3}\cmidrule(lr){4-5}" in table.to_latex()
    assert table.to_markdown().startswith("| am  | mpg min | mpg max | wt min | wt max |")


@pytest.mark.parametrize("form", FORMATS)
def test_empty_frames_and_repeated_names(form):
    assert "only" in str(kable(pd.DataFrame({"only": []}), format=form))
    assert "Nothing" in str(kable(pd.DataFrame(), caption="Nothing", format=form))
    text = str(kable(pd.DataFrame([[1.26, 3.46]], columns=["a", "a"]), digits=[1, 2], format=form))
    assert "1.3" in text and "3.46" in text


def test_fits_and_arrow_tables(mtcars):
    fit = lm("mpg ~ wt", mtcars)
    assert str(kable(fit)) == str(kable(tidy(fit))) == str(kable(pa.Table.from_pandas(tidy(fit))))


def test_a_format_is_the_only_one_offered(mtcars):
    offered = kable(mtcars, format="latex")
    assert (offered._repr_html_(), offered._repr_markdown_()) == (None, None)
    assert str(offered) == offered._repr_latex_() == kable(mtcars)._repr_latex_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"digit": 2}, "Did you mean `digits`"),
        ({"digits": 1.5}, "whole number"),
        ({"digits": -40}, "beyond 22"),
        ({"signif": 0}, "positive"),
        ({"signif": 2, "digits": 2}, "the other as a dict"),
        ({"big_mark": True}, "must be text"),
        ({"formatters": ".1f"}, "must be a dict"),
        ({"formatters": {"mpg": "d"}}, "doesn't suit the value 21.0 of `mpg`"),
        ({"highlight": [32]}, "from 0 to 31"),
        ({"highlight": [True]}, "1 value but the data has 32 rows"),
        ({"highlight": "Valient"}, "Did you mean `Valiant`"),
        ({"label": "a}b"}, "tab:risk"),
        ({"row_names": "no"}, "True or False"),
        ({"digits": {"mgp": 1}}, "Did you mean `mpg`"),
        ({"col_names": ["a"]}, "1 value but the table has 11 columns"),
        ({"align": "x"}, "'l', 'c', 'r'"),
        ({"format": "markdwon"}, "Did you mean `markdown`"),
    ],
)
def test_bad_options(options, message, mtcars):
    with pytest.raises((TypeError, ValueError), match=message):
        kable(mtcars, **options)


class Shown(Displayable):
    def __init__(self, table):
        self.table = table

    def _display(self):
        return Display("<Title>", self.table, ["<note>"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([37.22727, -3.87783], ["37.227", "-3.878"]),
        ([123456.789], ["123457"]),
        ([0.0123456, 1.23456e-9, 0.0], ["0.01235", "1.235e-09", "0.00000"]),
        ([1.5e12, 0.25], ["1500000000000", "0.25"]),
    ],
)
def test_results_show_four_digits(values, expected):
    assert Display("", pd.DataFrame({"x": values})).grid().columns[0].cells == expected


def test_results_are_escaped_and_cut(penguins):
    assert repr(Shown(None)) == "<Title>\n\n<note>"
    assert "20 of 344 rows shown." in repr(Shown(penguins))
    for table in (None, penguins):
        html = Shown(table)._repr_html_()
        assert "&lt;Title&gt;" in html and "&lt;note&gt;" in html


def test_a_confusion_matrix_stays_a_matrix():
    columns = kable(metrics.conf_mat(list("aab"), list("abb"))).grid.columns
    assert [c.header for c in columns] == [("", "Prediction"), ("Truth", "a"), ("Truth", "b")]
    assert [c.cells for c in columns] == [["a", "b"], ["1", "1"], ["0", "1"]]


def test_options_that_are_not_lists():
    frame = pd.DataFrame({"x": [1]})
    assert str(kable(frame, notes=None, col_names=2024)).split() == ["2024", "----", "1"]
    with pytest.raises(ValueError, match="`align` must be one of"):
        kable(frame, align=1)
