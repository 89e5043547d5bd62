"""Read models into the estimates that a table's columns, or a plot's series, show."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import check_level, listing
from broompy.conditions import collected_warnings, quietly
from broompy.dispatch import library_of, method_for, takes_option
from broompy.display.cells import label_of, labels_of
from broompy.formula.design import Design
from broompy.frames.columns import as_numbers
from broompy.frames.tables import as_frame, is_table
from broompy.frames.typing import Floats
from broompy.generics import glance, tidy
from broompy.models.covariance import CovarianceOptions
from broompy.models.fit import Fit
from broompy.models.verbs import Fitted, model_of
from broompy.resampling.bootstrap import Bootstrap, GroupedBootstrap
from broompy.results import Collection
from broompy.tables.options import flags_for_each, for_each
from broompy.tables.structure import (
    ComparedLevels,
    TermParts,
    compared_levels,
    parts_of_columns,
    structures_of,
)

USUAL_LEVEL = 0.95
MOST_GROUPS = 100

_RATIO_HEADINGS = ("ratio", "odds.ratio")
_EVIDENCE = ("estimate", "statistic", "p.value", "std.error", "robust.se", "conf.low", "conf.high")

CrudeRows = Literal["same", "available"]


@dataclass(frozen=True, eq=False)
class ModelEstimates:
    """One model's tidy `table`, with what its numbers mean.

    `structure` has each row's parts, or None where only its name is known. `conf_level` is None
    for intervals that came at a level of their own. `covariance` has the options that chose one.
    `heading` is what `tidy` called the column `estimate`. `position` is that of the model, as it
    was passed, which these came from.
    """

    name: str
    table: pd.DataFrame
    structure: Sequence[TermParts | None]
    factors: Mapping[str, ComparedLevels] = field(default_factory=dict)
    model: object = None
    is_ratio: bool = False
    conf_int: bool = False
    conf_level: float | None = None
    covariance: Mapping[str, Any] = field(default_factory=dict)
    heading: Hashable = "estimate"
    position: int = 0
    is_crude: bool = False

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The model's `glance`, which is empty if it has none."""
        if self.is_crude:
            least, most = self.table["nobs"].agg(["min", "max"])
            return pd.DataFrame({"nobs": [least if least == most else f"{least} to {most}"]})
        has_glance = not is_table(self.model) and method_for(glance, self.model)
        return glance(self.model) if has_glance else pd.DataFrame()

    def tested_summary(self) -> pd.DataFrame:
        """Return the summary, with its overall test made under the covariance of the errors."""
        if self.covariance and not self.is_crude and takes_option(glance, self.model, "vcov"):
            return glance(self.model, **self.covariance)
        return self.summary

    @property
    def quantity(self) -> str:
        """What to head the estimates with."""
        if not self.is_ratio:
            return "Estimate"
        if self.heading == "odds.ratio":
            return "OR"
        link = model_of(self.model, "tidy").link.name if isinstance(self.model, Fitted) else None
        return "OR" if link == "logit" else "Ratio"

    def numbers(self, name: str) -> Floats:
        """Return a column, or NaN if there is none. Adjusted p-values stand for `p.value`."""
        name = "adj.p.value" if name == "p.value" and "adj.p.value" in self.table else name
        if name not in self.table:
            return np.full(len(self.table), np.nan)
        return as_numbers(self.table[name], name)


class _Asked(NamedTuple):
    """What is wanted of one model. `options` are for `tidy`."""

    options: dict[str, Any]
    conf_int: bool | None
    conf_level: float


def is_exponentiated(table: pd.DataFrame) -> bool:
    """Whether a tidy table's own columns show that its estimates are ratios."""
    return scale_of_errors(table) is not None


