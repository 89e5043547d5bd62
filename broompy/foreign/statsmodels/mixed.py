"""Linear mixed models, with the tables that broom.mixed makes for lme4."""

import copy
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import check_choice, check_level
from broompy.conditions import quietly
from broompy.foreign.columns import likelihood_columns
from broompy.foreign.statsmodels.adopted.observations import Observations, check_has_data
from broompy.foreign.statsmodels.library import STATSMODELS, unwrapped
from broompy.foreign.statsmodels.shared import AskedRows, design_tests
from broompy.foreign.term_names import INTERCEPT, r_terms
from broompy.frames.align import RowsToPredict, at_rows
from broompy.frames.levels import level_label
from broompy.frames.snapshots import same_values
from broompy.frames.tables import row
from broompy.frames.typing import Floats, FrameLike
from broompy.models.binding import NewLevels
from broompy.models.mixed.tidiers import stacked
from broompy.numerics.distributions import critical_value

_EFFECTS = ("fixed", "ran_pars", "ran_vals")


@STATSMODELS.register("tidy", "MixedLMResults")
def tidy_mixed(
    x: Any,
    *,
    effects: str | Sequence[str] = ("fixed", "ran_pars"),
    scales: Literal["sdcor", "vcov"] = "sdcor",
    conf_int: bool = False,
    conf_level: float = 0.95,
) -> pd.DataFrame:
    """The "fixed" coefficients, the "ran_pars" that describe the groups, and their "ran_vals"."""
    chosen = [effects] if isinstance(effects, str) else list(effects) or [""]
    chosen = [check_choice("effects", effect, _EFFECTS) for effect in chosen]
    results, level = unwrapped(x), check_level(conf_level)
    tables = {
        "fixed": lambda: design_tests(x, x.model.k_fe, conf_int, level),
        "ran_pars": lambda: _parameters(results, scales == "vcov", conf_int),
        "ran_vals": lambda: _values(results, level if conf_int else None),
    }
    return stacked([(effect, make()) for effect, make in tables.items() if effect in chosen])


def _parameters(results: Any, as_variances: bool, conf_int: bool) -> dict[str, Any]:
    groups, terms, estimates = zip(*_spreads(results, as_variances), strict=True)
    blank = dict.fromkeys(("conf.low", "conf.high") * conf_int, np.full(len(terms), np.nan))
    return {"group": groups, "term": terms, "estimate": estimates} | blank


def _spreads(results: Any, as_variances: bool) -> Iterator[tuple[str, str, float]]:
    """As in lme4, groups with more levels come first, and correlations after the deviations."""
    group, names = _random_terms(results.model)
    own, shared, size = ("var", "cov", np.positive) if as_variances else ("sd", "cor", np.sqrt)
    covariance, components, slopes = np.asarray(results.cov_re), results.model.exog_vc, []
    for name, blocks, variance in zip(
        components.names, components.mats, results.vcomp, strict=True
    ):
        # A dummy for each level makes an intercept per level, nested in the group.
        if any(block.shape[1] > 1 for block in blocks) and all(map(_has_dummies, blocks)):
            yield f"{name}:{group}", f"{own}__{INTERCEPT}", size(variance)
        else:
            slopes.append((group, f"{own}__{name}", size(variance)))
    sizes = size(np.diag(covariance))
    yield from ((group, f"{own}__{name}", value) for name, value in zip(names, sizes, strict=True))
    for i, j in combinations(range(len(names)), 2):
        scale = 1 if as_variances else sizes[i] * sizes[j] or np.nan
        yield group, f"{shared}__{names[i]}.{names[j]}", covariance[i, j] / scale
    yield from slopes
    yield "Residual", f"{own}__Observation", size(results.scale)


def _values(results: Any, level: float | None) -> dict[str, Any]:
    """Return each group's conditional modes, with their conditional standard deviations."""
    model = results.model
    check_has_data(model)
    if model.k_vc:
        raise ValueError(
            'The "ran_vals" of variance components have no levels that statsmodels keeps. Use the '
            "fit's `random_effects`, or fit with `broompy.lmer`."
        )
    group, names = _random_terms(model)
    estimate, errors = (values.ravel("F") for values in RandomEffects(results).by_group())
    levels = list(map(level_label, model.group_labels))
    columns: dict[str, Any] = {"group": [group] * len(estimate), "level": levels * len(names)}
    columns |= {"term": np.repeat(names, len(levels)), "estimate": estimate, "std.error": errors}
    if level:
        margin = critical_value(level, np.inf) * errors
        columns |= {"conf.low": estimate - margin, "conf.high": estimate + margin}
    return columns


def _has_dummies(block: Any) -> bool:
    """Whether a dense or sparse matrix holds only 0 and 1."""
    return bool((block != 0).sum() == (block == 1).sum())


def _random_terms(model: Any) -> tuple[str, list[str]]:
    """Return the name of the groups, and those of their random effects."""
    if not model.k_re:
        return _group_column(model) or "Group", []
    names, has_formula = list(map(str, model.data.exog_re_names)), hasattr(model, "formula")
    is_constant = (np.asarray(model.exog_re) == 1).all(axis=0)
    terms = np.where(is_constant, INTERCEPT, r_terms(names, formula=has_formula)).tolist()
    # A name given as `groups` survives as that of the random intercept.
    given = names[is_constant.argmax()] if has_formula and is_constant.any() else "Group"
    return given if given != "Group" else _group_column(model) or given, terms


