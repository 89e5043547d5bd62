"""`model_table`: models side by side, built from `tidy` and `glance` alone."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from broompy import generics
from broompy.arguments import check_level, listing, strict, suggest
from broompy.dispatch import method_for
from broompy.display import (
    P_VALUE_DECIMALS,
    Column,
    Grid,
    fixed_cells,
    is_p_value,
    label_of,
    labels_of,
    p_value_cells,
)
from broompy.frames.typing import Floats
from broompy.tables.report import DEFAULT_DIGITS, Table, check_digits, lines_of

USUAL_GLANCE = ("nobs", "r.squared", "adj.r.squared", "AIC", "BIC")
USUAL_STARS = {"*": 0.05, "**": 0.01, "***": 0.001}
USUAL_LEVEL = 0.95

# A row's labels, and then how many earlier rows of its model had the same ones.
Key = tuple[tuple[str, ...], int]
Names = Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class _Model:
    """One column's tables. `own_level` says that its intervals came at a level of their own."""

    name: str
    terms: pd.DataFrame
    summary: pd.DataFrame
    own_level: bool

    def label_names(self) -> list[Hashable]:
        """The columns that say what a row is: `term`, and whatever precedes the numbers."""
        names = self.terms.columns.tolist()
        before = [name for name in names[: names.index("estimate")] if name != "null.value"]
        return before if "term" in before else [*before, "term"]

    def numbers(self, name: str) -> Floats:
        if name not in self.terms:
            return np.full(len(self.terms), np.nan)
        return self.terms[name].to_numpy(dtype=np.float64, na_value=np.nan)


@strict
def model_table(
    models: Any,
    *,
    conf_int: bool | None = None,
    conf_level: float = USUAL_LEVEL,
    exponentiate: bool = False,
    stars: bool | Mapping[str, float] = False,
    terms: Names | None = None,
    glance: Names | None = None,
    tidy_options: Mapping[str, Any] | None = None,
    digits: int = DEFAULT_DIGITS,
    caption: str | None = None,
    notes: str | Sequence[str] = (),
    format: str | None = None,
) -> Table:
    """Set models side by side: a column each, a row for each term, and fit statistics below.

    Parameters
    ----------
    models : dict of name to model, list of models, or one model
        Anything whose `tidy` table has an `estimate` column, or such a table itself.
    conf_int : bool, optional
        Put intervals under the estimates, not standard errors. The default if `exponentiate`.
    conf_level : float
    exponentiate : bool
    stars : bool or dict
        Mark p-values below 0.05, 0.01 and 0.001, or below each level of `{"*": 0.1, ...}`.
    terms : list or dict, optional
        The terms to show, in order. A dict also renames them.
    glance : list or dict, optional
        The `glance` columns to show, likewise. By default whichever the models have of `nobs`,
        `r.squared`, `adj.r.squared`, `AIC` and `BIC`.
    tidy_options : dict, optional
        Further options for each call of `tidy`, such as `{"vcov": "HC3"}`.
    digits, caption, notes, format
        As for `kable`.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> cars = datasets.mtcars()
    >>> fits = {"Weight": lm("mpg ~ wt", cars), "Both": lm("mpg ~ wt + hp", cars)}
    >>> model_table(fits, terms=["wt", "hp"], glance=["nobs", "r.squared"])
                Weight     Both
    ---------  -------  -------
    wt         -5.344   -3.878
               (0.559)  (0.633)
    hp                  -0.032
                        (0.009)
    ---------  -------  -------
    nobs           32       32
    r.squared   0.753    0.827
    <BLANKLINE>
    Standard errors in parentheses.
    """
    digits, level, marks = check_digits(digits), check_level(conf_level), _marks(stars)
    options = dict(tidy_options or {}) | ({"exponentiate": True} if exponentiate else {})
    exponentiate = bool(options.get("exponentiate"))
    if conf_int is None:
        conf_int = exponentiate or level != USUAL_LEVEL or bool(options.get("conf_int"))
    wanted = _renaming(USUAL_GLANCE if glance is None else glance, "glance")
    read = [
        _read(name, model, options, level if conf_int else None, bool(wanted))
        for name, model in _named(models).items()
    ]
    read = _with_effects(read)
    by_detail = sorted((model.label_names() for model in read), key=len, reverse=True)
    names = list(dict.fromkeys(name for own in by_detail for name in own))
    if glance is not None:
        _check_known(wanted, [name for model in read for name in model.summary], "glance")

    keys = [_keys(model.terms, names) for model in read]
    rows = _term_rows(keys, names.index("term"), terms)
    upper = [_estimates(model, digits, marks) for model in read]
    lower = [_intervals(m, digits) if conf_int else _errors(m, digits) for m in read]
    # A term takes a second line only if some model has something to put there.
    doubled = {k for own, cells in zip(keys, lower, strict=True) for k in _filled(own, cells)}
    line_of: dict[Key, int] = {}
    labels: list[tuple[str, ...]] = []
    for key, label in rows.items():
        line_of[key] = len(labels)
        labels += [label, ("",) * len(names)] if key in doubled else [label]
    statistics = _statistics(read, names, wanted, digits)
    rules = [len(labels)] if statistics and labels else []

    columns = _label_columns([*labels, *(label for label, _ in statistics)], names, rules)
    for position, model in enumerate(read):
        cells, tails = [""] * len(labels), [""] * (len(labels) + len(statistics))
        own = zip(keys[position], *upper[position], lower[position], strict=True)
        for key, estimate, mark, spread in own:
            if (line := line_of.get(key)) is not None:
                cells[line], tails[line] = estimate, mark
                if spread:
                    cells[line + 1], tails[line + 1] = spread[:-1], spread[-1]
        cells += [values[position] for _, values in statistics]
        columns.append(Column((model.name,), cells, "r", tails))

    said = [_spread_note(read, conf_int, level, exponentiate)] if doubled else []
    said += [", ".join(f"{mark} p < {bound:g}" for mark, bound in marks) + "."] if marks else []
    below = [" ".join(said)] if said else []
    return Table(Grid(columns, label_of(caption), below + lines_of(notes), rules), format)