@quietly
def scale_of_errors(table: pd.DataFrame) -> Literal["log", "ratio"] | None:
    """For a table of ratios, tell from its tests which scale its errors are on.

    broom leaves them on the log scale. broom.mixed multiplies them by the ratio.
    """
    if "null.value" in table or not table.columns.is_unique:
        return None
    given = {
        n: as_numbers(table[n], n) for n in _EVIDENCE if n in table and table[n].dtype.kind == "f"
    }
    columns = (given.get(name, np.full(len(table), np.nan)) for name in _EVIDENCE)
    estimate, statistic, p_value, error, robust, low, high = columns
    plain = logged = robust if "robust.se" in given else error
    if "std.error" not in given and "term" in table:  # A lone test may have another null value.
        plain, logged = (high - low) / 3.92, np.log(np.abs(high / low)) / 3.92  # At 95%.
    if "statistic" in given:
        plain, logged = plain * statistic, logged * statistic
    else:
        size = -scipy.special.ndtri(p_value / 2)
        plain, logged = plain * size * np.sign(estimate), logged * size * np.sign(estimate - 1)
    estimate, plain, logged = np.array([estimate, plain, logged])[:, np.isfinite(plain)]
    implied = np.array([plain, np.exp(logged), np.exp(logged / estimate)])
    # In units of a slack that is wide enough for a rounded table.
    misfit = np.abs(implied - estimate) / (0.01 + 0.05 * np.abs(estimate))
    # Far from 1, `exp` magnifies what rounding and profiled limits leave.
    misfit[1] = np.fmin(misfit[1], 10 * np.abs(logged / np.log(estimate) - 1))
    misfit = np.fmin(misfit, 2)
    best = 1 if misfit[1].sum() <= misfit[2].sum() else 2
    is_plain, is_ratio = misfit[0] <= 1, misfit[best] <= 1
    if 2 * is_ratio.sum() <= len(estimate) or is_plain[~is_ratio].any() or is_plain.all():
        return None
    return "log" if best == 1 else "ratio"


def tidy_table(x: Any, **options: Any) -> pd.DataFrame:
    """Return `tidy(x)`, or for a type that isn't registered, what its own `tidy` method gives."""
    if not method_for(tidy, x) and not isinstance(x, type) and callable(getattr(x, "tidy", None)):
        return as_frame(x.tidy(**options))
    return tidy(x, **options)


def read_estimates(
    models: object,
    *,
    conf_int: object = None,
    conf_level: object = USUAL_LEVEL,
    exponentiate: object = False,
    vcov: object = None,
    cluster: object = None,
    tidy_options: object = None,
    crude: object = False,
    crude_rows: CrudeRows = "same",
    stacks_groups: bool = False,
) -> list[ModelEstimates]:
    """Tidy one model, a list or a dict. Groups, and crude estimates, become models of their own.

    The options are `model_table`'s. All but `crude_rows` may differ by model.
    With `stacks_groups`, a collection stays one model, whose table has its keys first.
    """
    named = numbered_models(models)
    names = list(named)
    each = zip(
        flags_for_each("conf_int", conf_int, names, None),
        map(check_level, for_each("conf_level", conf_level, names, "model", USUAL_LEVEL)),
        flags_for_each("exponentiate", exponentiate, names),
        flags_for_each("crude", crude, names),
        _arrays_for_all("vcov", vcov, names),
        _clusters(cluster, names),
        _tidy_options(tidy_options, names),
        strict=True,
    )
    read: list[ModelEstimates] = []
    for at, (has_limits, level, is_ratio, has_crude, covariance, ways, more) in enumerate(each):
        name, model = names[at], named[names[at]]
        given = {"exponentiate": is_ratio or None, "vcov": covariance, "cluster": ways}
        options = dict(more or {}) | {key: v for key, v in given.items() if v is not None}
        has_limits = options.pop("conf_int", None) if has_limits is None else has_limits
        asked = _Asked(options, has_limits, options.pop("conf_level", level))
        is_unnamed = len(names) == 1 and not (is_container(models) and hasattr(models, "items"))
        try:
            whole = "" if is_unnamed else label_of(name), model
            is_whole = stacks_groups and not isinstance(model, GroupedBootstrap)
            for own, member in [whole] if is_whole else _members(*whole):
                estimates = replace(_read(own, member, asked), position=at)
                if has_crude and isinstance(member, Bootstrap):
                    raise ValueError(
                        "`crude` would not resample each predictor's fit. Pass the fit itself, "
                        'as in `{"Fit": fit, "Bootstrap": boot}` with `crude=[True, False]`.'
                    )
                if has_crude and len(estimates.table):
                    read.append(_crude(estimates, asked, crude_rows))
                    estimates = replace(estimates, name=f"{own}, adjusted" if own else "Adjusted")
                read.append(estimates)
        except Exception as error:
            error.add_note(f"This is the model `{name}`.")
            raise
    return read


def is_container(x: object) -> bool:
    """Whether `x` holds models. Another library's result may itself be a tuple or a dict."""
    return (isinstance(x, Mapping | pd.Series) or type(x) in (list, tuple)) and not library_of(x)


