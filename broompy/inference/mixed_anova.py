"""`anova` for mixed models: lmerTest's F tests, car's Wald tests and lme4's comparisons."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from broompy.formula.contrasts import DUMMIES, FactorCoding
from broompy.formula.design import Design
from broompy.formula.values import Numbers
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.inference.results import Anova, Cells, fall, labels, of_each
from broompy.inference.submodels import containing
from broompy.inference.wald import wald_columns
from broompy.models.mixed.model import MixedModel
from broompy.numerics.distributions import chi_squared_p
from broompy.numerics.mixed.rows import orthonormal
from broompy.numerics.triangle import upper_factor


def of_mixed_terms(model: MixedModel, type: int | None, test: str | None) -> Anova:
    if test == "none" or (test == "F" and not model.has_residual):
        raise ValueError(f'The terms of this model have no test "{test}". Leave `test` out.')
    type = type or (3 if model.has_residual or test else 1)
    hypotheses = {1: _first_type, 2: _second_type, 3: _third_type}[type](model)
    named = zip(model.design.term_labels, hypotheses, strict=True)
    tested = {name: rows for name, rows in named if len(rows)}
    df = np.array([len(rows) for rows in tested.values()], int)
    notes = [f"The hypotheses are of type {type}."]
    columns: Cells
    if model.has_residual and test != "Chisq":
        columns = _f_tests(model, list(tested.values()), df)
        notes.append("The denominator's degrees of freedom are Satterthwaite's.")
    elif type == 1 and not test:
        estimates = np.nan_to_num(model.estimates[0])
        squares = np.array([((rows @ estimates) ** 2).sum() for rows in tested.values()])
        columns = {"npar": df, "sumsq": squares, "meansq": squares / df, "statistic": squares / df}
        notes.append("For p-values, pass `type=3`.")
    else:
        wald = np.array([_wald(model, rows) for rows in tested.values()])
        columns = {"statistic": wald, "df": df, "p.value": chi_squared_p(wald, df)}
        notes.append("The statistics are Wald's chi-squared.")
    columns = {"term": labels(*tested)} | columns
    if "DenDF" in columns and (lost := [t for t in model.design.term_labels if t not in tested]):
        # lmerTest ends with an empty row for each term that is wholly aliased.
        columns = {n: np.append(v, [np.nan] * len(lost)) for n, v in columns.items()}
        columns["term"] = labels(*tested, *lost)
    return Anova.of(model, f"Analysis of variance: {model.formula}", columns, True, notes)


def _f_tests(model: MixedModel, hypotheses: list[Floats], df: Integers) -> Cells:
    wald = np.array([_wald(model, rows) for rows in hypotheses])
    denominators = np.array([model.joint_degrees_of_freedom(rows) for rows in hypotheses])
    squares = wald * model.sigma**2
    columns = {"sumsq": squares, "meansq": squares / df, "NumDF": df, "DenDF": denominators}
    return columns | wald_columns(wald, df, denominators, is_f=True)


def _wald(model: MixedModel, rows: Floats) -> float:
    factor = upper_factor((rows @ model.own_covariance.root[0]).T)
    white = scipy.linalg.solve_triangular(factor, rows @ np.nan_to_num(model.estimates[0]), "T")
    return float(white @ white)


def _by_precision(model: MixedModel) -> list[Floats]:
    """Split by term the rows of the triangular factor of the coefficients' precision."""
    standard, factor = model.rows.standard, np.linalg.cholesky(model.best.precision).T
    rows = np.zeros(standard.basis.T.shape)
    rows[:, standard.kept] = factor @ np.linalg.inv(standard.basis[standard.kept])
    return [rows[model.assign[standard.kept] == term] for term in _terms(model)]


def _terms(model: MixedModel) -> range:
    return range(1, len(model.design.term_labels) + 1)


def _after(model: MixedModel, factor: Floats, term: int, later: Booleans) -> Floats:
    """Return the hypothesis about a term's columns, ignoring those that are `later`."""
    kept, own = model.rows.standard.kept, model.assign == term
    blocks = [np.flatnonzero(kept & chosen) for chosen in (~own & ~later, own, later)]
    order = np.concatenate(blocks)
    upper = upper_factor(factor[:, order])
    rows = np.zeros((len(order), len(kept)))
    rows[:, order] = upper / upper.diagonal()[:, None]
    return rows[own[order]]


