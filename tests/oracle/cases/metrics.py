import numpy as np
import pandas as pd

from tests.oracle import Case

CLASSES = ["lo", "mid", "hi"]


def scored(rows=45):
    """Predictions of every kind, with ties, missing values and zero weights."""
    random = np.random.RandomState(4)
    count = random.poisson(6, rows) + 1.0
    chances = random.dirichlet([2, 2, 2], rows).round(1)
    grade = np.array([random.choice(3, p=row / row.sum()) for row in chances])
    yes = random.rand(rows).round(1)
    columns = {
        "count": np.where(np.arange(rows) == 7, np.nan, count),
        "guess": (count * random.uniform(0.6, 1.4, rows)).round(1),
        "flat": 2.1,
        "won": pd.Categorical.from_codes((random.rand(rows) > yes).astype(int), ["yes", "no"]),
        "called": pd.Categorical.from_codes((yes < 0.5).astype(int), ["yes", "no"]),
        "chance": np.where(np.arange(rows) == 3, np.nan, yes),
        "grade": pd.Categorical.from_codes(grade, CLASSES),
        "graded": pd.Categorical.from_codes(chances.argmax(axis=1), CLASSES),
        "never_hi": pd.Categorical.from_codes(chances[:, :2].argmax(axis=1), CLASSES),
        **dict(zip(CLASSES, chances.T, strict=True)),
        "w": random.randint(0, 5, rows) / 2,
        "g": np.arange(rows) % 2,
        "site": random.choice(["u", "v", None], rows),
    }
    return pd.DataFrame(columns)


def costs():
    return pd.DataFrame({"truth": ["lo", "hi"], "estimate": ["hi", "mid"], "cost": [3.0, 0.5]})


DATA = {"scored": scored, "few": lambda: scored().head(14), "costs": costs}


def case(metric, columns, data="scored", by=None, /, **options):
    def in_r(name, value):
        if isinstance(value, bool):
            return str(value).upper()
        return value if name == "case_weights" else repr(value)

    ours = [f"{data}.groupby({by!r})" if by else data, *map(repr, columns.split())]
    theirs = [f"group_by({data}, {by})" if by else data, *columns.split()]
    ours += [f"{name}={value!r}" for name, value in options.items()]
    theirs += [f"{name} = {in_r(name, value)}" for name, value in options.items()]
    return Case(f"metrics.{metric}({', '.join(ours)})", f"{metric}({', '.join(theirs)})")


def plain_and_grouped(metric, columns, data="scored"):
    return [case(metric, columns, data), case(metric, columns, data, "g", case_weights="w")]


NUMERIC = "rmse rsq rsq_trad mae mape mpe smape mase msd ccc rpd rpiq huber_loss huber_loss_pseudo iic poisson_log_loss"
AVERAGED = "sens sensitivity spec specificity precision recall f_meas ppv npv j_index bal_accuracy detection_prevalence"
AREAS = "roc_auc pr_auc average_precision gain_capture"
CURVES = "roc_curve pr_curve gain_curve lift_curve"
TWO, THREE = "won chance", "grade lo mid hi"

