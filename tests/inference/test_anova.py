import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import scipy.stats

import broompy as bp
from broompy.numerics.studentized_range import range_p, range_quantile


def test_the_total_is_the_variation_of_the_response(trial):
    total = bp.anova(bp.lm("y ~ x + a", trial)).tidy(total=True).iloc[-1]
    assert (total.term, total.df) == ("Total", 59)
    assert total.sumsq == pytest.approx(59 * trial.y.var())


def test_rows_that_do_not_add_up_have_no_total(trial):
    with pytest.raises(ValueError, match="add up"):
        bp.anova(bp.lm("y ~ x + a", trial), type=2).tidy(total=True)


def test_glance_describes_the_model(trial):
    fit = bp.lm("y ~ x + a", trial)
    pd.testing.assert_frame_equal(bp.anova(fit).glance(), fit.glance()[["deviance", "df.residual"]])


@pytest.mark.parametrize("contrast", ["sum", "helmert", "poly"])
@pytest.mark.parametrize("fit", [bp.lm, bp.glm])
def test_type_3_is_the_same_under_any_contrasts(trial, fit, contrast):
    chosen = fit("y ~ a * b * x", trial, contrasts={"a": contrast, "b": contrast})
    expected = bp.anova(fit("y ~ a * b * x", trial), type="III").tidy()
    pd.testing.assert_frame_equal(bp.anova(chosen, type=3).tidy(), expected, rtol=1e-8)


def test_a_tiny_sum_of_squares_keeps_its_digits(trial):
    noise = bp.lm("y ~ x + a", trial).resid
    frame = trial.assign(y=noise + 1e-7 * (trial.a == "q"))
    last = bp.anova(bp.lm("y ~ x + a", frame)).tidy().sumsq[1]
    dropped = bp.drop1(bp.lm("y ~ a + x", frame)).tidy().sumsq[1]
    assert dropped == pytest.approx(last, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda d: bp.lm("y ~ x + gappy", d), r"different rows \(60 and 5\d\).*dropna"),
        (lambda d: bp.lm("y ~ x + z", d[::-1]), "different rows"),
        (lambda d: bp.lm("log(y) ~ x + z", d), "different responses"),
        (lambda d: bp.lm("y ~ x + z", d.assign(y=d.y + 1)), "different responses"),
        (lambda d: bp.lm("y ~ x + z", d, weights="w"), "different weights"),
        (lambda d: bp.lm("y ~ x + z", ds.dataset(pa.table(d))), "one source"),
        (lambda d: bp.glm("y ~ x + z", d), "different kinds"),
        (lambda d: bp.lm("y ~ x + z", d.groupby("g")), "same groups"),
    ],
)
def test_fits_that_cannot_be_compared(trial, other, message):
    with pytest.raises(ValueError, match=message):
        bp.anova(bp.lm("y ~ x", trial), other(trial))


def test_as_many_rows_are_not_the_same_rows(trial):
    frame = trial.assign(won=1 * (trial.index > 29), x=trial.x[1:], z=trial.z.drop(1))
    with pytest.raises(ValueError, match="59 each"):
        bp.anova(bp.lm("won ~ x", frame), bp.lm("won ~ z", frame))


def test_the_same_rows_may_come_by_other_routes(trial):
    complete = trial.dropna().reset_index(drop=True)
    large = bp.lm("y ~ x + gappy", trial, weights="w")
    table = bp.anova(bp.lm("y ~ x", complete, weights=complete.w), large).tidy()
    assert table["p.value"][1] == pytest.approx(large.pvalues["gappy"])


def test_other_resamples_are_refused(trial):
    fits = [bp.bootstrap(bp.lm("y ~ x", trial), 3, seed=seed) for seed in (1, 2)]
    with pytest.raises(ValueError, match="different resamples"):
        bp.anova(*fits)


