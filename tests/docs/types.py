"""Rewrite the tables of types and versions in the manual from the registry: `python -m tests.docs.types`."""

import re
from collections import defaultdict
from pathlib import Path

from broompy.dispatch import PLUGINS, ClassName, Refusal, load_library

PAGE = Path(__file__).parents[2] / "vignettes" / "tidiers.md"
VERBS = ("tidy", "glance", "augment")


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


def with_table(page, header, body):
    lines = [header, ["---"] * len(header), *body]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    old = re.compile(rf"^\| {header[0]} \| {header[1]} \|.*\n(\|.*\n)*", re.MULTILINE)
    page, found = old.subn(lambda match: table, page)
    assert found == 1, f"{PAGE} must have exactly one table of {header[1]}"
    return page


def current_page():
    libraries = list(map(load_library, PLUGINS))
    types = [row for library in libraries for row in rows(library)]
    page = with_table(
        PAGE.read_text(encoding="utf-8"),
        ["Library", "Types", *(f"`{verb}`" for verb in VERBS)],
        types,
    )
    versions = [[library.name, library.oldest] for library in libraries if library.oldest != "0"]
    return with_table(page, ["Library", "Oldest version"], versions)


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
