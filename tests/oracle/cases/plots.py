"""What the plots draw, against what R's `plot.lm`, car, arm and lme4 draw."""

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
added <- function(fit) {
  pdf(NULL); on.exit(dev.off())
  w <- if (inherits(fit, "glm")) fit$weights else if (is.null(weights(fit))) rep(1, nobs(fit)) else weights(fit)
  do.call(rbind, lapply(car::avPlots(fit, id = FALSE, ask = FALSE), function(p)
    data.frame(x = p[, 1], y = p[, 2], slope = lsfit(p[, 1], p[, 2], wt = w)$coefficients[[2]])))
}
binned <- function(fit, x = fitted(fit), bins) {
  b <- arm::binned.resids(x, residuals(fit, "response"), bins)$binned
  data.frame(xbar = b[, "xbar"], ybar = b[, "ybar"], se2 = b[, "2se"])
}
in_bins <- function(x, bins) cut(x, if (length(bins) > 1) bins else unique(quantile(x, 0:bins / bins)), include.lowest = TRUE)
calibrated <- function(fit, bins, level = 0.95) {
  p <- fitted(fit)
  do.call(rbind, lapply(split(seq_along(p), in_bins(p, bins)), function(i) {
    ends <- prop.test(sum(fit$y[i]), length(i), correct = FALSE, conf.level = level)$conf.int
    data.frame(x = mean(p[i]), y = mean(fit$y[i]), low = ends[1], high = ends[2])
  }))
}
logits <- function(y, x, bins, name) {
  rows <- do.call(rbind, lapply(split(seq_along(x), in_bins(x, bins), drop = TRUE), function(i) {
    counts <- c(sum(y[i]), sum(!y[i])) + 0.5
    estimate <- qlogis(counts[1] / sum(counts)); se <- sqrt(sum(1 / counts))
    data.frame(x = mean(x[i]), x.min = min(x[i]), x.max = max(x[i]), n = length(i), n.event = sum(y[i]),
      proportion = mean(y[i]), estimate, std.error = se,
      conf.low = qnorm(0.025, estimate, se), conf.high = qnorm(0.975, estimate, se))
  }))
  setNames(rows, c(name, names(rows)[-1]))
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

CASES += [
    Case(f"drawn.added_table(bp.{ours})", f"added({theirs})", rtol=1e-6)
    for ours, theirs in {
        "lm('mpg ~ wt + hp', mtcars)": "lm(mpg ~ wt + hp, mtcars)",
        "lm('y ~ gappy + a', trial, weights='w')": "lm(y ~ gappy + a, trial, weights = w)",
        "glm('won ~ x + b', trial, family='binomial')": "glm(won ~ x + b, binomial, trial)",
        "glm('carb ~ wt + hp', mtcars, family='poisson')": "glm(carb ~ wt + hp, poisson, mtcars)",
    }.items()
]
CASES += [
    Case(
        "drawn.binned_table(bp.glm('won ~ x + z', trial, family='binomial'))",
        "binned(glm(won ~ x + z, binomial, trial), bins = 10)",
        rtol=1e-6,
    ),
    Case(
        "drawn.binned_table(bp.glm('sex ~ body_mass_g', penguins, family='binomial'), 'body_mass_g')",
        "{f <- glm(sex ~ body_mass_g, binomial, penguins); binned(f, f$model[[2]], 18)}",
        rtol=1e-6,
    ),
    Case(
        "drawn.binned_table(bp.lm('y ~ k + x', trial), 'k', bins=7)",
        "binned(lm(y ~ k + x, trial), trial$k, 7)",
    ),
    Case(
        "drawn.calibration_table(bp.glm('sex ~ body_mass_g', penguins, family='binomial'))",
        "calibrated(glm(sex ~ body_mass_g, binomial, penguins), 10)",
        rtol=1e-6,
    ),
    Case(
        "drawn.calibration_table(bp.glm('won ~ x + gappy', trial, family='binomial'), bins=4, conf_level=0.8)",
        "calibrated(glm(won ~ x + gappy, binomial, trial), 4, 0.8)",
        rtol=1e-6,
    ),
    Case(
        "bp.empirical_logits('sex ~ log(body_mass_g)', penguins)",
        "with(na.omit(penguins), logits(sex == 'male', log(body_mass_g), 10, 'log(body_mass_g)'))",
    ),
    Case(
        "bp.empirical_logits('am ~ hp', mtcars, bins=[52, 110, 111, 180, 400])",
        "with(mtcars, logits(am, hp, c(52, 110, 111, 180, 400), 'hp'))",
    ),
    Case(
        "bp.empirical_logits('cbind(hits, trials - hits) ~ x + b', trial, bins=4)",
        """do.call(rbind, lapply(split(trial, trial$b), function(d) cbind(b = d$b[1],
        logits(sequence(d$trials) <= rep(d$hits, d$trials), rep(d$x, d$trials), 4, 'x'))))""",
    ),
    Case(
        "drawn.caterpillar_table(bp.lmer('body_mass_g ~ sex + (1 | island)', penguins))",
        """with(as.data.frame(lme4::ranef(lme4::lmer(body_mass_g ~ sex + (1 | island), penguins))),
        data.frame(level = grp, estimate = condval, low = qnorm(0.025, condval, condsd))[order(-condval), ])""",
        rtol=1e-4,
    ),
]
