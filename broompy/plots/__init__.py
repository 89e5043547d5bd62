"""Plots of fits and tidy frames, drawn with matplotlib (the extra `plot`).

A plot with one panel takes `ax=` and returns the Axes. One with several returns the Figure.
"""

from broompy.plots.agreement import observed_predicted
from broompy.plots.confusion import conf_mat
from broompy.plots.curves import gain_curve, lift_curve, pr_curve, roc_curve
from broompy.plots.estimates import coefficients
from broompy.plots.predictions import fit_line
from broompy.plots.residuals import diagnostics

__all__ = [
    "coefficients",
    "conf_mat",
    "diagnostics",
    "fit_line",
    "gain_curve",
    "lift_curve",
    "observed_predicted",
    "pr_curve",
    "roc_curve",
]
