"""The Shapiro-Wilk test."""

import numpy as np
import scipy

from broompy.classical.grouped import groupable
from broompy.classical.result import HypothesisTest
from broompy.classical.samples import centred, check_size
from broompy.classical.variables import TestInput, formula_call, variable
from broompy.frames.typing import ColumnLike, FrameLike

MOST_VALUES = 5000


@groupable
def shapiro_test(
    x: TestInput, data: str | FrameLike | None = None, *, subset: str | ColumnLike | None = None
) -> HypothesisTest:
    """Test whether 3 to 5,000 values are normally distributed: R's `shapiro.test`.

    Pass one column of values, or a formula `~ x` with a table or a groupby, as for `t_test`.

    Examples
    --------
    >>> from broompy import datasets
    >>> shapiro_test(datasets.mtcars()["mpg"]).tidy()
       statistic   p.value                       method
    0   0.947565  0.122881  Shapiro-Wilk normality test
    """
    call = formula_call(x, None, data, subset)
    sample = call.shaped("`~ x`", 1)[0] if call else variable(x, "x")
    name, values = sample.name, sample.numbers()
    values = values[~np.isnan(values)]
    check_size(values, name, 3)
    if len(values) > MOST_VALUES:
        raise ValueError(
            f"`{name}` has {len(values):,} values, and the test's p-value is known only up to "
            f"{MOST_VALUES:,}. Test a random sample, or look at a Q-Q plot."
        )
    _, norm, deviations = centred(values, name)
    if (values == values[0]).all():
        raise ValueError(f"`{name}` is constant, so it has no shape to test.")
    # SciPy takes a tiny range for none.
    w, p_value = scipy.stats.shapiro(deviations / norm)
    return HypothesisTest("Shapiro-Wilk normality test", name, p_value, float(w), "W")
