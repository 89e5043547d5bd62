"""Read a test's variables, given as columns of values or as a formula and a table."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from broompy.arguments import plural
from broompy.conditions import FormulaError
from broompy.formula import formula_and_data, variables_of
from broompy.formula.syntax import Call, parse_formula, spell
from broompy.formula.variables import rows_in
from broompy.frames.columns import as_numbers, sorted_factor, unsorted_factor
from broompy.frames.groups import code_integers
from broompy.frames.levels import Factor
from broompy.frames.tables import as_frame, as_series, is_table
from broompy.frames.text_checks import check_numbers_as_text, check_spellings, warn_of_lost_labels
from broompy.frames.typing import ColumnLike, Floats, FrameLike, Integers

# One of a test's first two arguments: values, a formula, or the formula's table.
TestInput: TypeAlias = ColumnLike | str | FrameLike
_MOST_LEVELS = 100_000


class TestVariable(NamedTuple):
    """Values under the name that results and errors call them by. Missing values are kept."""

    name: str
    values: Any
    labels: pd.Index | None = None  # The index, if the values came with one.

    def numbers(self) -> Floats:
        values = self.values
        if isinstance(values, np.ndarray):
            return values.astype(np.float64, copy=False)
        if isinstance(values, Factor):  # Its levels are refused, in the words used everywhere.
            is_text = all(isinstance(level, str) for level in values.levels)
            values = pd.Series(values.levels or [""], dtype=object if is_text else "category")
        return as_numbers(values, self.name)

    def factor(self, keep_unused: bool = False) -> Factor:
        """The labels in use, and if asked a Categorical's others, checked for misspellings."""
        factor = self.values
        if not isinstance(factor, Factor):
            factor = unsorted_factor(as_series(factor, self.name))
        used = code_integers(factor.codes, narrow=True)[1]
        if len(used) > _MOST_LEVELS:
            raise ValueError(
                f"`{self.name}` has {len(used):,} distinct values, too many to be categories. "
                "Group them, as by `pd.cut`."
            )
        labels = [factor.levels[code] for code in used.tolist() if code >= 0]
        check_spellings(self.name, labels)
        if labels and isinstance(labels[0], str) and not factor.declared:
            is_call = isinstance(self.values, Factor) and self.name.endswith(")")
            if not is_call:  # Such as `factor(x)`, which says that these are categories.
                check_numbers_as_text(self.name, labels)
            warn_of_lost_labels(self.name, int(np.count_nonzero(factor.codes < 0)), len(factor))
        if not factor.declared and factor is not self.values:
            return sorted_factor(factor.codes, list(factor.levels))
        return factor if keep_unused and factor.declared else factor.with_levels(labels)

    def take(self, rows: Integers) -> "TestVariable":
        held = self.values
        taken = (
            replace(held, codes=held.codes[rows]) if isinstance(held, Factor) else held.take(rows)
        )
        return TestVariable(self.name, taken)


class Evaluated(NamedTuple):
    """A formula's variables, the response first. `Pair(a, b)` gives two."""

    formula: str
    variables: list[TestVariable]
    paired: bool

    def take(self, rows: Integers | None) -> "Evaluated":
        if rows is None:
            return self
        return self._replace(variables=[each.take(rows) for each in self.variables])

    def shaped(self, shape: str, *sizes: int, response: bool | None = None) -> list[TestVariable]:
        """Require one of `sizes` variables if any are given, and a response or none."""
        one_sided = self.formula.lstrip().startswith("~")
        if self.paired or response is one_sided or (sizes and len(self.variables) not in sizes):
            raise FormulaError(f"This test needs a formula like {shape}, not `{self.formula}`.")
        return self.variables


def evaluated(formula: str, data: Any, subset: Any = None) -> Evaluated:
    frame, left = as_frame(data), parse_formula(formula)[0]
    parts = [formula]
    if isinstance(left, Call) and left.function == "Pair" and len(left.arguments) == 2:
        parts = [spell(member) + formula[left.end :] for member in left.children]
    items = [item for part in parts for item in variables_of(part, frame).items()]
    found = [TestVariable(name, _unrounded(name, values, frame)) for name, values in items]
    return Evaluated(formula, found, len(parts) == 2).take(rows_in(frame, subset))


def _unrounded(name: str, values: Any, frame: pd.DataFrame) -> Any:
    """A formula reads integers as doubles, in which IDs of over 15 digits would merge."""
    own = frame.get(name.strip("`"))
    is_whole = isinstance(own, pd.Series) and own.dtype.kind in "iu" and own.notna().any()
    return own if is_whole and not -(10**15) < own.min() <= own.max() < 10**15 else values


def formula_call(x: Any, y: Any, data: Any, subset: Any) -> Evaluated | None:
    """Evaluate the arguments if they are a formula and a table. One group's come evaluated."""
    if isinstance(x, Evaluated):
        return x
    if data is None and not isinstance(x, str) and not isinstance(y, str):
        if subset is not None:
            raise TypeError('`subset` needs a formula and a table, as in `("y ~ group", df)`.')
        return None
    if data is not None and y is not None:
        raise TypeError('With `data=`, pass only a formula, as in `("y ~ group", data=df)`.')
    return evaluated(*formula_and_data(x, y if data is None else data), subset)


def variable(values: Any, argument: str) -> TestVariable:
    """Take any one column of values, under its own name if it has one."""
    if is_table(values) or not (pd.api.types.is_list_like(values) or hasattr(values, "__array__")):
        raise TypeError(
            f"`{argument}` must be one column of values, not {type(values).__name__}. "
            'Pass `df["name"]`, or a formula and a table, as in `("y ~ group", df)`.'
        )
    series = as_series(values, argument)
    name = argument if series.name in (None, "") else str(series.name)
    return TestVariable(name, series, values.index if isinstance(values, pd.Series) else None)


def matched(x: Any, y: Any, arguments: tuple[str, str] = ("x", "y")) -> list[TestVariable]:
    """Take two columns whose values go together by position."""
    first, second = variable(x, arguments[0]), variable(y, arguments[1])
    check_paired(first, second)
    return [first, second]


def check_paired(first: TestVariable, second: TestVariable) -> None:
    if not (first.labels is None or second.labels is None or first.labels.equals(second.labels)):
        raise ValueError(
            f"The index of `{first.name}` differs from that of `{second.name}`. To pair them by "
            "label, use `x, y = x.align(y)`; to pair them by position, pass `.to_numpy()`."
        )
    if len(first.values) != len(second.values):
        raise ValueError(
            f"`{first.name}` has {plural(len(first.values), 'value')} but `{second.name}` has "
            f"{len(second.values):,}. They are matched by position, so the lengths must be equal."
        )
