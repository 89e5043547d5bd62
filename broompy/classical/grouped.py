"""Run any test in each group of a groupby."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar, get_args, overload

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from broompy.arguments import strict
from broompy.classical.samples import split
from broompy.classical.variables import Evaluated, evaluated
from broompy.formula import formula_and_data
from broompy.formula.variables import rows_in
from broompy.frames.groups import split_groupby, with_keys
from broompy.frames.typing import Grouped
from broompy.generics import augment
from broompy.results import Looped, Result

P = ParamSpec("P")
R = TypeVar("R", bound=Result)

# Functions whose value on a row doesn't depend on the other rows.
_ROW_BY_ROW = {"I", "Pair", "abs", "exp", "factor", "log", "log10", "log1p", "log2", "sqrt"}


class GroupedTests(Looped[R]):
    """A test in each group. `tests[key]` is one result, and a group that failed has NaN."""

    @strict
    def tidy(  # type: ignore[override]
        self, *, conf_int: bool | None = None, conf_level: float | None = None
    ) -> pd.DataFrame:
        """Each group's rows, after its keys. The options are those of `HypothesisTest.tidy`."""
        tests: Sequence[Any] = self._outcomes
        parts: list[list[dict[str, Any]]] = [
            [{}] if isinstance(t, ValueError) else t._rows(conf_int, conf_level) for t in tests
        ]
        rows = [row for part in parts for row in part]
        found = pd.DataFrame(rows)
        # The fullest row has the columns in their order.
        names = dict.fromkeys([*max(rows, key=len), *found])
        owners = np.arange(len(parts)).repeat(list(map(len, parts)))
        return with_keys(self._keys, owners, {name: found[name] for name in names})

    @strict
    def glance(self) -> pd.DataFrame:  # type: ignore[override]
        """The same table as `tidy` gives."""
        return self.tidy()

    @strict
    def augment(self) -> pd.DataFrame:
        """The cells of each group's chi-squared test, after its keys."""
        return self._stacked(augment)


class GroupableTest(Protocol[P, R]):
    """A test's own signature, and its calls with a groupby."""

    @overload
    def __call__(self, *args: P.args, **options: P.kwargs) -> R: ...
    @overload
    def __call__(self, data: Grouped, formula: str, /, **options: object) -> GroupedTests[R]: ...
    @overload
    def __call__(self, formula: str, /, data: Grouped, **options: object) -> GroupedTests[R]: ...


def groupable(test: Callable[P, R]) -> GroupableTest[P, R]:
    """Check a test's keywords, and let it take a formula and a groupby."""
    signature = inspect.signature(test)
    inputs = [*list(signature.parameters)[:2], "data"]
    run: Callable[..., R] = test

    @strict
    @functools.wraps(test)
    def tested(*args: Any, **options: Any) -> Any:
        given = [*args[:2], *map(options.get, inputs)]
        if not any(isinstance(each, DataFrameGroupBy | SeriesGroupBy) for each in given):
            return run(*args, **options)
        options = signature.bind(*args, **options).arguments
        given = [each for name in inputs if (each := options.pop(name, None)) is not None]
        if len(given) != 2:
            raise TypeError('Pass a groupby with one formula, as in `("y ~ x", df.groupby("g"))`.')
        keys, piece = _pieces(*formula_and_data(*given), options.pop("subset", None))
        return GroupedTests.of(keys, lambda position: run(piece(position), **options))

    @functools.wraps(tested)
    def spelt_out(*args: Any, **options: Any) -> Any:
        """As in R, a choice may be cut short: `alternative="g"`."""
        for name in options.keys() & signature.parameters.keys() & {"alternative", "method"}:
            start, choices = str(options[name]), get_args(signature.parameters[name].annotation)
            if len(whole := [c for c in choices if c.startswith(start.replace("-", "."))]) == 1:
                options[name] = whole[0]
        return tested(*args, **options)

    return spelt_out


def _pieces(
    formula: str, grouped: Any, subset: Any
) -> tuple[pd.DataFrame, Callable[[int], Evaluated]]:
    """Return the groups' keys, and a function from a group's position to its variables."""
    frame, groups = split_groupby(grouped)
    whole, chosen = evaluated(formula, frame), rows_in(frame, subset)
    everyone = split(np.arange(len(frame)), groups.codes, len(groups))
    members = everyone if chosen is None else split(chosen, groups.codes[chosen], len(groups))
    condition = subset if isinstance(subset, str) else None
    if set(re.findall(r"([\w.]+) *\(", f"{formula};{condition}")) <= _ROW_BY_ROW:
        return groups.keys, lambda position: whole.take(members[position])

    def learned_alone(position: int) -> Evaluated:
        rows = everyone[position]
        own = evaluated(formula, frame.take(rows), condition)
        return own if condition else own.take(rows.searchsorted(members[position]))

    return groups.keys, learned_alone
