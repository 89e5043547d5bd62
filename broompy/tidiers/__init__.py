from broompy.tidiers import anova_tables, augmenting, regression  # noqa
