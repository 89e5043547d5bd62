"""R's broom and yardstick for pandas."""

import importlib
from typing import TYPE_CHECKING, Any

from broompy import datasets
from broompy import tidiers as tidiers
from broompy.conditions import (
    AliasedTermWarning,
    ApproximationWarning,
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

if TYPE_CHECKING:
    from broompy import metrics, plots
    from broompy.classical.chi_squared import chisq_test
    from broompy.classical.correlation import cor_test
    from broompy.classical.fisher import fisher_test
    from broompy.classical.kruskal import kruskal_test
    from broompy.classical.means import t_test
    from broompy.classical.normality import shapiro_test
    from broompy.classical.proportions import binom_test, prop_test
    from broompy.classical.wilcoxon import wilcox_test
    from broompy.tables import kable, model_table

__version__ = "0.1.0"

__all__ = [
    "AliasedTermWarning",
    "ApproximationWarning",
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
    "binom_test",
    "bootstrap",
    "chisq_test",
    "cor_test",
    "datasets",
    "drop1",
    "fct_relevel",
    "fisher_test",
    "glance",
    "glm",
    "kable",
    "kruskal_test",
    "lm",
    "metrics",
    "model_table",
    "multinom",
    "plots",
    "prop_test",
    "shapiro_test",
    "t_test",
    "tidy",
    "tukey_hsd",
    "vif",
    "wilcox_test",
]

# These load on first use, which keeps `import broompy` quick.
_SUBPACKAGES = {"metrics", "plots"}
_MODULE_OF = {
    "binom_test": "classical.proportions",
    "chisq_test": "classical.chi_squared",
    "cor_test": "classical.correlation",
    "fisher_test": "classical.fisher",
    "kable": "tables",
    "kruskal_test": "classical.kruskal",
    "model_table": "tables",
    "prop_test": "classical.proportions",
    "shapiro_test": "classical.normality",
    "t_test": "classical.means",
    "wilcox_test": "classical.wilcoxon",
}


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"broompy.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'broompy' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"broompy.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
