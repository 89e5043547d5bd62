import numpy as np

from tests.foreign import optional as lib
from tests.foreign.examples import Example

RIGHT = "x + gappy + a"


def by_formula(name, model, response, fit=None, right=RIGHT, **options):
    """Options that name a column in capitals take its values."""

    def make(frame):
        given = {k.lower(): frame[v] if k.isupper() else v for k, v in options.items()}
        models = {"OrderedModel": lambda: lib.ordinal, "BetaModel": lambda: lib.betareg}
        maker = getattr(models.get(model, lambda: lib.sm)(), model)
        return maker.from_formula(f"{response} ~ {right}", frame, **given).fit(**(fit or {}))

    return Example(name, make, model)


def inflated(name, model):
    def make(frame):
        exog = lib.sm.add_constant(frame[["x"]])
        return getattr(lib.sm, model)(frame["count"], exog).fit(disp=0)

    return Example(f"ZeroInflated{name}Results", make, model)


def lasso(name, model, response):
    def make(frame):
        unfitted = getattr(lib.sm, model).from_formula(f"{response} ~ x + z + a", frame)
        return unfitted.fit_regularized(alpha=3, disp=0)

    return Example(f"L1{name}Results", make, model)


def ols(frame):
    return lib.smf.ols("y ~ x + z", frame)


def gee(frame):
    return lib.smf.gee("won ~ x + gappy", "trials", frame, family=lib.sm.families.Binomial()).fit()


def series(frame):
    return frame["y"].to_numpy()


def additive(frame):
    smoother = lib.gam.BSplines(frame[["z"]], df=[6], degree=[3])
    return lib.gam.GLMGam.from_formula("y ~ x + a", frame, smoother=smoother, alpha=[1.0]).fit()


def repeated(frame):
    return lib.sm.stats.AnovaRM(frame, "y", "g", ["a", "b"], aggregate_func="mean").fit()


def manova(frame):
    return lib.sm.MANOVA.from_formula("y + cost ~ x + a", frame)


def logit(frame):
    return lib.smf.logit("won ~ x + a", frame).fit(disp=0)


QUIET = {"disp": 0}
LASSOS = [
    lasso("Binary", "Logit", "won"),
    lasso("Poisson", "Poisson", "count"),
    lasso("NegativeBinomial", "NegativeBinomial", "count"),
    lasso("Multinomial", "MNLogit", "k"),
]
EXAMPLES = [
    by_formula("OLSResults", "OLS", "y"),
    by_formula("RegressionResults", "WLS", "y", WEIGHTS="w"),
    by_formula("RegressionResults", "GLS", "y", right="x + a", SIGMA="w"),
    by_formula("GLMResults", "GLM", "cost"),
    by_formula("LogitResults", "Logit", "won", QUIET),
    by_formula("ProbitResults", "Probit", "won", QUIET),
    by_formula("PoissonResults", "Poisson", "count", QUIET, EXPOSURE="z"),
    by_formula("NegativeBinomialResults", "NegativeBinomial", "count", QUIET),
    by_formula("CountResults", "NegativeBinomial", "count", QUIET, loglike_method="geometric"),
    by_formula("NegativeBinomialPResults", "NegativeBinomialP", "count", QUIET),
    by_formula("MultinomialResults", "MNLogit", "k", QUIET),
    by_formula("OrderedResults", "OrderedModel", "o", QUIET | {"method": "bfgs"}),
    by_formula("BetaResults", "BetaModel", "I(z / 5)", right="x + a"),
    by_formula("RLMResults", "RLM", "y"),
    by_formula("QuantRegResults", "QuantReg", "y"),
    by_formula("MixedLMResults", "MixedLM", "y", right="x + gappy", groups="a", missing="drop"),
    by_formula("PHRegResults", "PHReg", "cost", status="won"),
    inflated("Poisson", "ZeroInflatedPoisson"),
    inflated("NegativeBinomial", "ZeroInflatedNegativeBinomialP"),
    inflated("GeneralizedPoisson", "ZeroInflatedGeneralizedPoisson"),
    *LASSOS,
    Example("GEEResults", gee, "GEE"),
    Example("GEEMargins", lambda d: gee(d).get_margeff()),
    Example("DiscreteMargins", lambda d: logit(d).get_margeff()),
    Example("RegularizedResults", lambda d: ols(d).fit_regularized(alpha=0.1), "OLS"),
    Example("ContrastResults", lambda d: ols(d).fit().f_test(np.eye(3)[1:])),
    Example("TukeyHSDResults", lambda d: lib.sm.stats.multicomp.pairwise_tukeyhsd(d.y, d.a)),
    Example("ARIMAResults", lambda d: lib.sm.tsa.ARIMA(series(d), order=(1, 1, 0)).fit()),
    Example("SARIMAXResults", lambda d: lib.sm.tsa.SARIMAX(series(d)).fit(disp=0)),
    Example("ETSResults", lambda d: lib.sm.tsa.ETSModel(series(d)).fit(disp=0)),
    by_formula("RegressionResults", "GLSAR", "y", rho=[0.3]),
    Example("GLMGamResults", additive, "GLMGam"),
    Example("AnovaResults", repeated),
    Example("MANOVA", manova),
    Example("MultivariateTestResults", lambda d: manova(d).mv_test()),
    Example("WaldTestResults", lambda d: logit(d).wald_test_terms(scalar=True)),
    Example("MultiCompResult", lambda d: logit(d).t_test_pairwise("a")),
    Example("AutoRegResults", lambda d: lib.sm.tsa.AutoReg(series(d), 2).fit()),
    Example("VARResults", lambda d: lib.sm.tsa.VAR(d[["y", "x"]].to_numpy()).fit(2)),
    Example("HoltWintersResults", lambda d: lib.sm.tsa.ExponentialSmoothing(series(d)).fit()),
    Example("PredictionResults", lambda d: lib.sm.tsa.ARIMA(series(d)).fit().get_forecast(3)),
    Example("PredictionResultsMean", lambda d: lib.smf.glm("y ~ x", d).fit().get_prediction(d)),
    Example("PredictionResultsMonotonic", lambda d: logit(d).get_prediction(d)),
    Example("PredictionResultsDelta", lambda d: logit(d).get_prediction(d, average=True)),
    Example("DecomposeResult", lambda d: lib.sm.tsa.STL(d["y"], period=4).fit()),
]
