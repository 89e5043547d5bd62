"""The rows at which a fit is predicted, to draw it along one predictor."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from broompy.display.cells import label_of, labels_of
from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.tables import table
from broompy.frames.typing import Integers
from broompy.plots.canvas import LEAST_SEPARATED, separated
from broompy.plots.series import SeriesSplit

# A numeric `by` is drawn at these quantiles.
_SHARES = (0.1, 0.5, 0.9)
_STEPS = 101
_FEWEST_STEPS = 11
_MOST_STEPS_IN_ALL = 100_000


def has_levels(values: pd.Series) -> bool:
    return kind_of(values) in ("text", "factor", "logical")


def few_values(values: pd.Series) -> list[Any]:
    """Choose a low, a middling and a high value, as round as the spread between them allows."""
    chosen = values.quantile(_SHARES, interpolation="nearest")
    if chosen.nunique() == 1:
        chosen = values.agg(["min", "max"])
    if kind_of(values) != "number":
        return chosen.unique().tolist()
    numbers = np.unique(chosen.to_numpy(float))
    rounded = numbers.round(-int(np.floor(np.log10(np.diff(numbers).min() / 3))))
    is_inside = (values.min() <= rounded) & (rounded <= values.max())
    return np.where(is_inside, rounded + 0.0, numbers).tolist()


def prediction_grid(
    frame: pd.DataFrame,
    along: Hashable,
    is_discrete: bool,
    lines: SeriesSplit,
    models: SeriesSplit,
    held: Sequence[Hashable],
    at: Mapping[Hashable, Sequence[Any]],
) -> pd.DataFrame:
    """Give each line its own range of `along`, or the levels of it that its rows have.

    The `held` columns are typical of each model's rows, but each line is repeated for every
    combination of the values in `at`.
    """
    if is_discrete:
        pairs = pd.DataFrame({"line": lines.codes, "level": frame[along].array})
        rows = pairs.drop_duplicates().sort_values("line", kind="stable").index.to_numpy()
        values = frame[along].array.take(rows)
    else:
        steps = int(np.clip(_MOST_STEPS_IN_ALL // len(lines), _FEWEST_STEPS, _STEPS))
        rows = pd.Series(np.arange(len(frame))).groupby(lines.codes).first().to_numpy()
        rows, values = rows.repeat(steps), _spans(frame[along], lines, steps)
    columns = {name: own.array.take(rows) for name, own in frame.items()} | {along: values}
    for name in [name for name in held if name not in at]:
        typical = _typical_rows(frame[name], models)
        columns[name] = frame[name].array.take(typical[models.codes[rows]])
    grid = table(columns)
    for name, given in at.items():
        repeated = pd.Series(given).array.repeat(len(grid))
        grid = grid.take(np.tile(np.arange(len(grid)), len(given))).reset_index(drop=True)
        grid[name] = repeated
    return grid


def split_lines(keys: pd.DataFrame, amounts: Sequence[Hashable]) -> SeriesSplit:
    """Make a series of each row of `keys`. Large `amounts` are spelt as an axis would have them."""
    split = SeriesSplit.by(keys, keys.columns.tolist())
    firsts = keys.take(np.unique(split.codes, return_index=True)[1])
    for name in amounts:
        if kind_of(firsts[name]) == "number" and firsts[name].abs().max() >= LEAST_SEPARATED:
            firsts[name] = list(map(separated, labels_of(firsts[name])))
    return SeriesSplit.of(split.codes, firsts) if amounts else split


def describe_held(held: pd.DataFrame) -> list[str]:
    """Say what each column is held at, as in "hp = 123"."""
    phrases = []
    for name, values in held.items():
        value = values.dropna().iloc[0]
        if values.nunique() > 1:
            typical = "commonest" if has_levels(values) else "median"
            phrases.append(f"each fit's {typical} {name}")
        elif isinstance(value, float) and abs(value) < 1000:
            phrases.append(f"{name} = {value:.4g}")
        elif isinstance(value, float) and not value.is_integer():  # A whole one may be a code.
            phrases.append(f"{name} = {value:,.1f}")
        else:
            phrases.append(f"{name} = {label_of(value)}")
    return phrases


def _spans(values: pd.Series, lines: SeriesSplit, steps: int) -> Any:
    kind = kind_of(values)
    convert = {"date": pd.to_datetime, "duration": pd.to_timedelta}.get(kind)
    plain = pd.Series(convert(values).array if convert else as_numbers(values, values.name))
    grouped = plain.groupby(lines.codes)
    low, high = grouped.min().repeat(steps), grouped.max().repeat(steps)
    shares = np.tile(np.linspace(0, 1, steps), len(low) // steps)
    # Rounding must not carry the last step beyond the data, where a spline may have no value.
    return (low + (high - low) * shares).where(shares < 1, high).array


def _typical_rows(values: pd.Series, models: SeriesSplit) -> Integers:
    """Find each model's row with the commonest level, or with the lower median.

    A value that occurs is a valid one even if the formula makes a factor of the column.
    """
    is_levels = has_levels(values)
    numbers = pd.factorize(values)[0] if is_levels else as_numbers(values, values.name)
    positions, found = np.arange(len(values)), np.zeros(len(models), np.intp)
    for model, members in enumerate(models.members):
        own = numbers[members]
        middle = (len(own) - 1) // 2
        best = np.bincount(own)[own].argmax() if is_levels else own.argpartition(middle)[middle]
        found[model] = positions[members][best]
    return found
