"""`.fitted` is scored as the level that was modelled, or refused."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from broompy import glm, metrics
from broompy.frames.tables import with_modelled


def scored(labels, modelled, marks=None, slope=2.0):
    """`.fitted` and its copy `p` are the true chance that `y` is `labels[modelled]`."""
    random = np.random.RandomState(0)
    chance = 1 / (1 + np.exp(-slope * random.normal(size=200) - random.normal(size=200) / 99))
    y = np.where(random.rand(200) < chance, labels[modelled], labels[1 - modelled])
    frame = pd.DataFrame({"y": y, ".fitted": chance, "p": chance, "g": np.arange(200) % 2})
    return with_modelled(frame, marks or {})


CALLS = [
    lambda d, p, **o: metrics.roc_auc(d, "y", p, **o),
    lambda d, p, **o: metrics.mn_log_loss(d.groupby("g"), "y", p, **o),
    lambda d, p, **o: metrics.brier_class(d["y"], d[p], **o),
    lambda d, p, **o: metrics.pr_curve(d, "y", p, **o),
    lambda d, p, **o: metrics.metric_set(metrics.detection_prevalence, metrics.pr_auc)(d, "y", p, estimate="y", **o),
]  # fmt: skip
WITHOUT_MARKS = [
    lambda d, p, **o: metrics.roc_auc(pa.table(d), "y", p, **o),
    lambda d, p, **o: metrics.mn_log_loss(ds.dataset(pa.table(d)), "y", p, **o),
]
CODINGS = [["female", "male"], [0, 1], [False, True]]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("labels", CODINGS)
@pytest.mark.parametrize("modelled", [0, 1])
def test_the_mark_settles_it_however_weak_the_model(call, labels, modelled):
    event = labels[modelled]
    data = scored(labels, modelled, {"y": str(event).upper() if event in (0, 1) else event}, 0)
    assert call(data, ".fitted").equals(call(data, "p", event=event))
    with pytest.raises(ValueError, match=f"Pass `event={event!r}`"):
        call(data, ".fitted", event=labels[1 - modelled])


@pytest.mark.parametrize("call", CALLS + WITHOUT_MARKS)
@pytest.mark.parametrize("labels", CODINGS)
@pytest.mark.parametrize("marks", [None, {"other": "1"}, {"y": "since recoded"}])
def test_without_the_mark_the_rows_must_bear_out_the_second_level(call, labels, marks):
    data = scored(labels, 1, marks)
    assert call(data, ".fitted").equals(call(data, "p", event=labels[1]))
    data = scored(labels, 0, marks)
    with pytest.raises(ValueError, match=f"unclear which class.*`event={labels[0]!r}`"):
        call(data, ".fitted")
    assert call(data, ".fitted", event=labels[0]).equals(call(data, "p", event=labels[0]))


def test_a_weak_unmarked_model_is_believed_only_of_zeros_and_ones():
    assert len(metrics.roc_auc(scored([0, 1], 1, slope=0.2), "y", ".fitted")) == 1
    for data in (scored(["a", "b"], 1, slope=0.2), scored([0, 1], 1, {"z": "1"}, slope=0.2)):
        with pytest.raises(ValueError, match="unclear which class"):
            metrics.roc_auc(data, "y", ".fitted")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("share", "rows"), [(0.5, slice(200)), (0.2, slice(200, None))])
def test_a_useless_reversed_model_that_lost_its_mark_is_refused(seed, share, rows):
    random = np.random.RandomState(seed)
    data = pd.DataFrame({"y": (random.rand(400) < share) * 1, "x": random.rand(400)})
    fit = glm("I(y == 0) ~ x", data[:200], family="binomial")
    table = with_modelled(fit.augment(newdata=data[rows], type_predict="response"), {})
    with pytest.raises(ValueError, match="unclear which class"):
        metrics.brier_class(table, "y", ".fitted")


def test_stacked_models_of_opposite_levels_are_refused():
    models = [scored("ab", i, {"y": "ab"[i]}).assign(g=g) for g, i in enumerate([1, 1, 1, 0])]
    with pytest.raises(ValueError, match="unclear which class"):
        metrics.roc_auc(pd.concat(models).groupby("g"), "y", ".fitted")
