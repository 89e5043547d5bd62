from functools import partial

from tests.foreign import optional as lib
from tests.foreign.examples import Example

FEATURES = ["x", "z", "gappy"]
REGRESSORS = """
    ARDRegression BayesianRidge ElasticNet ElasticNetCV GammaRegressor HuberRegressor Lars LarsCV
    Lasso LassoCV LassoLars LassoLarsCV LassoLarsIC LinearRegression LinearSVR
    OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV PoissonRegressor QuantileRegressor Ridge
    RidgeCV SGDRegressor TheilSenRegressor TweedieRegressor"""
MULTI_TASK = "MultiTaskElasticNet MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV"
CLASSIFIERS = """
    LinearSVC LogisticRegression LogisticRegressionCV Perceptron RidgeClassifier RidgeClassifierCV
    SGDClassifier"""


def fit(estimator, frame, response="cost"):
    return estimator.fit(frame.dropna()[FEATURES], frame.dropna()[response])


def linear(name, response, frame):
    estimator = getattr(lib.svm if "SV" in name else lib.linear_model, name)()
    if name.endswith(("Lasso", "Net", "LassoLars", "QuantileRegressor")):
        estimator.set_params(alpha=0.01)
    return fit(estimator, frame, response)


def search(kind, frame):
    return fit(kind(lib.linear_model.Ridge(), {"alpha": [0.1, 10, 1000]}, cv=3), frame)


def with_data(*verbs):
    return dict.fromkeys(verbs, lambda frame: {"data": frame})


LINEAR = [
    Example(name, partial(linear, name, response))
    for names, response in [(REGRESSORS, "cost"), (MULTI_TASK, ["cost", "y"]), (CLASSIFIERS, "a")]
    for name in names.split()
]
EXAMPLES = [
    *LINEAR,
    Example("RegressorMixin", lambda d: fit(lib.ensemble.RandomForestRegressor(5), d)),
    Example("ClassifierMixin", lambda d: fit(lib.ensemble.GradientBoostingClassifier(n_estimators=5), d, "won")),
    Example("Pipeline", lambda d: fit(lib.pipeline.make_pipeline(lib.preprocessing.PolynomialFeatures(), lib.linear_model.Ridge()), d)),
    Example("GridSearchCV", lambda d: search(lib.model_selection.GridSearchCV, d)),
    Example("RandomizedSearchCV", lambda d: search(lib.model_selection.RandomizedSearchCV, d)),
    Example("KMeans", lambda d: fit(lib.cluster.KMeans(3), d), options=with_data("tidy"), own_columns=tuple(FEATURES)),
    Example("MiniBatchKMeans", lambda d: fit(lib.cluster.MiniBatchKMeans(3), d)),
    Example("GaussianMixture", lambda d: fit(lib.mixture.GaussianMixture(2), d), options=with_data("tidy", "glance")),
    Example("PCA", lambda d: fit(lib.decomposition.PCA(), d), options=with_data("tidy")),
    Example("FactorAnalysis", lambda d: fit(lib.decomposition.FactorAnalysis(1), d)),
    Example("LinearDiscriminantAnalysis", lambda d: fit(lib.discriminant_analysis.LinearDiscriminantAnalysis(), d, "a")),
    Example("AgglomerativeClustering", lambda d: fit(lib.cluster.AgglomerativeClustering(3), d)),
    Example("DBSCAN", lambda d: fit(lib.cluster.DBSCAN(0.7), d)),
    Example("HDBSCAN", lambda d: fit(lib.cluster.HDBSCAN(copy=True), d)),
    Example("cross_validate", lambda d: lib.model_selection.cross_validate(lib.linear_model.Ridge(), d[["x"]], d["y"], return_train_score=True)),
    Example("permutation_importance", lambda d: lib.inspection.permutation_importance(linear("Ridge", "y", d), d.dropna()[FEATURES], d.dropna()["y"])),
]  # fmt: skip
