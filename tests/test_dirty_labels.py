"""Labels typed in two ways are noticed, and text that holds numbers isn't taken for labels."""

import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import broompy as bp
from broompy.frames.columns import as_numbers, unsorted_factor
from broompy.frames.groups import find_groups, split_groupby
from broompy.frames.levels import merge_levels
from broompy.frames.tables import no_such_column
from broompy.frames.text_checks import check_numbers_as_text

NUMBERS = range(1, 29)


def spelt(form):
    return [form.format(n=n, x=n * 1.1, letter="ABCDEF"[n % 6]) for n in NUMBERS]


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "twins", [(7, "7"), (7.0, "7"), (7, "7.0"), (1e5, "100000"), (2134, "02134"), (0.5, ".5")]
)
def test_a_number_and_its_text_are_one_label(twins, dtype):
    values = pd.Series([twins[0], "x", None, twins[1], 3], dtype=object).astype(dtype)
    factor = unsorted_factor(values)
    assert [[*factor.levels, None][c] for c in factor.codes] == [twins[1], "x", None, twins[1], 3]
    frame = values.to_frame("g").assign(h=1)
    for by in ["g", ["h", "g"], frame["g"]]:
        groups = split_groupby(frame.groupby(by, observed=True))[1]
        assert (len(groups), groups.codes[0], groups.codes[2]) == (3, groups.codes[3], -1)
        assert find_groups(groups.keys, frame).tolist() == groups.codes.tolist()
        assert find_groups(groups.keys, frame[:1]).tolist() == [groups.codes[0]]


def test_texts_that_differ_stay_apart():
    assert unsorted_factor(pd.Series(["07", "7", 7])).codes.tolist() == [0, 1, 1]
    assert len(unsorted_factor(pd.Series([2**60, str(2**60 + 1)])).levels) == 2
    assert merge_levels([(7, 8), ("7", "x")]) == ("7", "8", "x")


def test_a_column_read_half_as_text_gives_the_same_clusters_and_groups(trial):
    mixed = trial.assign(k=trial["k"].astype(object).mask(trial.index >= 30, trial["k"].map(str)))
    assert_frame_equal(*[bp.lm("y ~ x", d).tidy(cluster="k") for d in (mixed, trial)])
    ours, clean = [bp.lm("y ~ x", d.groupby("k")).tidy() for d in (mixed, trial)]
    assert_frame_equal(ours.astype({"k": int}), clean, check_dtype=False)


@pytest.mark.parametrize(
    "form",
    [
        *["{x:.1f}mm", "{n}mm", "{n} kg", "<{x:.1f}", ">= {n}", "{n}°C", "{x:.1f} mg/dL", "{n}k"],
        *["{n} years", "{n} m2", "~{n}", "${x:.1f}M", "{n} apples", "{n},5 km/h", "{n} sq ft"],
        *["9:{n:02}", "11:{n:02}:30 PM", "March {n}, 2024", "{n} Mar 2024", "{n}MAR2024"],
        *["Tuesday, {n}th of March 2024", "2024-03-{n:02}", "{n}/3/24 10:15", "Sept. {n}"],
        *["2h {n}m", "1h{n:02}m", "5 ft {n} in", "{x:.1f} ± 0.2", "{n} years old", "Rs. {n},000"],
        *["R${x:.2f}", "{n} days 05:00:00", "{n} days ago"],
    ],
)
def test_numbers_dates_and_times_as_text_are_refused(form):
    with pytest.raises(ValueError, match=r"`u` is text.*pd\.to_.*factor\(u\)"):
        check_numbers_as_text("u", spelt(form))


@pytest.mark.parametrize(
    "levels",
    [
        *map(spelt, ["A{n}", "{n}-{n}5", "{n}th", "{n}{letter}", "{n} Main St", "site {n}"]),
        *map(spelt, ["{n}th grade", "123-{n:02}-6789", "Marker {n}", "{n}f3a9c", "20{n:02}Q1"]),
        ["0.5mg", "1mg", "2 mg", "10 mg"],
        [f"{n}.{country}" for n in range(9) for country in ("NL", "SP", "SW")],
        ["<18", "18-25", ">25"],
        ["08:00", "12:00", "16:00"],
        pd.date_range("2024", periods=12, freq="MS").month_name().tolist(),
    ],
    ids=lambda levels: levels[0],
)
def test_real_labels_pass(levels):
    with warnings.catch_warnings(action="error"):
        assert check_numbers_as_text("u", levels) is None


def test_a_column_that_must_be_numeric_is_not_offered_categories():
    with pytest.raises(ValueError, match=r"'1mg'.*pd\.to_numeric`\.$"):
        check_numbers_as_text("u", ["1mg", "2mg"], most=0)


@pytest.mark.parametrize("engine", ["pandas", "dask"])
@pytest.mark.parametrize(("stray", "words"), [("P ", "'P ' and 'p'"), ("?", r"level '\?'")])
def test_group_keys_get_the_spelling_checks_once(trial, engine, stray, words):
    data = trial[["y", "x", "v"]].assign(a=trial["a"].mask(trial.index < 20, stray))
    if engine == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=3)
    with pytest.warns(bp.DataWarning, match=words) as caught:
        bp.lm("y ~ 1", data.groupby(["a", "v"])).tidy()
    assert [w.category for w in caught].count(bp.DataWarning) == 1


def test_the_value_shown_is_the_one_that_is_no_number():
    with pytest.raises(TypeError, match=r"such as '#DIV/0!'\."):
        as_numbers(pd.Series([*map(str, np.arange(500) / 4), "#DIV/0!"]), "u")


@pytest.mark.parametrize(
    ("name", "columns", "advice"),
    [
        (".pred", [".fitted", ".resid"], "predictions `.fitted`"),
        ("yhat", [".fitted", ".hat"], "predictions `.fitted`"),
        (".pred", [".resid"], "Its columns are"),
        (".resdi", [".fitted", ".resid"], "mean `.resid`"),
        ("wieght", ["weight", ".resid"], "mean `weight`"),
    ],
)
def test_one_added_column_is_not_offered_for_another(name, columns, advice):
    assert advice in no_such_column(name, pd.DataFrame(columns=columns))
