"""lmfit's tidiers, where R's `nls` has no such fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from broompy import augment, glance, tidy
from tests.foreign import optional as lib
from tests.foreign.examples.lmfit import curve, gappy_response, minimum


def test_values_land_on_the_rows_that_were_fitted():
    frame = gappy_response()
    fit = curve(frame)
    result = augment(fit, frame)
    assert result[".resid"].isna().equals(frame["cost"].isna())
    assert_allclose(result[[".fitted", ".resid"]].dropna(), augment(fit)[[".fitted", ".resid"]])
    assert list(augment(fit)) == ["x", "y", ".fitted", ".resid"]
    with pytest.raises(ValueError, match="in its order"):
        augment(fit, frame[::-1])


def test_rows_of_zero_weight_do_not_count(trial):
    weighted, fewer = curve(trial, weights=1.0 * trial["v"].to_numpy()), curve(trial[trial["v"]])
    for verb in (tidy, glance):
        pd.testing.assert_frame_equal(verb(weighted), verb(fewer), rtol=1e-5)


def test_fixed_and_derived_parameters_have_no_row(trial):
    x = np.linspace(-3, 3, len(trial))
    model = lib.lmfit.models.GaussianModel()
    start = model.make_params(amplitude=1, sigma=1, center={"value": 0, "vary": False})
    fit = model.fit(np.exp(-(x**2)) + trial["z"].to_numpy() / 100, start, x=x)
    assert list(tidy(fit)["term"]) == ["amplitude", "sigma"]
    assert glance(fit)["df.residual"].item() == len(trial) - 2


def test_minimize_gives_the_tables_of_a_model(trial):
    for verb in (tidy, glance):
        pd.testing.assert_frame_equal(verb(minimum(trial)), verb(curve(trial)), rtol=1e-5)
