"""What every classical test returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from broompy.classical.counts import Counts
from broompy.display import Display, Displayable
from broompy.frames.tables import row
from broompy.generics import Chainable

_RELATIONS = {"two.sided": "not equal to", "less": "less than", "greater": "greater than"}


@dataclass(frozen=True, repr=False, eq=False)
class HypothesisTest(Chainable, Displayable):
    """The result of a test: R's `htest`. What a test doesn't have is None, or an empty dict.

    `estimate` and `null_value` map R's names, such as "mean of x", to numbers. A chi-squared
    test also has the tables `observed`, `expected`, `residuals` and `stdres`.
    """

    method: str
    data_name: str
    p_value: float
    statistic: float | None = None
    statistic_name: str = "statistic"
    parameter: float | None = None
    parameter_name: str = "df"
    estimate: Mapping[str, float] = field(default_factory=dict)
    null_value: Mapping[str, float] = field(default_factory=dict)
    conf_int: tuple[float, float] | None = None
    conf_level: float | None = None
    alternative: str | None = None
    stderr: float | None = None
    counts: Counts | None = None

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

    def _display(self) -> Display:
        numbers = {
            self.statistic_name: self.statistic,
            self.parameter_name: self.parameter,
            "p.value": self.p_value,
        }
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
