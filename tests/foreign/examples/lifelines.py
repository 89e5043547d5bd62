from functools import partial

from tests.foreign import optional as lib
from tests.foreign.examples import Example


def regression(name, frame):
    complete = frame.dropna().reset_index(drop=True)
    return getattr(lib.lifelines, name)().fit(complete, "cost", "won", formula="x + a + gappy")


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
    Example("KaplanMeierFitter", lambda d: lib.lifelines.KaplanMeierFitter().fit(d.cost, d.won)),
    Example("StatisticalResult", lambda d: lib.logrank.logrank_test(d.cost, d.z)),
]
