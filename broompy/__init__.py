"""R's broom and yardstick for pandas."""

import ast
import importlib
from pathlib import Path

from broompy import foreign  # noqa: F401
from broompy.spellings import no_such_attribute

__version__ = "0.2.0"

# The stub lists the public names. Each loads on first use, which keeps `import broompy` quick.
_HOMES = {
    alias.name: str(line.module)
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
    for alias in line.names
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(no_such_attribute("broompy", name) + _elsewhere(name))
    if _HOMES[name] == __name__:
        return importlib.import_module(f"{__name__}.{name}")
    globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return globals()[name]


def _elsewhere(name: str) -> str:
    """R has one namespace, where we keep the metrics in their own."""
    is_metric = name[0] != "_" and name in importlib.import_module("broompy.metrics").__all__
    return f" Write `metrics.{name}`." if is_metric else ""


def __dir__() -> list[str]:
    return __all__
