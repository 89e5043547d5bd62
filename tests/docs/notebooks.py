"""Run the notebooks and store their outputs: `python -m tests.docs.notebooks`."""

import os
from pathlib import Path

import nbclient
import nbformat

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(ROOT.glob("vignettes/*.ipynb"))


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


if __name__ == "__main__":
    for each in NOTEBOOKS:
        refresh(each)
