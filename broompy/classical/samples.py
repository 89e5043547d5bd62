"""Read a test's data, given as columns of values or as a formula and a table."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.arguments import listing, plural
from broompy.conditions import FormulaError
from broompy.formula import formula_and_data, variables_of
from broompy.formula.syntax import Call, parse_formula, spell
from broompy.frames.columns import as_factor, as_numbers
from broompy.frames.levels import Factor, level_label
from broompy.frames.sources import as_series, is_table
from broompy.frames.typing import Floats

_BLOCK = 8192


class Variable(NamedTuple):
    """Values under the name that results and errors call them by. Missing values are kept."""

    name: str
    values: Any

    def numbers(self) -> Floats:
        values = self.values
        if isinstance(values, Factor):
            raise TypeError(
                f"`{self.name}` must be numeric, but it holds labels such as "
                f"{listing(values.levels[:3], form='{!r}')}. If it names groups, put it after `~`."
            )
        if isinstance(values, np.ndarray):
            return values.astype(np.float64, copy=False)
        return as_numbers(values, self.name)

    def present(self) -> Floats:
        """The numbers that aren't missing."""
        numbers = self.numbers()
        missing = np.isnan(numbers)
        return numbers[~missing] if missing.any() else numbers

    def factor(self) -> Factor:
        if isinstance(self.values, Factor):
            return self.values
        return as_factor(as_series(self.values, self.name))


class Samples(NamedTuple):
    """One sample, two, or the differences within pairs, without missing values."""

    x: Floats
    y: Floats | None
    names: tuple[str, ...]
    data_name: str
    paired: bool = False
    groups: tuple[str, ...] = ()


def variable(values: Any, argument: str) -> Variable:
    """Take any one column of values, under its own name if it has one."""
    if isinstance(values, np.ma.MaskedArray):
        values = pd.Series(values)
    if isinstance(values, list | tuple | range) and not pd.api.types.is_list_like(
        next(iter(values), None)
    ):
        array = np.asarray(values)
        values = array if array.dtype.kind in "fi" else values
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "fiu":
        return Variable(argument, values)
    if is_table(values) or not (pd.api.types.is_list_like(values) or hasattr(values, "__array__")):
        raise TypeError(
            f"`{argument}` must be one column of values, not {type(values).__name__}. "
            'Pass `df["name"]`, or a formula and a table, as in `("y ~ group", df)`.'
        )
    series = as_series(values, argument)
    return Variable(argument if series.name in (None, "") else str(series.name), series)


def formula_call(x: Any, y: Any, data: Any) -> tuple[str, Any] | None:
    """Return the formula and the table, or None if the arguments are values."""
    if data is None and not isinstance(x, str) and not isinstance(y, str):
        return None
    if data is not None and y is not None:
        raise TypeError('With `data=`, pass only a formula, as in `("y ~ group", data=df)`.')
    return formula_and_data(x, y if data is None else data)


def formula_variables(
    formula: str, table: Any, sizes: tuple[int, ...], shape: str, response: bool | None = True
) -> list[Variable]:
    """Evaluate a formula that must have one of `sizes` variables, and a response or none."""
    variables = [Variable(*item) for item in variables_of(formula, table).items()]
    if len(variables) not in sizes or response is formula.lstrip().startswith("~"):
        raise FormulaError(f"This test needs a formula like {shape}, not `{formula}`.")
    return variables


def matched(x: Any, y: Any, arguments: tuple[str, str] = ("x", "y")) -> list[Variable]:
    """Take two columns whose values go together by position."""
    first, second = variable(x, arguments[0]), variable(y, arguments[1])
    if len(first.values) != len(second.values):
        raise ValueError(
            f"`{first.name}` has {plural(len(first.values), 'value')} but `{second.name}` has "
            f"{len(second.values):,}. They are matched by position, so the lengths must be equal."
        )
    if (
        isinstance(x, pd.Series)
        and isinstance(y, pd.Series)
        and not x.index.equals(y.index)
        and x.index.isin(y.index).all()
    ):
        raise ValueError(
            f"`{first.name}` and `{second.name}` have the same index labels in different orders. "
            "Align them with `.reindex()`, or pass `.to_numpy()` to match them by position."
        )
    return [first, second]


