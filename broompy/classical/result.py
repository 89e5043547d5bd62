"""What every classical test returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.classical.counts import Counts
from broompy.conditions import quietly
from broompy.display import Display
from broompy.frames.tables import row, table
from broompy.results import Result

_RELATIONS = {"two.sided": "not equal to", "less": "less than", "greater": "greater than"}


class _Fixed(dict[str, float]):
    """A dict that can't be edited. Unlike a `MappingProxyType`, it can be pickled."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A test's result can't be changed. Copy this with `dict(...)`.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return _Fixed, (dict(self),)


@dataclass(frozen=True, repr=False, eq=False)
class HypothesisTest(Result):
    """The result of a test: R's `htest`. What a test doesn't have is None, or an empty dict.

    `estimate` and `null_value` map R's names, such as "mean of x", to numbers. An F test's
    `parameter` is a pair. A chi-squared test also has the tables
    `observed`, `expected`, `residuals` and `stdres`.
    """

    method: str
    data_name: str
    p_value: float
    statistic: float | None = None
    statistic_name: str = "statistic"
    parameter: float | tuple[float, float] | None = None
    parameter_name: str = "df"
    estimate: Mapping[str, float] = field(default_factory=dict)
    null_value: Mapping[str, float] = field(default_factory=dict)
    conf_int: tuple[float, float] | None = None
    conf_level: float | None = None
    alternative: str | None = None
    stderr: float | None = None
    counts: Counts | None = None

    def __post_init__(self) -> None:
        fixed = {"estimate": _Fixed(self.estimate), "null_value": _Fixed(self.null_value)}
        vars(self).update(fixed, p_value=float(self.p_value))

    @strict
    def tidy(
        self, *, conf_int: bool | None = None, conf_level: float | None = None
    ) -> pd.DataFrame:
        """One row. The interval is the test's own, so the options can only confirm or drop it."""
        return row(*self._rows(conf_int, conf_level))

    @strict
    def glance(self) -> pd.DataFrame:
        """The same row as `tidy` gives."""
        return self.tidy()

    @strict
    @quietly
    def augment(self) -> pd.DataFrame:
        """A row for each cell of a chi-squared test's table, going down its columns."""
        if self.counts is None:
            raise TypeError("`augment` applies only to `chisq_test`. Use `tidy` for other tests.")
        observed = self.counts.observed
        cells = {".observed": observed, ".prop": observed / observed.sum()}
        if observed.ndim == 2:
            cells[".row.prop"] = observed / observed.sum(axis=1, keepdims=True)
            cells[".col.prop"] = observed / observed.sum(axis=0)
        cells[".expected"] = self.counts.expected
        cells[".resid"] = self.counts.residuals()
        cells[".std.resid"] = self.counts.standardised_residuals()
        labels = {}
        for axis, positions in zip(self.counts.axes(), np.indices(observed.shape), strict=True):
            codes, levels = axis.factorize()
            labels[axis.name] = pd.Categorical.from_codes(codes[positions.ravel("F")], levels)
        return table(labels | {name: values.flatten("F") for name, values in cells.items()})

    @property
    def observed(self) -> pd.DataFrame | pd.Series | None:
        """The counts."""
        return self.counts and self.counts.labelled(self.counts.observed)

    @property
    def expected(self) -> pd.DataFrame | pd.Series | None:
        """The counts expected under the null hypothesis."""
        return self.counts and self.counts.labelled(self.counts.expected)

    @property
    def residuals(self) -> pd.DataFrame | pd.Series | None:
        """Pearson's residuals."""
        return self.counts and self.counts.labelled(self.counts.residuals())

    @property
    def stdres(self) -> pd.DataFrame | pd.Series | None:
        """The residuals divided by their standard errors."""
        return self.counts and self.counts.labelled(self.counts.standardised_residuals())

    @property
    def _two_df(self) -> dict[str, float]:
        pair = self.parameter
        return {"num.df": pair[0], "den.df": pair[1]} if isinstance(pair, tuple) else {}

    def _rows(self, conf_int: bool | None, conf_level: float | None) -> list[dict[str, Any]]:
        if conf_int and not self.conf_int:
            raise ValueError(
                f"This {' '.join(self.method.split())} has no interval. "
                "`wilcox_test` computes one if it is called with `conf_int=True`."
            )
        if conf_level not in (None, self.conf_level):
            raise ValueError("A test fixes its interval. Pass `conf_level` to the test.")
        estimates = list(self.estimate.values())
        columns: dict[str, Any] = {"estimate": estimates[0] if len(estimates) == 1 else None}
        if self.method.endswith("Two Sample t-test"):
            columns["estimate"] = estimates[0] - estimates[1]
        if len(estimates) > 1:
            columns |= {f"estimate{number}": value for number, value in enumerate(estimates, 1)}
        columns |= self._two_df | {"statistic": self.statistic, "p.value": self.p_value}
        columns["parameter"] = None if self._two_df else self.parameter
        if self.conf_int and conf_int is not False:
            columns["conf.low"], columns["conf.high"] = self.conf_int
        columns |= {"method": self.method, "alternative": self.alternative}
        return [{name: value for name, value in columns.items() if value is not None}]

    def _display(self) -> Display:
        df: dict[str, Any] = self._two_df or {self.parameter_name: self.parameter}
        numbers = {self.statistic_name: self.statistic, **df, "p.value": self.p_value}
        notes = [f"Data: {self.data_name}"]
        if self.alternative and len(self.null_value) == 1:
            ((name, value),) = self.null_value.items()
            relation = _RELATIONS[self.alternative]
            notes.append(f"Alternative: true {name} is {relation} {value:.7g}")
        elif self.null_value:
            notes.append(f"Null values: {_named(self.null_value)}")
        elif self.alternative:
            notes.append(f"Alternative: {self.alternative}")
        if self.estimate:
            notes.append(f"Estimate{'s' * (len(self.estimate) > 1)}: {_named(self.estimate)}")
        if self.conf_int and self.conf_level is not None:
            low, high = map(_short, self.conf_int)
            notes.append(f"{100 * self.conf_level:.4g}% confidence interval: {low} to {high}")
        shown = {name: float(value) for name, value in numbers.items() if value is not None}
        return Display(" ".join(self.method.split()), row(shown), notes)


def _named(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {_short(value)}" for name, value in values.items())


def _short(number: float) -> str:
    text = f"{number:.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.4g}"
    return text.replace("inf", "Inf").replace("nan", "NaN")
