"""`model_table`: models side by side."""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from broompy.arguments import listing, strict
from broompy.display.cells import NumberFormat, label_of
from broompy.display.grid import CellGrid, GridColumn
from broompy.frames.typing import ColumnLike, Floats, Integers
from broompy.tables.estimates import (
    USUAL_LEVEL,
    CrudeRows,
    ModelEstimates,
    numbered_models,
    read_estimates,
    scale_of_errors,
)
from broompy.tables.model_cells import (
    CellTemplate,
    Placeholder,
    star_marks,
    statistic_cells,
    statistic_formats,
    term_cells,
)
from broompy.tables.options import (
    CellFormatter,
    ChosenNames,
    OneOrEach,
    check_known,
    for_each,
    highlight_mask,
    lines_of,
    renaming,
)
from broompy.tables.structure import column_behind, in_any_order
from broompy.tables.table import Table, TableFormat
from broompy.tables.term_rows import (
    ABSENT,
    REFERENCE,
    TermRow,
    context_names,
    contexts_of,
    term_rows,
)

USUAL_GLANCE = ("nobs", "r.squared", "adj.r.squared", "AIC", "BIC")

_WITH_ERRORS = CellTemplate(["{estimate}", "({std.error})"])
_WITH_LIMITS = CellTemplate(["{estimate}", "[{conf.low}, {conf.high}]"])


class _Footer(NamedTuple):
    """A row below the terms, with a cell for each model."""

    context: tuple[str, ...]
    name: str
    label: str
    cells: list[str]


class _Lines(NamedTuple):
    """The lines above the footers. Each is the line `depths` of the cells of one of the `rows`.

    `positions` has, for each model, where that row is in its table.
    """

    rows: list[TermRow]
    depths: Integers
    positions: Integers

    @classmethod
    def of(cls, rows: list[TermRow], filled: list[list[list[str]]]) -> "_Lines":
        """A term takes a further line only if some model has something to put there."""
        heading, most = [ABSENT] * len(filled), max(map(len, filled))
        positions = [at for row in rows for at in row.positions or heading]
        owners, depths = np.divmod(np.arange(len(rows) * most), most)
        every = cls([], depths, np.array(positions, int).reshape(-1, len(filled))[owners].T)
        is_kept = depths == 0
        for model, texts in enumerate(filled):
            is_kept |= every.spread(model, texts) != ""
        kept = [rows[at] for at in owners[is_kept].tolist()]
        return cls(kept, depths[is_kept], every.positions[:, is_kept])

    def spread(self, model: int, texts: list[list[str]], reference: str = "") -> NDArray[Any]:
        """Put one model's text, which has a list for each line of a cell, on these lines."""
        at, cells = self.positions[model], np.full(len(self.depths), "", object)
        for depth, own in enumerate(texts):
            is_filled = (at >= 0) & (self.depths == depth)
            cells[is_filled] = np.array(own, object)[at[is_filled]]
        cells[(at == REFERENCE) & (self.depths == 0)] = reference
        return cells


