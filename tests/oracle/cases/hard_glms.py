"""Random GLMs whose profile leaves the link's range on the way, or whose start is poor."""

from tests.oracle import Case
from tests.oracle.random_glms import random_glm

AWKWARD_PROFILES = [46, 98, 104, 139, 184]
POOR_STARTS = [24, 34, 67, 68, 70, 99, 109, 158, 171, 193, 257, 261, 268, 2051]
MODELS = {seed: random_glm(seed) for seed in AWKWARD_PROFILES + POOR_STARTS}
DATA = {f"d{seed}": model.data.copy for seed, model in MODELS.items()}


def case(seed):
    """R gets the true coefficients as its start, since it is lost from a poor one."""
    model, name = MODELS[seed], f"d{seed}"
    options = f"family={model.family!r}, link={model.link!r}, start={model.start}"
    ours = f"bp.glm({model.formula!r}, {name}, {options}"
    if seed in AWKWARD_PROFILES:
        theirs = model.r_call(name, model.start)
        return Case(f"{ours}).tidy(conf_int=True)", f"tidy({theirs}, conf.int = TRUE)", 1e-6)
    theirs = model.r_call(name, model.truth, 200).removesuffix(")")
    return Case(
        f"{ours}, epsilon=1e-14, maxit=60).tidy()", f"tidy({theirs}, epsilon = 1e-14))", 1e-5
    )


CASES = [case(seed) for seed in MODELS]
