"""Data flows down this list, so imports may only point up it."""

import ast
from pathlib import Path

import pytest

import broompy

LAYERS = [
    {"arguments", "conditions", "datasets", "glossary", "parallel"},
    {"frames"},
    {"display", "generics"},
    {"formula", "metrics", "numerics"},
    {"classical", "models"},
    {"inference"},
    {"tidiers"},
    {"plots", "tables"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
# The verbs look up other libraries' tidiers when they are called, inside a function.
LATE_IMPORTS = {("generics", "tidiers")}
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
        late = {other for owner, other in LATE_IMPORTS if owner == part} - set(
            imported_parts(tree.body)
        )
        for other in set(imported_parts(ast.walk(tree))) - late - {part}:
            assert DEPTH[other] < DEPTH[part], f"{path.name} in {part} imports {other}"
