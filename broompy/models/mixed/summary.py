"""The report of a mixed model, laid out as lme4's."""

import numpy as np

from broompy.conditions import quietly
from broompy.models.mixed.model import MixedModel
from broompy.models.reports import (
    DIGITS,
    Summary,
    coefficient_lines,
    dropped_lines,
    flush_right,
    together,
)
from broompy.models.responses import describe_success


def summarise(model: MixedModel) -> Summary:
    statistics = {name: values[0] for name, values in model.statistics().items()}
    shown = ["REMLcrit"] if "REMLcrit" in statistics else ["AIC", "BIC", "logLik", "deviance"]
    scaled = model.residuals(model.linear_predictor)["pearson"] / model.sigma
    quartiles = together(np.quantile(scaled, np.linspace(0, 1, 5)).round(DIGITS), DIGITS + 3)
    cells = flush_right(["Min", "1Q", "Median", "3Q", "Max", *quartiles])
    outcome = describe_success(model.design)
    lines = [
        model.title,
        f"Formula: {model.formula}",
        *([f"Models {outcome}"] if outcome else []),
        "",
        ", ".join(f"{name} {statistics[name]:.1f}" for name in shown),
        "",
        "Scaled residuals:",
        " ".join(cells[:5]),
        " ".join(cells[5:]),
        "",
        "Random effects:",
        *_variance_lines(model),
        f"Number of obs: {model.nobs[0]}, groups: {group_counts(model)}",
        *dropped_lines(model),
        "",
        *_fixed_lines(model),
        *singularity_notes(model),
    ]
    return Summary("\n".join(lines))


def group_counts(model: MixedModel) -> str:
    groupings = dict.fromkeys(term.grouping for term in model.rows.terms)
    return "; ".join(f"{grouping.name}, {grouping.size}" for grouping in groupings)


def singularity_notes(model: MixedModel) -> list[str]:
    return [f"The fit is singular in {term.bar}." for term in model.singular_terms]


@quietly
def _variance_lines(model: MixedModel) -> list[str]:
    groups, names, variances, correlations = [], [], [], []
    for term, root in zip(model.rows.terms, model.roots, strict=True):
        spreads = np.linalg.norm(root, axis=1)
        matrix = root @ root.T / np.outer(spreads, spreads)
        groups += [term.label, *[""] * (len(root) - 1)]
        names += term.names
        variances += list(spreads**2)
        correlations += [" ".join(f"{r:5.2f}" for r in row[:i]) for i, row in enumerate(matrix)]
    if model.has_residual:
        groups, names = [*groups, "Residual"], [*names, ""]
        variances, correlations = [*variances, model.sigma**2], [*correlations, ""]
    columns = [
        _flush_left(["Groups", *groups]),
        _flush_left(["Name", *names]),
        flush_right(["Variance", *together(variances, DIGITS)]),
        flush_right(["Std.Dev.", *together(np.sqrt(variances), DIGITS)]),
        [" Corr" if any(correlations) else "", *correlations],
    ]
    return [f" {' '.join(row)}".rstrip() for row in zip(*columns, strict=True)]


def _fixed_lines(model: MixedModel) -> list[str]:
    title, *lines = coefficient_lines(model)
    if model.has_residual and lines:
        width = lines[0].index("Std. Error") + len("Std. Error")
        dfs = together(model.df_tests[0].round(1), 7)
        for i, df in enumerate(flush_right(["df", *dfs])):
            lines[i] = f"{lines[i][:width]} {df}{lines[i][width:]}"
    return [title.replace("Coefficients", "Fixed effects"), *lines]


def _flush_left(cells: list[str]) -> list[str]:
    return [cell.ljust(max(map(len, cells))) for cell in cells]
