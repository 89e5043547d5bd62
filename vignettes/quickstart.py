"""Fit one model to the penguins, and print its tables."""

from broompy import anova, augment, datasets, glance, kable, lm, metrics, tidy

penguins = datasets.penguins()
fit = lm("body_mass_g ~ flipper_length_mm + species + bill_length_mm", data=penguins)

tables = {
    "Coefficients": tidy(fit, conf_int=True),
    "The whole model": glance(fit)[["r.squared", "adj.r.squared", "sigma", "AIC", "nobs"]],
    "The first observations": augment(fit).head(3).filter(regex=r"^body|^\."),
    "Analysis of variance": tidy(anova(fit), total=True),
    "Error": augment(fit).pipe(metrics.rmse, truth="body_mass_g", estimate=".fitted"),
}
for caption, frame in tables.items():
    print(kable(frame, digits=3, caption=caption), end="\n\n")
