"""scikit-learn's tidiers against what its estimators report."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from broompy import augment, glance, tidy
from tests.foreign import optional as lib
from tests.foreign.examples import sample
from tests.foreign.examples.sklearn import EXAMPLES, FEATURES, LINEAR, fit

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")
FRAME = sample()
COMPLETE = FRAME["gappy"].notna().to_numpy()
X = FRAME.dropna()[FEATURES]


def example(name):
    return next(e for e in EXAMPLES if e.name == name).fit(FRAME)


@pytest.mark.parametrize("name", [e.name for e in LINEAR])
def test_coefficients_reproduce_the_linear_predictor(name):
    model = example(name)
    result = tidy(model)
    assert list(result.columns[-2:]) == ["term", "estimate"]
    assert list(result["term"][:4]) == ["(Intercept)", *FEATURES]
    linear = np.c_[np.ones(len(X)), X] @ result["estimate"].to_numpy().reshape(-1, 4).T
    expected = getattr(model, "decision_function", model.predict)(X)
    assert_allclose(
        np.squeeze(np.exp(linear) if name[:5] in ("Gamma", "Poiss") else linear), expected
    )


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("LinearRegression", {}, ("none", np.nan, np.nan, np.nan)),
        ("Ridge", {"alpha": 3}, ("l2", 3, np.nan, 0)),
        ("Ridge", {"alpha": 0}, ("none", np.nan, np.nan, np.nan)),
        ("Lasso", {}, ("l1", 1, np.nan, 1)),
        ("ElasticNet", {"l1_ratio": 0.2}, ("elasticnet", 1, np.nan, 0.2)),
        ("ElasticNetCV", {"alphas": [0.5], "l1_ratio": [0.3]}, ("elasticnet", 0.5, np.nan, 0.3)),
        ("PoissonRegressor", {}, ("l2", 1, np.nan, 0)),
        ("SGDRegressor", {}, ("l2", 1e-4, np.nan, 0)),
        ("Perceptron", {}, ("none", np.nan, np.nan, np.nan)),
        ("LogisticRegression", {}, ("l2", np.nan, 1, 0)),
        ("LogisticRegression", {"C": np.inf}, ("none", np.nan, np.nan, np.nan)),
        ("LogisticRegression", {"l1_ratio": 1, "solver": "liblinear"}, ("l1", np.nan, 1, 1)),
        ("LogisticRegressionCV", {"Cs": [7]}, ("l2", np.nan, 7, 0)),
    ],
)
def test_glance_shows_the_penalty(name, settings, expected):
    model = fit(getattr(lib.linear_model, name)(**settings), FRAME, "won")
    result = glance(model).iloc[0]
    assert result["penalty"] == expected[0]
    assert_allclose(result[["alpha", "C", "l1.ratio"]].astype(float), expected[1:])
    assert result["nzero"] == np.count_nonzero(model.coef_)


def test_a_linear_model_invents_no_inference_and_names_the_class_it_models():
    model = fit(lib.linear_model.LogisticRegression(fit_intercept=False), FRAME, "b")
    assert list(tidy(model)["term"]) == FEATURES
    assert glance(model)["y.level"].item() == "n"
    with pytest.raises(TypeError, match="`conf_int` is not an option"):
        tidy(model, conf_int=True)


@pytest.mark.parametrize("shares", [0.5, [0.2, 0.9]])
def test_the_path_is_lowest_at_the_chosen_penalty(shares):
    model = fit(lib.linear_model.ElasticNetCV(l1_ratio=shares), FRAME)
    path = tidy(model, component="path")
    best = path.loc[path["estimate"].idxmin()]
    assert (best["alpha"], best["l1.ratio"]) == (model.alpha_, model.l1_ratio_)


def test_importances_are_the_estimators_own():
    model = example("RegressorMixin")
    assert_array_equal(
        tidy(model).set_index("term")["importance"][FEATURES], model.feature_importances_
    )
    with pytest.raises(TypeError, match="no feature importances"):
        tidy(fit(lib.neighbors.KNeighborsRegressor(), FRAME))


@pytest.mark.parametrize("response", ["a", "won", "v"])
def test_a_classifier_predicts_where_it_can(response):
    model = fit(lib.neighbors.KNeighborsClassifier(), FRAME, response)
    result = augment(model, FRAME[FEATURES[::-1]]).iloc[:, 3:]
    levels = {"a": "pqr", "won": "01", "v": ["FALSE", "TRUE"]}[response]
    assert list(result) == [".pred_class", *(f".pred_{level}" for level in levels)]
    assert list(result[".pred_class"][COMPLETE]) == list(model.predict(X))
    assert_array_equal(result.iloc[COMPLETE, 1:], model.predict_proba(X))
    assert result[~COMPLETE].isna().all(axis=None)


def test_a_model_that_takes_missing_values_predicts_for_every_row():
    model = lib.ensemble.HistGradientBoostingRegressor(max_iter=3).fit(FRAME[FEATURES], FRAME["y"])
    assert_array_equal(augment(model, FRAME)[".fitted"], model.predict(FRAME[FEATURES]))


def test_inputs_are_matched_by_name_or_else_by_count():
    named, unnamed = example("Ridge"), lib.linear_model.Ridge().fit(X.to_numpy(), X["x"])
    assert list(tidy(unnamed)["term"]) == ["(Intercept)", "x0", "x1", "x2"]
    assert_allclose(augment(unnamed, X.to_numpy())[".fitted"], unnamed.predict(X.to_numpy()))
    assert_allclose(augment(named, pa.table(X))[".fitted"], named.predict(X))
    assert list(augment(named, X.head(0))) == [*FEATURES, ".fitted"]
    assert augment(named, FRAME[~COMPLETE])[".fitted"].isna().all()
    with pytest.raises(ValueError, match="3 columns without names"):
        augment(unnamed, FRAME)
    with pytest.raises(ValueError, match="no column `z`"):
        augment(named, X.drop(columns="z"))
    with pytest.raises(ValueError, match="Pass it as `data=`"):
        augment(named)


def test_a_pipeline_names_its_terms_and_ignores_gaps_in_columns_it_drops():
    make, steps = lib.pipeline.make_pipeline, lib.preprocessing
    columns = lib.compose.make_column_transformer(
        (steps.StandardScaler(), ["x"]),
        (steps.OneHotEncoder(drop="first"), ["a"]),
        verbose_feature_names_out=False,
    )
    frame = FRAME[["x", "a", "gappy", "y"]]
    model = make(make(columns, "passthrough"), lib.linear_model.Ridge(2)).fit(frame, frame["y"])
    state = set(vars(model[-1]))
    assert list(tidy(model)["term"]) == ["(Intercept)", "x", "a_q", "a_r"]
    assert glance(model)["alpha"].item() == 2
    gappy = frame.assign(x=np.append(np.nan, frame["x"][1:]))
    expected = np.append(np.nan, (frame["y"] - model.predict(frame))[1:])
    assert_allclose(augment(model, gappy, truth="y")[".resid"], expected)
    assert_allclose(augment(model, newdata=frame[["a", "x"]])[".fitted"], model.predict(frame))
    assert set(vars(model[-1])) == state


def test_a_pipeline_transforms_the_data_for_its_last_step():
    steps = lib.impute.SimpleImputer(), lib.decomposition.PCA(2)
    model = lib.pipeline.make_pipeline(*steps).fit(FRAME[FEATURES])
    assert_allclose(tidy(model, data=FRAME)["value"], model.transform(FRAME[FEATURES]).ravel())
    assert list(tidy(model)["column"].unique()) == FEATURES


@pytest.mark.parametrize("name", ["GridSearchCV", "RandomizedSearchCV"])
def test_a_search_reports_its_folds(name):
    model = example(name)
    folds = pd.DataFrame(model.cv_results_).filter(like="split")
    assert_allclose(tidy(model)[["estimate", "std.error"]], folds.agg(["mean", "sem"], axis=1))
    best = glance(model).iloc[0]
    assert (best["alpha"], best["estimate"]) == (model.best_params_["alpha"], model.best_score_)
    assert_allclose(augment(model, X)[".fitted"], model.predict(X))


def test_a_search_on_several_metrics_has_a_row_for_each():
    metrics = ["neg_mean_absolute_error", "r2"]
    grid = {"alpha": [1000, 1]}
    search = lib.model_selection.GridSearchCV(
        lib.linear_model.Ridge(), grid, scoring=metrics, refit="r2"
    )
    model = fit(search, FRAME)
    assert list(tidy(model)[".metric"]) == metrics * 2
    assert list(glance(model).iloc[0, :3]) == [1, "r2", model.best_score_]


def test_kmeans_gives_no_sum_of_squares_that_it_cannot_know():
    model = lib.cluster.KMeans(3, random_state=0).fit(X)
    assert_allclose(glance(model)["totss"], ((X - X.mean()) ** 2).sum().sum())
    assert tidy(model)["withinss"].isna().all()
    with pytest.raises(ValueError, match="not the frame"):
        tidy(model, data=X * 2)
    assert glance(model.fit(X, sample_weight=X["z"]))["totss"].isna().all()


@pytest.mark.parametrize("name", ["KMeans", "MiniBatchKMeans"])
def test_clusters_are_numbered_from_one(name):
    model = example(name)
    assert_array_equal(augment(model, FRAME)[".cluster"].dropna(), model.predict(X) + 1)


def test_a_mixture_reports_its_own_fit():
    model = example("GaussianMixture")
    components, rows = tidy(model, data=FRAME), augment(model, FRAME).dropna()
    assert_array_equal(components.filter(like="mean."), model.means_)
    assert_array_equal(components["size"], np.bincount(model.predict(X)))
    assert_allclose(glance(model, data=FRAME)["BIC"], model.bic(X))
    assert_array_equal(rows[".class"], model.predict(X) + 1)
    assert_allclose(rows[".uncertainty"], 1 - model.predict_proba(X).max(axis=1))


def test_factor_scores_are_the_estimators_own():
    model = example("FactorAnalysis")
    assert_allclose(augment(model, X)[[".fs1"]], model.transform(X))


def test_a_step_that_cannot_name_its_output_leaves_numbered_terms():
    columns = lib.compose.make_column_transformer((lib.preprocessing.FunctionTransformer(), ["z"]))
    model = fit(lib.pipeline.make_pipeline(columns, lib.linear_model.Ridge()), FRAME)
    assert list(tidy(model)["term"]) == ["(Intercept)", "x0"]
