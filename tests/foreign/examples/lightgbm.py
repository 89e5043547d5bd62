from tests.foreign import optional as lib
from tests.foreign.examples import Example

SMALL = {"n_estimators": 3, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}
FEATURES = ["x", "b", "gappy"]


def booster(frame):
    data = lib.lightgbm.Dataset(frame[FEATURES], frame["y"])
    return lib.lightgbm.train({"verbose": -1, "num_threads": 1}, data, 3)


EXAMPLES = [
    Example("LGBMRegressor", lambda d: lib.lightgbm.LGBMRegressor(**SMALL).fit(d[FEATURES], d["y"])),
    Example("LGBMClassifier", lambda d: lib.lightgbm.LGBMClassifier(**SMALL).fit(d[FEATURES], d["a"])),
    Example("LGBMRanker", lambda d: lib.lightgbm.LGBMRanker(**SMALL).fit(d[FEATURES], d["k"], group=[60, 60])),
    Example("Booster", booster),
]  # fmt: skip
