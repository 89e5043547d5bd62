"""R's random numbers, and the draws and tables of rsample, tune, infer and boot."""

import numpy as np
import pandas as pd

from tests.oracle import Case, data


def visits():
    """Rare and missing labels, numbers with few values or ties, and groups with strata."""
    frame = data.trial(137, seed=5)
    row, site = np.arange(137), np.random.RandomState(3).randint(0, 23, 137)
    return frame.assign(
        row=row,
        g=frame.g.astype("category"),
        rare=frame.a.mask(row % 19 == 0, "z").mask(row % 31 == 5, "c").mask(row % 29 == 7),
        few=frame.k.map({1: 2, 2: 10, 3: 100, 4: 9}).mask(row % 40 == 1),
        tied=np.maximum(frame["count"], 5),
        site=site,
        arm=np.array(["u", "t", "s"])[site % 3],
    )


def held_rows(folds):
    """One row for each held-out row of each fold."""
    tests = [test for _, test in folds]
    ids = folds.ids.take(np.repeat(range(len(tests)), list(map(len, tests))))
    return ids.assign(row=pd.concat(tests)["row"].to_numpy())


DATA = {"visits": visits}
MODULES = {"here": __name__}
R_SETUP = """
held <- function(folds) bind_rows(lapply(seq_len(nrow(folds)), function(i) {
  data.frame(as.data.frame(folds)[i, -1, drop = FALSE], row = rsample::assessment(folds$splits[[i]])$row)
}))
rows <- function(split) rbind(rsample::training(split), rsample::testing(split))["row"]
ends <- function(x) c(head(x, 3), tail(x, 3)) - 1
tuned <- function(model, formula, folds, ...) {
  tune::fit_resamples(model, formula, folds, ..., control = tune::control_resamples(save_pred = TRUE))
}
drawn <- function(formula, type, reps) {
  x <- infer::specify(visits, formula)
  if (type == "permute") x <- infer::hypothesize(x, null = "independence")
  infer::fit(infer::generate(x, reps = reps, type = type))
}
seen <- function(formula) infer::fit(infer::specify(visits, formula))
"""


def seeded(seed, python, r, **options):
    return Case(python.replace("SEED", str(seed)), f"{{set.seed({seed}); {r}}}", **options)


SAMPLES = [(1, 1, False), (9, 9, False), (32769, 32769, False), (70000, 69000, False),
           (20000001, 20000, False), (333, 5000, True), (65536, 99, True), (2**33, 6, True)]  # fmt: skip
STRATA = ["a", "o", "v", "y", "gappy", "rare", "few", "tied", "site"]
GROUPED = [
    ("", ""),
    (", v=4", ", v = 4"),
    (", v=3, repeats=2", ", v = 3, repeats = 2"),
    (", v=3, strata='arm'", ", v = 3, strata = arm"),
]
TUNED = [
    ("bp.lm('y ~ bs(x, df = 4) + a', visits)", "parsnip::linear_reg(), y ~ bs(x, df = 4) + a", "", ""),
    ("bp.lm('y ~ poly(x, 3) + gappy', visits)", "parsnip::linear_reg(), y ~ poly(x, 3) + gappy",
     ", metrics=metrics.metric_set(metrics.rsq, metrics.mae)", ", metrics = metric_set(rsq, mae)"),
    ("bp.glm('b ~ x + a', visits, family='binomial')", "parsnip::logistic_reg(), b ~ x + a", "", ""),
    ("bp.glm('b ~ x * z', visits, family='binomial')", "parsnip::logistic_reg(), b ~ x * z",
     ", metrics=metrics.metric_set(metrics.pr_auc, metrics.sens)", ", metrics = metric_set(pr_auc, sens)"),
    ("bp.multinom('g ~ x + z', visits)",
     "parsnip::set_engine(parsnip::multinom_reg(), 'nnet', reltol = 1e-15), g ~ x + z", "", ""),
]  # fmt: skip
BOOT = "b <- boot::boot(visits, function(d, i) c(cor(d$x[i], d$y[i]), median(d$z[i])), R = 150)"
STATISTIC = (
    "bp.bootstrap(visits, 150, statistic=lambda d: [d.x.corr(d.y), d.z.median()], seed=SEED)"
)

