"""The routes that only large fits take: a sampled basis, level means, and a head start."""

import warnings

import numpy as np
import pandas as pd
import pytest

import broompy as bp
from broompy.numerics import multinomial, triangle
from broompy.numerics.tiles import Layout, Tiles
from tests.models.test_least_squares import exact_fit

ROWS = 12_000
YEARS = "y ~ year + I(year^2) + age * year"


@pytest.fixture
def passes(monkeypatch):
    """Lists the passes over all the rows."""
    made, visit = [], Tiles.map

    def counted(tiles, work):
        if tiles.layout.sizes.sum() >= ROWS:
            made.append(work)
        return visit(tiles, work)

    monkeypatch.setattr(Tiles, "map", counted)
    return made


def survey(kind):
    random = np.random.RandomState(0)
    year, age = 1.0 * random.randint(1990, 2025, ROWS), random.uniform(18, 80, ROWS)
    rare = np.arange(ROWS) == 5
    year = {
        "sorted": np.sort(year),
        "panel": 1990.0 + np.arange(ROWS) % 30,
        "outlier": np.where(rare, 1e6, year),
    }.get(kind, year)
    y = 0.1 * year + 0.002 * (year - 2000) ** 2 + 0.01 * age * (year - 1990)
    return pd.DataFrame({"year": year, "age": age, "rare": rare, "y": y + random.normal(size=ROWS)})


@pytest.mark.parametrize(
    ("kind", "more", "is_one_pass"),
    [
        ("shuffled", "", True),
        ("sorted", "", True),
        ("panel", "", True),
        ("shuffled", " + rare", True),
        ("shuffled", " + I(!rare)", False),
        ("outlier", "", False),
    ],
)
def test_a_quadratic_in_years_has_twelve_digits(passes, kind, more, is_one_pass):
    fit = bp.lm(YEARS + more, frame := survey(kind))
    assert len(passes) == 1 or not is_one_pass
    estimates, errors = exact_fit(fit.model_matrix().to_numpy(), frame["y"].to_numpy())
    np.testing.assert_allclose(fit.bse, errors, rtol=1e-12)
    assert (np.abs(fit.params - estimates) <= 1e-12 * np.maximum(np.abs(estimates), errors)).all()


def test_a_nearly_aliased_column_leaves_no_trace():
    frame = survey("shuffled").eval("both = year / 3 + age").astype({"both": "float32"})
    with pytest.warns(bp.AliasedTermWarning, match="both"):
        fit = bp.lm("y ~ year + age + both", frame)
    np.testing.assert_allclose(fit.params[:3], bp.lm("y ~ year + age", frame).params, rtol=1e-12)


def firms():
    """The baseline firm has one row, and `size` never varies within a firm."""
    random = np.random.RandomState(1)
    firm = np.append(0, 1 + np.arange(ROWS - 1) % 70)
    frame = survey("shuffled").assign(w=random.randint(0, 3, ROWS) + (firm == 0))
    level = random.normal(size=71)[firm]
    frame = frame.assign(firm=pd.Categorical(firm), size=level**2, y=frame["y"] + level)
    return frame.assign(tight=1e4 * level + random.normal(size=ROWS), half=np.arange(ROWS) // 7000)


@pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ age + firm + year",
        "y ~ 0 + firm + year",
        "y ~ 0 + age + firm",
        "y ~ year + firm + I(year^2)",
        "y ~ size + firm + age",
        "y ~ firm + size + age",
        "tight ~ age + firm",
    ],
)
def test_level_means_equal_reflections_of_every_row(monkeypatch, formula, grouped):
    frame = firms()

    def tables():
        fit = bp.lm(formula, frame.groupby("half") if grouped else frame, weights="w")
        return fit.tidy(), fit.glance(), bp.anova(fit).tidy()

    by_levels = tables()
    monkeypatch.setattr(triangle, "FEW_CELLS", np.inf)
    for ours, reflected in zip(by_levels, tables(), strict=True):
        pd.testing.assert_frame_equal(ours, reflected, rtol=1e-7)


@pytest.mark.parametrize("count", [2, 256, 257, 512, 513])
def test_rows_keep_their_order_within_groups(count):
    codes = np.random.RandomState(2).randint(1, count, 140_000) * (np.arange(140_000) % 9 > 0)
    layout = Layout.of(len(codes), None, codes, count)
    np.testing.assert_array_equal(layout.order, np.argsort(codes, kind="stable"))
    np.testing.assert_array_equal(layout.sizes, np.bincount(codes))


@pytest.mark.parametrize("kind", ["plain", "one pure level", "separated"])
def test_wide_multinomials_end_where_plain_newton_steps_do(monkeypatch, kind):
    random = np.random.RandomState(3)
    x = random.normal(size=(900, 52))
    noise = random.gumbel(size=(900, 3)) * (kind != "separated")
    chosen = (x[:, :3] + noise).argmax(axis=1)
    flag = (np.arange(900) < 30) & ((chosen == 1) | (kind != "one pure level"))
    frame = pd.DataFrame(x).add_prefix("x").assign(flag=flag, y=np.array(list("abc"))[chosen])

    def fit():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            table = bp.multinom("y ~ .", frame, weights=1 + np.arange(900) % 2).tidy()
        return table, [warning.category for warning in caught]

    table, said = fit()
    assert said == ([] if kind == "plain" else [bp.SeparationWarning])
    monkeypatch.setattr(multinomial, "MOST_STORED_CELLS", 0)
    monkeypatch.setattr(multinomial, "NARROW", 100)
    if kind != "separated":
        finite = table["term"] != ("" if kind == "plain" else "flagTRUE")
        pd.testing.assert_frame_equal(table[finite], fit()[0][finite], atol=1e-6)