@strict
def model_table(
    models: object,
    *,
    conf_int: OneOrEach[bool | None] = None,
    conf_level: OneOrEach[float] = USUAL_LEVEL,
    exponentiate: OneOrEach[bool] = False,
    vcov: OneOrEach[str | Floats | pd.DataFrame | None] = None,
    cluster: OneOrEach[str | ColumnLike | None] = None,
    tidy_options: OneOrEach[Mapping[str, Any]] | Mapping[str, Any] | None = None,
    crude: OneOrEach[bool] = False,
    crude_rows: CrudeRows = "same",
    cell: OneOrEach[str | None] = None,
    p_value: bool = False,
    stars: bool | Mapping[str, float] = False,
    terms: ChosenNames = None,
    intercept: bool | None = None,
    labels: Mapping[str, str] | None = None,
    reference_rows: bool | None = None,
    glance: ChosenNames = None,
    digits: int | Mapping[str, int] | None = None,
    signif: int | Mapping[str, int] | None = None,
    big_mark: str | Mapping[str, str] = "",
    formatters: Mapping[str, CellFormatter] | None = None,
    highlight: str | Sequence[str] | Callable[[pd.DataFrame], ColumnLike] = (),
    caption: str | None = None,
    notes: str | Sequence[str] = (),
    label: str | None = None,
    format: TableFormat | None = None,
) -> Table:
    """Set models side by side: a column each, a row for each term, and fit statistics below.

    `conf_int`, `conf_level`, `exponentiate`, `vcov`, `cluster`, `tidy_options`, `crude` and `cell`
    take one value for all models, a list with one for each, or a dict by the models' names.

    Parameters
    ----------
    models : dict of name to model, list of models, or one model
        Anything whose `tidy` table has an `estimate` column, or such a table itself. Grouped
        fits get a column for each group.
    conf_int : bool, optional
        Put intervals under the estimates, not standard errors. The default for ratios.
    conf_level, exponentiate, vcov, cluster
        As for `tidy`.
    tidy_options : dict, optional
        Further options for `tidy`, such as `{"conf_method": "wald"}`.
    crude : bool
        Add a column in which each predictor is fitted alone.
    crude_rows : {"same", "available"}
        Fit those on the rows of the full model, or on all that each predictor has.
    cell : str, optional
        A template of `tidy`'s columns, such as "{estimate} ({conf.low}, {conf.high})". It may
        have `{stars}`, formats as in `{estimate:.1f}`, and line breaks.
    p_value : bool
        Add a column of p-values to each model.
    stars : bool or dict
        Mark p-values below 0.05, 0.01 and 0.001, or below each level of `{"*": 0.1, ...}`.
    terms : list or dict, optional
        The coefficients or whole variables to show, in order. A dict also renames them.
    intercept : bool, optional
        Whether to show it. By default it is shown unless there is a crude column.
    labels : dict, optional
        What to call variables, such as `"race"`, levels, such as `"raceblack"`, and
        statistics, such as `"nobs"` and `"estimate"`.
    reference_rows : bool, optional
        Indent levels under their variable, with a row for the reference level. The default with
        `labels` or `crude`, and where the models' reference levels differ.
    glance : list or dict, optional
        The `glance` columns to show, like `terms`. By default whichever the models have of
        `nobs`, `r.squared`, `adj.r.squared`, `AIC` and `BIC`; with `crude`, only `nobs`.
    digits, signif, big_mark, formatters
        As for `kable`. A dict names columns of `tidy` and `glance`, and the format of `estimate`
        is also that of its errors and limits unless they have their own.
    highlight : str, list or function
        The terms or statistics to set in bold. A function takes each model's `tidy` table, and
        marks rows: `lambda table: table["p.value"] < 0.05`.
    caption, notes, label, format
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
    names = list(numbered_models(models))
    chosen = [
        c if c is None else CellTemplate.read(c) for c in for_each("cell", cell, names, "model")
    ]
    given = {name for template in chosen if template for name in template.names}
    marks = star_marks(stars) or star_marks("stars" in given)
    read = read_estimates(
        models,
        conf_int=list(map(_with_limits, chosen, for_each("conf_int", conf_int, names, "model"))),
        conf_level=conf_level,
        exponentiate=exponentiate,
        vcov=vcov,
        cluster=cluster,
        tidy_options=tidy_options,
        crude=crude,
        crude_rows=crude_rows,
    )
    rows = term_rows(
        read, terms=terms, labels=labels, reference_rows=reference_rows, intercept=intercept
    )
    words = labels or {}
    wanted = _wanted_statistics(read, glance, words)
    known = [*wanted, *(name for model in read for name in model.table)]
    if others := given.difference(known, ["stars"]):
        known += (name for model in read for name in model.summary)
        others -= {"std.error", "conf.low", "conf.high", "p.value"}  # These may be blank.
        check_known("cell", others, known, "in none of the models")
    formats = statistic_formats(known, digits, signif, big_mark, formatters)

    templates = [chosen[m.position] or (_WITH_LIMITS if m.conf_int else _WITH_ERRORS) for m in read]
    cells = [functools.partial(term_cells, model, formats, marks) for model in read]
    filled = [template.filled(own) for template, own in zip(templates, cells, strict=True)]
    lines = _Lines.of(rows, filled)
    contexts = context_names(read)
    footers = _footers(read, contexts, wanted, formats)
    rules = _rules(lines.rows, bool(footers))

    columns, blank = _label_columns(lines, footers, contexts, rules), [""] * len(footers)
    for position, model in enumerate(read):
        name = model.name or ("" if given or p_value else "(1)")
        spread = functools.partial(lines.spread, position)
        starred = marks and "stars" not in templates[position].names
        texts = filled[position]
        tails = [cells[position](Placeholder("stars", "")) if starred else [""] * len(model.table)]
        if not chosen[model.position]:
            # Closing brackets hang beside the stars, which keeps the digits in line.
            first, second = texts
            texts = [first, [text[:-1] for text in second]]
            tails.append([text[-1:] for text in second])
        body = [*spread(texts, "Ref."), *(footer.cells[position] for footer in footers)]
        hanging = [*spread(tails), *blank]
        heading = _heading(model, templates[position] if given else None, words.get("estimate"))
        columns.append(GridColumn((name, heading), body, "r", hanging if any(hanging) else ()))
        if p_value:
            p_values = spread([cells[position](Placeholder("p.value", ""))])
            columns.append(GridColumn((name, "p"), [*p_values, *blank], "r"))
    columns = _with_headers(columns, len(contexts) + 1, bool(given or p_value))

    said = _explanation(read, templates, bool(given), bool(lines.depths.any()), marks)
    bold = _highlighted(highlight, read, lines.rows, footers)
    return Table(
        CellGrid(columns, label_of(caption), said + lines_of(notes), rules, bold), format, label
    )


def _with_limits(template: CellTemplate | None, conf_int: object) -> object:
    if template is None:
        return conf_int
    has_limits = not {"conf.low", "conf.high"}.isdisjoint(template.names)
    if conf_int not in (None, has_limits):
        raise ValueError("`cell` says whether intervals are shown. Leave `conf_int` out.")
    return has_limits


def _wanted_statistics(
    models: list[ModelEstimates], glance: Iterable[str] | None, labels: Mapping[str, str]
) -> dict[str, str]:
    """Return the columns of `glance` to show, with their labels."""
    if glance is None:
        glance = USUAL_GLANCE[:1] if any(model.is_crude for model in models) else USUAL_GLANCE
    elif names := renaming(glance, "glance"):
        known = [name for model in models for name in model.summary]
        check_known("glance", names, known, "in none of the models")
    wanted = renaming(glance, "glance")
    return wanted if isinstance(glance, Mapping) else {n: labels.get(n, n) for n in wanted}


def _footers(
    models: list[ModelEstimates],
    contexts: list[Hashable],
    wanted: dict[str, str],
    formats: Mapping[str, NumberFormat],
) -> list[_Footer]:
    """A model with several rows of `glance` has a set of these for each."""
    rows: dict[tuple[tuple[str, ...], str], list[str]] = {}
    for position, model in enumerate(models if wanted else ()):
        summary = (
            model.tested_summary() if wanted.keys() & {"statistic", "p.value"} else model.summary
        )
        own = contexts_of(summary, contexts)
        for name in wanted.keys() & set(summary.columns):
            cells = statistic_cells(summary[name], formats[name])
            for context, cell in zip(own, cells, strict=True):
                rows.setdefault((context, name), [""] * len(models))[position] = cell
    footers = [
        _Footer(context, name, label, rows[context, name])
        for context in dict.fromkeys(context for context, _ in rows)
        for name, label in wanted.items()
        if any(rows.get((context, name), ()))
    ]
    if any(errors := [_errors(model.covariance) for model in models]):
        footers.append(_Footer(("",) * len(contexts), "vcov", "Std. errors", errors))
    return footers


def _errors(options: Mapping[str, Any]) -> str:
    """Say which robust covariance was asked for, if any."""
    vcov, cluster = options.get("vcov"), options.get("cluster")
    said = [] if vcov is None else [vcov if isinstance(vcov, str) else "given"]
    if cluster is not None:
        ways = cluster if isinstance(cluster, list | tuple) else [getattr(cluster, "name", cluster)]
        is_named = len(ways) < 10 and all(isinstance(way, str) for way in ways)
        said.append(f"by {' and '.join(ways).lstrip('~ ')}" if is_named else "clustered")
    return " ".join(said)


def _rules(lines: list[TermRow], has_footers: bool) -> list[int]:
    """Rule off the random effects, and the statistics."""
    pairs = enumerate(itertools.pairwise(row.is_random for row in lines), 1)
    return [at for at, (a, b) in pairs if a != b] + [len(lines)] * bool(has_footers and lines)


def _label_columns(
    lines: _Lines, footers: list[_Footer], names: list[Hashable], rules: list[int]
) -> list[GridColumn]:
    """A column for each context, which is written only where it changes, and one for the terms."""
    contexts = [row.context for row in lines.rows] + [footer.context for footer in footers]
    changes = enumerate(itertools.pairwise(contexts if names else ()), 1)
    starts = {0, *rules, *(at for at, (before, own) in changes if own != before)}
    columns = [
        GridColumn((label_of(name),), [c[i] * (at in starts) for at, c in enumerate(contexts)])
        for i, name in enumerate(names)
    ]
    is_first = (lines.depths == 0).tolist()
    labels = [row.label * flag for row, flag in zip(lines.rows, is_first, strict=True)]
    labels += [footer.label for footer in footers]
    indented = [at for at, row in enumerate(lines.rows) if row.is_indented and is_first[at]]
    return [*columns, GridColumn(("term" if names else "",), labels, indented=indented)]


def _heading(model: ModelEstimates, template: CellTemplate | None, quantity: str | None) -> str:
    level = f"{100 * model.conf_level:g}% " if model.conf_level else ""
    quantity = label_of(quantity) or model.quantity
    return template.heading(quantity, f"{level}CI") if template else quantity


def _with_headers(columns: list[GridColumn], first: int, has_headings: bool) -> list[GridColumn]:
    """Keep the row of models' names, the row that says what the cells hold, or both."""
    has_names = any(column.header[0] for column in columns[first:])
    kept = slice(0 if has_names else 1, 2 if has_headings or not has_names else 1)
    above = ("",) * (kept.stop - kept.start - 1)
    return [
        replace(column, header=above + column.header if at < first else column.header[kept])
        for at, column in enumerate(columns)
    ]


