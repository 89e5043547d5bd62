"""Tidiers: each takes numbers from a model and names them as broom does.

Importing this package registers those for broompy's own types. Those in `foreign` load when
another library's object first shows up.
"""

from broompy.tidiers import anova_frames, anova_tables, augmenting, classical, regression, stacking

__all__ = ["anova_frames", "anova_tables", "augmenting", "classical", "regression", "stacking"]
