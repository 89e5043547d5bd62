from tests.oracle import Case
from tests.oracle.data import trial

MODULES = {"lib": "tests.foreign.optional"}
R_SETUP = """
library(survival)
added <- function(table) select(table, starts_with("."))
"""


def spells():
    """Times with many ties, and late entries, some of them at the time of an event."""
    frame = trial(40)
    return frame.assign(time=(frame["cost"] * 2).round() + 2, start=frame["k"] - 1.0)


DATA = {"spells": spells}
STRICT = "fit_options={'precision': 1e-18, 'r_precision': 1e-18}"


def cox(options, r):
    python = f"lib.lifelines.CoxPHFitter().fit(spells, 'time', 'won', {options}, {STRICT})"
    return python, f"coxph({r})"


def aft(name, dist):
    python = f"lib.lifelines.{name}AFTFitter().fit(spells, 'time', 'won', formula='z + x + a', fit_options={{'ftol': 1e-15}})"
    return python, f"survreg(Surv(time, won) ~ z + x + a, spells, dist = '{dist}')"


PLAIN = cox("formula='x + a + v + np.log(z)'", "Surv(time, won) ~ x + a + v + log(z), spells")
COX = [
    PLAIN,
    cox("formula='x + a', strata='b'", "Surv(time, won) ~ x + a + strata(b), spells"),
    cox("formula='x * b', entry_col='start'", "Surv(start, time, won) ~ x * b, spells"),
    cox("formula='x + a', weights_col='k'", "Surv(time, won) ~ x + a, spells, weights = k"),
    *(
        (
            f"lib.lifelines.CoxTimeVaryingFitter().fit(spells, 'won', 'start', 'time', formula='x + a', {python}{STRICT})",
            f"coxph(Surv(start, time, won) ~ x + a{r}, spells)",
        )
        for python, r in [("", ""), ("strata='b', ", " + strata(b)")]
    ),
]
AFT = [aft("Weibull", "weibull"), aft("LogNormal", "lognormal"), aft("LogLogistic", "loglogistic")]
CURVES = [
    (f"lib.lifelines.KaplanMeierFitter().fit(spells.time, {python})", r)
    for python, r in [
        ("spells.won", "Surv(time, won) ~ 1, spells"),
        ("spells.won * (spells.time > 7)", "Surv(time, won * (time > 7)) ~ 1, spells"),
        ("None", "Surv(time) ~ 1, spells"),
        ("spells.won, entry=spells.start + 1", "Surv(start + 1, time, won) ~ 1, spells"),
        ("spells.won, weights=spells.k", "Surv(time, won) ~ 1, spells, weights = k"),
    ]
]
HAZARD = "lib.lifelines.NelsonAalenFitter({}).fit(spells.time, spells.won, entry=spells.start)"
SURVFIT = "survfit(Surv(start, time, won) ~ 1, spells, ctype = {})"
NOT_HELD = "select(-ends_with('.sc'), -std.error.concordance)"

CASES = [
    *(Case(f"bp.tidy({py}, conf_int=True, exponentiate=True)", f"tidy({r}, conf.int = TRUE, exponentiate = TRUE)", 1e-6) for py, r in COX),
    *(Case(f"bp.augment({py}, spells)", f"added(augment({r}, spells))", 1e-6, True) for py, r in COX),
    *(Case(f"bp.glance({py})", f"glance({r}) |> {NOT_HELD} |> select(-ends_with('wald'))", 1e-6, True) for py, r in COX[:2]),
    Case(f"bp.glance({PLAIN[0]})", f"tibble(statistic.wald = {PLAIN[1]}$wald.test)", 1e-6, True),
    Case(f"bp.augment({PLAIN[0]}, newdata=later, type_predict='risk')", f"added(augment({PLAIN[1]}, newdata = later, type.predict = 'risk'))", 1e-6, True),
    *(Case(f"bp.augment({py}, spells, spells.head(6))", f"added(augment({r}, newdata = head(spells, 6)))", 1e-6, True) for py, r in COX),
    *(Case(f"bp.tidy({py})", f"tidy({r})", 1e-3) for py, r in AFT),
    *(Case(f"bp.glance({py})", f"glance({r}) |> select(-iter)", 1e-5, True) for py, r in AFT),
    *(Case(f"bp.augment({py}, spells)", f"added(augment({r}, spells))", 1e-3, True) for py, r in AFT),
    *(
        case
        for py, r in CURVES
        for verb in ("tidy", "glance")
        for case in (
            Case(f"bp.{verb}({py}, conf_type='log', conf_level=0.9)", f"{verb}(survfit({r}, conf.int = 0.9))"),
            Case(f"bp.{verb}({py})", f"{verb}(survfit({r}, conf.type = 'log-log'))"),
        )
    ),
    Case(f"bp.glance({COX[4][0]})", f"glance({COX[4][1]}) |> {NOT_HELD} |> select(-ends_with('wald'), -concordance)", 1e-6, True),
    Case(f"bp.tidy({HAZARD.format('')})", f"with({SURVFIT.format(2)}, tibble(time, n.risk, n.event, n.censor, estimate = cumhaz, std.error = std.chaz))", only_r_columns=True),
    Case(f"bp.tidy({HAZARD.format('nelson_aalen_smoothing=False')})", f"with({SURVFIT.format(1)}, tibble(time, estimate = cumhaz))", only_r_columns=True),
    Case(f"bp.glance({HAZARD.format('')})", f"glance({SURVFIT.format(2)}) |> select(records:events, nobs)"),
    Case("bp.glance(lib.logrank.multivariate_logrank_test(spells.time, spells.a, spells.won))", "glance(survdiff(Surv(time, won) ~ a, spells))"),
]  # fmt: skip
