"""`linear_hypothesis`: a joint test of linear restrictions on the coefficients."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, Unpack, overload

import numpy as np
import pandas as pd

from broompy.arguments import check_level, listing, strict, suggest
from broompy.conditions import quietly
from broompy.frames.levels import number_label
from broompy.frames.typing import Floats
from broompy.inference.combinations import Combinations, for_each_fit
from broompy.inference.results import Cells, ResultTable, covariance_notes, labels
from broompy.inference.wald import wald_columns
from broompy.models.base import Model
from broompy.models.batch import Batch
from broompy.models.covariance import CovarianceOptions
from broompy.models.mixed.model import MixedModel
from broompy.models.verbs import model_of
from broompy.numerics.distributions import critical_value, wald_statistic
from broompy.results import Collection, Looped

Hypotheses: TypeAlias = (
    str | Sequence[str] | Sequence[float] | Sequence[Sequence[float]] | Floats | pd.DataFrame
)

_NUMBER = r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True, eq=False, repr=False)
class LinearHypothesis(ResultTable):
    """What `linear_hypothesis` returns."""

    # A row for each equation, and the degrees of freedom of its limits.
    _equations: Cells = field(kw_only=True)
    _df: Floats = field(kw_only=True)

    @strict
    def tidy(self, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
        """Return car's table. `conf_int` gives a row per equation, with limits for its estimate."""
        if not conf_int:
            return super().tidy()
        columns = self._equations
        margins = critical_value(check_level(conf_level), self._df) * columns["std.error"]
        ends = columns["estimate"] - margins, columns["estimate"] + margins
        columns = columns | {"conf.low": ends[0], "conf.high": ends[1]}
        return ResultTable("", None, columns, np.ones((1, len(margins)), bool)).tidy()


class HypothesisOptions(CovarianceOptions, total=False):
    """`linear_hypothesis` describes these."""

    rhs: float | Sequence[float] | None
    test: Literal["F", "Chisq"] | None


@overload
def linear_hypothesis(  # type: ignore[overload-overlap]
    fit: Collection[Any], hypotheses: Hypotheses, **options: Unpack[HypothesisOptions]
) -> Looped[LinearHypothesis]: ...
@overload
def linear_hypothesis(
    fit: object, hypotheses: Hypotheses, **options: Unpack[HypothesisOptions]
) -> LinearHypothesis: ...
@strict
@quietly
def linear_hypothesis(
    fit: object,
    hypotheses: Hypotheses,
    *,
    rhs: float | Sequence[float] | None = None,
    test: Literal["F", "Chisq"] | None = None,
    **covariance: Unpack[CovarianceOptions],
) -> LinearHypothesis | Looped[LinearHypothesis]:
    """Test several equations in the coefficients at once, as `car::linearHypothesis`.

    Parameters
    ----------
    fit
        Any fit of broompy's, a collection of them, or a statsmodels regression.
    hypotheses
        Equations such as `"x = 0"` or `"x - 2 * z = 1"`, in the names that `tidy` gives. A name
        alone is set to zero. A class comes first, as in `Dream.x`. Or a matrix with a row per
        equation and a column per coefficient.
    rhs
        What the rows of a matrix equal. By default, zero.
    test
        By default "F" for a linear model, and "Chisq" for others.
    vcov, cluster, lag, adjust
        A robust covariance, as for `tidy`.

    Returns
    -------
    LinearHypothesis
        `tidy` has a row per equation, whose `estimate` is its left side less its right. The joint
        `statistic` and `p.value` are repeated on every row. A mixed model gets car's rows for the
        restricted and the full model.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> fit = lm("mpg ~ wt + hp + qsec", datasets.mtcars())
    >>> linear_hypothesis(fit, ["hp = 0", "qsec = 0"], vcov="HC1").tidy().iloc[:, :6].round(3)
       term  null.value  estimate  std.error  statistic  p.value
    0    hp         0.0    -0.018      0.011      13.82      0.0
    1  qsec         0.0     0.511      0.365      13.82      0.0
    """
    if isinstance(fit, Collection):
        options = {"rhs": rhs, "test": test, **covariance}
        return for_each_fit(Looped, fit, linear_hypothesis, hypotheses, **options)
    own = model_of(fit, "linear_hypothesis")
    model, names = own.with_covariance(**covariance), _names(own)
    matrix, constants = _read(hypotheses, rhs, names)
    terms, count = [_spelt(row, names) for row in matrix], len(matrix)
    found = Combinations(model, matrix @ np.nan_to_num(model.estimates[0]) - constants, matrix)
    _check(found, terms)
    wald = wald_statistic(found.values[None], found.covariance[None], np.ones((1, count), bool))
    if np.isnan(wald[0]) and np.isfinite(found.errors).all() and found.errors.all():
        raise ValueError(
            f"The {model.covariance.name or 'fitted'} covariance is singular for these {count} "
            "equations, as when there are fewer clusters than equations. Test fewer at once."
        )
    has_squares = isinstance(model, Batch) and model.is_least_squares
    is_f, df = (test or ("F" if has_squares else "Chisq")) == "F", model.df_residual[0]
    if is_f and (model.outcomes or (isinstance(model, MixedModel) and not model.has_residual)):
        raise ValueError(f'This {model.kind} model has no F test. Use `test="Chisq"`.')
    if is_f and np.isfinite(joint := own.joint_degrees_of_freedom(matrix)):
        df = joint
    tests = wald_columns(wald, count, df, is_f)
    equations = found.level_column | {"term": labels(*terms), "null.value": constants}
    equations |= {"estimate": found.values, "std.error": found.errors, **tests}
    notes = ["The statistic and the p-value are those of all equations together."] * (count > 1)
    if isinstance(model, MixedModel):
        spelt = (f"{term} = {number_label(c)}" for term, c in zip(terms, constants, strict=True))
        notes = [f"The restricted model has {listing(spelt)}."]
        columns = {"term": labels("restricted model", model.formula)}
        columns |= {"df.residual": np.array([df + count, df])} if is_f else {}
        columns |= {name: np.append(np.nan, v) for name, v in ({"df": count} | tests).items()}
    else:
        columns = equations = equations | _counts(model, count, wald, has_squares)
    notes += covariance_notes(model)
    title, shown = f"Linear hypothesis: {model.formula}", np.ones((1, len(columns["term"])), bool)
    df_each = model.degrees_of_freedom(matrix)
    return LinearHypothesis(title, None, columns, shown, notes, _equations=equations, _df=df_each)


