"""The three verbs. Tidiers register on them, and so can users."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.conditions import ConvergenceWarning, warn
from broompy.dispatch import (
    Dispatcher,
    Refusal,
    by_name,
    generic,
    identities,
    library_of,
    method_for,
)
from broompy.frames.groups import check_key_names
from broompy.frames.tables import as_frame, is_table
from broompy.parallel import with_progress


@generic
def tidy(x: object, /, *args: Any, **options: Any) -> pd.DataFrame:
    """Summarise a model's components, one row each.

    A component is whatever the model estimates: a coefficient, a term of an analysis of
    variance, a test, a cluster, a point on a curve. Add a type with `@tidy.register`.

    Parameters
    ----------
    x : object
        A fit or a test from broompy, statsmodels, scikit-learn, SciPy, lifelines, linearmodels,
        pyfixest, glum, LightGBM or lmfit. A dict, a list or a Series of them gives their tables
        stacked, with a `model` column.
    conf_int : bool, default False
        Add `conf.low` and `conf.high` to a table of coefficients.
    conf_level : float, default 0.95
        The level of those limits.
    exponentiate : bool, default False
        Exponentiate the estimates and limits, as for odds ratios, but not the standard errors.
    **options
        Those of the type, such as `matrix` for a PCA. One that the type lacks raises.

    Returns
    -------
    DataFrame
        For a regression: `term`, `estimate`, `std.error`, `statistic` and `p.value`, with R's
        term names. `broompy.glossary.GLOSSARY` explains every column.

    Raises
    ------
    TypeError
        If `x` is not fitted, has no tidier, or doesn't take an option.

    Examples
    --------
    >>> from scipy import stats
    >>> from broompy import datasets
    >>> cars = datasets.mtcars()
    >>> tidy(stats.linregress(cars["wt"], cars["mpg"])).round(3)
              term  estimate  std.error  statistic  p.value
    0  (Intercept)    37.285      1.878     19.858      0.0
    1            x    -5.344      0.559     -9.559      0.0
    """
    return _tidier(tidy, x)(x, *args, **options)


@generic
def glance(x: object, /, *args: Any, **options: Any) -> pd.DataFrame:
    """Summarise a whole model in one row.

    Every fit of a type gives the same columns, with NaN for a value that doesn't exist, so the
    rows of several fits stack with `pd.concat`. Add a type with `@glance.register`.

    Parameters
    ----------
    x : object
        A fit or a test, as for `tidy`.
    **options
        Those of the type, if any. One that the type lacks raises.

    Returns
    -------
    DataFrame
        One row: for a regression, `r.squared`, `sigma`, `logLik`, `AIC`, `BIC`, `nobs` and the
        like. They follow R's definitions, so a linear model's `AIC` counts `sigma` as a parameter.

    Raises
    ------
    TypeError
        If `x` is not fitted, has no such summary, or doesn't take an option.

    Examples
    --------
    >>> from scipy import stats
    >>> from broompy import datasets
    >>> cars = datasets.mtcars()
    >>> glance(stats.linregress(cars["wt"], cars["mpg"]))[["r.squared", "statistic"]].round(3)
       r.squared  statistic
    0      0.753     91.375
    """
    return _tidier(glance, x)(x, *args, **options)


@generic
def augment(x: object, /, *args: Any, **options: Any) -> pd.DataFrame:
    """Add a model's fitted values and diagnostics to data, one row per observation.

    The result is a new frame. It keeps the index, where R would add `.rownames`, and the added
    columns start with a dot. Add a type with `@augment.register`.

    Parameters
    ----------
    x : object
        A fit, as for `tidy`.
    data : DataFrame, optional
        The frame that the model was fitted on. All its rows and columns are kept, with NaN on
        rows that the fit left out. The default is the model's variables, if it keeps them.
    newdata : DataFrame, optional
        Other rows to predict for. They get no influence measures.
    se_fit : bool, default False
        Add `.se.fit`, the standard error of each fitted value.
    interval : {"confidence", "prediction"}, optional
        Add `.lower` and `.upper`, at the level `conf_level`.
    **options
        Those of the type, such as `type_predict` for a GLM. One that the type lacks raises.

    Returns
    -------
    DataFrame
        For a regression, the data with `.fitted`, `.resid` and, where they are defined, `.hat`,
        `.sigma`, `.cooksd` and `.std.resid`. A classifier adds `.pred_class` and `.pred_<level>`.

    Raises
    ------
    TypeError
        If `x` is not fitted, has no value per observation, or doesn't take an option.
    ValueError
        If diagnostics depend on the training rows and `data` holds others. Use `newdata`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from broompy import datasets
    >>> cars = datasets.mtcars()[["mpg", "wt"]]
    >>> fit = LinearRegression().fit(cars[["wt"]], cars["mpg"])
    >>> augment(fit, cars, truth="mpg").head(2).round(2)
                    mpg    wt  .fitted  .resid
    Mazda RX4      21.0  2.62    23.28   -2.28
    Mazda RX4 Wag  21.0  2.88    21.92   -0.92
    """
    return _tidier(augment, x)(x, *args, **options)


VERBS: tuple[Dispatcher[..., pd.DataFrame], ...] = (tidy, glance, augment)


def _tidier(verb: Dispatcher[..., pd.DataFrame], x: object) -> Callable[..., pd.DataFrame]:
    """Find a tidier for a type that has no class registered, or say why there is none."""
    if isinstance(x, type):
        raise TypeError(
            f"`{verb.__name__}` needs a fitted model, not the class {x.__name__} itself."
        )
    library = library_of(x)
    if type(x).__name__ == "Summary" and not by_name(verb, x):
        raise TypeError("A summary is finished text. Pass the fit itself, without `.summary()`.")
    if library and library.is_unfitted(x):
        raise TypeError(
            f"This {type(x).__name__} has not been fitted. "
            f"Call `.fit()` first, and pass what it returns to `{verb.__name__}`."
        )
    if tidier := by_name(verb, x):
        if library and not isinstance(tidier, Refusal) and library.is_unconverged(x):
            warn(
                f"This {type(x).__name__} stopped before it converged, so its numbers may be far "
                "off. Fit it again with more iterations, scaled predictors or another start.",
                ConvergenceWarning,
            )
        return tidier
    is_container = not library and isinstance(x, dict | list | tuple | pd.Series)
    if _is_bare(x) or (is_container and any(map(_is_bare, _members(x)))):
        raise TypeError(_not_a_model(verb.__name__, x))
    if is_container:
        return functools.partial(_for_each_model, verb)
    raise TypeError(_no_method(verb.__name__, x))


def _is_bare(x: object) -> bool:
    return isinstance(x, np.ndarray) or pd.api.types.is_scalar(x)


def _members(container: Any) -> Iterable[object]:
    return container.values() if isinstance(container, Mapping) else container


def _not_a_model(verb: str, x: object) -> str:
    given = f"a bare {type(x).__name__}"
    if not _is_bare(x):
        given = f"a {type(x).__name__} that holds a bare "
        given += type(next(filter(_is_bare, _members(x)))).__name__
    return (
        f"`{verb}` needs a fitted model or a test's result, not {given}. Pass the whole object "
        "that the fit returned (for `curve_fit`, the pair), or a dict or list of such objects. "
        "To make a table of plain numbers, use `pd.DataFrame`."
    )


def _no_method(verb: str, x: object) -> str:
    kind, library = type(x), library_of(x)
    subject: Any = library.unwrap(x) if library else x
    package, name = identities(subject)[0]
    label = f"{kind.__module__}.{kind.__qualname__}" + f" around {name}" * (subject is not x)
    # A library's subclasses have other statistics, so a name is safer than the class.
    target = f'"{package}.{name}"'
    if library and library.ancestry(getattr(subject, "model", None)):
        target += f', model="{type(subject.model).__name__}"'
    supported = [other.__name__ for other in VERBS if method_for(other, x)]
    problem = (
        f"does not apply to {label}, which has only {listing(supported)}"
        if supported
        else f"has no method for {label}"
    )
    return (
        f"`{verb}` {problem}. To add a method:\n\n"
        f"    @broompy.{verb}.register({target})\n"
        f"    def _(x):\n"
        f"        return pandas.DataFrame(...)"
    )


def labelled_models(models: Any) -> tuple[pd.DataFrame, list[Any]]:
    """Return a `model` column of the keys, labels or positions in a container, and its models."""
    if not len(models):
        raise ValueError(f"This {type(models).__name__} has no models in it.")
    if isinstance(models, pd.Series):
        return pd.DataFrame({"model": models.index.to_flat_index()}), models.tolist()
    if isinstance(models, Mapping):
        labels = pd.Index(list(models), tupleize_cols=False)
        return pd.DataFrame({"model": labels}), list(models.values())
    return pd.DataFrame({"model": pd.RangeIndex(len(models))}), list(models)


def _for_each_model(verb: Any, models: Any, *args: Any, **options: Any) -> pd.DataFrame:
    keys, fits = labelled_models(models)
    args = tuple(map(_readable_again, args))
    options = {name: _readable_again(value) for name, value in options.items()}
    tables = (verb(fit, *args, **options) for fit in fits)
    return stack(keys, tables, keep_index=verb is augment)


def _readable_again(value: object) -> object:
    """An Arrow stream gives its rows once, and every model needs them."""
    return as_frame(value) if is_table(value) else value


def stack(
    keys: pd.DataFrame, tables: Iterable[pd.DataFrame], *, keep_index: bool = False
) -> pd.DataFrame:
    """Stack one table for each row of `keys`, which lead its rows."""
    parts = list(with_progress(tables, "Models", len(keys)))
    stacked = pd.concat(parts, ignore_index=not keep_index)
    check_key_names(keys, stacked.columns)
    owners = np.repeat(np.arange(len(keys)), [len(part) for part in parts])
    keyed = pd.concat([keys.take(owners).set_axis(stacked.index), stacked], axis=1)
    keyed.attrs = stacked.attrs  # Such as the modelled level, where the tables agree on it.
    return keyed
