"""Name an estimator's inputs, through the steps that come before it in a pipeline."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import scipy

from broompy.foreign.sklearn.features import dense, earlier_steps, flattened


def feature_names(x: Any) -> list[str]:
    """Name the estimator's inputs. Those that have no names get scikit-learn's: x0, x1, ..."""
    names = list(map(str, getattr(x, "feature_names_in_", ()))) or names_from_steps(x)
    return names or numbered_names(x.n_features_in_)


def names_from_steps(x: Any) -> list[str] | None:
    """Return the names that the earlier steps give to what they hand on, if they give any."""
    return _through(earlier_steps(x), None)


def numbered_names(count: int) -> list[str]:
    """Return scikit-learn's names for columns that have none."""
    return [f"x{i}" for i in range(count)]


def _through(steps: list[Any], names: list[str] | None) -> list[str] | None:
    for step in flattened(steps):
        if hasattr(step, "transform"):  # A sampler leaves the columns as they are.
            names = _names_out(step, list(getattr(step, "feature_names_in_", ())) or names)
    return names


def _names_out(step: Any, names: list[str] | None) -> list[str] | None:
    try:
        return list(map(str, step.get_feature_names_out(names)))
    except AttributeError:  # The step, or a transformer inside it, can't name its output.
        pass
    if hasattr(step, "output_indices_"):
        return _by_columns(step, names or numbered_names(step.n_features_in_))
    if hasattr(step, "transformer_list"):
        return _by_union(step, names)
    if names and isinstance(getattr(step, "func", None), np.ufunc):
        return [f"{step.func.__name__}({name})" for name in names]
    return names if names and _keeps_columns(step, names) else None


def _keeps_columns(step: Any, names: list[str]) -> bool:
    """Whether a trial shows that each column which a step hands on comes from the one in its place.

    The trial's rows are a baseline, and then the binary digits of the positions, set and unset.
    """
    bits = np.arange(len(names)) >> np.arange(len(names).bit_length())[:, None] & 1
    changed = np.vstack([0 * bits[:1], bits, 1 - bits]) == 1
    trial = np.where(changed, 0.75, 0.25)
    for inputs in (pd.DataFrame(trial, columns=names), trial, scipy.sparse.csr_matrix(trial)):
        with suppress(Exception):  # The step is the user's own code, and may take only one form.
            found = dense(step.transform(inputs.copy()))
            return np.array_equal(found != found[0], changed)
    return False


def _by_columns(step: Any, names: list[str]) -> list[str]:
    """A nameless part of a ColumnTransformer may mix its columns, so several are numbered."""
    named = []
    for label, part, _ in step.transformers_:
        width = step.output_indices_[label].stop - step.output_indices_[label].start
        if width:
            given = [names[i] for i in step._transformer_to_input_indices[label]]
            own = _through([part], given) or (given if len(given) == width == 1 else None)
            has_prefix = step.verbose_feature_names_out or not own
            named += [f"{label}__" * bool(has_prefix) + n for n in own or numbered_names(width)]
    return named


def _by_union(step: Any, names: list[str] | None) -> list[str] | None:
    """A FeatureUnion doesn't record how wide its parts are, so each must have names."""
    named = []
    for label, part in step.transformer_list:
        if part != "drop":
            if (own := _through([part], names)) is None:
                return None
            named += [f"{label}__{name}" for name in own]
    return named
