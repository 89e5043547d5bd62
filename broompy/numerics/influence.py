"""Leverage and R's leave-one-out diagnostics, in closed form."""

from typing import Any

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Floats
from broompy.numerics.tiles import Tile


def predict_with_variance(tile: Tile, coefficients: Floats, root: Floats) -> tuple[Floats, Floats]:
    """Return the linear predictor and its unscaled variance, which times the weight is leverage."""
    both = np.concatenate([coefficients[tile.items, None], root[tile.items].swapaxes(1, 2)], axis=1)
    projected = tile.times(both)
    variance = np.einsum("gkm,gkm->gm", projected[:, 1:], projected[:, 1:])
    return projected[:, 0] if tile.offset is None else projected[:, 0] + tile.offset, variance


def leverage_slack(condition: Floats) -> Floats:
    """How far from 1 rounding may leave a leverage that is exactly 1."""
    return np.minimum(16 * np.finfo(float).eps * condition**2, 1e-9)


@quietly
def diagnostics(
    hat: Floats,
    residual: Floats,
    *,
    deviance: Any,
    df_residual: Any,
    rank: Any,
    dispersion: Any,
    slack: Any = 1e-12,
    pearson: Floats | None = None,
    standardise: Floats | None = None,
    weights: Floats | None = None,
) -> dict[str, Floats]:
    """Return `.hat`, `.sigma`, `.cooksd` and `.std.resid`.

    `residual` is the weighted (deviance) residual, which also stands in for `pearson` and for
    the residual to `standardise`. The other arguments broadcast against the rows.
    """
    remaining = 1 - hat
    if has_certain_rows := bool((certain := remaining <= slack).any()):
        hat, remaining = np.where(certain, 1.0, hat), np.where(certain, np.nan, remaining)
    inflation = 1 / remaining
    explained = residual**2 * inflation
    dispersion = np.where(dispersion > 0, dispersion, np.nan)
    cooks = (explained if pearson is None else pearson**2 * inflation) * hat
    cooks *= inflation / (dispersion * rank)
    standardised = np.sqrt(inflation / dispersion)
    standardised *= residual if standardise is None else standardise
    if has_certain_rows:  # The fit passes through such a row, so leaving it out changes nothing.
        explained[certain] = 0
    left = deviance - explained
    if left.min(initial=0) < 0 or np.isnan(dispersion).any():
        left[(left < 0) & (left > -1e-10 * deviance) | (deviance == 0)] = 0
    sigma = np.sqrt(left / np.where(df_residual > 1, df_residual - 1, np.nan))
    if not np.all(rank):  # As in R, a model without coefficients has one sigma for all rows.
        sigma = np.where(rank == 0, np.sqrt(deviance / df_residual), sigma)
    if weights is not None and (unused := weights == 0).any():
        sigma = np.where(unused, np.sqrt(deviance / df_residual), sigma)
        standardised[unused] = np.nan
    return {".hat": hat, ".sigma": sigma, ".cooksd": cooks, ".std.resid": standardised}


def deletion_effects(
    found: dict[str, Floats], residual: Floats, pearson: Floats, fit: dict[str, Any], scaled: bool
) -> tuple[dict[str, Floats], Floats]:
    """Return R's `rstudent`, `dffits` and `covratio`, and each row's factor in `dfbetas`.

    `found` and `fit` are the result and the arguments of `diagnostics`. Only a `scaled` model
    has its studentised residuals divided by sigma.
    """
    hat, sigma, df = found[".hat"], found[".sigma"], fit["df_residual"]
    remaining = np.where(hat < 1, 1 - hat, np.nan)
    left_out = np.copysign(np.sqrt(residual**2 + hat * pearson**2 / remaining), residual)
    moves = residual / (sigma * remaining)
    columns = {
        ".stud.resid": left_out / sigma if scaled else left_out,
        ".dffits": moves * np.sqrt(hat),
        ".covratio": (df / (df - 1 + moves**2 * remaining)) ** fit["rank"] / remaining,
    }
    return columns, np.where(hat < 1, moves, 0)