def _counts(model: Any, count: int, wald: Floats, has_squares: bool) -> Cells:
    columns = {} if model.outcomes else {"df.residual": model.df_residual}
    if not has_squares or model.stated:
        return columns | {"df": np.array([count])}
    squares = {"rss": model.deviance, "df": np.array([count]), "sumsq": wald * model.dispersion}
    return columns | squares


def _names(model: Model) -> list[str]:
    """As in car, a class comes before its coefficient, as in `Dream.x`."""
    parts = (values[0] for values in [*model.labels.values(), model.names])
    return list(map(".".join, zip(*parts, strict=True)))


def _read(given: Any, rhs: Any, names: list[str]) -> tuple[Floats, Floats]:
    if isinstance(given, pd.DataFrame):
        if unknown := [name for name in given.columns if name not in names]:
            raise ValueError(_no_such_coefficient(str(unknown[0]), names))
        given = given.reindex(columns=names, fill_value=0)
    texts = [given] if isinstance(given, str) else given
    if not np.size(texts):
        raise ValueError('`hypotheses` is empty. Pass an equation, such as "x = 0".')
    if np.ndim(texts) == 1 and all(isinstance(text, str) for text in texts):
        if rhs is not None:
            raise ValueError('`rhs` goes with a matrix. Write it into the text, as in "x = 1".')
        rows = np.vstack([_parsed(text, names) for text in texts])
        return rows[:, :-1], rows[:, -1] + 0.0
    matrix = np.array(given, float, ndmin=2)
    if matrix.ndim != 2 or matrix.shape[1] != len(names) or not np.isfinite(matrix).all():
        raise ValueError(
            f"A matrix of hypotheses needs {len(names)} finite numbers in each row, for "
            f"{listing(names, most=10)}."
        )
    constants = np.array(0 if rhs is None else rhs, float, ndmin=1)
    if constants.shape not in {(1,), (len(matrix),)}:
        raise ValueError(
            f"`rhs` needs a number for each of the {len(matrix)} rows, or one for all."
        )
    return matrix, constants + np.zeros(len(matrix))


def _parsed(text: str, names: list[str]) -> Floats:
    """patsy does the algebra, on plain stand-ins for R's names. Return rows of [matrix, rhs]."""
    import patsy

    def stand_in(match: re.Match[str]) -> str:
        if match["number"]:
            return match["number"] + " * " * bool(
                re.match(r"\s*[^\s\d=+*/,)-]", text[match.end() :])
            )
        if names.count(name := match["name"] or match["other"]) != 1:
            raise ValueError(_no_such_coefficient(name, names))
        return f" b{names.index(name)}_ "

    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"(?P<name>{known})(?![\w.:])|(?P<number>{_NUMBER})|(?P<other>[^\s=+*/,()-]+)"
    info = patsy.DesignInfo([f"b{position}_" for position in range(len(names))])
    try:
        constraint = info.linear_constraint(re.sub(pattern, stand_in, text))
    except patsy.PatsyError as error:
        raise ValueError(
            f'"{text}" is not a linear equation like "x - 2 * z = 1": {error.message}.'
        ) from None
    return np.hstack([constraint.coefs, constraint.constants])


def _no_such_coefficient(name: str, names: list[str]) -> str:
    if name in names:
        return f"Several coefficients are called `{name}`. Pass the hypotheses as a matrix."
    hint = suggest(name, names) or f" It has {listing(names, most=10)}."
    return f"The model has no coefficient `{name}`.{hint}"


def _spelt(row: Floats, names: list[str]) -> str:
    """Write the left side of an equation as car does."""
    parts = []
    for weight, name in zip(row.tolist(), names, strict=True):
        size = [] if abs(weight) == 1 else [number_label(abs(weight))]
        parts += ["-" if weight < 0 else "+", *size, name] if weight else []
    return " ".join(parts).removeprefix("+ ")


def _check(found: Combinations, terms: list[str]) -> None:
    sizes = np.abs(found.gradient).max(axis=1, keepdims=True)
    if not sizes.all() or np.linalg.matrix_rank(found.gradient / sizes) < len(terms):
        raise ValueError("Some of these hypotheses follow from the others. Leave those out.")
    if not found.is_estimable.all():
        raise ValueError(
            f"{listing(np.array(terms)[~found.is_estimable])} can't be tested, as the model has "
            "coefficients that are NaN. Drop the redundant terms, or test a sum that they share."
        )
