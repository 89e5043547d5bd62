"""Run a page, and fill each text block that follows code: `python -m tests.docs.outputs [PAGE...]`."""

import ast
import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("vignettes/*.md"))]
BLOCK = re.compile(r"^```python\n(?P<code>.*?)^```\n(?P<shown>\n```text\n.*?^```\n)?", re.S | re.M)


def output_of(code, names):
    """What the code prints, or else the value that it ends with, as a notebook shows it."""
    *statements, last = ast.parse(code).body
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(ast.Module(statements, []), "manual", "exec"), names)
        if not isinstance(last, ast.Expr):
            exec(compile(ast.Module([last], []), "manual", "exec"), names)
        elif (
            value := eval(compile(ast.Expression(last.value), "manual", "eval"), names)
        ) is not None:
            return printed.getvalue() or value
    return printed.getvalue()


def with_outputs(text):
    names = {"__name__": "manual"}

    def run(block):
        result = output_of(block["code"], names)
        if not block["shown"]:
            return block[0]
        lines = "\n".join(line.rstrip() for line in str(result).splitlines())
        return f"```python\n{block['code']}```\n\n```text\n{lines}\n```\n"

    wide = pd.option_context("display.width", 110, "display.max_columns", 20)
    with wide, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return BLOCK.sub(run, text)


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or PAGES):
        page.write_text(with_outputs(page.read_text(encoding="utf-8")), encoding="utf-8")
