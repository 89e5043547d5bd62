"""`split_groupby` finds the groups that pandas does, in pandas' order."""

import itertools

import numpy as np
import pandas as pd
import pytest

from broompy.frames.groups import code_integers, name_groups, split_groupby, with_keys

ROWS = 40
pytestmark = pytest.mark.filterwarnings("ignore::broompy.DataWarning")  # The keys are dirty.


@pytest.fixture(scope="module")
def frame():
    random = np.random.RandomState(3)

    def draw(*values):
        return [values[i] for i in random.randint(len(values), size=ROWS)]

    columns = {
        # Powers of two, so that a group's sum says exactly which rows it has.
        "bit": 2 ** np.arange(ROWS, dtype=np.int64),
        "dense": draw(3, 1, 2),
        "gaps": np.array(draw(-100, 100, 7), dtype=np.int8),
        "sparse": draw(10**15, -(10**15), 0),
        "huge": np.array(draw(2**64 - 1, 2**64 - 2), dtype=np.uint64),
        "flag": draw(True, False),
        "real": draw(0.5, -1.0, np.nan),
        "text": draw("b", "B", "a", None),
        "nullable": pd.array(draw(2, 1, None), dtype="Int64"),
        "arrow": pd.array(draw("y", "x", None), dtype="string[pyarrow]"),
        "category": pd.Categorical(draw("lo", "hi", None), ["lo", "unused", "hi"], ordered=True),
        "full": pd.Categorical(draw("n", "m"), ["n", "m"]),
        "day": pd.to_datetime(draw("2024-03-02", "2024-01-05", "2024-03-20"), utc=True),
    }
    index = pd.MultiIndex.from_arrays([draw("j", "i"), draw(2, 1)], names=["outer", "inner"])
    return pd.DataFrame(columns, index=index)


KEYS = {
    **{name: name for name in ["dense", "gaps", "sparse", "huge", "flag", "real", "text"]},
    **{name: name for name in ["nullable", "arrow", "category", "full", "day", "outer"]},
    "two": ["text", "dense"],
    "three": ["real", "flag", "nullable"],
    "categories": ["category", "full"],
    "mixed": ["dense", "category"],
    "column and level": ["inner", "text"],
    "series": lambda frame: frame["dense"] > 1,
    "array": lambda frame: frame["gaps"].to_numpy(),
    "bins": lambda frame: [pd.cut(frame["dense"], [0, 1, 5, 9]), "flag"],
}


def assert_same_groups(grouped):
    data, groups = split_groupby(grouped)
    expected = grouped["bit"].sum()
    sums = [data["bit"].to_numpy()[groups.codes == i].sum() for i in range(len(groups))]
    assert sums == expected.tolist()
    assert groups.codes.dtype == np.intp
    keys = expected.index.to_frame(index=False).set_axis(groups.keys.columns, axis=1)
    pd.testing.assert_frame_equal(groups.keys, keys, check_categorical=False, check_dtype=False)
    for name, key in groups.keys.items():
        assert key.dtype == (data if name in ("category", "full") else keys)[name].dtype


@pytest.mark.parametrize("key", KEYS)
def test_groups_are_pandas_own(frame, key):
    by = KEYS[key](frame) if callable(KEYS[key]) else KEYS[key]
    for sort, dropna, observed in itertools.product([True, False], repeat=3):
        assert_same_groups(frame.groupby(by, sort=sort, dropna=dropna, observed=observed))


def test_levels_and_time_bins(frame):
    assert_same_groups(frame.groupby(level=[1, 0]))
    assert_same_groups(frame.groupby(pd.Grouper(key="day", freq="MS")))
    assert_same_groups(frame.groupby([pd.Grouper(key="day", freq="MS"), "flag"]))
    assert_same_groups(frame.set_index("day").groupby(pd.Grouper(freq="MS")))


def test_time_bins_leave_the_rows_in_order(frame):
    data, _ = split_groupby(frame.groupby(pd.Grouper(key="day", freq="MS")))
    pd.testing.assert_frame_equal(data, frame)


@pytest.mark.parametrize("by", ["dense", "text", ["text", "category"], "outer"])
def test_no_rows(frame, by):
    _, groups = split_groupby(frame.iloc[:0].groupby(by, observed=True))
    assert len(groups) == len(groups.codes) == 0


@pytest.mark.parametrize("by", ["text", "outer"])
def test_as_index_changes_nothing(frame, by):
    _, flat = split_groupby(frame.groupby(by, as_index=False))
    _, indexed = split_groupby(frame.groupby(by))
    pd.testing.assert_frame_equal(flat.keys, indexed.keys)
    np.testing.assert_array_equal(flat.codes, indexed.codes)


def test_selection_limits_the_columns(frame):
    data, groups = split_groupby(frame.groupby("dense")[["bit", "real"]])
    assert list(data.columns) == ["bit", "real"]
    assert groups.keys["dense"].tolist() == [1, 2, 3]
    with pytest.raises(TypeError, match="one column"):
        split_groupby(frame.groupby("dense")["bit"])


def test_keys_need_distinct_names(frame):
    assert list(split_groupby(frame.groupby(np.arange(ROWS) % 2))[1].keys) == ["level_0"]
    with pytest.raises(ValueError, match="repeat a name"):
        split_groupby(frame.groupby([frame["dense"] > 1, frame["dense"] > 2]))


def test_a_value_that_first_appears_late_is_found():
    codes, distinct = code_integers(np.array([5] * 500 + [8, 6]))
    assert distinct.tolist() == [5, 6, 8]
    assert codes[-3:].tolist() == [0, 2, 1]


def test_keys_in_tables_and_messages(frame):
    keys = split_groupby(frame.groupby(["full", "flag"], observed=True))[1].keys
    result = with_keys(keys, np.array([3, 0]), {"value": [1.0, 2.0]})
    assert result["full"].dtype == frame["full"].dtype
    assert result.to_numpy().tolist() == [["m", True, 1.0], ["n", False, 2.0]]
    assert name_groups(keys, np.array([1])) == "(full=n, flag=True)"
    with pytest.raises(ValueError, match="`flag` has the name of an output column"):
        with_keys(keys, np.array([0]), {"flag": [1]})
