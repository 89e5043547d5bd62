from tests.foreign import optional as lib
from tests.foreign.examples import Example, sample
from tests.foreign.examples.scipy import decay


def curve(frame, **options):
    model = lib.lmfit.Model(decay, nan_policy="omit")
    return model.fit(frame["cost"].to_numpy(), x=frame["x"].to_numpy(), top=1, rate=0.1, **options)


def minimum(frame):
    def residuals(p):
        return (decay(frame["x"], p["top"].value, p["rate"].value) - frame["cost"]).to_numpy()

    return lib.lmfit.minimize(residuals, lib.lmfit.create_params(top=1, rate=0.1))


def gappy_response():
    frame = sample()
    return frame.assign(cost=frame["cost"].where(frame["gappy"].notna()))


EXAMPLES = [
    Example("ModelResult", curve, data=gappy_response),
    Example("MinimizerResult", minimum),
]
