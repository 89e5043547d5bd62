"""The manual's Python runs as it stands, and its links lead somewhere."""

import re
import runpy

import pytest

from tests.docs import reference
from tests.docs.outputs import PAGES, ROOT, with_outputs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_give_the_outputs_shown_and_links_resolve(page):
    text = page.read_text(encoding="utf-8")
    targets = re.findall(r"\]\((?!https?:)([\w./-]+)(?:#[\w-]+)?\)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M))
    for library in set(re.findall(r"^(?:from|import) (\w+)", code, re.M)) - {"broompy"}:
        pytest.importorskip(library)
    assert with_outputs(text) == text, "run `python -m tests.docs.outputs`"


def test_quickstart_prints_the_penguin_tables(capsys):
    runpy.run_path(str(ROOT / "vignettes/quickstart.py"))
    printed = capsys.readouterr().out
    for estimate in ["-3904.387", "27.429", "-748.562", "90.435", "61.736", "Total"]:
        assert estimate in printed


@pytest.mark.parametrize("page", reference.PAGES, ids=lambda page: page.name)
def test_generated_pages_are_current(page):
    assert page.read_text(encoding="utf-8") == reference.PAGES[page](), (
        "run `python -m tests.docs.reference`"
    )
