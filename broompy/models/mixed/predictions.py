"""Predict from a mixed model, with all, some or none of its random effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from broompy.arguments import listing
from broompy.formula.model_frame import ModelFrame, evaluate_frame
from broompy.formula.terms import read_terms
from broompy.formula.update import split_bars
from broompy.formula.values import to_labels
from broompy.frames.tables import no_such_column
from broompy.frames.typing import Floats
from broompy.models.base import Request, warn_of_arbitrary
from broompy.models.binding import Binding
from broompy.models.covariance import Covariance
from broompy.models.mixed.random_terms import RandomTerm, SimpleBar, expand_bars
from broompy.numerics.distributions import critical_value
from broompy.numerics.links import Link

_WITHOUT = '`re_form="~0"`'


class Conditioning(NamedTuple):
    """lme4's options for the random effects in a prediction."""

    re_form: str | None = None
    allow_new_levels: bool = False

    def chosen(
        self, terms: Sequence[RandomTerm], effects: Sequence[Floats]
    ) -> list[tuple[RandomTerm, Floats]]:
        pairs = list(zip(terms, effects, strict=True))
        if self.re_form is None:
            return pairs
        if not isinstance(self.re_form, str):
            raise TypeError(
                '`re_form` is a formula of the random effects to use, such as "~ (1 | subject)", '
                f"not {self.re_form!r}. For none, as with R's `NA`, pass {_WITHOUT}."
            )
        fixed, bars = split_bars("~" + self.re_form.strip().removeprefix("~"))
        wanted, known = {_key(bar): bar for bar in expand_bars(bars)}, [_key(t.bar) for t in terms]
        unknown = [bar for key, bar in wanted.items() if key not in known]
        if unknown or fixed.strip("~ ") not in ("0", "1", "NA"):
            raise ValueError(
                f"`re_form` may have only the model's random effects, "
                f"{listing(term.bar for term in terms)}, not `{self.re_form}`. For none, pass "
                f"{_WITHOUT}."
            )
        return [pair for pair, key in zip(pairs, known, strict=True) if key in wanted]


def _key(bar: SimpleBar) -> tuple[bool, frozenset[str], frozenset[str]]:
    """What a bar means, however it is written."""
    left = read_terms(f"~ {bar.effects}", [])
    return left.has_intercept, frozenset(t.label for t in left.terms), frozenset(bar.variables)


@dataclass(frozen=True)
class Predictor:
    """A function from bound rows to predictions. It holds no rows."""

    request: Request
    allow_new_levels: bool
    coefficients: Floats
    random: Sequence[tuple[RandomTerm, Floats]]
    link: Link
    covariance: Covariance | None
    aliases: Floats | None

    def __post_init__(self) -> None:
        if self.request.interval == "prediction":
            raise ValueError(
                "A mixed model has no prediction interval. Take quantiles of `simulate`, or use "
                '`interval="confidence"`.'
            )
        if self.covariance and self.random:
            raise ValueError(
                "A mixed model has errors and intervals for its fixed effects' predictions only. "
                f"Add {_WITHOUT}."
            )

    def __call__(self, binding: Binding) -> dict[str, Floats]:
        request, x, offset = self.request, binding.matrix(), binding.vector("offset")
        eta = x @ self.coefficients + (0 if offset is None else offset)
        for term, effects in self.random:
            eta += self._random_part(term, effects, binding)
        self._check_estimable(x)
        mean, slope = self.link.inverse(eta)
        is_mean = request.type_predict == "response"
        columns = {".fitted": mean if is_mean else eta}
        if self.covariance:
            errors = self.covariance.of(x).errors()[0]
            if request.has_interval:
                margin = critical_value(request.conf_level, np.inf) * errors
                ends = eta - margin, eta + margin
                ends = self.link.mean_interval(eta, *ends) if is_mean else ends
                columns |= {".lower": ends[0], ".upper": ends[1]}
            if request.se_fit:
                columns[".se.fit"] = errors * np.abs(slope) if is_mean else errors
        return columns

    def _random_part(self, term: RandomTerm, effects: Floats, binding: Binding) -> Floats:
        rows, grouping = binding.model_frame, term.grouping
        keys = _evaluated(term, grouping.variables, binding)
        codes = rows.on_kept_rows(grouping.codes(keys))
        is_new = (codes < 0) & (True if keys.complete is None else rows.on_kept_rows(keys.complete))
        if is_new.any() and not (self.allow_new_levels or rows.scope.allows_unseen):
            found = binding.used(keys.recipe.columns_of(grouping.variables))[is_new]
            names = (":".join(map(str, row)) for row in found.drop_duplicates().to_numpy())
            raise ValueError(
                f"`{grouping.name}` has groups that the fit didn't see: {listing(names)}. Pass "
                f"`allow_new_levels=True` to give them random effects of zero, or {_WITHOUT} to "
                "predict without any."
            )
        values = _evaluated(term, term.design.predictors, binding)
        if rows.complete is not None:
            values = values.only(rows.complete)
        for name in term.design.levels.keys() & values.values if rows.scope.allows_unseen else ():
            labels = to_labels(values.values[name])  # type: ignore[arg-type]
            values = values.only(term.design.levels[name].ranks(labels, None) >= 0)
        columns = np.full((len(effects), len(rows.scope.frame)), np.nan)
        columns[:, slice(None) if values.kept is None else values.kept] = term.columns(values)
        part = np.einsum("kn,kn->n", rows.on_kept_rows(columns), effects[:, codes])
        return np.where(codes < 0, 0 if self.allow_new_levels else np.nan, part)

    def _check_estimable(self, x: Floats) -> None:
        if self.aliases is not None:
            moved = np.abs(x @ self.aliases[0]) > 1e-6 * np.abs(x) @ np.abs(self.aliases[0])
            warn_of_arbitrary(moved.any(axis=1))


def _evaluated(term: RandomTerm, names: Sequence[str], binding: Binding) -> ModelFrame:
    design = term.design
    for name in design.columns_of(names):
        if name not in binding.frame.columns:
            raise ValueError(
                f"`newdata` needs the columns of `{term.bar}`, or {_WITHOUT} to predict without "
                f"random effects. {no_such_column(name, binding.frame)}"
            )
    return evaluate_frame(design, binding.model_frame.scope, names, finite=False)
