"""R's broom and yardstick for pandas."""

from broompy import datasets, metrics, plots
from broompy.classical import (
    binom_test,
    chisq_test,
    cor_test,
    fisher_test,
    kruskal_test,
    prop_test,
    shapiro_test,
    t_test,
    wilcox_test,
)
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
from broompy.tables import kable, model_table
from broompy.tidiers import anova_frames as _anova_frames  # noqa: F401 (registers the verbs)
from broompy.tidiers import anova_tables, augmenting, regression, stacking  # noqa: F401 (registers the verbs)
from broompy.tidiers import classical as _classical  # noqa: F401 (registers the verbs)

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
