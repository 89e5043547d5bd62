import numpy as np
import pandas as pd
import pytest

import broompy as bp
from tests.oracle import data

MODELS = [
    (["y"], lambda d: bp.lm("log(y) ~ gappy + ns(x, 2)", d, weights=d.w, offset="z")),
    (["b"], lambda d: bp.glm("b ~ gappy", d, family="binomial")),
    (
        ["hits", "trials"],
        lambda d: bp.glm("cbind(hits, trials) ~ gappy", d, family="binomial", weights="k"),
    ),
    (["a"], lambda d: bp.multinom("a ~ gappy", d)),
    (["y"], lambda d: bp.nls("y ~ p + q * gappy", d, start={"p": 1, "q": 1})),
]


@pytest.mark.parametrize(("moved", "make"), MODELS)
def test_each_fit_is_that_of_its_shuffle(trial, moved, make):
    fits, stream = bp.permute(make(trial), 3, seed=4), bp.RStream(4)
    rows = trial.index[trial.gappy.notna()]
    for key, fit in fits:
        frame = trial.copy()
        frame.loc[rows, moved] = trial.loc[stream.sample(rows), moved].set_axis(rows)
        for verb in (bp.tidy, bp.glance, bp.augment):
            expected, stacked = verb(make(frame)), verb(fits).query(f"replicate == {key}")
            pd.testing.assert_frame_equal(verb(fit), expected)
            pd.testing.assert_frame_equal(stacked.iloc[:, 1:].set_axis(expected.index), expected)


def test_long_permutations_are_drawn_again_alike(monkeypatch):
    frame = data.trial(40_000)
    monkeypatch.setattr("broompy.numerics.resamples.MOST_BYTES_HELD", 0)
    monkeypatch.setattr("broompy.numerics.tiles.CELLS_PER_TILE", 1)
    fits, stream = bp.permute(bp.lm("y ~ x", frame), 2, seed=1), bp.RStream(1)
    expected = [bp.lm("y ~ x", frame.assign(y=stream.sample(frame.y))).params for _ in range(2)]
    np.testing.assert_allclose(fits.tidy().estimate, np.ravel(expected))


@pytest.mark.filterwarnings("ignore::broompy.GroupFitWarning")
def test_ties_count_in_both_tails():
    frame = pd.DataFrame({"y": [0.1, 0.1, 0.7, 0.1, 0.7, 0.7], "g": list("aaabbb")})
    fits = bp.permute(bp.lm("y ~ g", frame), 400, seed=1)
    slopes = fits.tidy().estimate[1::2].round(6)
    assert fits.p_value(direction="greater")["p.value"][1] == (slopes >= 0.2).mean()
    assert fits.p_value(direction="less")["p.value"][1] == (slopes <= 0.2).mean()


def test_groups_are_shuffled_within_themselves(trial):
    fits, stream = bp.lm("y ~ x", trial.groupby("a")), bp.RStream(1)
    expected = pd.concat(bp.permute(fit, 30, seed=stream).p_value() for fit in fits.values())
    found = bp.permute(fits, 30, seed=1).p_value().drop(columns="a")
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda d: bp.lmer("y ~ x + (1 | a)", d), "aren't exchangeable"),
        (lambda d: bp.lm("I(y - x) ~ x", d), "apart from `x`"),
        (lambda d: bp.lm("y ~ x", d, subset=[0, 0, 1, 2]), "several times"),
        (lambda d: bp.glm("I(hits / trials) ~ x", d, family="binomial", weights="trials"), "cbind"),
    ],
)
def test_a_response_that_cannot_move_alone_is_refused(trial, make, message):
    with pytest.raises(ValueError, match=message):
        bp.permute(make(trial))
