"""Promises that all plots keep."""

import io
import pickle
import subprocess
import sys

import pytest
from pandas.testing import assert_frame_equal

from broompy import glm, lm, plots
from tests.plots.drawn import legend

# Each would be an error, or vanish, if matplotlib read it in its usual way.
AWKWARD = {"p": r"$\frac{$", "q": "_hidden", "r": "$5 to $10"}


@pytest.fixture
def data(trial):
    data = trial.assign(a=trial["a"].map(AWKWARD)).rename(columns={"x": "$x^$", "y": "$y_$"})
    return data.set_axis([f"$^{row}^$" for row in data.index])


def arguments(name, data):
    if name == "conf_mat":
        return data, "a", "a"
    if name.endswith("curve"):
        return (glm("won ~ z", data.groupby("a"), family="binomial"),)
    return (lm("`$y_$` ~ `$x^$`", data.groupby("a")),)


@pytest.mark.parametrize("name", plots.__all__)
def test_labels_stay_text_and_nothing_else_is_changed(name, data, plt):
    style, before = dict(plt.rcParams), data.copy()
    figure = getattr(plots, name)(*arguments(name, data)).figure
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture := io.StringIO(), format="svg")
    assert all(f">{label}" in picture.getvalue() for label in AWKWARD.values())
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in figure.axes)
    assert dict(plt.rcParams) == style
    assert_frame_equal(data, before)


@pytest.mark.parametrize("name", sorted(set(plots.__all__) - {"diagnostics"}))
def test_a_given_panel_is_used_and_returned(name, data, plt):
    _, (left, right) = plt.subplots(1, 2)
    assert getattr(plots, name)(*arguments(name, data), ax=left) is left
    assert (left.has_data(), right.has_data(), len(plt.get_fignums())) == (True, False, 1)


@pytest.mark.parametrize("name", plots.__all__)
def test_a_misspelt_option_raises(name):
    with pytest.raises(TypeError, match="`colour` is not an option"):
        getattr(plots, name)(None, colour="red")


def test_a_dark_style_is_followed(mtcars, plt):
    with plt.style.context("dark_background"):
        ax = plots.diagnostics(lm("mpg ~ wt", mtcars)).axes[0]
    assert (ax.get_facecolor(), ax.texts[0].get_color()) == ((0, 0, 0, 1), "white")


def test_a_figure_pickles(data):
    figure = plots.diagnostics(*arguments("diagnostics", data))
    assert legend(pickle.loads(pickle.dumps(figure))) == legend(figure)


def test_a_missing_matplotlib_names_the_extra(mtcars, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="extra `plot`"):
        plots.fit_line(lm("mpg ~ wt", mtcars))


def test_matplotlib_is_imported_only_to_draw():
    code = "import sys, broompy.plots; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
