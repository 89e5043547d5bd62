"""Store R's answers: `python -m tests.oracle.record [AREA ...]`, with Rscript on the PATH."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from tests.oracle import AREAS, Area


def encode_column(values):
    if isinstance(values.dtype, pd.CategoricalDtype):
        kind = {
            "levels": [str(v) for v in values.cat.categories],
            "ordered": bool(values.cat.ordered),
        }
    else:
        types = {"f": "double", "i": "integer", "b": "logical"}
        kind = {"type": types.get(values.dtype.kind, "character")}
    return kind | {"values": [None if pd.isna(v) else str(v) for v in values.tolist()]}


def ask_r(calls, frames, setup=""):
    """Return R's versions and a table, or {"error": message}, for each call."""
    request = {
        "calls": calls,
        "setup": setup,
        "frames": {name: {c: encode_column(f[c]) for c in f} for name, f in frames.items()},
    }
    with tempfile.TemporaryDirectory() as folder:
        question, answer = Path(folder, "question.json"), Path(folder, "answer.json")
        question.write_text(json.dumps(request))
        command = ["Rscript", Path(__file__).with_name("record.R"), question, answer]
        subprocess.run(command, check=True, env=os.environ | {"LC_ALL": "C.UTF-8"})
        reply = json.loads(answer.read_text(encoding="utf-8"))
    return reply["versions"], reply["tables"]


def record(name):
    area = Area(name)
    calls = list(dict.fromkeys(case.r for case in area.module.CASES))
    frames = {name: make() for name, make in area.frames.items()}
    versions, tables = ask_r(calls, frames, getattr(area.module, "R_SETUP", ""))
    answers = dict(zip(calls, tables, strict=True))
    if failed := [
        f"{call}: {table['error']}" for call, table in answers.items() if "error" in table
    ]:
        sys.exit("\n".join(failed))
    lines = [
        f"{json.dumps(call)}:{json.dumps(table, separators=(',', ':'))}"
        for call, table in answers.items()
    ]
    area.path.write_text(f'{{"made_with":"{versions}","tables":{{\n' + ",\n".join(lines) + "\n}}\n")
    print(f"{name}: {len(calls)} tables from {versions}")


if __name__ == "__main__":
    for name in sys.argv[1:] or AREAS:
        record(name)
