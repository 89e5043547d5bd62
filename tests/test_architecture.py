"""Data flows down this list, so imports may only point up it."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

import broompy

LAYERS = [
    {"conditions", "datasets", "glossary", "parallel", "spellings"},
    {"arguments"},
    {"dispatch", "frames"},
    {"display", "generics"},
    {"results"},
    {"numerics"},
    {"formula", "metrics"},
    {"classical", "models"},
    {"inference", "resampling"},
    {"foreign"},
    {"tables"},
    {"plots"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(broompy.__file__).parent


def imported_parts(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom | ast.Import):
            assert not getattr(node, "level", 0), "relative imports would hide from this test"
            for alias in node.names:
                path = [*(getattr(node, "module", None) or "").split("."), *alias.name.split(".")]
                package, *inside = filter(None, path)
                if package == "broompy" and inside:
                    yield inside[0]


@pytest.mark.parametrize(
    "part",
    sorted(
        {p.relative_to(PACKAGE).parts[0].removesuffix(".py") for p in PACKAGE.rglob("*.py")}
        - {"__init__"}
    ),
)
def test_imports_point_one_way(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        tree = ast.parse(path.read_text(encoding="utf-8"))
        for other in set(imported_parts(ast.walk(tree))) - {part}:
            assert DEPTH[other] < DEPTH[part], f"{path.name} in {part} imports {other}"


def test_a_type_name_is_defined_once():
    homes = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            targets = getattr(node, "targets", [getattr(node, "target", node)])
            for name in (getattr(t, "id", getattr(t, "name", "")) for t in targets):
                if name[:1].isupper() and not name.isupper():
                    homes[name].append(str(path.relative_to(PACKAGE)))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
