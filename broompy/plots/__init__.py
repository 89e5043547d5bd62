"""Plots of fits and tidy frames, drawn with matplotlib (the extra `plot`).

A plot with one panel takes `ax=` and returns the Axes. One with several returns the Figure.
"""

from broompy.plots.added_variables import added_variables
from broompy.plots.binned_residuals import binned_residuals
from broompy.plots.calibration import calibration
from broompy.plots.caterpillar import caterpillar
from broompy.plots.coefficients import coefficients
from broompy.plots.conf_mat import conf_mat
from broompy.plots.cross_validation import cross_validation
from broompy.plots.curves import gain_curve, lift_curve, pr_curve, roc_curve
from broompy.plots.diagnostics import diagnostics
from broompy.plots.empirical_logits import empirical_logits
from broompy.plots.fit_line import fit_line
from broompy.plots.forest import forest
from broompy.plots.marginal_means import marginal_means
from broompy.plots.observed_predicted import observed_predicted

__all__ = [
    "added_variables",
    "binned_residuals",
    "calibration",
    "caterpillar",
    "coefficients",
    "conf_mat",
    "cross_validation",
    "diagnostics",
    "empirical_logits",
    "fit_line",
    "forest",
    "gain_curve",
    "lift_curve",
    "marginal_means",
    "observed_predicted",
    "pr_curve",
    "roc_curve",
]
