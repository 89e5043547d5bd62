"""R's broom and yardstick for pandas."""

from broompy import datasets, metrics, plots
from broompy.conditions import (
    AliasedTermWarning,
    BroompyWarning,
    ConvergenceWarning,
    DataSourceError,
    DataWarning,
    FormulaError,
    FormulaWarning,
    GroupFitWarning,
    PerfectFitWarning,
    SeparationWarning,
    UndefinedMetricWarning,
)
from broompy.frames.categories import fct_relevel
from broompy.generics import augment, glance, tidy
from broompy.inference.deletions import drop1
from broompy.inference.inflation import vif
from broompy.inference.tukey import tukey_hsd
from broompy.inference.variance import anova
from broompy.models.bootstrap import bootstrap
from broompy.models.fitting import glm, lm
from broompy.models.multinomial_fit import multinom
from broompy.tidiers import anova_tables, augmenting, regression, stacking  # noqa: F401 (registers the verbs)

__version__ = "0.1.0"

__all__ = [
    "AliasedTermWarning",
    "BroompyWarning",
    "ConvergenceWarning",
    "DataSourceError",
    "DataWarning",
    "FormulaError",
    "FormulaWarning",
    "GroupFitWarning",
    "PerfectFitWarning",
    "SeparationWarning",
    "UndefinedMetricWarning",
    "anova",
    "augment",
    "bootstrap",
    "datasets",
    "drop1",
    "fct_relevel",
    "glance",
    "glm",
    "lm",
    "metrics",
    "multinom",
    "plots",
    "tidy",
    "tukey_hsd",
    "vif",
]
