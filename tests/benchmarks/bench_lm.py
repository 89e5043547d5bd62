import numpy as np
import pandas as pd
import polars as pl
import polars_ds as pds
import pyarrow as pa
import pyfixest
import statsmodels.formula.api as smf

import broompy as bp
from tests.benchmarks.frames import SIZES, formula_for, regression_frame, with_dummies, with_gaps
from tests.benchmarks.harness import InR, Job


def three_verbs(fit):
    return fit.tidy(), fit.glance(), fit.augment()


def statsmodels_tidy(fit):
    return pd.DataFrame(
        {
            "estimate": fit.params,
            "std.error": fit.bse,
            "statistic": fit.tvalues,
            "p.value": fit.pvalues,
        }
    )


def statsmodels_tables(formula, frame):
    """The same three tables, with `.sigma` in closed form rather than by refitting."""
    fit = smf.ols(formula, frame).fit()
    names = [
        "rsquared",
        "rsquared_adj",
        "scale",
        "fvalue",
        "f_pvalue",
        "df_model",
        "llf",
        "aic",
        "bic",
        "ssr",
        "df_resid",
        "nobs",
    ]
    influence = fit.get_influence()
    hat, standardised = influence.hat_matrix_diag, influence.resid_studentized_internal
    added = {
        ".fitted": fit.fittedvalues,
        ".resid": fit.resid,
        ".hat": hat,
        ".sigma": np.sqrt((fit.ssr - fit.resid**2 / (1 - hat)) / (fit.df_resid - 1)),
        ".cooksd": standardised**2 * hat / (1 - hat) / len(fit.params),
        ".std.resid": standardised,
    }
    glanced = pd.DataFrame({name: [getattr(fit, name)] for name in names})
    return statsmodels_tidy(fit), glanced, frame.join(pd.DataFrame(added))


def polars_report(frame):
    """polars-ds gets its dummies made, and its incomplete rows dropped, beforehand."""
    predictors = with_dummies(frame := frame.dropna())
    table = pl.from_pandas(predictors.assign(y=frame.y))
    return lambda: table.select(pds.lin_reg_report(*predictors, target="y", add_bias=True))


def all_verbs_job(name, frame, floor):
    formula = formula_for(frame)
    peers = {"statsmodels": lambda: statsmodels_tables(formula, frame)}
    return Job(
        f"lm and three verbs, {name}", lambda: three_verbs(bp.lm(formula, frame)), peers, floor
    )


def jobs():
    for rows, floor in [(300, 5), (1_000_000, 8)]:
        frame = regression_frame(rows)
        yield all_verbs_job(f"{rows:,} rows", frame, floor)
        yield all_verbs_job(f"{rows:,} rows, text factor", frame.astype({"g": str}), floor)
        yield all_verbs_job(f"{rows:,} rows, 5% missing", with_gaps(frame, 0.05), floor)
    formula = formula_for(frame)
    yield Job(
        "lm and tidy, 1,000,000 rows",
        lambda: bp.lm(formula, frame).tidy(),
        {"polars-ds": polars_report(frame)},
        1,
    )
    yield years_job(1_000_000)
    yield wide_factor_job(1_000_000, 2_000)


def years_job(rows):
    """polars-ds gets the square and the product made beforehand."""
    random = np.random.default_rng(0)
    year, age = 1.0 * random.integers(1990, 2025, rows), random.uniform(18, 80, rows)
    y = 0.1 * year + 0.002 * (year - 2000) ** 2 + 0.03 * age + random.normal(size=rows)
    frame = pd.DataFrame({"year": year, "age": age, "y": y})
    coded = pd.DataFrame({"x0": year, "x1": year**2, "x2": age, "x3": age * year, "y": y})
    return Job(
        f"lm and tidy, a quadratic in years, {rows:,} rows",
        lambda: bp.lm("y ~ year + I(year^2) + age * year", frame).tidy(),
        {"polars-ds": polars_report(coded)},
        1.2,
    )


