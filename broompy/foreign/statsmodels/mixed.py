"""Linear mixed models, with the tables that broom.mixed makes for lme4."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_choice
from broompy.foreign.columns import likelihood_columns
from broompy.foreign.statsmodels.adopted.columns import Columns
from broompy.foreign.statsmodels.adopted.observations import Observations, check_has_data
from broompy.foreign.statsmodels.adopted.regression import unwrapped
from broompy.foreign.statsmodels.library import STATSMODELS
from broompy.foreign.statsmodels.shared import (
    augmented,
    linear_predictor,
    new_rows,
    reported_columns,
)
from broompy.foreign.term_names import INTERCEPT, r_terms
from broompy.frames.tables import row, table

_EFFECTS = ("fixed", "ran_pars")


@STATSMODELS.register("tidy", "MixedLMResults")
def tidy_mixed(
    x: Any,
    *,
    effects: str | Sequence[str] = _EFFECTS,
    conf_int: bool = False,
    conf_level: float = 0.95,
) -> pd.DataFrame:
    """The "fixed" coefficients, then the "ran_pars": standard deviations and correlations."""
    chosen = [effects] if isinstance(effects, str) else list(effects) or [""]
    chosen = [check_choice("effects", effect, _EFFECTS) for effect in chosen]
    results, columns = unwrapped(x), Columns.of(x.model, x.model.k_fe)
    tests = reported_columns(results, columns.names, columns.order, conf_int, conf_level)
    fixed = table({"effect": "fixed", **tests})
    if "ran_pars" not in chosen:
        return fixed
    random = pd.DataFrame(_spreads(results), columns=["group", "term", "estimate"])
    random.insert(0, "effect", "ran_pars")
    if "fixed" not in chosen:
        return random
    return pd.concat([fixed, random], ignore_index=True)[["effect", "group", *tests]]


def _spreads(results: Any) -> Iterator[tuple[str, str, float]]:
    """statsmodels' own `params` are these squared, and divided by the residual variance."""
    group, names = _random_terms(results.model)
    covariance = np.asarray(results.cov_re)
    deviations = np.sqrt(np.diag(covariance))
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = covariance / np.outer(deviations, deviations)
    for i, name in enumerate(names):
        yield group, f"sd__{name}", deviations[i]
        for j in range(i + 1, len(names)):
            yield group, f"cor__{name}.{names[j]}", correlation[i, j]
    components = results.model.exog_vc
    for name, blocks, variance in zip(
        components.names, components.mats, results.vcomp, strict=True
    ):
        # A dummy for each level makes an intercept per level, nested in the group.
        if any(block.shape[1] > 1 for block in blocks) and all(map(_has_dummies, blocks)):
            yield f"{name}:{group}", f"sd__{INTERCEPT}", np.sqrt(variance)
        else:
            yield group, f"sd__{name}", np.sqrt(variance)
    yield "Residual", "sd__Observation", np.sqrt(results.scale)


def _has_dummies(block: Any) -> bool:
    """Whether a dense or sparse matrix holds only 0 and 1."""
    return bool((block != 0).sum() == (block == 1).sum())


def _random_terms(model: Any) -> tuple[str, list[str]]:
    """The name of the groups survives only as that of the random intercept."""
    if not model.k_re:
        return "Group", []
    names = [str(name) for name in model.data.exog_re_names]
    is_constant = (np.asarray(model.exog_re) == 1).all(axis=0)
    named = hasattr(model, "formula") and is_constant.any()
    spelled = r_terms(names, formula=hasattr(model, "formula"))
    terms = np.where(is_constant, INTERCEPT, spelled).tolist()
    return names[is_constant.argmax()] if named else "Group", terms


@STATSMODELS.register("glance", "MixedLMResults")
def glance_mixed(x: Any) -> pd.DataFrame:
    """As in lme4, a REML fit has an `AIC`, and `REMLcrit` in place of the `deviance`."""
    check_has_data(x.model)
    free, nobs = x.freepat, len(x.model.endog)
    count = 1 + (len(x.params) if free is None else int(free.get_packed(False, True).sum()))
    return row(
        {
            "nobs": nobs,
            "sigma": np.sqrt(x.scale),
            **likelihood_columns(x.llf, count, nobs),
            "REMLcrit": -2 * x.llf if x.reml else np.nan,
            "deviance": np.nan if x.reml else -2 * x.llf,
            "df.residual": nobs - count,
        }
    )


@STATSMODELS.register("augment", "MixedLMResults")
def augment_mixed(x: Any, data: Any = None, newdata: Any = None) -> pd.DataFrame:
    """`.fitted` includes the random effects, and `.fixed` doesn't. New rows get only `.fixed`."""
    results, model = unwrapped(x), x.model
    observations = Observations(model, Columns.of(model, model.k_fe))
    new = new_rows(observations, data, newdata)
    added = {".fixed": linear_predictor(observations, new, np.asarray(results.fe_params))}
    if new is None:
        # statsmodels can't predict random effects whose variance is estimated as 0.
        has_spread = np.any(results.cov_re) or np.any(results.vcomp)
        fitted = np.array(results.fittedvalues if has_spread else added[".fixed"])
        added = {".fitted": fitted, ".resid": model.endog - fitted} | added
    return augmented(observations, data, new, added)
