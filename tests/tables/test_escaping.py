"""A label stays text wherever it stands: caption, header, index, cell or note."""

from html.parser import HTMLParser

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broompy import kable, model_table

PIECES = [*"<>|_%&\\`*[]{}$#~^@\"'-+:!a1", "<b>", "&amp;", "%s", "1. x", "](x)", "<0"]
labels = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)


def everywhere(label):
    frame = pd.DataFrame({label: [label]}, index=pd.Index([label], name=label))
    return kable(frame, caption=label, notes=label)


def texts_in(html):
    """The text that a browser would show, a piece for each element."""
    found, parser = [], HTMLParser()
    parser.handle_data = lambda text: None if parser.cdata_elem else found.append(text.strip())
    parser.feed(html)
    return list(filter(None, found))


@given(labels)
def test_html_and_text(label):
    assert texts_in(everywhere(label).to_html()) == [label] * 6
    assert str(everywhere(label)).count(label) >= 6


@given(labels)
def test_markdown_reads_back(label):
    render = pytest.importorskip("mistune").create_markdown(escape=False, plugins=["table"])
    html = render(everywhere(label).to_markdown()).replace("\N{WORD JOINER}", "")
    assert texts_in(html) == [f"Table: {label}", *[label] * 5]


def test_markdown_for_pandoc():
    assert (
        everywhere("$a^2$ @b {#c} <i> x|y")
        .to_markdown()
        .count(r"\$a\^2\$ \@b \{\#c\} &lt;i&gt; x\|y")
        == 6
    )


def test_latex():
    escaped = r"a\_b \& 5\% \$\#\{\} \textless{}\textbar{}\textgreater{} \textbackslash{}x\textasciicircum{}\textasciitilde{} -{}-"
    assert everywhere(r"a_b & 5% $#{} <|> \x^~ --").to_latex().count(escaped) == 6


@pytest.mark.parametrize("label", ["[0, 1)", "*"])
def test_a_latex_row_never_starts_with_an_argument(label):
    assert everywhere(label).to_latex().count("\n{}" + label) == 2


def test_line_breaks_and_control_characters():
    table = everywhere("a\r\nb\0\x1bc")
    assert table.to_html().count("a<br>b  c") == table.to_markdown().count("a <br>b  c") == 6
    assert table.to_latex().count(r"a\\{}b  c") == 4
    assert r"\caption{a b c}" in table.to_latex()
    assert str(table).count("a b  c") == 4


def test_model_table():
    terms = pd.DataFrame({"term": ["<a>"], "estimate": [1.0], "p.value": [0.01]})
    table = model_table({"<m>": terms}, stars={"<s>": 0.05}, caption="<c>")
    assert texts_in(table.to_html()) == ["<c>", "<m>", "<a>", "1.000", "<s>", "<s> p < 0.05."]
    assert "<" not in table.to_latex()
