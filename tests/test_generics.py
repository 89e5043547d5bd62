"""How the verbs find a tidier, and what they say when there is none."""

import re
import subprocess
import sys
from functools import singledispatch

import numpy as np
import pandas as pd
import pytest

from broompy import augment, glance, tidy
from broompy.dispatch import _LIBRARIES, PLUGINS, Library, load_library
from tests.foreign import optional as lib

VERBS = [tidy, glance, augment]


def run(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_importing_broompy_loads_no_optional_library():
    heavy = {*PLUGINS, "scipy.stats", "matplotlib", "dask", "formulaic"} - {"scipy"}
    heavy |= {f"broompy.foreign.{name}" for name in PLUGINS}
    assert run(f"import sys, broompy; print(*{heavy} & set(sys.modules))") == []


def test_only_the_tidiers_of_the_library_in_use_load_and_threads_can_share_the_first_call():
    code = f"""
import sys, broompy
from concurrent.futures import ThreadPoolExecutor
from scipy.optimize import OptimizeResult
tables = ThreadPoolExecutor(8).map(broompy.tidy, [OptimizeResult(x=[1, 2])] * 8)
print(sum(map(len, tables)))
print(*(name for name in {list(PLUGINS)} if "broompy.foreign." + name in sys.modules))
"""
    assert run(code) == ["16", "scipy"]


def test_the_tidiers_import_none_of_their_libraries():
    code = """
import sys
from broompy.dispatch import PLUGINS, load_library
for name in PLUGINS:
    load_library(name)
print(*{*PLUGINS, "scipy.stats"} & set(sys.modules) - {"scipy"})
"""
    assert run(code) == []


@pytest.mark.parametrize("verb", VERBS)
def test_an_unsupported_type_is_named_and_can_be_registered(verb):
    class Sundial:
        pass

    assert verb.__code__ is singledispatch(len).__code__
    with pytest.raises(TypeError, match=rf"(?s)no method for .*Sundial.*{verb.__name__}.register"):
        verb(Sundial())
    verb.register(Sundial, lambda x, hour: pd.DataFrame({"hour": [hour]}))
    assert verb(Sundial(), hour=3)["hour"].item() == 3
    with pytest.raises(TypeError, match=rf"does not apply .* has only `{verb.__name__}`"):
        VERBS[VERBS.index(verb) - 1](Sundial())


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(
    "model",
    [
        lambda d: lib.smf.ols("y ~ x", d),
        lambda d: lib.smf.mixedlm("y ~ x", d, groups="g"),
        lambda d: lib.linear_model.Ridge(),
        lambda d: lib.pipeline.make_pipeline(lib.preprocessing.StandardScaler(), lib.svm.SVC()),
        lambda d: lib.model_selection.GridSearchCV(lib.svm.SVC(), {}),
        lambda d: lib.lifelines.CoxPHFitter(),
        lambda d: lib.lifelines.KaplanMeierFitter(),
        lambda d: lib.linearmodels.IV2SLS.from_formula("y ~ x", d),
    ],
)
def test_an_unfitted_model_is_told_to_fit(verb, model, trial):
    with pytest.raises(TypeError, match=r"has not been fitted\. Call `\.fit\(\)` first"):
        verb(model(trial))


def test_a_class_is_not_taken_for_a_model():
    with pytest.raises(TypeError, match="not the class Ridge itself"):
        tidy(lib.linear_model.Ridge)


def test_a_verb_that_makes_no_sense_names_those_that_do():
    from scipy import stats

    with pytest.raises(TypeError, match="BinomTestResult, which has only `tidy` and `glance`"):
        augment(stats.binomtest(3, 9))


@pytest.mark.parametrize("seen_first", [False, True])
def test_a_users_registration_stands_even_inside_a_pipeline(seen_first, trial):
    class Mine(lib.linear_model.Ridge):
        pass

    fit = lib.pipeline.make_pipeline(Mine()).fit(trial[["x"]], trial["y"])
    if seen_first:
        assert list(tidy(fit[-1])["term"]) == ["(Intercept)", "x"]
    ours = tidy.dispatch(lib.linear_model.Ridge)
    tidy.register(Mine, lambda x: ours(x).assign(mine=True))
    assert list(tidy(fit[-1])) == list(tidy(fit)) == ["term", "estimate", "mine"]


@pytest.fixture
def statsmodels(monkeypatch):
    """statsmodels' entry, with none of its real tidiers."""
    real = load_library("statsmodels")
    monkeypatch.setitem(_LIBRARIES, real.name, real)  # So that it is put back.
    return Library(real.name, real.is_unfitted, real.unwrap)


@pytest.mark.parametrize("step", [1, -1])
def test_a_child_with_other_statistics_never_gets_its_parents_tidier(statsmodels, trial, step):
    statsmodels.register("tidy", "RegressionResults", model="WLS")(lambda x: ("WLS", x))
    statsmodels.register("tidy", "GLMResults")(lambda x: ("GLM", x))
    fits = [
        (lib.smf.wls("y ~ x", trial).fit(), "WLS"),
        (lib.smf.glm("y ~ x", trial).fit(), "GLM"),
        (lib.smf.gls("y ~ x", trial).fit(), None),
        (lib.smf.quantreg("y ~ x", trial).fit(), None),
        (lib.smf.gee("y ~ x", "g", trial).fit(), None),
    ]
    for fit, expected in fits[::step]:
        if expected:
            assert tidy(fit) == (expected, fit)
        else:
            with pytest.raises(TypeError, match=f"around {type(fit._results).__name__}"):
                tidy(fit)


def test_a_name_cannot_be_registered_twice(statsmodels):
    statsmodels.refuse("tidy", "GLMResults", reason="No.")
    with pytest.raises(ValueError, match="registered twice"):
        statsmodels.register("tidy", "GLMResults")(lambda x: x)


@pytest.mark.parametrize(
    "x", [np.ones(3), (1.5, 0.2), [np.ones(2), np.ones(3)], {"a": None}, "y ~ x"]
)
def test_bare_values_are_told_what_to_pass_and_not_to_register(x):
    with pytest.raises(TypeError, match="Pass the whole object") as error:
        tidy(x)
    assert "register" not in str(error.value)


@pytest.mark.parametrize(
    ("version", "is_read"), [("1.3.2", False), ("1.4.0rc1", True), ("1.10", True)]
)
def test_a_version_that_is_too_old_is_refused(version, is_read, trial, monkeypatch):
    fit = lib.linear_model.Ridge().fit(trial[["x"]], trial["y"])
    monkeypatch.setattr("sklearn.__version__", version)
    if is_read:
        assert len(tidy(fit)) == 2
    else:
        with pytest.raises(
            ImportError, match=r"sklearn 1\.4 and later, but this is sklearn 1\.3\.2"
        ):
            tidy(fit)


def test_a_name_with_a_model_captures_no_other_fit(trial, monkeypatch):
    monkeypatch.setattr(tidy, "by_name", {})
    tidy.register("linearmodels.PanelResults", lambda x: "mine", model="BetweenOLS")
    panel = trial.set_index(list(divmod(trial.index, 6)))
    assert tidy(lib.linearmodels.BetweenOLS(panel["y"], panel["x"]).fit()) == "mine"
    assert len(tidy(lib.linearmodels.PooledOLS(panel["y"], panel["x"]).fit()).columns) == 5


@pytest.mark.parametrize(
    "fit",
    [
        lambda d: lib.model_selection.cross_validate(lib.linear_model.Ridge(), d[["x"]], d["y"]),
        lambda d: lib.preprocessing.StandardScaler().fit(d[["x"]]),
        lambda d: range(3),
    ],
)
def test_the_advice_to_register_works_as_printed(fit, trial, monkeypatch):
    monkeypatch.setattr(augment, "by_name", {})
    x = fit(trial)
    with pytest.raises(TypeError) as error:
        augment(x)
    augment.register(re.search(r'register\("(.*)"\)', str(error.value))[1], lambda x: "mine")
    assert augment(x) == "mine"
