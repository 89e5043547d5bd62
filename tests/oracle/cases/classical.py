import numpy as np
import pandas as pd

from tests.oracle import Case


def smooth():
    """Values without ties."""
    random = np.random.RandomState(4)
    x = random.normal(0.3, 1, 60).round(5)
    return pd.DataFrame({"x": x, "y": (0.4 * x + random.normal(0, 1, 60)).round(5)})


DATA = {"smooth": smooth}


def in_r(options):
    """Spell keyword arguments as R does."""
    named = [option.split("=", 1) for option in options.split("; ") if option]
    return "".join(
        f", {name.rstrip('_').replace('_', '.')} = "
        + value.replace("True", "TRUE")
        .replace("False", "FALSE")
        .replace("[", "c(")
        .replace("]", ")")
        for name, value in named
    )


def cases(test, python, r, *options, verb="tidy", rtol=1e-8):
    """One case for each set of options, whose members are separated by semicolons."""
    return [
        Case(
            f"bp.{verb}(bp.{test}_test({python}{', ' * bool(each)}{each.replace(';', ',')}))",
            f"{verb}({test.replace('_', '.')}.test({r}{in_r(each)}))",
            rtol,
        )
        for each in options or [""]
    ]


def first(n, m=None):
    """The first values of `smooth`'s columns, in Python and in R."""
    if m is None:
        return f"smooth.x[:{n}]", f"smooth$x[1:{n}]"
    return f"smooth.x[:{n}], smooth.y[:{m}]", f"smooth$x[1:{n}], smooth$y[1:{m}]"


def formula(text, data):
    return f"'{text}', {data}", f"{text}, {data}"


def grouped(test, text, r, data="mtcars", key="cyl"):
    by = f"split({data}, {data}${key})"
    return Case(
        f"{data}.groupby('{key}', observed=True).pipe(bp.{test}_test, {text}).tidy().iloc[:, 1:]",
        f"do.call(rbind, lapply({by}, function(d) tidy({r})))",
    )


def matrix(*rows):
    return str(list(rows)), f"rbind({', '.join(f'c{tuple(row)}' for row in rows)})"


SIDES = ("", "alternative='less'; conf_level=0.9", "alternative='greater'")
LIMITS = tuple(f"conf_int=True; {side}".rstrip("; ") for side in SIDES)
KENDALL = tuple(f"method='kendall'; {side}".rstrip("; ") for side in SIDES)
SPEARMAN = tuple(f"method='spearman'; {side}".rstrip("; ") for side in SIDES)
SHAPIRO_RTOL = 1e-6  # SciPy's weights come from a shorter series for the normal quantile
ADJUSTED = [
    f"p_adjust_method='{m}'"
    for m in ["holm", "hochberg", "hommel", "bonferroni", "BH", "BY", "fdr", "none"]
]
GAPPY = ("trial.gappy, trial.x", "trial$gappy, trial$x")
CYL_BY_GEAR = (
    "pd.crosstab(mtcars.cyl, mtcars.gear)",
    "table(cyl = mtcars$cyl, gear = mtcars$gear)",
)