def complete_pairs(first: Variable, second: Variable) -> tuple[Floats, Floats]:
    x, y = first.numbers(), second.numbers()
    missing = np.isnan(x) | np.isnan(y)
    return (x[~missing], y[~missing]) if missing.any() else (x, y)


def read_samples(x: Any, y: Any, data: Any, paired: bool) -> Samples:
    """Read the arguments of a one-sample, two-sample or paired test."""
    if call := formula_call(x, y, data):
        return _from_formula(*call, paired)
    if y is None:
        if paired:
            raise ValueError("A paired test needs `y`, the second value of each pair.")
        return _one_sample(variable(x, "x"))
    if paired:
        return _differences(*matched(x, y))
    first, second = variable(x, "x"), variable(y, "y")
    names = (first.name, second.name) if first.name != second.name else ("x", "y")
    return Samples(first.present(), second.present(), names, f"{first.name} and {second.name}")


def _from_formula(formula: str, table: Any, paired: bool) -> Samples:
    left = parse_formula(formula)[0] if "Pair" in formula else None
    if isinstance(left, Call) and left.function == "Pair" and len(left.arguments) == 2:
        right = formula[left.end :]
        shape = "`Pair(before, after) ~ 1`"
        sides = [formula_variables(spell(a) + right, table, (1,), shape) for a in left.children]
        return _differences(sides[0][0], sides[1][0])
    if paired:
        raise ValueError(
            "`y ~ group` doesn't say which rows are pairs. With a column for each member of a "
            "pair, write `Pair(before, after) ~ 1`, or pass the two columns with `paired=True`."
        )
    response, *rest = formula_variables(formula, table, (1, 2), "`y ~ group` or `y ~ 1`")
    if not rest:
        return _one_sample(response)
    values, group = response.numbers(), rest[0].factor()
    members = [(code, group.codes == code) for code in _levels_in_use(rest[0].name, group)]
    x, y = (Variable("", values.compress(member)).present() for _, member in members)
    labels = tuple(level_label(group.levels[code]) for code, _ in members)
    names = tuple(f"{response.name} in group {label}" for label in labels)
    return Samples(x, y, names, f"{response.name} by {rest[0].name}", groups=labels)


def _levels_in_use(name: str, group: Factor) -> list[int]:
    used = list(range(len(group.levels)))
    if group.declared or len(used) != 2:
        used = np.flatnonzero(np.bincount(group.codes.astype(np.intp) + 1)[1:]).tolist()
    if len(used) != 2:
        found = listing([level_label(group.levels[code]) for code in used]) or "none"
        hint = " Keep the rows of two, or use `kruskal_test` or `anova`." if used[2:] else ""
        raise ValueError(f"`{name}` must have exactly 2 groups, but it has {found}.{hint}")
    return used


def _one_sample(only: Variable) -> Samples:
    return Samples(only.present(), None, (only.name,), only.name)


def _differences(first: Variable, second: Variable) -> Samples:
    with np.errstate(invalid="ignore"):
        differences = Variable("", first.numbers() - second.numbers()).present()
    name = f"{first.name} - {second.name}"
    return Samples(differences, None, (name,), f"{first.name} and {second.name}", paired=True)


def check_size(values: Floats, name: str, least: int) -> None:
    if len(values) < least:
        raise ValueError(
            f"`{name}` has {plural(len(values), 'value')} once missing ones are dropped, "
            f"and this test needs at least {least}."
        )


def check_finite(values: Floats, name: str) -> None:
    if not np.isfinite(values).all():
        raise ValueError(f"`{name}` has infinite values. Drop them, or make them missing.")


def deviations(values: Floats, mean: float) -> Iterator[Floats]:
    """Yield the values less their mean, in blocks small enough to stay in the cache."""
    return (values[start : start + _BLOCK] - mean for start in range(0, len(values), _BLOCK))


def mean_and_norm(values: Floats, name: str) -> tuple[float, float]:
    """Return the mean, and the root of the sum of squared deviations from it."""
    with np.errstate(all="ignore"):
        mean = float(values.sum()) / len(values)
        if not math.isfinite(mean):
            check_finite(values, name)
            raise ValueError(f"`{name}` is too large to sum. Divide it by a power of ten.")
        norm = math.sqrt(sum(block @ block for block in deviations(values, mean)))
    if not 1e-140 < norm < 1e140:
        norm = float(np.hypot.reduce(values - mean, initial=0.0))  # the squares were out of range
    return mean, norm
