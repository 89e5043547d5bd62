"""The three verbs on a dict, list or Series of any supported fits, and on resamples."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from broompy.frames.groups import check_key_names
from broompy.generics import augment, glance, tidy
from broompy.models.bootstrap import Bootstrap
from broompy.parallel import with_progress
from broompy.tidiers.foreign.libraries import library_of

Verb = Callable[..., pd.DataFrame]


def _for_each_model(verb: Any, models: Any, *args: Any, **options: Any) -> pd.DataFrame:
    """Stack one table per model, led by a `model` column of keys, labels or positions."""
    if library_of(models):  # Several of scipy's results are tuples or dicts.
        return verb.dispatch(object)(models, *args, **options)
    if not len(models):
        raise ValueError(f"This {type(models).__name__} has no models in it.")
    if isinstance(models, pd.Series):
        labels, fits = models.index.to_flat_index(), models.tolist()
    elif isinstance(models, Mapping):
        labels, fits = pd.Index(list(models), tupleize_cols=False), list(models.values())
    else:
        labels, fits = pd.RangeIndex(len(models)), models
    return _stacked(verb, pd.DataFrame({"model": labels}), fits, args, options)


@augment.register(Bootstrap)
def augment_bootstrap(x: Bootstrap, *args: Any, **options: Any) -> pd.DataFrame:
    """Each resample's own rows, or every row of `newdata` once per resample."""
    return _stacked(augment, x.key_frame, x.values(), args, options)


def _stacked(
    verb: Verb, keys: pd.DataFrame, fits: Iterable[Any], args: Any, options: dict[str, Any]
) -> pd.DataFrame:
    tables = [verb(fit, *args, **options) for fit in with_progress(fits, "Models", len(keys))]
    stacked = pd.concat(tables, ignore_index=verb is not augment)
    check_key_names(keys, stacked.columns)
    owners = np.repeat(np.arange(len(keys)), [len(part) for part in tables])
    return pd.concat([keys.take(owners).set_axis(stacked.index), stacked], axis=1)


for _verb in (tidy, glance, augment):
    for _container in (dict, list, tuple, pd.Series):
        _verb.register(_container, functools.partial(_for_each_model, _verb))
