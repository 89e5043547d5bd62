"""What a term learns holds for new rows, pickles, groups and partitions."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import patsy
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose

import broompy as bp
from broompy.formula import level_tables
from broompy.frames.categories import refuse_unseen
from tests.oracle.data import trial as make_trial

pytestmark = pytest.mark.filterwarnings("ignore::broompy.conditions.BroompyWarning")

PATSY_TERMS = [
    "cr(x, df=4)", "cr(x, df=3, constraints='center')", "cc(z, df=4)", "cr(count, df=5)",
    "cc(z, knots=[1, 2], lower_bound=0, upper_bound=3, constraints='center')",
    "standardize(x)", "standardize(x, ddof=1, center=False)", "standardize(x, rescale=False)",
]  # fmt: skip
MERGEABLE = [
    "cr(z, knots = c(2, 3), constraints = 'center')", "standardize(gappy)", "fct_lump(count, 4)",
    "fct_lump(factor(count), prop = 0.06)", "C(a, Diff) * x", "C(o, contr.SAS)", "I(o > 'lo')",
    "C(k, poly, 2)", "paste(a, v)",
]  # fmt: skip


@pytest.fixture
def rows():
    return make_trial(240)


def in_files(frame, folder):
    for number, start in enumerate(range(0, len(frame), 50)):
        frame[start : start + 50].to_parquet(folder / f"{number}.parquet", index=False)
    return ds.dataset(folder)


def assert_same_coefficients(ours, expected):
    assert ours["term"].tolist() == expected["term"].tolist()
    assert_allclose(ours["estimate"], expected["estimate"], rtol=1e-7)


@pytest.mark.parametrize("term", PATSY_TERMS)
def test_patsys_transforms_give_patsys_columns(trial, term):
    fit = pickle.loads(pickle.dumps(bp.lm(f"y ~ 0 + {term}", trial)))
    theirs, beyond = patsy.dmatrix(f"0 + {term}", trial), trial.assign(x=trial.x * 3, z=trial.z * 2)
    assert_allclose(fit.model_matrix(), theirs, atol=1e-12)
    assert_allclose(fit.model_matrix(beyond), patsy.dmatrix(theirs.design_info, beyond), atol=1e-11)


@pytest.mark.parametrize("term", [*MERGEABLE, "cc(gappy, 4, constraints = 'center')"])
def test_each_group_learns_its_own(rows, term):
    rows = rows[(rows["g"] != "g1") | (rows["a"] != "q")]
    fits = bp.lm(f"y ~ {term}", rows.groupby("g"))
    apart = {key: bp.lm(f"y ~ {term}", own) for key, own in rows.groupby("g")}
    assert_same_coefficients(fits.tidy(), pd.concat(fit.tidy() for fit in apart.values()))
    own = rows[rows["g"] == "g3"]
    assert_allclose(fits["g3"].predict(own), apart["g3"].predict(own))


@pytest.mark.parametrize("term", MERGEABLE)
def test_partitions_learn_what_memory_does(rows, term, tmp_path):
    rows = rows.sort_values("count")
    streamed = bp.lm(f"y ~ {term}", in_files(rows, tmp_path))
    assert_same_coefficients(streamed.tidy(), bp.lm(f"y ~ {term}", rows).tidy())


@pytest.mark.parametrize("dense_cells", [0, 2**22])
def test_a_sparse_level_table_has_every_level_of_every_group(monkeypatch, dense_cells):
    monkeypatch.setattr(level_tables, "DENSE_CELLS", dense_cells)
    data = pd.DataFrame({"g": [*"aaaabbbb"], "u": [*"pqpqrs", None, "r"], "y": np.arange(8.0) ** 2})
    table = bp.lm("y ~ 0 + u", data.groupby("g")).tidy()
    means = data.groupby(["g", "u"])["y"].mean()
    assert table["term"].tolist() == ["up", "uq", "ur", "us"]
    assert_allclose(table["estimate"], means)


class AgainstTheLast:
    def code_without_intercept(self, levels):
        return patsy.ContrastMatrix(np.eye(len(levels))[:, :-1], [f".{x}" for x in levels[:-1]])


@pytest.mark.parametrize(
    "contrast",
    [AgainstTheLast, patsy.Treatment(-1), AgainstTheLast().code_without_intercept("pqr")],
)
def test_patsys_contrasts_survive_a_pickle_and_an_update(trial, contrast):
    expected = bp.lm("y ~ relevel(a, 'r') + x", trial).params
    for fit in [
        bp.lm("y ~ a", trial, contrasts={"a": contrast}),
        bp.lm("y ~ C(a, own)", trial, env={"own": contrast}),
    ]:
        assert_allclose(pickle.loads(pickle.dumps(fit)).update("~ . + x").params, expected)


@pytest.mark.parametrize(
    ("contrast", "message"),
    [
        (np.eye(2), "for 2 levels"),
        (pd.DataFrame({"u": [1, 0, -1]}, list("pqz")), "no row for the level `r`"),
        ([1, np.nan, 0], "finite numbers"),
        (3, "finite numbers"),
        (patsy.Poly([1, 1, 2]), "distinct"),
    ],
)
def test_bad_contrasts_are_refused(trial, contrast, message):
    with pytest.raises(ValueError, match=message):
        bp.lm("y ~ a", trial, contrasts={"a": contrast})


def test_type_3_tests_keep_a_model_that_has_fewer_contrasts(trial):
    shifted = bp.lm("y ~ a * x", trial, contrasts={"a": [[0], [1], [5]]})
    centred = bp.lm("y ~ a * x", trial, contrasts={"a": [[-2], [-1], [3]]})
    pd.testing.assert_frame_equal(*(bp.anova(fit, type=3).tidy() for fit in [shifted, centred]))


def test_patsy_is_imported_only_when_needed():
    code = "import sys, broompy as b; b.lm('mpg ~ factor(cyl)', b.datasets.mtcars()).tidy();"
    subprocess.run([sys.executable, "-c", code + "assert 'patsy' not in sys.modules"], check=True)


@pytest.mark.parametrize(
    "stored",
    [
        lambda d: d,
        lambda d: d.astype({"band": d["band"].cat.categories.dtype}),
        lambda d: d.astype({"band": object}),
        lambda d: pytest.importorskip("dask.dataframe").from_pandas(d, 3),
    ],
)
@pytest.mark.parametrize("term", ["band", "factor(band)", "relevel(band, 1)"])
def test_intervals_are_compared_with_the_first(trial, stored, term):
    data = trial[["y"]].assign(band=pd.qcut(trial["count"] * 2 + trial["x"], 3))
    means = data.groupby("band", observed=True)["y"].mean().to_numpy()
    assert_allclose(bp.lm(f"y ~ {term}", stored(data)).params, [means[0], *(means[1:] - means[0])])


def test_intervals_are_polynomial_on_request_and_the_fit_says_so(trial):
    fit = bp.lm("y ~ ordered(band)", trial.assign(band=pd.cut(trial["x"], 3)))
    assert fit.params.index[1] == "ordered(band).L"
    assert "Polynomial" in repr(fit)


DAYS = pd.Series(pd.date_range("2020-01-01", periods=60))
KINDS = {
    "numbers": DAYS.dt.day,
    "dates without a time zone": DAYS,
    "dates with a time zone": DAYS.dt.tz_localize("Asia/Tokyo"),
    "durations": DAYS - DAYS[0],
}


@pytest.mark.parametrize("fitted", KINDS)
@pytest.mark.parametrize("streamed", [False, True])
def test_new_rows_must_have_the_kind_that_was_fitted(trial, fitted, streamed, tmp_path):
    data = trial.assign(t=KINDS[fitted])
    fit = bp.lm("y ~ sqrt(t)", in_files(data, tmp_path) if streamed else data)
    assert fit.predict(data).notna().all()
    assert fit.predict(pd.DataFrame({"t": [None]})).isna().all()
    for new in KINDS.keys() - {fitted}:
        with pytest.raises(ValueError, match=f"`t` held {fitted} in the fit, but has {new}"):
            fit.predict(trial.assign(t=KINDS[new]))


def test_new_rows_are_read_in_the_time_zone_of_the_fit(trial):
    data = trial.assign(t=KINDS["dates with a time zone"])
    fit = bp.lm("y ~ I(t >= '2020-02-01')", data)
    assert_allclose(fit.predict(data.assign(t=data["t"].dt.tz_convert("UTC"))), fit.fittedvalues)


@pytest.mark.parametrize(
    "term", ["as.numeric(o)", "I(o >= 'mid')", "as.numeric(f)", "as.numeric(k)"]
)
def test_labels_in_new_rows_mean_what_they_meant_in_the_fit(trial, term):
    data = trial.assign(f=pd.Categorical(trial["k"] * 10), k=trial["k"] * 10)
    fit = bp.lm(f"y ~ {term}", data)
    new = data.astype({"o": str, "f": int, "k": "category"})
    assert_allclose(fit.predict(new), fit.fittedvalues)


def test_a_matrix_from_env_is_owned_and_carries_over(trial):
    matrix = np.asfortranarray(trial[["x", "z"]].to_numpy(copy=True))
    fit, plain = bp.lm("y ~ X", trial, env={"X": matrix}), bp.lm("y ~ x + z", trial)
    new = pd.DataFrame({"X": list(matrix.copy())})
    matrix *= 2
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(new), plain.fittedvalues)
    assert_allclose(fit.predict(fit.augment()), plain.fittedvalues)
    assert_allclose(fit.update("~ . + a").params, plain.update("~ . + a").params)
    grouped = bp.lm("y ~ X", trial.groupby("g"), env={"X": matrix / 2})
    assert_allclose(
        grouped.tidy()["estimate"], bp.lm("y ~ x + z", trial.groupby("g")).tidy()["estimate"]
    )
    with pytest.raises(ValueError, match="matrix of 2 columns"):
        fit.predict(pd.DataFrame({"X": [1.0]}))
    with pytest.raises(ValueError, match="index of `X` differs"):
        bp.lm("y ~ X", trial, env={"X": trial[["x", "z"]][::-1]})


@pytest.mark.parametrize("options", [{}, {"n": 3}, {"n": -2}, {"prop": 0.05}, {"n": 99}])
def test_fct_lump_is_the_same_inside_and_outside_a_formula(trial, options):
    data = trial.assign(u=trial["count"].mask(trial["gappy"].isna()))
    pooled = bp.fct_lump(data["u"], **options)
    assert pooled.isna().equals(data["u"].isna())
    written = "".join(f", {name} = {value}" for name, value in options.items())
    inside = bp.lm(f"y ~ fct_lump(u{written})", data)
    assert_allclose(inside.params, bp.lm("y ~ u", data.assign(u=pooled)).params)


def test_a_kept_level_is_not_pooled_for_being_stored_as_a_float(trial):
    data = trial.assign(u=trial["k"] * 100_000)
    fit = bp.lm("y ~ fct_lump(u, 3)", data)
    assert_allclose(fit.predict(data.astype({"u": float})), fit.fittedvalues)


def test_rare_and_unseen_levels_of_new_rows_are_pooled(trial):
    data = trial.assign(u=[*"a" * 30, *"b" * 20, *"cd" * 5])
    new = pd.DataFrame({"u": ["c", "c", "c", "new", "b", None]})
    rare, second = data["y"][50:].mean(), data["y"][30:50].mean()
    assert_allclose(bp.lm("y ~ fct_lump(u, 2)", data).predict(new), [*[rare] * 4, second, np.nan])
    with pytest.raises(ValueError, match="level `new` was not in the data"):
        bp.lm("y ~ fct_lump(u, 9)", data).predict(new)


@pytest.mark.parametrize("term", ["relevel(a, 'q')", "as.numeric(factor(a))", "interaction(a, b)"])
def test_unseen_levels_inside_a_call_can_predict_nan(trial, term):
    new = pd.DataFrame({"a": ["p", "new"], "b": "m"})
    predicted = bp.lm(f"y ~ {term}", trial).predict(new, new_levels="nan")
    assert predicted.isna().tolist() == [False, True]


def test_other_libraries_fits_share_the_refusal_of_unseen_levels():
    refuse_unseen("a", pd.Series(["4", None]), [4, 6])
    with pytest.raises(ValueError, match=r"In `a`: The level `Q` was not .* Did you mean `q`"):
        refuse_unseen("a", pd.Series(["p", "Q"]), ["p", "q"])
