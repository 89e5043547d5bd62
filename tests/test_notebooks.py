"""The notebooks run, and show what they give today.

`python -m tests.test_notebooks` runs them all and stores their outputs.
"""

import os
import re
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("vignettes/*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def execute(notebook):
    # The kernel must find this checkout, and draw inline whatever backend the tests have chosen.
    env = os.environ | {
        "PYTHONPATH": str(ROOT),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    }
    client = nbclient.NotebookClient(notebook, record_timing=False, coalesce_streams=True)
    return client.execute(env=env)


def refresh(path):
    notebook = execute(nbformat.read(path, 4))
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            # Other libraries' fallback text holds memory addresses, which differ in every run.
            if " at 0x" in output.get("data", {}).get("text/plain", ""):
                del output.data["text/plain"]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    nbformat.write(notebook, path)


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


if __name__ == "__main__":
    for each in NOTEBOOKS:
        refresh(each)