def wide_factor_job(rows, levels):
    """pyfixest absorbs the factor, and so gives no estimates for its levels."""
    frame = regression_frame(rows, numeric=3, levels=levels)
    return Job(
        f"lm and tidy, {levels:,} levels, {rows:,} rows",
        lambda: bp.lm(formula_for(frame), frame).tidy(),
        {"pyfixest": lambda: pyfixest.feols("y ~ x0 + x1 + x2 | g", frame, vcov="iid").tidy()},
        1.5,
    )


def tidy_job(name, data, formula, peers, **options):
    return Job(f"lm and tidy, {name}", lambda: bp.lm(formula, data, **options).tidy(), peers)


def formula_peers(formula, frame):
    peers = {"statsmodels": lambda: statsmodels_tidy(smf.ols(formula, frame).fit())}
    return peers | {"pyfixest": lambda: pyfixest.feols(formula, frame, vcov="iid").tidy()}


def wide_jobs():
    for rows in SIZES:
        yield from inputs_and_shapes(rows)
    wide, many = (
        regression_frame(30_000, numeric=500, levels=0),
        regression_frame(300_000, numeric=3, levels=500),
    )
    for name, frame in [("30,000 rows by 500 columns", wide), ("300,000 rows, 500 levels", many)]:
        yield tidy_job(name, frame, formula_for(frame), {"polars-ds": polars_report(frame)})


def inputs_and_shapes(rows):
    frame, size = regression_frame(rows), f"{rows:,} rows"
    formula, polars_ds = formula_for(frame), {"polars-ds": polars_report(frame)}
    yield all_verbs_job(size, frame, 2)
    yield tidy_job(size, frame, formula, polars_ds)
    yield tidy_job(f"{size}, nullable", frame.convert_dtypes(), formula, polars_ds)
    yield tidy_job(f"{size}, text", frame.astype({"g": str}), formula, polars_ds)
    yield tidy_job(f"{size}, Arrow", pa.table(frame), formula, polars_ds)
    yield tidy_job(f"{size}, Polars", pl.from_pandas(frame), formula, polars_ds)
    weighted, gappy, collinear = (
        frame.assign(w=frame.x0**2),
        with_gaps(frame, 0.2),
        frame.assign(x1=frame.x0 + 1e-5 * frame.x1),
    )
    yield tidy_job(
        f"{size}, weights",
        weighted,
        formula,
        {
            "pyfixest": lambda: pyfixest.feols(formula, weighted, vcov="iid", weights="w").tidy(),
            "statsmodels": lambda: statsmodels_tidy(
                smf.wls(formula, weighted, weights=weighted.w).fit()
            ),
        },
        weights="w",
    )
    yield tidy_job(f"{size}, 20% missing", gappy, formula, {"polars-ds": polars_report(gappy)})
    yield tidy_job(
        f"{size}, ill-conditioned", collinear, formula, {"polars-ds": polars_report(collinear)}
    )
    yield tidy_job(
        f"{size}, interactions",
        frame,
        "y ~ g * (x0 + x1)",
        formula_peers("y ~ g * (x0 + x1)", frame),
    )
    spline = "y ~ bs(x0, df=6) + x1"
    yield tidy_job(f"{size}, splines", frame, spline, formula_peers(spline, frame))
    ours, theirs = bp.lm(formula, frame), smf.ols(formula, frame).fit()
    peers = {"statsmodels": lambda: theirs.get_prediction(frame).summary_frame()}
    yield Job(
        f"augment new rows with intervals, {size}",
        lambda: ours.augment(newdata=frame, interval="prediction"),
        peers,
    )
    yield Job(
        f"predict, {size}",
        lambda: ours.predict(frame),
        {"statsmodels": lambda: theirs.predict(frame)},
    )
    peers = {"statsmodels": lambda: str(smf.ols(formula, frame).fit().summary())}
    if rows < 1e6:
        peers["R"] = InR(f"capture.output(summary(lm({formula}, d)))", frame)
    yield Job(f"lm and summary, {size}", lambda: bp.lm(formula, frame).summary(), peers)
