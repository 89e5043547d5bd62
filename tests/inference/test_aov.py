"""aov, add1 and step beyond R's stored tables: refusals, labels and warnings."""

import pytest
from pandas.testing import assert_frame_equal

import broompy as bp


@pytest.mark.parametrize("ask", [bp.tukey_hsd, bp.anova, lambda fit: bp.emmeans(fit, "~ b")])
def test_strata_point_to_a_mixed_model(trial, ask):
    with pytest.raises(TypeError, match="lmer"):
        ask(bp.aov("y ~ b + Error(g / b)", trial))


def test_the_labels_of_a_stratum_may_look_like_numbers(trial):
    frame = trial.assign(subject=[f"{100 + i // 2}{'a' * (i < 2)}" for i in range(len(trial))])
    plain, said = (bp.aov(f"y ~ x + Error({s})", frame).tidy() for s in ("subject", "factor(subject)"))  # fmt: skip
    assert_frame_equal(plain.iloc[:, 1:], said.iloc[:, 1:])


def test_several_responses_stay_analyses_of_variance_when_updated(trial):
    table = bp.aov("cbind(y, cost) ~ a", trial).update("~ . + b").tidy()
    own = table[table.pop("response") == "cost"].reset_index(drop=True)
    assert_frame_equal(own, bp.aov("cost ~ a + b", trial).tidy())


def test_add1_names_only_the_term_that_has_gaps(trial):
    with pytest.warns(bp.DataWarning, match=r"missing for `gappy` in \d+\.$"):
        bp.add1(bp.lm("y ~ x", trial), "~ . + gappy + a")
