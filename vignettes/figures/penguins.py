"""Draw the README's picture: `python vignettes/figures/penguins.py`."""

from pathlib import Path

from broompy import datasets, lm, plots

fit = lm("body_mass_g ~ flipper_length_mm * species", datasets.penguins())
ax = plots.fit_line(fit)
ax.figure.set_size_inches(6.4, 3.6)
ax.figure.savefig(Path(__file__).with_suffix(".png"), dpi=100, metadata={"Software": None})