def _explanation(
    models: list[ModelEstimates],
    templates: list[CellTemplate],
    has_headings: bool,
    has_second_lines: bool,
    marks: list[tuple[str, float]],
) -> list[str]:
    pairs = list(zip(models, templates, strict=True))
    with_errors = [model for model, own in pairs if "std.error" in own.names]
    with_limits = [m for m, own in pairs if "conf.low" in own.names and "conf.low" in m.table]
    logged = [m for m in with_errors if m.is_ratio and scale_of_errors(m.table) != "ratio"]
    said = []
    ratios = [model for model in models if model.is_ratio]
    if 0 < len(ratios) < len(models) and not has_headings:
        said.append(f"Estimates are exponentiated in {_names(ratios)}.")
    scale = "" if len(logged) == len(with_errors) else f" in {_names(logged)}"
    if has_headings:
        said += [f"Standard errors are on the log scale{scale}."] * bool(logged)
    elif has_second_lines:
        if with_errors:
            aside = f", on the log scale{scale}," if logged else ""
            said.append(f"Standard errors{aside} in parentheses.")
        if with_limits:
            level, *others = levels = dict.fromkeys(model.conf_level for model in with_limits)
            start = "Confidence" if others or not level else f"{100 * level:g}% confidence"
            each = [
                f"{100 * own:g}% in {_names([m for m in with_limits if m.conf_level == own])}"
                for own in filter(None, levels if others else ())
            ]
            said.append(f"{start} intervals in brackets{': ' * bool(each)}{'; '.join(each)}.")
    said += [", ".join(f"{mark} p < {bound:g}" for mark, bound in marks) + "."] if marks else []
    return [" ".join(said)] if said else []


def _names(models: list[ModelEstimates]) -> str:
    return listing([model.name for model in models], most=20, form="{}")


def _highlighted(
    wanted: Any, models: list[ModelEstimates], lines: list[TermRow], footers: list[_Footer]
) -> list[int]:
    if callable(wanted):
        masks = [highlight_mask(m.table, wanted(m.table.copy())) for m in models]
        return [
            line
            for line, row in enumerate(lines)
            if any(at >= 0 and mask[at] for mask, at in zip(masks, row.positions, strict=False))
        ]
    if not (chosen := set(map(in_any_order, renaming(wanted, "highlight")))):
        return []
    names = [{*row.names, *map(column_behind, row.names), row.label} for row in lines]
    names += [{footer.name, footer.label} for footer in footers]
    check_known("highlight", chosen, [name for own in names for name in own], "in no row")
    return [at for at, own in enumerate(names) if own & chosen]
