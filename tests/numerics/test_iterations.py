"""IRLS from poor starts and when stopped early."""

import warnings

import numpy as np
import pytest

import broompy as bp
from tests.oracle.cases.hard_glms import POOR_STARTS
from tests.oracle.random_glms import is_separated, random_glm


def heard(model, **options):
    """Return a fit and the kinds of warning that it gave."""
    options = {"family": model.family, "link": model.link, "start": model.start} | options
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = bp.glm(model.formula, model.data, **options)
    return fit, {warning.category for warning in caught}


@pytest.mark.parametrize("seed", POOR_STARTS)
def test_a_poor_start_ends_quietly_where_a_good_one_does(seed):
    model = random_glm(seed)
    fit, said = heard(model)
    assert not said
    assert fit.deviance == pytest.approx(heard(model, start=model.truth)[0].deviance, rel=1e-6)


@pytest.mark.parametrize("options", [{"maxit": 1}, {"maxit": 3}, {"epsilon": 0.1}, {}], ids=str)
def test_only_separated_data_is_called_so(options):
    models = [m for m in map(random_glm, range(110)) if m.link in ("logit", "probit", "cloglog")]
    models = [model for model in models if model.data["y"].nunique() > 1]
    separated = np.array([is_separated(model) for model in models])
    called = np.array([bp.SeparationWarning in heard(model, **options)[1] for model in models])
    assert 0 < separated.sum() < len(models)
    assert not (called & ~separated).any()
    assert options or (called == separated).all()


def test_one_step_is_taken_from_the_start_given(mtcars):
    x, start = np.column_stack([np.ones(32), mtcars["wt"]]), np.array([10, -3.0])
    mu = 1 / (1 + np.exp(-x @ start))
    step = np.linalg.solve((x.T * mu * (1 - mu)) @ x, x.T @ (mtcars["am"] - mu))
    with pytest.warns(bp.ConvergenceWarning):
        fit = bp.glm("am ~ wt", mtcars, family="binomial", start=start, maxit=1)
    np.testing.assert_allclose(fit.params, start + step, rtol=1e-10)


@pytest.mark.parametrize("options", [{}, {"start": None, "epsilon": 1e-17, "maxit": 99}], ids=str)
def test_separation_is_seen_after_the_weights_reach_their_floor(options):
    assert bp.SeparationWarning in heard(random_glm(2247), **options)[1]