def _named(models: Any) -> dict[Any, Any]:
    # Only plain containers hold models: a fit or a collection of fits may itself be a sequence.
    if type(models) in (list, tuple):
        models = {f"({number})": model for number, model in enumerate(models, 1)}
    elif not isinstance(models, Mapping) or isinstance(models, generics.Chainable):
        models = {"(1)": models}
    if not models:
        raise ValueError('`models` is empty. Pass at least one, as in `{"name": fit}`.')
    return dict(models)


def _read(
    name: Any, model: Any, options: dict[str, Any], level: float | None, summarise: bool
) -> _Model:
    ready = isinstance(model, pd.DataFrame) and "estimate" in model
    try:
        if ready and options:
            raise _already_tidy(listing(options))
        terms = model if ready else generics.tidy(model, **options)
        if "estimate" not in terms:
            raise ValueError(
                f"Its tidy table has no `estimate` column, only {listing(terms.columns)}. "
                "Show it with `kable`."
            )
        own_level = "conf.low" in terms
        lacks_interval = "std.error" in terms and not own_level
        if level and (lacks_interval or (own_level and level != USUAL_LEVEL)):
            if ready:
                raise _already_tidy(f"{100 * level:g}% intervals")
            interval = {"conf_int": True, "conf_level": level}
            terms, own_level = generics.tidy(model, **options | interval), False
        summary = pd.DataFrame()
        if summarise and not ready and _has_glance(model):
            summary = generics.glance(model)
    except Exception as error:
        error.add_note(f"This is the model `{name}` in `model_table`.")
        raise
    if "term" not in terms:
        terms = terms.assign(term="estimate")
    return _Model(label_of(name), terms, summary, own_level)


def _already_tidy(wanted: str) -> ValueError:
    return ValueError(
        f"A tidy table is shown as it is, so it can't be given {wanted} here. "
        "Pass the model itself, or give the option to `tidy`."
    )


def _with_effects(models: list[_Model]) -> list[_Model]:
    """Beside a mixed model, the other models' terms share the rows of its fixed effects."""
    if not any("fixed" in set(model.terms.get("effect", ())) for model in models):
        return models
    fixed = pd.DataFrame({"effect": ["fixed"]})
    return [
        model
        if "effect" in model.terms
        else replace(model, terms=fixed.merge(model.terms, "cross"))
        for model in models
    ]


def _has_glance(model: Any) -> bool:
    return method_for(generics.glance, model) is not None


def _marks(stars: Any) -> list[tuple[str, float]]:
    """Each mark and its bound, weakest first."""
    if isinstance(stars, bool | np.bool_):
        return list(USUAL_STARS.items()) if stars else []
    if not isinstance(stars, Mapping) or not all(
        isinstance(mark, str) and isinstance(bound, float) and 0 < bound < 1
        for mark, bound in stars.items()
    ):
        raise ValueError(
            f'`stars` must be True, False or a dict like {{"*": 0.1, "**": 0.05}}, not {stars!r}.'
        )
    return sorted(stars.items(), key=lambda item: -item[1])


def _renaming(names: Names, option: str) -> dict[str, str]:
    if isinstance(names, Mapping):
        return {name: label_of(label) for name, label in names.items()}
    if not isinstance(names, Iterable):
        raise TypeError(f"`{option}` must be a list or a dict of names, not {names!r}.")
    return {name: name for name in lines_of(names)}


def _check_known(wanted: Iterable[str], known: Iterable[Any], option: str) -> None:
    known = dict.fromkeys(known)
    for name in wanted:
        if name not in known:
            hint = suggest(name, known) or f" They have {listing(known, most=15) or 'none'}."
            raise ValueError(f"`{option}` names `{name}`, which none of the models has.{hint}")


