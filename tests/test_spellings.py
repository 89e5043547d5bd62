"""Names and options from R get an error that gives ours."""

import pytest

import broompy as bp
from broompy import spellings
from tests.docs import phrase_book


@pytest.mark.parametrize(
    ("call", "ours"),
    [
        (lambda f, d: f.coef, "fit.params"),
        (lambda f, d: bp.confint(f), r"fit.conf_int\(\)"),
        (lambda f, d: bp.AIC(f), "fit.aic"),
        (lambda f, d: bp.nobs, "fit.nobs"),
        (lambda f, d: bp.anova(f).nobs, "`nobs`.$"),
        (lambda f, d: bp.loess, "Use a spline term"),
        (lambda f, d: bp.nls("y ~ x^p", d, control={}), "maxiter="),
        (lambda f, d: bp.rmse, "metrics.rmse"),
        (lambda f, d: bp.predict(f, d), r"fit.predict\(new\)"),
        (lambda f, d: bp.augment(f, new_data=d), "newdata="),
        (lambda f, d: f.conf_int(level=0.9), "conf_level="),
        (lambda f, d: f.conf_int(alpha=0.1), "conf_level=0.9"),
        (lambda f, d: bp.lm("y ~ x", d, na_action="exclude"), r"augment\(data=d\)"),
        (lambda f, d: bp.lm("d$y ~ d$x", d), "`y`"),
        (lambda f, d: bp.glm("won ~ x", d, "binomial"), "family='binomial'"),
    ],
)
def test_the_error_gives_our_spelling(trial, call, ours):
    with pytest.raises((AttributeError, TypeError, ValueError), match=ours):
        call(bp.lm("y ~ x", trial), trial)


def test_the_phrase_book_is_current():
    text = phrase_book.PAGE.read_text(encoding="utf-8")
    assert text == phrase_book.with_tables(text), "run `python -m tests.docs.phrase_book`"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("phrase", [p for ps in spellings.FUNCTIONS.values() for p in ps], ids=lambda p: p.theirs)  # fmt: skip
def test_the_advice_works_when_followed(trial, phrase):
    d = trial.assign(y=trial.won, **{".fitted": trial.z})
    names = {name: getattr(bp, name) for name in bp.__all__}
    fit = bp.lmer("y ~ x + (1 | g)", trial) if "effects=" in phrase.ours else bp.lm("y ~ x + a", d)
    given = {"d": d, "new": d, "fit": fit, "small": bp.lm("y ~ x", d), "big": fit}
    assert eval(phrase.ours, names | given | {"split": bp.initial_split(d)}) is not None