def _group_column(model: Any) -> str | None:
    """Find the one column of a formula's data that holds the groups."""
    if model.endog is None:
        return None
    observations, groups = Observations.of(model, model.k_fe), pd.Series(model.groups)
    found = [
        str(name)
        for name, values in (() if observations.frame is None else observations.frame.items())
        if str((own := at_rows(values, observations.kept)).iloc[0]) == str(groups[0])
        and same_values(own, groups)
    ]
    return found[0] if len(found) == 1 else None


@STATSMODELS.register("glance", "MixedLMResults")
def glance_mixed(x: Any) -> pd.DataFrame:
    """As in lme4, a REML fit has an `AIC`, and `REMLcrit` in place of the `deviance`."""
    check_has_data(x.model)
    free, nobs = x.freepat, len(x.model.endog)
    count = 1 + (len(x.params) if free is None else int(free.get_packed(False, True).sum()))
    # `llf` asks the model for the criterion, which is that of its latest fit.
    model = copy.copy(x.model)
    model.reml, model.cov_pen = x.reml, x.cov_pen
    log_likelihood = model.loglike(x.params_object, profile_fe=False)
    return row(
        {
            "nobs": nobs,
            "sigma": np.sqrt(x.scale),
            **likelihood_columns(log_likelihood, count, nobs),
            "REMLcrit" if x.reml else "deviance": -2 * log_likelihood,
            "df.residual": nobs - count,
        }
    )


@STATSMODELS.register("augment", "MixedLMResults")
@quietly
def augment_mixed(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    new_levels: NewLevels = "error",
) -> pd.DataFrame:
    """`.fitted` includes the random effects, and `.fixed` doesn't. New rows get only `.fixed`."""
    results, model = unwrapped(x), x.model
    observations = Observations.of(model, model.k_fe)
    rows = AskedRows.of(observations, data, newdata, None, new_levels)
    fixed = rows.linear_predictor(np.asarray(results.fe_params))
    if rows.new is not None:
        return rows.with_columns({".fixed": fixed})
    effects = RandomEffects(results)
    fitted, hat = fixed + effects.on_rows(), effects.leverage()
    residuals = model.endog - fitted
    cooks = (residuals / (1 - hat)) ** 2 * hat / (results.scale * model.k_fe)
    added = {".fitted": fitted, ".resid": residuals, ".hat": hat, ".cooksd": cooks, ".fixed": fixed}
    groups = {} if data is not None else {_random_terms(model)[0]: np.array(model.groups)}
    return rows.with_columns(groups | added)


class RandomEffects:
    """`loadings` turn independent effects, as variable as the residuals, into each row's share.

    Its columns go group by group, so that `inverse`, of their penalised products, has blocks.
    """

    def __init__(self, results: Any) -> None:
        self.results, self.model = results, results.model
        sizes, directions = np.linalg.eigh(np.asarray(results.cov_re) / results.scale)
        self.root = directions * np.sqrt(np.maximum(sizes, 0))
        self._members = [self.model.row_indices[group] for group in self.model.group_labels]
        self.loadings, self.inverse = self._by_loop() if self.model.k_vc else self._at_once()
        left = self.model.endog - self.model.exog @ np.asarray(results.fe_params)
        self._modes = self.inverse @ (self.loadings.T @ left)

    def _at_once(self) -> tuple[Any, Any]:
        """Without variance components, every group has the same number of effects."""
        members, rows = self._members, self.model.exog_re @ self.root
        (size, width), count = rows.shape, len(members)
        codes = np.empty(size, np.intp)
        codes[np.concatenate(members)] = np.repeat(np.arange(count), list(map(len, members)))
        products = np.array([[np.bincount(codes, a * b) for a in rows.T] for b in rows.T]).T
        blocks = np.linalg.inv(products + np.eye(width)), np.arange(count), np.arange(count + 1)
        loadings = scipy.sparse.bsr_array((rows[:, None], codes, np.arange(size + 1)))
        return loadings.tocsr(), scipy.sparse.bsr_array(blocks).tocsr()

    def _by_loop(self) -> tuple[Any, Any]:
        model, members, blocks = self.model, self._members, []
        sizes = np.sqrt(np.asarray(self.results.vcomp) / self.results.scale)
        components = list(zip(sizes, model.exog_vc.mats, strict=True))
        for group, rows in enumerate(members):
            parts = [model.exog_re[rows] @ self.root] if model.k_re else []
            parts += [size * own[group] for size, own in components]
            parts = [part.toarray() if scipy.sparse.issparse(part) else part for part in parts]
            blocks.append(np.hstack(parts))
        inverses = [np.linalg.inv(block.T @ block + np.eye(block.shape[1])) for block in blocks]
        loadings, inverse = (
            scipy.sparse.csr_array(scipy.sparse.block_diag(b)) for b in (blocks, inverses)
        )
        loadings.eliminate_zeros()
        return loadings[np.argsort(np.concatenate(members))], inverse

    def on_rows(self) -> Floats:
        """Return the random part of each row's prediction."""
        return self.loadings @ self._modes

    def by_group(self) -> tuple[Floats, Floats]:
        """Return the effects and their conditional deviations, shaped (groups, effects)."""
        width = len(self.root)
        spread = self.root @ self.inverse.tobsr((width, width)).data @ self.root.T
        errors = np.sqrt(np.einsum("gii->gi", spread) * self.results.scale)
        return self._modes.reshape(-1, width) @ self.root.T, errors

    def leverage(self) -> Floats:
        """Return that of the random effects, plus that of what they leave of the predictors."""
        shrunk, x = self.loadings @ self.inverse, self.model.exog
        left = x - shrunk @ (self.loadings.T @ x)
        fixed = np.einsum("ij,ij->i", left @ np.linalg.inv(x.T @ left), left)
        return (shrunk * self.loadings).sum(axis=1) + fixed
