"""Rewrite the table of types in the manual from the registry: `python -m tests.docs.types`."""

import re
from collections import defaultdict
from pathlib import Path

from broompy.dispatch import PLUGINS, ClassName, Refusal, load_library

PAGE = Path(__file__).parents[2] / "vignettes" / "tidiers.md"
VERBS = ("tidy", "glance", "augment")
TABLE = re.compile(r"^\| Library \| Types \|.*\n(\|.*\n)*", re.MULTILINE)


def label(library, kind):
    if kind.name in library.inherited:
        return f"any `{kind.name}`"
    return f"`{kind.name}`" + (f" of `{kind.model}`" if kind.model else "")


def rows(library):
    """A row for each set of verbs, listing the types that have it."""
    types = defaultdict(list)
    for kind, own in library.methods.items():
        tidiers = library.methods.get(ClassName(kind.name), {}) | own
        has = [not isinstance(tidiers.get(verb), Refusal | None) for verb in VERBS]
        if any(has):
            types[tuple(has)].append(label(library, kind))
    for has, labels in sorted(types.items(), reverse=True):
        yield [library.name, ", ".join(sorted(labels)), *("yes" if h else "" for h in has)]


def current_page():
    body = [row for library in map(load_library, PLUGINS) for row in rows(library)]
    lines = [["Library", "Types", *(f"`{verb}`" for verb in VERBS)], ["---"] * 5, *body]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    page, found = TABLE.subn(lambda match: table, PAGE.read_text(encoding="utf-8"))
    assert found == 1, f"{PAGE} must have exactly one table of types"
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
