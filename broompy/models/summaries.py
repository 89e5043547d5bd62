"""Reports laid out as R's `summary` prints them."""

import html
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from broompy.conditions import quietly
from broompy.formula.recipe import OFFSET, WEIGHTS
from broompy.frames.typing import Floats
from broompy.models.batch import Batch, Request
from broompy.models.generalized import GeneralizedBatch
from broompy.models.linear import LinearBatch
from broompy.models.responses import modelled_levels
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


def summarise_linear(batch: LinearBatch) -> Summary:
    stats = {name: values[0] for name, values in batch.goodness().items()}
    df = batch.df_residual[0]
    lines = ["Call:", _call("lm", batch), ""]
    lines += [*_residuals(batch), *_coefficients(batch), ""]
    lines += [f"Residual standard error: {_one(stats['sigma'])} on {df} degrees of freedom"]
    lines += _dropped(batch)
    if not np.isnan(stats["df"]):
        p_value = f"{stats['p.value']:.4g}" if not stats["p.value"] < SMALLEST_P else "< 2.2e-16"
        lines += [
            f"Multiple R-squared:  {stats['r.squared']:.4g},\t"
            f"Adjusted R-squared:  {stats['adj.r.squared']:.4g}",
            f"F-statistic: {stats['statistic']:.4g} on {stats['df']:.0f} and {df} DF,  "
            f"p-value: {p_value}",
        ]
    return Summary("\n".join(lines))


def summarise_generalized(batch: GeneralizedBatch) -> Summary:
    family = batch.family
    name = f"Negative Binomial({batch.theta.value[0]:.4f})" if batch.theta else family.name
    lines = [
        "Call:",
        _call("glm", batch, family=family.name, link=family.link.name),
    ]
    if outcome := modelled_levels(batch.design):
        lines += [f"Models {outcome}"]
    deviances = _right(_together([batch.null_deviance[0], batch.deviance[0]], DIGITS + 1))
    dfs = _right([str(batch.df_null[0]), str(batch.df_residual[0])])
    dispersion = _one(batch.dispersion[0], 7)
    lines += [
        "",
        *_coefficients(batch),
        "",
        f"(Dispersion parameter for {name} family taken to be {dispersion})",
        "",
        f"    Null deviance: {deviances[0]}  on {dfs[0]}  degrees of freedom",
        f"Residual deviance: {deviances[1]}  on {dfs[1]}  degrees of freedom",
        *_dropped(batch),
        f"AIC: {_together(batch.aic, DIGITS + 1)[0]}",
        "",
        f"Number of Fisher Scoring iterations: {batch.estimate.iterations[0]}",
    ]
    if batch.theta is not None:
        # R shows theta to the three leading digits of its standard error.
        spread = batch.theta.std_error[0]
        places = max(2 - math.floor(math.log10(spread)), 0) if 0 < spread < math.inf else 2
        theta, error = f"{batch.theta.value[0]:.{places}f}", f"{spread:.{places}f}"
        lines += ["", f"Theta: {theta}", f"Std. Err.: {error}"]
        lines += [f"2 x log-likelihood: {2 * batch.log_likelihood[0]:.3f}"]
    return Summary("\n".join(lines))


def summarise_multinomial(batch: Batch, classes: list[str]) -> Summary:
    terms, shape = list(batch.design.names[0]), (len(classes) - 1, -1)
    estimates, errors = batch.estimates.reshape(shape), batch.std_errors.reshape(shape)
    lines = [
        "Call:",
        _call("multinom", batch),
        "",
        "Coefficients:",
    ]
    if len(classes) == 2:
        lines += _matrix(np.vstack([estimates, errors]).T, terms, ["Values", "Std. Err."])
    else:
        lines += [*_matrix(estimates, classes[1:], terms), "", "Std. Errors:"]
        lines += _matrix(errors, classes[1:], terms)
    lines += ["", f"Residual Deviance: {_one(batch.deviance[0], 7)}", *_dropped(batch)]
    return Summary("\n".join([*lines, f"AIC: {_one(batch.aic[0], 7)}"]))