def _labels(table: pd.DataFrame, names: list[Hashable]) -> list[tuple[str, ...]]:
    columns = [labels_of(table[name]) if name in table else [""] * len(table) for name in names]
    return list(zip(*columns, strict=True))


def _keys(table: pd.DataFrame, names: list[Hashable]) -> list[Key]:
    labels = _labels(table, names)
    if len(set(labels)) == len(labels):
        return [(label, 0) for label in labels]
    seen: Counter[tuple[str, ...]] = Counter()
    keys = []
    for label in labels:
        keys.append((label, seen[label]))
        seen[label] += 1
    return keys


def _term_rows(keys: list[list[Key]], at: int, terms: Names | None) -> dict[Key, tuple[str, ...]]:
    """Every model's rows in order, with their labels. `at` is the position of the term."""
    rows = {key: key[0] for own in keys for key in own}
    groups = {group: i for i, group in enumerate(dict.fromkeys(key[0][:at] for key in rows))}
    if terms is not None:
        shown = _renaming(terms, "terms")
        _check_known(shown, (label[at] for label in rows.values()), "terms")
        rank = {term: i for i, term in enumerate(shown)}
        kept = sorted((key for key in rows if key[0][at] in rank), key=lambda k: rank[k[0][at]])
        rows = {k: (*k[0][:at], shown[k[0][at]], *k[0][at + 1 :]) for k in kept}
    if len(groups) > 1:
        rows = dict(sorted(rows.items(), key=lambda item: groups[item[1][:at]]))
    return rows


def _filled(keys: list[Key], cells: list[str]) -> list[Key]:
    return [key for key, cell in zip(keys, cells, strict=True) if cell]


def _estimates(
    model: _Model, digits: int, marks: list[tuple[str, float]]
) -> tuple[list[str], list[str]]:
    p_values = model.numbers("adj.p.value" if "adj.p.value" in model.terms else "p.value")
    tails = np.full(len(p_values), "", dtype=object)
    for mark, bound in marks:
        tails[p_values < bound] = mark
    return fixed_cells(model.numbers("estimate"), digits), tails.tolist()


def _errors(model: _Model, digits: int) -> list[str]:
    return [cell and f"({cell})" for cell in fixed_cells(model.numbers("std.error"), digits)]


def _intervals(model: _Model, digits: int) -> list[str]:
    lows, highs = (fixed_cells(model.numbers(name), digits) for name in ("conf.low", "conf.high"))
    return [
        f"[{low or 'NA'}, {high or 'NA'}]" if low or high else ""
        for low, high in zip(lows, highs, strict=True)
    ]


def _statistics(
    models: list[_Model], names: list[Hashable], wanted: dict[str, str], digits: int
) -> list[tuple[tuple[str, ...], list[str]]]:
    """The rows below the rule, as labels and a cell per model. Grouped fits have a set each."""
    at = names.index("term")
    rows: dict[tuple[Key, str], list[str]] = {}
    for position, model in enumerate(models):
        groups = _keys(model.summary, names)
        for name in wanted.keys() & set(model.summary.columns):
            cells = _statistic_cells(model.summary[name], digits)
            for group, cell in zip(groups, cells, strict=True):
                rows.setdefault((group, name), [""] * len(models))[position] = cell
    return [
        ((*group[0][:at], label, *group[0][at + 1 :]), rows[group, name])
        for group in dict.fromkeys(group for group, _ in rows)
        for name, label in wanted.items()
        if any(rows.get((group, name), ()))
    ]


def _statistic_cells(values: pd.Series, digits: int) -> list[str]:
    if values.dtype.kind != "f":
        return labels_of(values)
    numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
    if is_p_value(values.name):
        return p_value_cells(numbers, max(digits, P_VALUE_DECIMALS))
    # Counts and degrees of freedom are often held as doubles.
    counts = str(values.name).startswith(("n", "df")) and not np.any(numbers > np.floor(numbers))
    return fixed_cells(numbers, 0 if counts else digits)


def _label_columns(
    labels: list[tuple[str, ...]], names: list[Hashable], rules: list[int]
) -> list[Column]:
    """A column for each kind of label. One before the term is written only where it changes."""
    at = names.index("term")
    columns = [[label[position] for label in labels] for position in range(len(names))]
    if at:
        previous = None
        for line, label in enumerate(labels):
            if any(label):
                if label[:at] == previous and line not in rules:
                    for cells in columns[:at]:
                        cells[line] = ""
                previous = label[:at]
    headers = [label_of(name) if len(names) > 1 else "" for name in names]
    return [Column((header,), cells) for header, cells in zip(headers, columns, strict=True)]


def _spread_note(models: list[_Model], conf_int: bool, level: float, exponentiate: bool) -> str:
    if not conf_int:
        return f"Standard errors{', on the log scale,' if exponentiate else ''} in parentheses."
    if any(model.own_level for model in models):
        return "Confidence intervals in brackets."
    return f"{100 * level:g}% confidence intervals in brackets."
