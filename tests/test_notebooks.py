"""The notebooks run, and show what they give today."""

import re

import nbformat
import pytest

from tests.docs.notebooks import NOTEBOOKS, execute

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def shown(notebook):
    """What each cell shows: printed text and our tables in full, and of the rest only its kind."""

    def gist(output):
        if "data" not in output:
            return output.get("name"), output.get("text")
        is_ours = "broompy" in output.data.get("text/html", "")
        return output.data["text/plain"] if is_ours else "image/png" in output.data

    return [list(map(gist, cell.get("outputs", []))) for cell in notebook.cells]


@each_notebook
def test_stored_outputs_are_what_the_code_gives(path):
    notebook = nbformat.read(path, 4)
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    for library in {"ipykernel", "matplotlib", *re.findall(r"^(?:from|import) (\w+)", code, re.M)}:
        pytest.importorskip(library)
    stored = shown(notebook)
    assert shown(execute(notebook)) == stored


@each_notebook
def test_a_notebook_is_small_clean_and_linked(path):
    notebook = nbformat.read(path, 4)
    assert path.stat().st_size < 400_000
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert outputs
    assert [
        out for out in outputs if out.output_type == "error" or out.get("name") == "stderr"
    ] == []
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    targets = re.findall(r"\]\((?!https?:)([\w./-]+)\)", prose)
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_a_returned_figure_is_shown_once():
    pytest.importorskip("ipykernel")
    pytest.importorskip("matplotlib")
    code = "import broompy as bp; bp.plots.diagnostics(bp.lm('mpg ~ wt', bp.datasets.mtcars()))"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    assert shown(execute(notebook)) == [[True]]