def _matrix(values: Floats, rows: list[str], columns: list[str]) -> list[str]:
    cells = [_right([name, *_together(v, 7)]) for name, v in zip(columns, values.T, strict=True)]
    labels = [label.ljust(max(map(len, rows), default=0)) for label in ["", *rows]]
    return [" ".join(row) for row in zip(labels, *cells, strict=True)]


def _call(function: str, batch: Batch, **options: str) -> str:
    recipe = batch.design.recipe
    for name in (WEIGHTS, OFFSET):
        if name in recipe.variables:
            given = "<values>" if name in recipe.supplied else recipe.variables[name].text
            options[name.strip("()")] = given
    arguments = {"formula": recipe.terms.formula, **options}
    return f"{function}({', '.join(f'{name} = {value}' for name, value in arguments.items())})"


def _dropped(batch: Batch) -> list[str]:
    count = batch.sample.dropped
    noun = "observation" if count == 1 else "observations"
    return [f"  ({count} {noun} deleted due to missingness)"] if count else []


def _residuals(batch: LinearBatch) -> list[str]:
    """Quartiles need all the residuals at once, so partitioned data goes without."""
    if not isinstance(batch.sample, MemorySample) or batch.df_residual[0] <= 0:
        return []
    binding, title = batch.sample.binding, "Residuals:"
    residuals = batch.predictor(Request(training=False))(binding)[".resid"]
    if WEIGHTS in binding.model_frame.values:
        weights = binding.model_frame.on_kept_rows(binding.model_frame.numbers(WEIGHTS))
        residuals, title = residuals * np.sqrt(weights), "Weighted Residuals:"
    quartiles = np.quantile(residuals, [0, 0.25, 0.5, 0.75, 1])
    if largest := np.abs(quartiles).max():
        quartiles = quartiles.round(max(0, round(DIGITS + 1 - math.log10(largest))))
    cells = _right(["Min", "1Q", "Median", "3Q", "Max", *_together(quartiles, DIGITS)])
    return [title, " ".join(cells[:5]), " ".join(cells[5:]), ""]


@quietly
def _coefficients(batch: Batch) -> list[str]:
    if not batch.design.width:
        return ["No coefficients"]
    estimates, errors = batch.estimates[0], batch.std_errors[0]
    statistics = estimates / errors
    p_values = two_sided_p(statistics, batch.df_test[0])
    both = np.concatenate([estimates, errors])
    sizes = np.abs(both[np.isfinite(both) & (both != 0)])
    decimals = max(1, DIGITS - 1 - math.floor(math.log10(sizes.min()))) if len(sizes) else 1
    numbers, letter = (
        _together(both.round(decimals), DIGITS),
        "z" if np.isinf(batch.df_test[0]) else "t",
    )
    columns = [
        ["Estimate", *numbers[: len(estimates)]],
        ["Std. Error", *numbers[len(estimates) :]],
        [f"{letter} value", *_together(statistics.round(DIGITS - 1), DIGITS)],
        [f"Pr(>|{letter}|)", *_p_values(p_values)],
    ]
    names = ["", *batch.names[0]]
    stars = ["", *(next((mark for cut, mark in _STARS.items() if p <= cut), "") for p in p_values)]
    rows = zip(
        [n.ljust(max(map(len, names))) for n in names], *map(_right, columns), stars, strict=True
    )
    aliased = (~batch.solution.kept[0]).sum()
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
        cells[chosen] = _together(p_values[chosen], DIGITS - 1)
    roomy = max(map(len, cells[~tiny]), default=0) > 6
    cells[tiny] = "< 2e-16" if roomy else "<2e-16"
    return list(cells)


def _together(values: Any, digits: int) -> list[str]:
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


def _one(value: float, digits: int = DIGITS) -> str:
    return _together([float(f"{value:.{digits}g}")], digits)[0]


def _right(cells: Sequence[str]) -> list[str]:
    return [cell.rjust(max(map(len, cells))) for cell in cells]