def numbered_models(models: Any) -> dict[Hashable, object]:
    """Name each of the models passed: by its key, or else by its number."""
    models = models if is_container(models) else [models]
    numbered = ((f"({number})", model) for number, model in enumerate(models, 1))
    named = dict(models.items() if hasattr(models, "items") else numbered)
    if not named:
        raise ValueError('`models` is empty. Pass at least one, as in `{"name": fit}`.')
    return named


def _clusters(cluster: object, names: list[Hashable]) -> list[Any]:
    """A flat list is what `tidy` takes: several columns at once, or a value for each row."""
    if isinstance(cluster, list | tuple):
        is_one_each = len(cluster) == len(names)
        if is_one_each and len(set(map(str, cluster))) > 1 and set(map(type, cluster)) == {str}:
            raise ValueError(
                f"`cluster={cluster!r}` could be one column for each model, or all for every "
                f"model. Pass `{[[name] for name in cluster]}` or `{[cluster] * len(names)}`."
            )
        is_flat = all(isinstance(way, Hashable) and way is not None for way in cluster)
        if is_flat and not is_one_each:
            return [cluster] * len(names)
    return _arrays_for_all("cluster", cluster, names)


def _arrays_for_all(option: str, value: object, names: list[Hashable]) -> list[Any]:
    each = value if isinstance(value, list | tuple | Mapping) else [value] * len(names)
    return for_each(option, each, names, "model")


def _tidy_options(options: object, names: list[Hashable]) -> list[Any]:
    if isinstance(options, Mapping) and not all(isinstance(v, Mapping) for v in options.values()):
        return [options] * len(names)
    return for_each("tidy_options", options, names, "model")


def _members(name: str, model: object) -> Iterator[tuple[str, object]]:
    if not isinstance(model, Collection) or isinstance(model, Bootstrap):
        yield name, model
        return
    if len(model) > MOST_GROUPS:
        raise ValueError(
            f"There are {len(model):,} groups, and {MOST_GROUPS} at most go side by side. "
            "Pass `tidy(fits)` to have them one below another."
        )
    keys = model.key_frame
    spelt = [[f"{key} = {text or 'NA'}" for text in labels_of(own)] for key, own in keys.items()]
    for key, group in zip(model.keys(), zip(*spelt, strict=True), strict=True):
        try:
            member = model[key]
        except ValueError:  # The fitter has warned of this group. Its column stays empty.
            member = pd.DataFrame({"term": [], "estimate": []})
        yield ", ".join(filter(None, [name, *group])), member


def _read(name: str, model: Any, asked: _Asked) -> ModelEstimates:
    options, conf_int, level = asked
    is_ready = is_table(model) and heading_of(table := as_frame(model)) is not None
    if isinstance(model, Bootstrap):
        table, model = model.conf_int(conf_level=level, **options), model.original
        conf_int, own_level = conf_int is not False, False
    else:
        table = table if is_ready else tidy_table(model, **options)
        own_level = "conf.low" in table
        if conf_int and heading_of(table) is None and takes_option(tidy, model, "conf_int"):
            # A mixed model's joint test shows its estimates only with their limits.
            table = tidy_table(model, **options, conf_int=True, conf_level=level)
    if (heading := heading_of(table)) is None:
        raise ValueError(
            f"Its tidy table has no `estimate` column, only {listing(table.columns)}. "
            "Show it with `kable`."
        )
    is_ratio = heading in _RATIO_HEADINGS or is_exponentiated(table)
    if is_ready and len(table) and (unmet := options.keys() - ["exponentiate"] * is_ratio):
        raise _already_tidy(listing(sorted(unmet)))
    is_ratio = is_ratio or bool(options.get("exponentiate"))

    lacks_limits = "std.error" in table and "conf.low" not in table
    if conf_int is None:
        suits = (is_ratio and not (is_ready and lacks_limits)) or "std.error" not in table
        conf_int = suits or level != USUAL_LEVEL
    if conf_int and (lacks_limits or (own_level and level != USUAL_LEVEL)):
        if is_ready:
            raise _already_tidy(f"{100 * level:g}% intervals")
        table, own_level = tidy_table(model, **options, conf_int=True, conf_level=level), False

    table = table if heading == "estimate" else table.rename(columns={heading: "estimate"})
    table = table if "term" in table else table.assign(term="estimate")
    design = _design_of(model)
    structure = structures_of(table["term"].tolist(), parts_of_columns(design) if design else ())
    factors = compared_levels(design) if design else {}
    # In a group that has one level of a factor, that factor's coefficient only holds a place.
    if lone := {name for name, own in factors.items() if len(own.levels) < 2}:
        kept = [not any(part.variable in lone for part in parts or ()) for parts in structure]
        table, structure = table[kept], list(itertools.compress(structure, kept))
        factors = {name: own for name, own in factors.items() if name not in lone}
    stated = None if own_level else level
    covariance = {key: options[key] for key in options.keys() & CovarianceOptions.__annotations__}
    return ModelEstimates(
        name, table, structure, factors, model, is_ratio, conf_int, stated, covariance, heading
    )


