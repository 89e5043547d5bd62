"""Added-variable plots: what each coefficient rests on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from broompy.arguments import check_count, strict
from broompy.formula.contrasts import INTERCEPT
from broompy.inference.added_variables import AddedVariable, added_variable
from broompy.models.observed import observed_rows
from broompy.models.verbs import model_of
from broompy.plots.canvas import GUIDE, MOST_PANELS, label_axes, panels, shortened
from broompy.plots.fits import one_response, unresampled
from broompy.plots.labels import name_largest
from broompy.plots.marks import FITTED_LINE, draw_each_line, draw_points, with_legend
from broompy.plots.series import SeriesSplit, as_names, named_models
from broompy.tables.options import check_known

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@strict
def added_variables(
    fit: object,
    *,
    terms: str | Sequence[str] | None = None,
    id_n: int = 2,
    ax: "Axes | None" = None,
) -> "Axes | Figure":
    """Draw the response against each column of the model, both freed of the others' effect.

    These are the plots of `car::avPlots`, for linear models and GLMs. For a linear model, a
    panel's slope is the coefficient. `terms` chooses coefficients or whole terms, and the `id_n`
    rows with most sway over each slope are labelled. With several panels the Figure is returned.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> figure = added_variables(lm("mpg ~ wt + hp", datasets.mtcars()))
    >>> [ax.get_xlabel() for ax in figure.axes]
    ['wt | others', 'hp | others']
    """
    check_count("id_n", id_n, 0)
    fits = named_models(fit, splits_batches=True)
    models = [model_of(unresampled(each.model), "added_variables") for each in fits]
    compute = [added_variable(model) for model in models]
    seen = (observed_rows(unresampled(each.model), "added_variables") for each in fits)
    response = one_response(rows.response_name for rows in seen)
    columns: dict[str, dict[int, int]] = {}
    known: dict[str, dict[str, None]] = {}
    for at, model in enumerate(models):
        labels = [INTERCEPT, *model.design.term_labels]
        for column in np.flatnonzero(np.isfinite(model.estimates[0])):
            columns.setdefault(name := model.names[0][column], {})[at] = int(column)
            for given in (name, labels[model.assign[column]]):
                known.setdefault(given, {})[name] = None
    check_known("terms", as_names(terms), known, "not estimated in the model")
    names = [*dict.fromkeys(name for term in as_names(terms) for name in known[str(term)])]
    names = names or [name for name in columns if name != INTERCEPT]
    if not 0 < len(names) <= MOST_PANELS:
        raise ValueError(
            f"The model has {len(names):,} coefficients to draw, and a figure can show from 1 to "
            f"{MOST_PANELS}. Choose some with `terms=`."
        )
    split = SeriesSplit(np.arange(len(fits)), [each.name for each in fits], fits[0].title)
    axes = panels(len(names), (5.6, 4) if len(names) == 1 else (3.3, 2.9), ax, len(fits) > 1)
    for each, name in zip(axes, names, strict=True):
        _draw(each, {at: compute[at](column) for at, column in columns[name].items()}, split, id_n)
        label_axes(each, f"{shortened(name, 28)} | others", f"{shortened(response, 24)} | others")
    return with_legend(axes, split, None if ax is None else "best")


def _draw(ax: "Axes", parts: dict[int, AddedVariable], fits: SeriesSplit, id_n: int) -> None:
    first, *others = parts.values()
    x, y, sway = (np.hstack([getattr(p, n) for p in parts.values()]) for n in ("x", "y", "sway"))
    ax.axhline(0, **GUIDE)
    draw_points(ax, x, y, fits.take(np.repeat([*parts], [len(p.x) for p in parts.values()])))
    if len(fits) == 1:
        ax.plot(*first.line, **FITTED_LINE)
    else:
        draw_each_line(ax, {at: part.line for at, part in parts.items()}, fits, outlined=True)
    ax.margins(y=0.08)
    name_largest(ax, x, y, first.index.append([part.index for part in others]), sway, id_n)