CASES = [
    *cases("t", *formula("mpg ~ am", "mtcars"), *SIDES, "var_equal=True; mu=-3"),
    *cases("t", *formula("log(body_mass_g) ~ sex", "penguins")),
    *cases("t", *formula("gappy ~ b", "trial")),
    *cases("t", *formula("y ~ v", "trial"), verb="glance"),
    *cases("t", *formula("mpg ~ 1", "mtcars"), "mu=20; alternative='g'"),
    *cases("t", *formula("Pair(gappy, log(z)) ~ 1", "trial")),
    *cases("t", *GAPPY, "", "paired=True; mu=-2"),
    *cases("t", *first(1, 4), "var_equal=True"),
    *cases("cor", *formula("~ mpg + log(wt)", "mtcars"), *SIDES, *KENDALL, *SPEARMAN),
    *cases("cor", *GAPPY, "", "method='kendall'; continuity=True", "method='spearman'; continuity=True"),
    *cases("cor", *first(3, 3), "", KENDALL[0], SPEARMAN[0]),
    *cases("cor", *first(9, 9), *KENDALL, *SPEARMAN),
    *cases("cor", *first(10, 10), *SPEARMAN, "method='spearman'; exact=False"),
    *cases("cor", *first(49, 49), KENDALL[0], SPEARMAN[0]),
    *cases("cor", *first(50, 50), KENDALL[0], "method='kendall'; exact=True"),
    *cases("cor", "[1, 2, 3, 4], [2, 2, 2, 2]", "1:4, rep(2, 4)", "", KENDALL[0], SPEARMAN[0]),
    *cases("wilcox", *first(12, 14), "", *LIMITS, "exact=False; correct=False; conf_int=True"),
    *cases("wilcox", *first(49, 49), "", "paired=True"),
    *cases("wilcox", *first(50, 49), "", *LIMITS),
    *cases("wilcox", *first(60, 55), "exact=True; conf_int=True"),
    *cases("wilcox", *first(15), "mu=0.2", *LIMITS),
    *cases("wilcox", *first(50), *LIMITS, "exact=True", "digits_rank=1"),
    *cases("wilcox", *first(4), *LIMITS, *(f"{each}; exact=False" for each in LIMITS)),
    *cases("wilcox", *first(2, 3), LIMITS[0]),
    *cases("wilcox", *formula("mpg ~ am", "mtcars"), *LIMITS),
    *cases("wilcox", "mtcars.carb", "mtcars$carb", "mu=2; conf_int=True"),
    *cases("wilcox", *GAPPY, "paired=True; conf_int=True; tol_root=1e-9"),
    *cases("wilcox", "[1, 2, np.inf], [0, 1.5, -np.inf, 3]", "c(1, 2, Inf), c(0, 1.5, -Inf, 3)"),
    *cases("kruskal", *formula("body_mass_g ~ sex", "penguins")),
    *cases("kruskal", *formula("o ~ g", "trial")),
    *cases("kruskal", "trial.gappy, trial.k", "trial$gappy, trial$k"),
    *cases("kruskal", "[trial.gappy, trial.x, [1, 2]]", "list(trial$gappy, trial$x, 1:2)"),
    *(case for n in (3, 4, 5, 6, 11, 12, 60) for case in cases("shapiro", *first(n), rtol=SHAPIRO_RTOL)),
    *cases("shapiro", "penguins.body_mass_g", "penguins$body_mass_g", rtol=SHAPIRO_RTOL),
    *cases("chisq", *matrix([12, 5], [7, 16]), "", "correct=False"),
    *cases("chisq", *matrix([10, 10], [10, 11])),
    *cases("chisq", *matrix([4, 6], [6, 9])),
    *cases("chisq", *matrix([4, 0, 6], [6, 0, 9])),
    *cases("chisq", *matrix([4, 9, 6])),
    *cases("chisq", "penguins.sex, penguins.island", "penguins$sex, penguins$island"),
    *cases("chisq", "[20, 15, 25]", "c(20, 15, 25)", "", "p=[2, 1, 1]; rescale_p=True"),
    *cases("chisq", "[20, 15, 25]", "c(20, 15, 25)", "p=[0.5, 0.3, 0.2]", verb="augment"),
    *cases("chisq", *matrix([12, 5, 3], [7, 16, 4]), verb="augment"),
    *cases("chisq", *CYL_BY_GEAR, verb="augment"),
    *cases("chisq", "'~ b + o', trial", "xtabs(~ b + o, trial)", verb="augment"),
    *cases("fisher", *matrix([3, 1], [1, 3]), *SIDES, "or_=2", "or_=0", "conf_int=False"),
    *cases("fisher", *matrix([2, 10], [15, 3]), *SIDES),
    *cases("fisher", *matrix([0, 7], [5, 2])),
    *cases("fisher", *matrix([3, 0], [0, 3])),
    *cases("fisher", *matrix([0, 0], [4, 3])),
    *cases("fisher", *matrix([1200, 900], [800, 1100])),
    *cases("fisher", *CYL_BY_GEAR),
    *cases("fisher", *matrix([1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11])),
    *cases("fisher", *matrix([30, 0, 1, 0], [0, 25, 2, 0], [1, 0, 28, 0])),
    *cases("fisher", "trial.a, trial.k", "trial$a, trial$k"),
    *cases("fisher", "trial.b, trial.o.where(trial.o != 'mid')", "trial$b, replace(trial$o, trial$o == 'mid', NA)"),
    *cases("prop", "7, 20", "7, 20", *SIDES, "p=0.36", "p=0.2; correct=False"),
    *cases("prop", "0, 12", "0, 12"),
    *cases("prop", "12, 12", "12, 12"),
    *cases("prop", "[15, 25], [50, 40]", "c(15, 25), c(50, 40)", *SIDES, "p=[0.4, 0.5]"),
    *cases("prop", "[5, None, 9, 14], [20, 20, 21, 22]", "c(5, NA, 9, 14), c(20, 20, 21, 22)"),
    *cases("prop", *matrix([10, 10], [12, 12])),
    *cases("binom", "7, 20", "7, 20", *SIDES, "p=0.1", "p=0.35", "p=0.8"),
    *cases("binom", "[682, 243]", "c(682, 243)", "p=0.75"),
    *cases("binom", "0, 9", "0, 9", "", "p=0"),
    *cases("binom", "9, 9", "9, 9"),
    *cases("binom", "31, 1189", "31, 1189"),
    *cases("binom", "12, 3000000", "12, 3000000", "p=2e-6"),
    *cases("binom", "'~ am', mtcars", "13, 32"),
    *cases("prop", "'~ carb + gear', mtcars, subset='carb < gear'", "mtcars$carb[mtcars$carb < mtcars$gear], mtcars$gear[mtcars$carb < mtcars$gear]"),
    *cases("chisq", "'~ cyl', mtcars", "table(mtcars$cyl)"),
    *cases("oneway", *formula("mpg ~ cyl", "mtcars"), "", "var_equal=True"),
    *cases("oneway", *formula("log(body_mass_g) ~ species + sex", "penguins"), "", "var_equal=True"),
    *cases("oneway", *formula("body_mass_g ~ species + island", "penguins")),
    *cases("oneway", *formula("gappy ~ b", "trial"), verb="glance"),
    *cases("var", *formula("mpg ~ am", "mtcars"), *SIDES, "ratio=0.5"),
    *cases("var", *GAPPY),
    *cases("var", *first(2, 60)),
    *cases("mcnemar", *matrix([794, 150], [86, 570]), "", "correct=False"),
    *cases("mcnemar", *matrix([9, 4], [4, 7])),
    *cases("mcnemar", *matrix([9, 0], [0, 7])),
    *cases("mcnemar", *matrix([9, 4, 1], [8, 7, 0], [5, 3, 6])),
    *cases("mcnemar", "'~ am + vs', mtcars", "mtcars$am, mtcars$vs"),
    *cases("pairwise_t", "'mpg ~ carb', mtcars", "mtcars$mpg, mtcars$carb", *ADJUSTED, "alternative='less'"),
    *cases("pairwise_t", "trial.gappy, trial.k", "trial$gappy, trial$k", "", "pool_sd=False", "pool_sd=False; var_equal=True; alternative='greater'"),
    *cases("pairwise_t", "mtcars.mpg.mask(mtcars.hp == 93), np.arange(32) % 4", "replace(mtcars$mpg, mtcars$hp == 93, NA), 0:31 %% 4", "paired=True"),
    *cases("pairwise_t", "'mpg ~ big', mtcars.assign(big=mtcars.wt > 3)", "mtcars$mpg, mtcars$wt > 3"),
    *cases("t", "'mpg ~ cyl', mtcars, subset='cyl != 6'", "mpg ~ cyl, mtcars, subset = cyl != 6"),
    *cases("t", "'I(mpg - mean(mpg)) ~ 1', mtcars, subset=mtcars.am == 1", "I(mpg - mean(mpg)) ~ 1, mtcars, subset = am == 1"),
    *cases("cor", "'~ mpg + wt', mtcars, subset=[0, 4, 4, 9, 20]", "~ mpg + wt, mtcars, subset = c(1, 5, 5, 10, 21)"),
    *cases("cor", "[1, 2], [5, 3]", "1:2, c(5, 3)", KENDALL[0], "method='kendall'; exact=False"),
    *cases("kruskal", "[[1, 2, np.inf], [0, 1.5, -np.inf, 3]]", "list(c(1, 2, Inf), c(0, 1.5, -Inf, 3))"),
    grouped("cor", "'~ mpg + wt'", "cor.test(~ mpg + wt, d)"),
    grouped("t", "'body_mass_g ~ sex'", "t.test(body_mass_g ~ sex, d)", "penguins", "species"),
    grouped("t", "'mpg ~ I(wt > median(wt))'", "t.test(mpg ~ I(wt > median(wt)), d)"),
    grouped("pairwise_t", "'mpg ~ cyl'", "pairwise.t.test(d$mpg, d$cyl)", key="am"),
]  # fmt: skip
