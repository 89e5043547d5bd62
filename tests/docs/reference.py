"""Write the reference and the glossary from the source: `python -m tests.docs.reference`."""

import inspect
import re
from pathlib import Path

import broompy
from broompy import metrics
from broompy.glossary import GLOSSARY

VIGNETTES = Path(__file__).parents[2] / "vignettes"
SECTIONS = {
    "Verbs": "tidy glance augment",
    "Models": "lm glm multinom nls aov lmer glmer fct_relevel fct_lump empirical_logits",
    "Inference": "anova drop1 add1 step tukey_hsd vif bptest linear_hypothesis emmeans emtrends avg_slopes",
    "Resampling": "initial_split vfold_cv loo_cv fit_resamples bootstrap permute",
    "Classical tests": " ".join(name for name in broompy.__all__ if name.endswith("_test")),
    "Tables": "kable model_table",
}
INTRODUCTION = """# Reference

Every public function and class. `help()` adds an example to each, and the [glossary](glossary.md)
explains the output columns.
"""


def is_function(value):
    return callable(value) and not inspect.isclass(value)


def summary(thing):
    return " ".join(inspect.getdoc(thing).split("\n\n")[0].split()).replace("|", r"\|")


def call(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in parameters])}"


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def parameters(function):
    """Read a numpydoc section into a row for each entry."""
    section = re.search(
        r"^Parameters\n-+\n(.*?)(?=\n\n\S|\Z)", inspect.getdoc(function), re.S | re.M
    )
    entries = re.findall(r"^(\S[^:\n]*).*\n((?: +.*\n?)+)", section[1] if section else "", re.M)
    rows = [
        [
            ", ".join(f"`{n}`" for n in names.strip().split(", ")),
            " ".join(text.split()).replace("|", r"\|"),
        ]
        for names, text in entries
    ]
    return f"\n{table(['Parameter', 'Meaning'], rows)}" if rows else ""


def entry(name, function, level="###"):
    assert level != "###" or ">>>" in inspect.getdoc(function), f"{name} has no example"
    return (
        f"{level} {name}\n\n`{call(name, function)}`\n\n{summary(function)}\n{parameters(function)}"
    )


def class_entry(name, kind, public):
    """What a public base class has is listed once, under that class."""
    bases = [base for base in kind.__mro__[1:] if base in public]
    nearest = [
        b for b in bases if not any(other is not b and issubclass(other, b) for other in bases)
    ]
    rows, described = [], []
    for member in dir(kind):
        value = inspect.getattr_static(kind, member)
        is_inherited = any(inspect.getattr_static(b, member, None) is value for b in bases)
        is_shown = isinstance(value, property) or inspect.isfunction(value)
        if member[0] == "_" or is_inherited or not is_shown:
            continue
        assert inspect.getdoc(value), f"{name}.{member} has no docstring"
        rows.append(
            [f"`{member if isinstance(value, property) else call(member, value)}`", summary(value)]
        )
        if name != "FitCollection" and inspect.isfunction(value) and parameters(value):
            described.append(f"\nThe parameters of `{member}`:\n{parameters(value)}")
    also = " and ".join(f"[`{b.__name__}`](#{b.__name__.lower()})" for b in nearest)
    text = summary(kind) + (f" It has all that {also} has." if also else "")
    return (
        f"### {name}\n\n{text}\n"
        + (f"\n{table(['Member', 'Meaning'], rows)}" if rows else "")
        + "".join(described)
    )


def metric_entries():
    named = {name: getattr(metrics, name) for name in metrics.__all__ if not name.endswith("_vec")}
    scores = {name: value for name, value in named.items() if isinstance(value, metrics.Metric)}
    shared = ["data", "truth", "estimate", "probabilities", "na_rm", "case_weights"]
    rows = [
        [f"`{name}`", summary(m), ", ".join(f"`{p}`" for p in inspect.signature(m).parameters if p not in shared)]
        for name, m in scores.items()
    ]  # fmt: skip
    yield (
        "## broompy.metrics\n\nA metric is called as `rmse(data, truth, estimate)`, takes `na_rm` and "
        "`case_weights`, and has a `_vec` form\nthat takes values and returns a float. "
        "[Metrics](metrics.md) explains the options.\n"
    )
    yield table(["Metric", "Meaning", "Further options"], rows)
    yield from (entry(n, v) for n, v in named.items() if n not in scores and is_function(v))


def reference():
    public = {name: getattr(broompy, name) for name in broompy.__all__}
    assert set(" ".join(SECTIONS.values()).split()) == {
        n for n, v in public.items() if is_function(v)
    }
    parts = [INTRODUCTION]
    for title, names in SECTIONS.items():
        parts += [f"## {title}\n", *(entry(name, public[name]) for name in names.split())]
    parts += metric_entries()
    for module in (broompy.plots, broompy.datasets):
        parts += [
            f"## {module.__name__}\n",
            *(entry(n, getattr(module, n)) for n in module.__all__),
        ]
    classes = {name: value for name, value in public.items() if inspect.isclass(value)}
    errors = {name: kind for name, kind in classes.items() if issubclass(kind, Exception)}
    results = {n: k for n, k in classes.items() if n not in errors} | {
        "ConfusionMatrix": metrics.ConfusionMatrix
    }
    parts += [
        "## Fits and results\n",
        *(class_entry(n, k, results.values()) for n, k in results.items()),
    ]
    rows = [[f"`{name}`", summary(kind)] for name, kind in errors.items()]
    return "\n".join([*parts, f"## Errors and warnings\n\n{table(['Class', 'Meaning'], rows)}"])


def glossary():
    rows = [[f"`{name}`", meaning] for name, meaning in GLOSSARY.items()]
    return f"# Glossary of columns\n\n`<...>` stands for a number or a label.\n\n{table(['Column', 'Meaning'], rows)}"


PAGES = {VIGNETTES / "reference.md": reference, VIGNETTES / "glossary.md": glossary}

if __name__ == "__main__":
    for path, write in PAGES.items():
        path.write_text(write(), encoding="utf-8")