@pytest.mark.filterwarnings("ignore::broompy.AliasedTermWarning")
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d: bp.anova(), TypeError, "needs a fit"),
        (lambda d: bp.anova(d), TypeError, "not DataFrame"),
        (lambda d: bp.anova(bp.lm("y ~ x", d), typ=2), TypeError, "Did you mean `type`"),
        (lambda d: bp.anova(bp.lm("y ~ x", d), type=4), ValueError, "must be one of"),
        (lambda d: bp.anova(bp.lm("y ~ x", d), test="Chisq"), ValueError, "get F tests"),
        (lambda d: bp.anova(*[bp.lm("y ~ x", d)] * 2, type=2), ValueError, "one fit"),
        (lambda d: bp.anova(bp.lm("y ~ x + I(2 * x)", d), type=3), ValueError, "type=2"),
        (lambda d: bp.anova(bp.lm("y ~ x:z + x:a", d), type=3), ValueError, "its contrasts"),
        (lambda d: bp.anova(bp.multinom("g ~ x", d), test="F"), ValueError, "no F test"),
        (lambda d: bp.anova(bp.lm("y ~ x", d.groupby(d.g.rename("df")))), ValueError, "group key"),
        (lambda d: bp.drop1(bp.lm("y ~ x + gappy", d), "gapy"), ValueError, "mean `gappy`"),
        (lambda d: bp.drop1(bp.lm("y ~ x", d), 1), TypeError, "label of a term"),
        (lambda d: bp.tukey_hsd(bp.lm("y ~ k", d)), ValueError, r"factor\(x\)"),
        (lambda d: bp.tukey_hsd(bp.lm("y ~ a + k", d), "k"), ValueError, "in `k`"),
        (lambda d: bp.tukey_hsd(bp.glm("y ~ a", d)), TypeError, "from `lm`"),
        (lambda d: bp.vif(bp.lm("y ~ a", d)), ValueError, "two terms"),
        (lambda d: bp.vif(bp.lm("y ~ x + I(2 * x)", d)), ValueError, "infinite"),
    ],
)
def test_bad_calls(trial, call, error, message):
    with pytest.raises(error, match=message):
        call(trial)


def test_an_f_test_of_a_fixed_dispersion_warns(trial):
    with pytest.warns(bp.BroompyWarning, match="quasipoisson"):
        bp.anova(bp.glm("count ~ x", trial, family="poisson"), test="F")


def test_a_submodel_that_fails_is_nan_and_warns(trial):
    with pytest.warns(bp.ConvergenceWarning, match="fewer terms"):
        table = bp.drop1(bp.glm("cost ~ 0 + a + x", trial, family="gamma")).tidy()
    assert table.deviance.isna().tolist() == [False, True, False]


def test_results_print_and_text_stays_text(trial):
    fit = bp.lm("y ~ b + `<a>`", trial.rename(columns={"a": "<a>"}))
    for result in (bp.anova(fit), bp.drop1(fit), bp.tukey_hsd(fit, "<a>"), bp.vif(fit)):
        assert repr(result).splitlines()[0].endswith(": y ~ b + `<a>`")
        assert '">`&lt;a&gt;`</td>' in result._repr_html_()


def test_tukey_warns_that_covariates_are_not_held_equal(trial):
    with pytest.warns(bp.FormulaWarning, match="equal values of `x`"):
        bp.tukey_hsd(bp.lm("y ~ x + a", trial))


def test_weights_count_in_tukeys_comparisons(trial):
    fit = bp.lm("y ~ b", trial, weights="w")
    columns = ["estimate", "conf.low", "conf.high"]
    pair, slope = bp.tukey_hsd(fit).tidy().iloc[0], fit.tidy(conf_int=True).iloc[1]
    assert [*pair[columns], pair["adj.p.value"]] == pytest.approx([*slope[[*columns, "p.value"]]])


@pytest.mark.parametrize(("means", "df"), [(3, 1), (5, 12), (40, 3), (200, 900)])
def test_the_studentized_range_equals_scipys(means, df):
    q = np.array([0.5, 3, 6.5])
    expected = scipy.stats.studentized_range.sf(q, means, df)
    np.testing.assert_allclose(range_p(q, means, df), expected, atol=1e-10)
    quantile = range_quantile(0.99, np.array([means]), np.array([df]))
    assert range_p(quantile, means, df) == pytest.approx(0.01, rel=1e-10)


@pytest.mark.parametrize("df", [1, 7, 3e6])
def test_the_range_of_two_means_is_a_t_test_far_into_the_tail(df):
    q = np.array([0, 0.01, 4, 20, 50])
    np.testing.assert_allclose(range_p(q, 2, df), 2 * scipy.stats.t.sf(q / 2**0.5, df), rtol=1e-10)
