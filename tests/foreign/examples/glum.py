from tests.foreign import optional as lib
from tests.foreign.examples import Example


def fit(name, frame, **settings):
    model, complete = getattr(lib.glum, name)(family="poisson", **settings), frame.dropna()
    return model.fit(complete[["x", "b", "gappy"]], complete["count"])


EXAMPLES = [
    Example("GeneralizedLinearRegressor", lambda d: fit("GeneralizedLinearRegressor", d, drop_first=True)),
    Example("GeneralizedLinearRegressorCV", lambda d: fit("GeneralizedLinearRegressorCV", d, n_alphas=3, cv=2)),
]  # fmt: skip