CASES = [
    *(c for m in NUMERIC.split() for c in plain_and_grouped(m, "count guess")),
    *(case(m, "flat guess") for m in ["rsq", "rsq_trad", "ccc", "rpd", "iic"]),
    *(case(m, "count flat") for m in ["rsq", "ccc"]),
    *(case(m, "w guess") for m in ["mape", "mpe", "smape"]),
    case("rmse", "count guess", "scored", "g", na_rm=False),
    case("mase", "count guess", "scored", "g", m=3),
    case("mase", "count guess", mae_train=2.5),
    case("ccc", "count guess", bias=True, case_weights="w"),
    case("rpiq", "count guess", "scored", "g"),
    case("huber_loss", "count guess", delta=0.3),
    case("huber_loss_pseudo", "count guess", delta=3),
    *(c for m in f"{AVERAGED} accuracy kap mcc".split() for columns in ["won called", "grade graded"] for c in plain_and_grouped(m, columns)),
    *(case(m, "won called", event_level="second") for m in AVERAGED.split()),
    *(case(m, columns, estimator=e) for m in AVERAGED.split() for columns, e in [("grade never_hi", "macro"), ("never_hi grade", "macro_weighted"), ("grade never_hi", "micro")]),
    case("f_meas", "won called", beta=2),
    case("ppv", "won called", prevalence=0.1),
    case("npv", "grade graded", prevalence=0.1),
    case("kap", "grade graded", weighting="linear"),
    case("kap", "grade graded", "scored", "g", weighting="quadratic", case_weights="w"),
    *(c for m in f"{AREAS} mn_log_loss classification_cost".split() for columns in [TWO, THREE] for c in plain_and_grouped(m, columns)),
    *(case(m, TWO, event_level="second") for m in f"{AREAS} mn_log_loss classification_cost".split()),
    *(case(m, THREE, estimator="macro_weighted") for m in AREAS.split()),
    *(case(m, THREE, "scored", "g") for m in ["roc_auc", "roc_aunu", "roc_aunp", "brier_class"]),
    *(case(m, "never_hi lo mid hi") for m in ["roc_auc", "roc_aunu", "roc_aunp", "pr_auc"]),
    case("brier_class", TWO),
    case("mn_log_loss", THREE, sum=True, case_weights="w"),
    case("roc_auc", TWO, "scored", "g", na_rm=False),
    *(c for m in CURVES.split() for c in plain_and_grouped(m, TWO, "few")),
    *(case(m, THREE, "few") for m in CURVES.split()),
    case("pr_curve", THREE, "few", "g"),
    *(Case(f"metrics.{m}(pd.crosstab(scored.{e}, scored.{t}))", f"{m}(table(scored${e}, scored${t}))") for m in f"{AVERAGED} accuracy kap mcc".split() for t, e in [("won", "called"), ("grade", "graded")]),
    *(Case(f"metrics.{m}(np.array([[227, 50], [31, 192]]))", f"{m}(matrix(c(227, 31, 50, 192), 2))") for m in ["accuracy", "kap", "mcc", "sens", "ppv", "f_meas"]),
    Case("metrics.spec([[227, 50], [31, 192]], event_level='second')", "spec(matrix(c(227, 31, 50, 192), 2), event_level = 'second')"),
    Case("metrics.kap(pd.crosstab(scored.never_hi, scored.grade), weighting='linear')", "kap(table(scored$never_hi, scored$grade), weighting = 'linear')"),
    Case("metrics.conf_mat(pd.crosstab(scored.called, scored.won)).summary()", "summary(conf_mat(table(scored$called, scored$won)))"),
    Case("metrics.conf_mat(pd.crosstab(scored.graded, scored.grade)).tidy()", "tidy(conf_mat(table(scored$graded, scored$grade)))"),
    case("metrics", "count guess"),
    case("metrics", "grade graded lo mid hi", "scored", "g"),
    Case("metrics.classification_cost(scored, 'grade', ['lo', 'mid', 'hi'], costs=costs)", "classification_cost(scored, grade, lo:hi, costs = costs)"),
    Case("bp.tidy(metrics.conf_mat(scored, 'grade', 'graded', case_weights='w'))", "tidy(conf_mat(scored, grade, graded, case_weights = w))"),
    Case("metrics.conf_mat(scored, 'grade', 'graded').summary(estimator='micro')", "summary(conf_mat(scored, grade, graded), estimator = 'micro')"),
    Case("metrics.conf_mat(scored, 'won', 'called').summary(prevalence=0.2, beta=2, event='no')", "summary(conf_mat(scored, won, called), prevalence = 0.2, beta = 2, event_level = 'second')"),
    Case(
        "metrics.metric_set(metrics.roc_auc, metrics.accuracy, metrics.sens)(scored.groupby('g'), 'grade', ['lo', 'mid', 'hi'], estimate='graded', estimator='micro')",
        "metric_set(roc_auc, accuracy, sens)(group_by(scored, g), grade, lo:hi, estimate = graded, estimator = 'micro')",
    ),
    Case(
        "metrics.metric_set(metrics.metric_tweak('f2', metrics.f_meas, beta=2), metrics.f_meas, metrics.equal_opportunity('site'))(scored, 'won', estimate='called')",
        "{f2 <- metric_tweak('f2', f_meas, beta = 2); fair <- equal_opportunity(site); metric_set(f2, f_meas, fair)(scored, won, estimate = called)}",
    ),
    *(
        Case(f"metrics.{m}('site')({ours}, '{truth}', estimate='{estimate}')", f"{m}(site)({theirs}, {truth}, estimate = {estimate})")
        for m in ["demographic_parity", "equal_opportunity", "equalized_odds"]
        for ours, theirs, truth, estimate in [("scored", "scored", "grade", "graded"), ("scored.groupby('g')", "group_by(scored, g)", "won", "called")]
    ),
]  # fmt: skip