def heading_of(table: pd.DataFrame) -> Hashable | None:
    """Find the column of estimates, which marginal means name for what they are."""
    names = table.columns.tolist()
    if "estimate" in names:
        return "estimate"
    name = names[names.index("std.error") - 1] if "std.error" in names else None
    is_known = name in (*_RATIO_HEADINGS, "response", "prob", "rate")
    return name if is_known or str(name).endswith(".trend") else None


def _design_of(model: object) -> Design | None:
    """Return a fit's design, if its coefficients are that design's columns."""
    try:
        with collected_warnings():  # `tidy` has given them.
            inner = model_of(model, "tidy")
    except (TypeError, ValueError):  # It has nothing but its table.
        return None
    return inner.design if set(inner.names[0]) >= set(inner.design.names[0]) else None


def _already_tidy(wanted: str) -> ValueError:
    return ValueError(
        f"A tidy table is shown as it is, so it can't be given {wanted} here. "
        "Pass the model itself, or give the option to `tidy`."
    )


def _crude(adjusted: ModelEstimates, asked: _Asked, rows: CrudeRows) -> ModelEstimates:
    """Fit each predictor alone, and gather their coefficients as those of one model."""
    fit, design = adjusted.model, _design_of(adjusted.model)
    if not isinstance(fit, Fit) or design is None or not design.has_intercept:
        raise ValueError(
            "`crude` refits each predictor of a formula alone, so it needs a fit from broompy "
            "that has an intercept and terms, such as `lm`'s or `glm`'s."
        )
    same = _same_rows(fit) if rows == "same" else {}
    tables, structure = [], []
    factors: dict[str, ComparedLevels] = {}
    shown = {parts[0].variable for parts in adjusted.structure if parts}
    for terms in filter(shown.intersection, _predictors(design)):
        others = "".join(f" - {term}" for term in design.term_labels if term not in terms)
        refit = fit.update(f". ~ .{others}", **same)
        if isinstance(refit, Collection):
            raise ValueError("`crude` takes one response at a time. Fit each without `cbind`.")
        alone = _read("", refit, asked._replace(conf_int=adjusted.conf_int))
        own = [row for row, parts in enumerate(alone.structure) if parts]
        tables.append(alone.table.take(own).assign(nobs=refit.nobs))
        structure += [alone.structure[row] for row in own]
        factors |= alone.factors
    if not tables:
        raise ValueError(f"`crude` fits each predictor alone, and `{fit.formula}` has none.")
    return replace(
        adjusted,
        name=f"{adjusted.name}, crude" if adjusted.name else "Crude",
        table=pd.concat(tables, ignore_index=True),
        structure=structure,
        factors=factors,
        is_crude=True,
    )


def _predictors(design: Design) -> list[list[str]]:
    """Group the terms that aren't interactions by what they read, so `x` goes with `I(x^2)`."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for label, ((variable, _), *others) in zip(design.term_labels, design.parts, strict=True):
        if not others:
            groups.setdefault(tuple(design.columns_of([variable])), []).append(label)
    return list(groups.values())


def _same_rows(fit: Fit[Any]) -> dict[str, Any]:
    """Return the arguments of `update` that hold a smaller model to this one's rows."""
    sample = model_of(fit, "crude").sample
    if not sample.dropped.count:
        return {}
    try:
        return {"subset": sample.in_memory("This").kept}
    except TypeError:
        raise ValueError(
            "Crude estimates on the same rows need partitioned data without missing values. "
            'Drop those rows first, or pass `crude_rows="available"`.'
        ) from None
