"""What `diagnostics` draws, against what R's `plot.lm` hands to its drawing functions."""

from tests.oracle import Case

MODULES = {"drawn": "tests.plots.drawn"}

R_SETUP = """
drawn <- function(fit) {
  parts <- list()
  keep <- function(number, x, y) {
    known <- is.finite(x + y)
    x <- x[known]; y <- y[known]
    line <- lowess(x, y, iter = if (inherits(fit, "glm")) 0 else 3)
    part <- data.frame(panel = number, x = x, y = y, smooth = approx(line, xout = x, ties = mean)$y)
    parts[[number]] <<- if (number == 2) transform(part[order(y), ], smooth = NA_real_) else part
  }
  plotter <- stats:::plot.lm
  environment(plotter) <- list2env(parent = asNamespace("stats"), list(
    plot = function(x, y, ...) { if (number == 2) keep(2, x, y); graphics::plot(x, y) },
    qqnorm = function(y, ...) { both <- stats::qqnorm(y); keep(2, both$x, both$y); both }
  ))
  pdf(NULL)
  for (number in 1:4) plotter(fit, c(1, 2, 3, 5)[number], panel = function(x, y, ...) keep(number, x, y))
  dev.off()
  do.call(rbind, parts)
}
"""

CASES = [
    Case(f"drawn.diagnostics_table(bp.{ours})", f"drawn({theirs})", rtol=1e-6)
    for ours, theirs in {
        "lm('mpg ~ wt + hp', mtcars)": "lm(mpg ~ wt + hp, mtcars)",
        "lm('y ~ x', later)": "lm(y ~ x, later)",
        "lm('qsec ~ wt + factor(carb)', mtcars)": "lm(qsec ~ wt + factor(carb), mtcars)",
        "lm('mpg ~ wt', mtcars, weights='gear - 3')": "lm(mpg ~ wt, mtcars, weights = gear - 3)",
        "lm('y ~ gappy', trial)": "lm(y ~ gappy, trial)",
        "glm('am ~ qsec + hp', mtcars, family='binomial')": "glm(am ~ qsec + hp, binomial, mtcars)",
        "glm('mpg ~ disp', mtcars, family='gamma')": "glm(mpg ~ disp, Gamma, mtcars)",
    }.items()
]
