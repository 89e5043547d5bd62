"""Metrics against scikit-learn, Polars, polars-ds and yardstick."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import polars_ds as pds
import pyarrow as pa
from sklearn import metrics as sk

from broompy import metrics
from tests.benchmarks.harness import InR, Job

SIZES = [300, 30_000, 3_000_000]
# Writing a larger frame for R takes longer than all the timing, and R is never close there.
MOST_ROWS_IN_R = 30_000
T, E, Y, P, S = map(pl.col, ["t", "e", "y", "p", "s"])
ERROR = T - E
TP = (Y * P).sum()

# Each metric's columns, then scikit-learn's function and the expressions for Polars.
PEERS = {
    "rmse": ("te", sk.root_mean_squared_error, (ERROR**2).mean().sqrt()),
    "mse": ("te", sk.mean_squared_error, (ERROR**2).mean(), pds.query_l2("t", "e")),
    "mae": ("te", sk.mean_absolute_error, ERROR.abs().mean(), pds.query_l1("t", "e")),
    "mape": ("te", sk.mean_absolute_percentage_error, (ERROR / T).abs().mean()),
    "rsq": ("te", None, pl.corr("t", "e") ** 2),
    "rsq_trad": ("te", sk.r2_score, pds.query_r2("t", "e")),
    "mase": ("te", None, ERROR.abs().mean() / T.diff().abs().mean()),
    "huber_loss": ("te", None, pds.query_hubor_loss("t", "e", 1.0)),
    "poisson_log_loss": ("ce", sk.mean_poisson_deviance),
    "accuracy": ("yp", sk.accuracy_score, (Y == P).mean()),
    "bal_accuracy": ("yp", sk.balanced_accuracy_score),
    "kap": ("yp", sk.cohen_kappa_score),
    "mcc": ("yp", sk.matthews_corrcoef, pds.query_mcc("y", "p")),
    "precision": ("yp", sk.precision_score, TP / P.sum()),
    "recall": ("yp", sk.recall_score, TP / Y.sum()),
    "f_meas": ("yp", sk.f1_score, 2 * TP / (Y.sum() + P.sum())),
    "conf_mat": ("yp", sk.confusion_matrix),
    "mn_log_loss": ("ys", sk.log_loss, pds.query_log_loss("y", "s")),
    "brier_class": ("ys", sk.brier_score_loss, ((Y - S) ** 2).mean()),
    "roc_auc": ("ys", sk.roc_auc_score, pds.query_roc_auc("y", "s")),
    "average_precision": ("ys", sk.average_precision_score, pds.query_binary_metrics("y", "s")),
    "roc_curve": (
        "ys",
        functools.partial(sk.roc_curve, drop_intermediate=False),
        pds.query_tpr_fpr("y", "s"),
    ),
    "pr_curve": ("ys", sk.precision_recall_curve),
    **dict.fromkeys(["rmse_relative", "msd", "mpe", "smape", "ccc", "rpd", "rpiq"], ("te", None)),
    **dict.fromkeys(["huber_loss_pseudo", "iic", "gini_coef"], ("te", None)),
    **dict.fromkeys(
        ["sens", "spec", "ppv", "npv", "j_index", "detection_prevalence"], ("yp", None)
    ),
    **dict.fromkeys(["fall_out", "miss_rate", "markedness", "roc_dist", "sedi"], ("yp", None)),
    **dict.fromkeys(["pr_auc", "gain_capture", "classification_cost"], ("ys", None)),
    **dict.fromkeys(["ranked_prob_score", "gain_curve", "lift_curve"], ("ys", None)),
}
NEWER_THAN_R = {"mse", "rmse_relative", "gini_coef", "ranked_prob_score", "fall_out", "miss_rate", "markedness", "roc_dist", "sedi"}  # fmt: skip


@functools.lru_cache(maxsize=1)
def outcomes(rows):
    """A number `t`, a count `c` and a class `y`, with their estimates `e`, `p` and score `s`."""
    random = np.random.default_rng(0)
    e, s = random.uniform(1, 9, rows), random.random(rows)
    columns = {
        "t": e + random.normal(size=rows),
        "c": random.poisson(e),
        "e": e,
        "y": (random.random(rows) < s).astype(int),
        "p": (s > 0.5).astype(int),
        "s": s,
        "w": random.random(rows),
        "g": random.integers(max(rows // 100, 3), size=rows),
        "fold": random.integers(10, size=rows),
    }
    return pd.DataFrame(columns)


def as_text(frame):
    return frame.assign(**{name: np.array(["no", "yes"])[frame[name]] for name in "yp"})


def in_r(code, frame):
    return {"yardstick": InR(code, as_text(frame))} if len(frame) <= MOST_ROWS_IN_R else {}


def polars_peers(name, frame, by=None):
    table = pl.from_pandas(frame)

    def run(expression):
        return table.group_by(by).agg(expression) if by else table.select(expression)

    expressions = PEERS[name][2:]
    labels = ["Polars", "polars-ds"] if name in BY_HAND else ["polars-ds"]
    return {label: functools.partial(run, e) for label, e in zip(labels, expressions, strict=False)}


BY_HAND = {"rmse", "mse", "mae", "mape", "rsq", "mase", "accuracy", "precision", "recall", "f_meas", "brier_class"}  # fmt: skip


def call(name, data, **options):
    return functools.partial(getattr(metrics, name), data, *PEERS[name][0], **options)


def sklearn_peer(name, frame, **options):
    columns, function = PEERS[name][:2]
    values = [frame[column] for column in columns]
    return {"scikit-learn": functools.partial(function, *values, **options)} if function else {}


def grouped(name, frame, by):
    return lambda: getattr(metrics, name)(frame.groupby(by), *PEERS[name][0])


def jobs():
    frame = outcomes(1_000_000)
    yield Job("rmse, 1,000,000 rows", call("rmse", frame), sklearn_peer("rmse", frame))
    yield Job("f_meas, 1,000,000 rows", call("f_meas", frame), sklearn_peer("f_meas", frame), 10)
    yield Job("roc_auc, 1,000,000 rows", call("roc_auc", frame), polars_peers("roc_auc", frame))
    peers = polars_peers("rmse", frame, "g")
    yield Job("rmse, 1,000,000 rows in 10,000 groups", grouped("rmse", frame, "g"), peers, 1)


def wide_jobs():
    for rows in SIZES:
        for family in (each_metric, each_input, in_groups, many_classes):
            for name, ours, peers in family(outcomes(rows)):
                yield Job(f"{name}, {rows:,} rows", ours, peers)


def each_metric(frame):
    for name, (columns, *_) in PEERS.items():
        peers = sklearn_peer(name, frame) | polars_peers(name, frame)
        if not peers and name not in NEWER_THAN_R:
            peers = in_r(f"{name}(d, {', '.join(columns)})", frame)
        yield f"metric {name}", call(name, frame), peers
    usual = metrics.metric_set(metrics.precision, metrics.recall, metrics.f_meas, metrics.roc_auc, metrics.average_precision)  # fmt: skip
    peers = polars_peers("average_precision", frame)
    yield "metric set of five", lambda: usual(frame, "y", "s", estimate="p"), peers
    fair = metrics.equalized_odds("fold")
    peers = in_r("equalized_odds(fold)(d, y, estimate = p)", frame)
    yield "metric equalized_odds", lambda: fair(frame, "y", "p"), peers


def each_input(frame):
    text = as_text(frame)
    gappy = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.1)
    for name in ["rmse", "f_meas", "roc_auc"]:
        library = sklearn_peer(name, frame)
        both = library | polars_peers(name, frame)
        vector = functools.partial(
            getattr(metrics, f"{name}_vec"), *(frame[c] for c in PEERS[name][0])
        )
        yield f"input of values to {name}_vec", vector, both
        nullable = frame.convert_dtypes()
        yield f"input nullable to {name}", call(name, nullable), sklearn_peer(name, nullable)
        yield f"input Arrow to {name}", call(name, pa.table(frame)), both
        yield f"input Polars to {name}", call(name, pl.from_pandas(frame)), both
        peers = sklearn_peer(name, frame, sample_weight=frame["w"])
        yield f"input weighted to {name}", call(name, frame, case_weights="w"), peers

        def after_dropping(name=name):
            return sklearn_peer(name, gappy[list(PEERS[name][0])].dropna())["scikit-learn"]()

        yield f"input 20% missing to {name}", call(name, gappy), {"scikit-learn": after_dropping}
    for kind, data in [
        ("text", text),
        ("categorical", text.astype({"y": "category", "p": "category"})),
    ]:
        yield f"input {kind} to accuracy", call("accuracy", data), sklearn_peer("accuracy", data)
    data = pl.from_pandas(text)
    yield "input Polars text to accuracy", call("accuracy", data), polars_peers("accuracy", text)


def in_groups(frame):
    for name in ["rmse", "rsq", "f_meas", "roc_auc"]:
        yield f"groups of 100: {name}", grouped(name, frame, "g"), polars_peers(name, frame, "g")
    yield "groups, ten: rmse", grouped("rmse", frame, "fold"), polars_peers("rmse", frame, "fold")
    named = frame.assign(g=frame["g"].astype(str))
    yield "groups by text: rmse", grouped("rmse", named, "g"), polars_peers("rmse", named, "g")
    keys = ["g", "y"]
    yield (
        "groups by two keys: rmse",
        grouped("rmse", frame, keys),
        polars_peers("rmse", frame, keys),
    )


def many_classes(frame, classes=100):
    random = np.random.default_rng(2)
    truth = random.permutation(len(frame)) % classes
    estimate = np.where(frame["y"], truth, random.integers(classes, size=len(frame)))
    peers = {
        "f_meas": functools.partial(sk.f1_score, average="macro"),
        "conf_mat": sk.confusion_matrix,
    }
    for name, peer in peers.items():
        ours = functools.partial(getattr(metrics, name), truth, estimate)
        yield (
            f"100 classes: {name}",
            ours,
            {"scikit-learn": functools.partial(peer, truth, estimate)},
        )
    # At the largest size the probabilities alone would take 2.4 GB.
    if len(frame) <= 300_000:
        chances = random.dirichlet(np.ones(classes), len(frame))
        one_against_rest = functools.partial(sk.roc_auc_score, multi_class="ovr")
        peers = {
            "mn_log_loss": sk.log_loss,
            "brier_class": sk.brier_score_loss,
            "roc_aunu": one_against_rest,
        }
        for name, peer in peers.items():
            ours = functools.partial(getattr(metrics, name), truth, chances)
            yield (
                f"100 classes: {name}",
                ours,
                {"scikit-learn": functools.partial(peer, truth, chances)},
            )
