"""Numbers' formats, highlighted rows, and the ways out of a table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import broompy as bp
from broompy import kable
from tests.tables.test_kable import cells


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([1234567.891, -1234.5, np.nan], {"big_mark": ",", "digits": 1}, ["1,234,567.9", "-1,234.5", ""]),
        (pd.array([2**62 + 1, None]), {"big_mark": " "}, ["4 611 686 018 427 387 905", ""]),
        ([181234.5, -499.0], {"digits": -3}, ["181000", "0"]),
        ([181534, 2500], {"digits": -3, "big_mark": ","}, ["182,000", "2,000"]),
        ([123456.0, 0.00012345, 9.996, 0, -1e-9], {"signif": 3}, ["123000", "0.000123", "10.0", "0", "-1.00e-09"]),
        ([123456], {"signif": 2}, ["123456"]),
        ([-0.0004], {"digits": 3}, ["0.000"]),
        ([0.256, np.nan], {"formatters": {"x": ".1%"}}, ["25.6%", ""]),
        ([180921], {"formatters": {"x": "${:,.0f}"}}, ["$180,921"]),
        (["a", None], {"formatters": {"x": str.upper}}, ["A", ""]),
        (pd.to_datetime(["2024-03-01", None]), {"formatters": {"x": "%Y"}}, ["2024", ""]),
        (["a", 12345, 12345.5, True], {"big_mark": ","}, ["a", "12,345", "12,345.5", "True"]),
    ],
)  # fmt: skip
def test_number_formats(values, options, expected):
    assert cells(values, **options) == expected


def test_a_columns_own_format_wins_and_p_values_keep_theirs():
    frame = pd.DataFrame({"a": [1234.567], "b": [1234.567], "p.value": [0.01234]})
    for options in ({"signif": 2, "digits": {"b": 1}}, {"digits": 1, "signif": {"a": 2}}):
        assert kable(frame, **options).to_frame().iloc[0].tolist() == ["1200", "1234.6", "0.012"]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4))
def test_by_default_only_zero_reads_as_zero(values):
    estimates = pd.DataFrame({"term": range(len(values)), "estimate": values})
    for table in (kable(estimates), bp.model_table(estimates)):
        shown = table.to_frame().iloc[:, -1].map(float)
        assert (np.sign(shown) == np.sign(values)).all()


@pytest.mark.parametrize(
    "choice", [[1], -1, "b", [False, True], pd.array([None, True]), lambda d: d["x"] > 1]
)
def test_highlighted_rows(choice):
    table = kable(pd.DataFrame({"term": ["a", "b"], "x": [1, 2]}, [7, 3]), highlight=choice)
    assert str(table).splitlines()[2:] == ["a     1", "b     2  <"]
    assert "| **b** | **2** |" in table.to_markdown()
    assert r"\textbf{b} & \textbf{2}" in table.to_latex()
    assert table.to_html().count("<strong>") == 2


@pytest.fixture
def table(mtcars):
    fit = bp.lm("mpg ~ factor(am)", mtcars)
    return bp.model_table(
        {"<m>": fit}, labels={"am": "É & <b>"}, intercept=False, p_value=True, glance="nobs",
        digits=1, highlight="nobs", caption="Cars", label="tab:cars",
    )  # fmt: skip


def test_to_frame(table):
    frame = table.to_frame()
    assert frame.columns.tolist() == [("", ""), ("<m>", "Estimate"), ("<m>", "p")]
    assert frame.to_numpy().tolist() == [
        ["É & <b>", "", ""], ["  0", "Ref.", ""], ["  1", "7.2", "<0.001"], ["", "(1.8)", ""],
        ["nobs", "32", ""],
    ]  # fmt: skip


def test_latex_label_and_indents(table, penguins):
    assert r"\caption{Cars}\label{tab:cars}" in table.to_latex()
    assert r"\quad{}1 & 7.2" in table.to_latex()
    assert kable(penguins, label="long").to_latex().count(r"\caption{}\label{long}") == 1


def test_save(table, tmp_path):
    expected = {
        "md": table.to_markdown(), "tex": table.to_latex(), "txt": str(table),
        "HTML": table.to_html(), "csv": "  1,7.2,<0.001",
    }  # fmt: skip
    for suffix, text in expected.items():
        table.save(tmp_path / f"t.{suffix}")
        assert text in (tmp_path / f"t.{suffix}").read_text(encoding="utf-8")
    assert b'<meta charset="utf-8">' in (tmp_path / "t.HTML").read_bytes()
    with pytest.raises(ValueError, match="Quarto"):
        table.save(tmp_path / "t.docx")
    assert not (tmp_path / "t.docx").exists()


def test_great_tables(table):
    pytest.importorskip("great_tables")
    html = table.to_gt().as_raw_html()
    for text in [
        "Cars",
        "&lt;m&gt;",
        "É &amp; &lt;b&gt;",
        "(1.8)",
        "padding-left:1.5em",
        "Standard errors",
    ]:
        assert text in html


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda d: bp.lm("mpg ~ wt * hp", d), r"**Linear model: mpg \~ wt \* hp**"),
        (lambda d: bp.lm("mpg ~ wt", d).summary(), "Residual standard error"),
        (lambda d: bp.anova(bp.lm("mpg ~ wt", d)), "| Residuals |"),
        (lambda d: bp.t_test("mpg ~ am", d), "Welch"),
        (lambda d: bp.metrics.conf_mat(d, "am", "vs"), "| Prediction | Truth 0 |"),
        (lambda d: kable(d, caption="Cars"), "**Cars**"),
    ],
)
def test_results_have_the_form_that_word_and_pdf_take(mtcars, make, text):
    assert text in make(mtcars)._repr_markdown_()


def test_cells_that_typst_would_read_as_lists_are_guarded():
    markdown = kable(pd.DataFrame({"x": ["- a", "1. b", "= c", "-1.5", '"q"']})).to_markdown()
    assert [line.strip("| ") for line in markdown.splitlines()[2:]] == [
        "&#8288;- a", "&#8288;1. b", "&#8288;= c", "-1.5", r"\"q\"",
    ]  # fmt: skip


def test_kable_takes_whatever_has_a_tidy_table(mtcars):
    class Mine:
        def tidy(self):
            return pd.DataFrame({"a": [1]})

    assert str(kable(Mine())).split() == ["a", "-", "1"]
    fits = {"one": bp.lm("mpg ~ wt", mtcars)}
    assert kable(fits) == kable(bp.tidy(fits))
