"""statsmodels' formula interface under each engine: `patsy.ols(...)`, `formulaic.ols(...)`."""

from unittest import mock

import numpy as np  # noqa: F401 (the formulas use it)
import pytest

from tests.foreign import optional as lib


class Engine:
    def __init__(self, name):
        self.name = name

    def __getattr__(self, model):
        if model.startswith("_"):
            raise AttributeError(model)
        return lambda *args, **options: self.make(getattr(lib.smf, model), *args, **options)

    def make(self, from_formula, *args, **options):
        choices = getattr(pytest.importorskip("statsmodels.formula"), "options", None)
        if choices is None and self.name == "patsy":
            return from_formula(*args, **options)
        if choices is None:
            pytest.skip("statsmodels 0.14 has only patsy")
        pytest.importorskip(self.name)
        with mock.patch.object(choices, "_formula_engine", self.name):
            return from_formula(*args, **options)


patsy, formulaic = Engine("patsy"), Engine("formulaic")
