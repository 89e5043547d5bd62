"""Libraries as attributes. A test that touches one which isn't installed is skipped."""

import pytest

_MODULES = {
    **{name: name for name in ["formulaic", "lifelines", "linearmodels", "patsy", "pyfixest"]},
    **{name: name for name in ["glum", "lightgbm", "lmfit"]},
    "logrank": "lifelines.statistics",
    "absorbing": "linearmodels.iv.absorbing",
    "smf": "statsmodels.formula.api",
    "sm": "statsmodels.api",
    "betareg": "statsmodels.othermod.betareg",
    "ordinal": "statsmodels.miscmodels.ordinal_model",
    "penalized": "statsmodels.base._penalized",
    "gam": "statsmodels.gam.api",
    "seasonal": "statsmodels.tsa.seasonal",
}
_SKLEARN = ["base", "cluster", "compose", "decomposition", "ensemble", "impute", "linear_model"]
_SKLEARN += ["mixture", "model_selection", "neighbors", "pipeline", "preprocessing", "svm"]
_SKLEARN += ["discriminant_analysis", "inspection"]
_MODULES |= {name: f"sklearn.{name}" for name in _SKLEARN}


def __getattr__(name):
    if name not in _MODULES:
        raise AttributeError(name)
    return pytest.importorskip(_MODULES[name])
