"""What every tidier of another library promises, checked on a real object of each kind."""

import functools
import importlib
import pkgutil
import re
import warnings

import pandas as pd
import pytest

import broompy
from broompy.dispatch import PLUGINS, ClassName, Refusal, load_library
from broompy.glossary import GLOSSARY
from tests.foreign import examples

EXAMPLES = {
    module.name: importlib.import_module(f"{examples.__name__}.{module.name}").EXAMPLES
    for module in pkgutil.iter_modules(examples.__path__)
}
CASES = [(load_library(name), example) for name in EXAMPLES for example in EXAMPLES[name]]
KNOWN_COLUMN = re.compile(
    "|".join(re.sub("<.*>", ".+", re.escape(name).replace("<n>", r"\d+")) for name in GLOSSARY)
)


@functools.cache
def fitted(case):
    library, example = CASES[case]
    pytest.importorskip(library.name)
    frame = example.data()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return example.fit(frame), frame


def call(verb, case, **more):
    x, frame = fitted(case)
    default = {"augment": lambda frame: {"data": frame}}.get(verb, lambda frame: {})
    options = CASES[case][1].options.get(verb, default)(frame)
    return getattr(broompy, verb)(x, **options, **more), options


def cases(*verbs, refused=False):
    def wanted(library, example, verb):
        tidiers = library.methods
        own = tidiers.get(ClassName(example.name), {}) | tidiers.get(
            ClassName(example.name, example.model), {}
        )
        return verb in own and isinstance(own[verb], Refusal) == refused

    found = [
        pytest.param(verb, case, id=f"{verb} {library.name} {example.model or ''} {example.name}")
        for case, (library, example) in enumerate(CASES)
        for verb in verbs or ("tidy", "glance", "augment")
        if wanted(library, example, verb)
    ]
    return pytest.mark.parametrize(("verb", "case"), found)


@pytest.mark.parametrize("library", PLUGINS)
def test_every_registered_name_has_an_example(library):
    shown = {
        ClassName(e.name, model) for e in EXAMPLES.get(library, []) for model in (None, e.model)
    }
    assert set(load_library(library).methods) - shown == set()


@pytest.mark.parametrize("case", range(len(CASES)), ids=[e.name for _, e in CASES])
def test_an_example_is_what_it_claims_to_be(case):
    library, example = CASES[case]
    assert ClassName(example.name, example.model) in library.names_of(fitted(case)[0])


@cases()
def test_columns_are_unique_and_in_the_glossary(verb, case):
    result, _ = call(verb, case)
    own = {*fitted(case)[1].columns} if verb == "augment" else set()
    own.update(CASES[case][1].own_columns)
    assert type(result) is pd.DataFrame
    assert len(result) > 0
    assert result.columns.is_unique
    assert [c for c in result if c not in own and not KNOWN_COLUMN.fullmatch(c)] == []


@cases("tidy", "glance")
def test_summaries_have_a_plain_index_and_glance_has_one_row(verb, case):
    result, _ = call(verb, case)
    assert list(result.index) == list(range(1 if verb == "glance" else len(result)))


@cases("augment")
def test_augment_keeps_the_rows_index_and_columns_of_the_data(verb, case):
    result, options = call(verb, case)
    given = options.get("data", options.get("newdata", fitted(case)[1].iloc[:, :0]))
    pd.testing.assert_frame_equal(result[given.columns], given, check_column_type=False)
    added = result.drop(columns=given.columns)
    assert added.notna().any(axis=None)


@cases()
def test_inputs_are_unchanged_even_if_the_table_is_edited(verb, case):
    result, _ = call(verb, case)
    before = result.copy(deep=True)
    for position, dtype in enumerate(result.dtypes):
        if dtype == "float64":
            result.iloc[:, position] = -1.0
    pd.testing.assert_frame_equal(fitted(case)[1], CASES[case][1].data())
    pd.testing.assert_frame_equal(call(verb, case)[0], before)


@cases()
def test_an_unknown_option_raises(verb, case):
    with pytest.raises(TypeError, match="`conf_itn` is not an option"):
        call(verb, case, conf_itn=True)


@cases(refused=True)
def test_a_refusal_gives_its_reason(verb, case):
    with pytest.raises(TypeError, match=rf"`{verb}` does not apply to this \w+\. \w"):
        call(verb, case)
