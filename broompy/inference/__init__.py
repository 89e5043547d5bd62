"""Tests and checks on fitted regressions."""

from broompy.inference import mixed_anova  # noqa: F401 (it registers the mixed models' tests)
