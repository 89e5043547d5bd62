from functools import partial

import numpy as np

from tests.foreign import optional as lib
from tests.foreign.examples import Example, sample


def panel():
    """Ten firms over twelve years, not sorted by firm."""
    frame = sample()
    position = np.arange(len(frame))
    return frame.assign(firm=position % 10, year=position // 10).set_index(["firm", "year"])


def fit(model, formula, frame):
    return getattr(lib.linearmodels, model).from_formula(formula, frame).fit()


def absorb(frame):
    effects = frame[["g"]].astype("category")
    return lib.absorbing.AbsorbingLS(frame["y"], frame[["x", "gappy"]], absorb=effects).fit()


EXAMPLES = [
    *(
        Example(name, partial(fit, model, f"y ~ x + gappy {more}"), model, panel)
        for name, model, more in [
            ("PanelResults", "PooledOLS", "+ 1"),
            ("PanelResults", "BetweenOLS", "+ 1"),
            ("PanelResults", "FirstDifferenceOLS", ""),
            ("PanelEffectsResults", "PanelOLS", "+ EntityEffects"),
            ("RandomEffectsResults", "RandomEffects", "+ 1"),
            ("FamaMacBethResults", "FamaMacBeth", "+ 1"),
        ]
    ),
    Example("OLSResults", partial(fit, "IV2SLS", "y ~ 1 + x + gappy")),
    Example("IVResults", partial(fit, "IV2SLS", "y ~ 1 + gappy + [cost ~ x + z]")),
    Example("IVGMMResults", partial(fit, "IVGMM", "y ~ 1 + gappy + [cost ~ x + z]")),
    Example("AbsorbingLSResults", absorb),
]
