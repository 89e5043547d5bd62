from functools import partial

from tests.foreign import optional as lib
from tests.foreign.examples import Example, sample


def regression(name, frame):
    complete = frame.dropna().reset_index(drop=True)
    return getattr(lib.lifelines, name)().fit(complete, "cost", "won", formula="x + a + gappy")


def time_varying(frame):
    fitter, complete = lib.lifelines.CoxTimeVaryingFitter(), frame.dropna().reset_index(drop=True)
    return fitter.fit(complete, "won", "start", "cost", formula="x + a + gappy")


EXAMPLES = [
    *(
        Example(name, partial(regression, name))
        for name in [
            "CoxPHFitter",
            "WeibullAFTFitter",
            "LogNormalAFTFitter",
            "LogLogisticAFTFitter",
        ]
    ),
    Example("CoxTimeVaryingFitter", time_varying, data=lambda: sample().assign(start=0.1)),
    Example("NelsonAalenFitter", lambda d: lib.lifelines.NelsonAalenFitter().fit(d.cost, d.won)),
    Example("KaplanMeierFitter", lambda d: lib.lifelines.KaplanMeierFitter().fit(d.cost, d.won)),
    Example("StatisticalResult", lambda d: lib.logrank.logrank_test(d.cost, d.z)),
]