CASES = [
    *(
        seeded(
            seed,
            f"pd.DataFrame({{'i': (s := bp.RStream(SEED)).sample({n}, {k}, replace={again})"
            f"[np.r_[:{min(k, 3)}, -{min(k, 3)}:0]], 'u': s.runif(1)[0]}})",
            f"data.frame(i = ends(sample.int({n}, {k}, {str(again).upper()})), u = runif(1))",
            rtol=1e-14,
        )
        for seed, (n, k, again) in enumerate(SAMPLES, start=-3)
    ),
    seeded(
        2**31 - 1,
        "pd.DataFrame({'z': (s := bp.RStream(SEED)).rnorm(3, 1, [1, 0, 2]), 'u': s.runif(3, -1, 4),"
        " 's': s.sample(['a', 'b', 'c'])})",
        "data.frame(z = rnorm(3, 1, c(1, 0, 2)), u = runif(3, -1, 4), s = sample(c('a', 'b', 'c')))",
        rtol=1e-13,
    ),
    *(
        seeded(
            seed,
            f"pd.concat(bp.initial_split(visits, prop=0.7, strata={name!r}, seed=SEED))[['row']]",
            f"rows(rsample::initial_split(visits, prop = 0.7, strata = {name or 'NULL'}))",
        )
        for seed, name in enumerate([None, *STRATA])
    ),
    *(
        seeded(
            seed,
            f"here.held_rows(bp.vfold_cv(visits, v=3, repeats=2, strata={name!r}, seed=SEED))",
            f"held(rsample::vfold_cv(visits, v = 3, repeats = 2, strata = {name}))",
        )
        for seed, name in enumerate(STRATA, start=2024)
    ),
    *(
        seeded(
            7,
            f"here.held_rows(bp.vfold_cv(visits.head({n}), strata={name!r}, {option}, seed=SEED))",
            f"held(rsample::vfold_cv(head(visits, {n}), strata = {name}, {option}))",
        )
        for n, name, option in [
            (137, "y", "breaks=6"), (137, "rare", "pool=0.03"), (65, "y", "v=5"), (30, "y", "v=12")
        ]
    ),
    *(
        seeded(
            seed,
            f"here.held_rows(bp.vfold_cv(visits, group='site'{python}, seed=SEED))",
            f"held(rsample::group_vfold_cv(visits, site{r}))",
        )
        for seed, (python, r) in enumerate(GROUPED, start=40)
    ),
    seeded(3, "here.held_rows(bp.loo_cv(visits[:12], seed=SEED))", "held(rsample::loo_cv(visits[1:12, ]))"),
    *(
        seeded(
            seed,
            f"bp.fit_resamples({fit}, bp.vfold_cv(visits, v=3, repeats=2, seed=SEED){python})"
            f".collect_metrics(summarize={summarize})",
            f"select(tune::collect_metrics(tuned({model}, rsample::vfold_cv(visits, v = 3, repeats = 2){r}),"
            f" summarize = {str(summarize).upper()}), -.config)",
            rtol=1e-5 if "multinom" in fit else 1e-7,
        )
        for seed, (fit, model, python, r) in enumerate(TUNED, start=11)
        for summarize in (True, False)
    ),
    seeded(
        8,
        "bp.fit_resamples(bp.glm('b ~ x', visits, family='binomial'), bp.vfold_cv(visits, v=2, seed=SEED))"
        ".collect_predictions()",
        "select(tune::collect_predictions(tuned(parsnip::logistic_reg(), b ~ x, rsample::vfold_cv(visits, v = 2))),"
        " -.config, -.row)",
    ),
    *(
        seeded(
            5,
            f"bp.{ours}({fit}, 7, seed=SEED).tidy()",
            f"select(drawn({formula}, '{theirs}', 7), replicate, estimate)",
            only_r_columns=True,
        )
        for ours, theirs in {"bootstrap": "bootstrap", "permute": "permute"}.items()
        for fit, formula in {
            "bp.lm('y ~ gappy + a', visits)": "y ~ gappy + a",
            "bp.glm('b ~ x + z', visits, family='binomial')": "b ~ x + z",
        }.items()
    ),
    *(
        seeded(
            6,
            f"bp.permute(bp.lm('y ~ gappy + k', visits), 60, seed=SEED).p_value(direction={way!r})[1:]",
            f"infer::get_p_value(drawn(y ~ gappy + k, 'permute', 60), seen(y ~ gappy + k), '{way}') |>"
            " filter(term != 'intercept') |> select(term, p.value = p_value)",
            only_r_columns=True,
        )
        for way in ["two-sided", "less", "greater"]
    ),
    seeded(9, f"{STATISTIC}.tidy()", f"{BOOT}; data.frame(estimate = c(t(b$t)))", only_r_columns=True),
    seeded(
        9,
        f"{STATISTIC}.conf_int(conf_level=0.9)",
        f"{BOOT}; select(tidy(b, conf.int = TRUE, conf.level = 0.9), estimate = statistic, std.error, conf.low, conf.high)",
        only_r_columns=True,
    ),
]  # fmt: skip