def _first_type(model: MixedModel) -> list[Floats]:
    if not model.has_residual:
        return _by_precision(model)
    factor = upper_factor(model.binding.matrix())
    return [_after(model, factor, term, model.assign > term) for term in _terms(model)]


def _second_type(model: MixedModel) -> list[Floats]:
    """lmerTest adjusts as least squares would, and car by the coefficients' precision."""
    if model.has_residual:
        factor, higher = upper_factor(model.binding.matrix()), _containing(model)
    else:
        kept, higher = model.rows.standard.kept, containing(model)
        factor = np.zeros((kept.sum(), len(kept)))
        factor[:, kept] = np.linalg.inv(model.own_covariance.root[0][kept])
    plain = np.eye(model.design.width)[model.rows.standard.kept]
    return [
        _after(model, factor, term, higher[term][model.assign])
        if higher[term].any() or len(_terms(model)) == 1
        else plain[model.assign[model.rows.standard.kept] == term]
        for term in _terms(model)
    ]


def _containing(model: MixedModel) -> Booleans:
    """As in SAS, a term contains another only if it adds nothing numeric to it.

    lmerTest doesn't count what R holds as a matrix, such as `poly(x, 2)` or `scale(x)`.
    """
    values = model.binding.model_frame.values
    vectors = {
        name
        for name in values.keys() - model.design.levels
        if isinstance(values[name], Numbers) and not name.startswith("scale(")
    }
    numeric = [{name for name, _ in parts} & vectors for parts in ((), *model.design.parts)]
    return containing(model) & np.array([[a == b for b in numeric] for a in numeric])


def _third_type(model: MixedModel) -> list[Floats]:
    """SAS's hypotheses, which don't depend on the contrasts.

    Each coefficient under treatment contrasts estimates a combination of the effects of all levels.
    A term's are made orthogonal to those of the terms that contain it.
    """
    if len(_terms(model)) == 1:
        return _first_type(model)
    design = model.design
    treated = _matrix(model, design.with_contrast("treatment"))
    kept = orthonormal(treated).kept
    every_level = replace(design, parts=tuple(_with_dummies(parts) for parts in design.parts))
    columns = np.vstack([treated[kept], model.binding.matrix().T, _matrix(model, every_level)])
    upper, rank = upper_factor(columns.T), kept.sum()
    combinations = scipy.linalg.solve_triangular(upper[:rank, :rank], upper[:rank, rank:])
    to_fitted, functions = np.split(combinations, [design.width], axis=1)
    assign, higher = design.with_contrast("treatment").assign[kept], _containing(model)
    hypotheses = []
    for term in _terms(model):
        own, above = assign == term, higher[term][assign]
        shares = np.linalg.lstsq(functions[above].T, functions[own].T, rcond=None)[0]
        hypotheses.append((to_fitted[own] - shares.T @ to_fitted[above]) * model.rows.standard.kept)
    return hypotheses


def _with_dummies(parts: Any) -> Any:
    return tuple(
        (name, replace(coding, contrast=DUMMIES) if isinstance(coding, FactorCoding) else coding)
        for name, coding in parts
    )


def _matrix(model: MixedModel, design: Design) -> Floats:
    return model.sample.with_design(design).in_memory("`anova`").matrix().T


def compare_mixed(first: MixedModel, models: list[Any], test: str | None) -> Anova:
    """Restricted likelihoods of different fixed effects can't be compared, so all are by ML."""
    if test not in (None, "Chisq"):
        raise ValueError("Mixed models are compared by likelihood ratio. Leave `test` out.")
    fits = [m.by_likelihood if isinstance(m, MixedModel) else m for m in models]
    is_refitted = any(fit is not model for fit, model in zip(fits, models, strict=True))
    fits.sort(key=lambda fit: fit.parameter_count[0])
    sources = {"npar": "parameter_count", "AIC": "aic", "BIC": "bic", "logLik": "log_likelihood"}
    columns: Cells = {"term": labels(*(fit.formula for fit in fits))}
    columns |= {name: of_each(fits, source) for name, source in sources.items()}
    columns["minus2logL"] = -2 * columns["logLik"]
    statistic, df = np.maximum(fall(columns["minus2logL"]), 0), 0 - fall(columns["npar"])
    columns |= {"statistic": statistic, "df": df, "p.value": chi_squared_p(statistic, df)}
    notes = ["The fits by REML were refitted by maximum likelihood."] * is_refitted
    return Anova.of(first, "Likelihood ratio tests of mixed models", columns, True, notes)
