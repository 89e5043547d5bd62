"""Write the reference and the glossary from the docstrings: `python -m tests.reference`."""

import doctest
import inspect
from pathlib import Path

import broompy
from broompy.glossary import GLOSSARY

VIGNETTES = Path(__file__).parents[1] / "vignettes"
SECTIONS = {
    "Verbs": "tidy glance augment",
    "Models": "lm glm multinom bootstrap fct_relevel",
    "Inference": "anova drop1 tukey_hsd vif",
    "Classical tests": " ".join(name for name in broompy.__all__ if name.endswith("_test")),
    "Tables": "kable model_table",
}
INTRODUCTION = """# Reference

Every public function, with an example. `help()` has the details, and the [glossary](glossary.md)
explains the output columns. Each metric also has a `_vec` form that takes values and returns a float.

```python
import numpy as np
import pandas as pd

from broompy import *
```
"""


def is_function(value):
    return callable(value) and not inspect.isclass(value)


def entry(name, function):
    text = inspect.getdoc(function)
    examples = doctest.DocTestParser().get_examples(text)
    assert examples, f"{name} has no example"
    # The page imports the top level once, and leaves out examples of errors.
    lines = [
        e.source
        for e in examples
        if not e.exc_msg and not e.source.startswith("from broompy import")
    ]
    parameters = inspect.signature(function).parameters.values()
    plain = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    summary = " ".join(text.split("\n\n")[0].split())
    return f"### {name}\n\n`{name}{plain}`\n\n{summary}\n\n```python\n{''.join(lines)}```\n"


def reference():
    listed = " ".join(SECTIONS.values()).split()
    assert set(listed) == {name for name in broompy.__all__ if is_function(getattr(broompy, name))}
    parts = [INTRODUCTION]
    for title, names in SECTIONS.items():
        parts += [f"## {title}\n", *(entry(name, getattr(broompy, name)) for name in names.split())]
    for module in (broompy.datasets, broompy.metrics, broompy.plots):
        functions = {
            name: getattr(module, name) for name in module.__all__ if not name.endswith("_vec")
        }
        parts.append(f"## {module.__name__}\n\n```python\nfrom {module.__name__} import *\n```\n")
        parts += [entry(name, value) for name, value in functions.items() if is_function(value)]
    classes = {name: getattr(broompy, name) for name in broompy.__all__ if name[0].isupper()}
    rows = "".join(f"| `{name}` | {kind.__doc__} |\n" for name, kind in classes.items())
    return "\n".join([*parts, f"## Errors and warnings\n\n| Class | Meaning |\n|---|---|\n{rows}"])


def glossary():
    rows = "".join(f"| `{name}` | {meaning} |\n" for name, meaning in GLOSSARY.items())
    return f"# Glossary of columns\n\n`<...>` stands for a number or a label.\n\n| Column | Meaning |\n|---|---|\n{rows}"


PAGES = {VIGNETTES / "reference.md": reference, VIGNETTES / "glossary.md": glossary}

if __name__ == "__main__":
    for path, write in PAGES.items():
        path.write_text(write(), encoding="utf-8")
