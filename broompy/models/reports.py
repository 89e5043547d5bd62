"""The pieces of a report, laid out as R's `summary` prints them."""

import html
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from broompy.conditions import quietly
from broompy.formula.model_frame import OFFSET, SUBSET, WEIGHTS
from broompy.frames.typing import Floats
from broompy.models.base import Model, Request
from broompy.models.sample import MemorySample
from broompy.numerics.distributions import two_sided_p

DIGITS = 4
SMALLEST_P = 2.220446e-16
_STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}
_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


class Summary(str):
    """Text that shows as itself at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre style="font-family:monospace">{html.escape(self)}</pre>'

    def _repr_markdown_(self) -> str:
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", self)), default=0))
        return f"{fence}\n{self}\n{fence}"


def matrix_lines(values: Floats, rows: list[str], columns: list[str]) -> list[str]:
    cells = [
        flush_right([name, *together(v, 7)]) for name, v in zip(columns, values.T, strict=True)
    ]
    labels = [label.ljust(max(map(len, rows), default=0)) for label in ["", *rows]]
    return [" ".join(row) for row in zip(labels, *cells, strict=True)]


def call_line(function: str, model: Model, **options: str) -> str:
    design = model.design
    for name in (SUBSET, WEIGHTS, OFFSET):
        if name in design.variables:
            given = "<values>" if name in design.supplied else design.variables[name].text
            options[name.strip("()")] = given
    arguments = {"formula": model.formula, **options}
    return f"{function}({', '.join(f'{name} = {value}' for name, value in arguments.items())})"


def dropped_lines(model: Model) -> list[str]:
    count = model.sample.dropped.count
    noun = "observation" if count == 1 else "observations"
    return [f"  ({count} {noun} deleted due to missingness)"] if count else []


def residual_lines(model: Model) -> list[str]:
    """Quartiles need all the residuals at once, so partitioned data goes without."""
    if not isinstance(model.sample, MemorySample) or model.df_residual[0] <= 0:
        return []
    binding, title = model.sample.binding, "Residuals:"
    residuals = model.predictor(Request(training=False))(binding)[".resid"]
    if (weights := binding.vector("weights")) is not None:
        residuals, title = residuals * np.sqrt(weights), "Weighted Residuals:"
    quartiles = np.quantile(residuals, [0, 0.25, 0.5, 0.75, 1])
    if largest := np.abs(quartiles).max():
        quartiles = quartiles.round(max(0, round(DIGITS + 1 - math.log10(largest))))
    cells = flush_right(["Min", "1Q", "Median", "3Q", "Max", *together(quartiles, DIGITS)])
    return [title, " ".join(cells[:5]), " ".join(cells[5:]), ""]


@quietly
def coefficient_lines(model: Model) -> list[str]:
    if not model.estimates.size:
        return ["No coefficients"]
    estimates, errors = model.estimates[0], model.std_errors[0]
    statistics = estimates / errors
    p_values = two_sided_p(statistics, model.df_tests[0])
    both = np.concatenate([estimates, errors])
    sizes = np.abs(both[np.isfinite(both) & (both != 0)])
    decimals = max(1, DIGITS - 1 - math.floor(math.log10(sizes.min()))) if len(sizes) else 1
    numbers, letter = (
        together(both.round(decimals), DIGITS),
        "z" if np.isinf(model.df_tests).all() else "t",
    )
    columns = [
        ["Estimate", *numbers[: len(estimates)]],
        ["Std. Error", *numbers[len(estimates) :]],
        [f"{letter} value", *together(statistics.round(DIGITS - 1), DIGITS)],
        [f"Pr(>|{letter}|)", *_p_values(p_values)],
    ]
    names = ["", *model.names[0]]
    stars = ["", *(next((mark for cut, mark in _STARS.items() if p <= cut), "") for p in p_values)]
    rows = zip(
        [n.ljust(max(map(len, names))) for n in names],
        *map(flush_right, columns),
        stars,
        strict=True,
    )
    aliased = np.isnan(estimates).sum()
    title = "Coefficients:" + (
        f" ({aliased} not defined because of singularities)" if aliased else ""
    )
    return [
        title,
        *(" ".join(row).rstrip() for row in rows),
        *(["---", _LEGEND] if any(stars) else []),
    ]


def _p_values(p_values: Floats) -> list[str]:
    """Those that suit decimals are formatted together, and so are those that don't."""
    cells = np.full(len(p_values), "NA", dtype=object)
    tiny, plain = p_values < SMALLEST_P, p_values >= 1e-4
    for chosen in (plain, (p_values >= SMALLEST_P) & ~plain):
        cells[chosen] = together(p_values[chosen], DIGITS - 1)
    roomy = max(map(len, cells[~tiny]), default=0) > 6
    cells[tiny] = "< 2e-16" if roomy else "<2e-16"
    return list(cells)


def together(values: Any, digits: int) -> list[str]:
    """Format as R formats a vector: in one style, with `digits` for the value that needs most."""
    finite = [float(value) + 0.0 for value in values if np.isfinite(value)]
    parts = [f"{abs(value):.{digits - 1}e}".split("e") for value in finite]
    needed = [(max(len(mantissa.rstrip("0")) - 2, 0), int(power)) for mantissa, power in parts]
    fixed = f".{max([0, *(places - power for places, power in needed)])}f"
    scientific = f".{max([0, *(places for places, _ in needed)])}e"
    style = min(
        fixed, scientific, key=lambda s: max((len(format(v, s)) for v in finite), default=0)
    )
    spelt = {math.inf: "Inf", -math.inf: "-Inf"}
    return [format(v + 0.0, style) if np.isfinite(v) else spelt.get(v, "NA") for v in values]


def significant(value: float, digits: int = DIGITS) -> str:
    return together([float(f"{value:.{digits}g}")], digits)[0]


def flush_right(cells: Sequence[str]) -> list[str]:
    return [cell.rjust(max(map(len, cells))) for cell in cells]
