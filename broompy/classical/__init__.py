"""R's classical tests, with R's defaults and output."""

from broompy.classical.chi_squared import chisq_test
from broompy.classical.correlation import cor_test
from broompy.classical.fisher import fisher_test
from broompy.classical.kruskal import kruskal_test
from broompy.classical.means import t_test
from broompy.classical.normality import shapiro_test
from broompy.classical.proportions import binom_test, prop_test
from broompy.classical.result import HypothesisTest
from broompy.classical.wilcoxon import wilcox_test

__all__ = [
    "HypothesisTest",
    "binom_test",
    "chisq_test",
    "cor_test",
    "fisher_test",
    "kruskal_test",
    "prop_test",
    "shapiro_test",
    "t_test",
    "wilcox_test",
]
