"""scikit-learn's tidiers against what its estimators report."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

from broompy import augment, datasets, glance, tidy
from broompy.conditions import ConvergenceWarning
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
    assert set(tidy(model)["y.level"]) == {"n"}
    assert "y.level" not in tidy(fit(model, FRAME, "v"))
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
    with pytest.raises(ValueError, match="other values"):
        tidy(model, data=X * 2)
    for weights in (X["z"], 1 + X["z"] / 1000):
        assert glance(model.fit(X, sample_weight=weights))["totss"].isna().all()
    hasty = lib.cluster.KMeans(3, tol=1, random_state=0).fit(X)
    assert_allclose(glance(hasty, data=FRAME)["totss"], ((X - X.mean()) ** 2).sum().sum())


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


def test_a_step_that_cannot_name_its_output_renames_no_other_term():
    steps = lib.preprocessing
    columns = lib.compose.ColumnTransformer(
        [
            ("f", steps.FunctionTransformer(np.log), ["z"]),
            ("g", steps.FunctionTransformer(lambda d: d.iloc[:, ::-1].to_numpy()), ["x", "z"]),
            ("h", lib.pipeline.make_pipeline(steps.FunctionTransformer(), steps.StandardScaler()), ["w"]),
            ("o", steps.OneHotEncoder(drop="first"), ["b"]),
        ],
        remainder="passthrough",
    )  # fmt: skip
    model = lib.pipeline.make_pipeline(columns, steps.StandardScaler(), lib.linear_model.Ridge())
    terms = tidy(model.fit(FRAME[["x", "z", "w", "b", "k"]], FRAME["y"]))["term"]
    assert list(terms[1:]) == ["f__log(z)", "g__x0", "g__x1", "h__w", "o__b_n", "remainder__k"]


@pytest.mark.parametrize("nested", [False, True])
def test_a_pipeline_loses_only_the_rows_whose_gaps_it_cannot_take(nested):
    columns = lib.compose.make_column_transformer(
        (lib.preprocessing.PolynomialFeatures(), ["x"]),
        (lib.impute.SimpleImputer(), ["gappy"]),
        (lib.preprocessing.OneHotEncoder(), ["a"]),
    )
    model = lib.pipeline.make_pipeline(columns, lib.linear_model.Ridge())
    if nested:
        model = lib.ensemble.VotingRegressor([("only", model)])
    model.fit(FRAME, FRAME["y"])
    position = np.arange(len(FRAME))
    frame = FRAME.assign(
        x=FRAME["x"].mask(position < 2), a=FRAME["a"].mask(position == 2), z=np.nan
    )
    expected = np.where(position < 3, np.nan, model.predict(FRAME))
    assert_allclose(augment(model, frame)[".fitted"], expected)
    assert augment(model, newdata=frame.head(1))[".fitted"].isna().all()


SIZES = datasets.penguins().select_dtypes("number").drop(columns="year")
SCALINGS = {
    "none": lambda d: d,
    "std": lambda d: (d - d.mean()) / d.std(),
    "array": lambda d: lib.preprocessing.StandardScaler().fit_transform(d),
    "range": lambda d: (d - d.min()) / (d.max() - d.min()),
    "centred": lambda d: d - d.mean(),
    "robust": lambda d: lib.preprocessing.RobustScaler().fit_transform(d),
    "single": lambda d: d.astype("float32"),
}


@pytest.mark.parametrize("scaling", SCALINGS)
def test_the_training_rows_get_their_fitted_values_on_any_scale_and_in_any_order(scaling):
    scaled = SCALINGS[scaling](SIZES.dropna())
    clusters = lib.cluster.KMeans(3, random_state=0).fit(scaled)
    components = lib.decomposition.PCA(2, whiten=True).fit(scaled)
    for frame in (SIZES, datasets.penguins().sort_values("body_mass_g")):
        assert_array_equal(
            augment(clusters, frame)[".cluster"].sort_index().dropna(), clusters.labels_ + 1
        )
        scores = augment(components, frame).filter(like="PC").sort_index().dropna()
        assert_allclose(
            scores, components.transform(scaled), atol=1e-4 if scaling == "single" else 1e-9
        )


@pytest.mark.parametrize(
    "model",
    [
        lambda: lib.cluster.KMeans(3, random_state=0),
        lambda: lib.cluster.AgglomerativeClustering(3),
        lambda: lib.cluster.DBSCAN(0.05),
        lambda: lib.cluster.HDBSCAN(),
    ],
)
def test_clusters_on_another_scale_go_by_position_unless_the_rows_are_reordered(model):
    penguins = datasets.penguins()
    for inputs in (np.log(penguins.dropna()[list(SIZES)]), np.log(SIZES.dropna())):
        fitted = model().fit(inputs)
        clusters = augment(fitted, penguins)[".cluster"].dropna()
        assert clusters.index.equals(inputs.index)
        assert_array_equal(clusters, fitted.labels_ + 1)
    assert_array_equal(augment(fitted, penguins.loc[inputs.index, ["sex"]])[".cluster"], clusters)
    used, nameless = penguins.loc[inputs.index], model().fit(inputs.to_numpy())
    assert_array_equal(augment(nameless, used)[".cluster"], fitted.labels_ + 1)
    by_mass, by_sex = used.sort_values("body_mass_g"), used.sort_values(["sex", "species"])
    for frame in (used.sample(frac=1, random_state=1), used[::-1], by_mass, by_sex):
        for clustering in (fitted, nameless):
            with pytest.raises(ValueError, match="in its order"):
                augment(clustering, frame.reset_index(drop=True))
    with pytest.raises(ValueError, match="the model was given 342"):
        augment(fitted, penguins.head(50))


CLUSTERINGS = {
    "weighted": lambda d: lib.cluster.KMeans(3, random_state=0).fit(
        d, sample_weight=1 + np.arange(len(d)) % 3
    ),
    "ward": lambda d: lib.cluster.AgglomerativeClustering(3).fit(d),
    "average": lambda d: lib.cluster.AgglomerativeClustering(3, linkage="average").fit(d),
    "dbscan": lambda d: lib.cluster.DBSCAN(np.quantile(pdist(d), 0.015)).fit(d),
    "hdbscan": lambda d: lib.cluster.HDBSCAN().fit(d),
}


def assert_sees_a_swap(model, frame, labels, first=0, second=None):
    """The frame is taken as it is, and refused with two rows of different clusters swapped."""
    assert_array_equal(augment(model, frame)[".cluster"], labels + 1)
    second = np.flatnonzero(labels != labels[first])[-1] if second is None else second
    order = np.arange(len(frame))
    order[[first, second]] = second, first
    with pytest.raises(ValueError, match="in its order"):
        augment(model, frame.take(order).reset_index(drop=True))


@pytest.mark.parametrize("scaling", ["none", "std", "array", "range", "single"])
@pytest.mark.parametrize("method", CLUSTERINGS)
def test_a_swap_of_two_rows_is_refused_on_a_usual_scale(method, scaling):
    penguins = datasets.penguins().dropna()
    model = CLUSTERINGS[method](SCALINGS[scaling](penguins[list(SIZES)]))
    assert_sees_a_swap(model, penguins, model.labels_)


def test_a_swap_is_refused_after_logarithms_and_in_a_large_tree():
    sizes = SIZES.dropna()
    model = lib.cluster.KMeans(3, random_state=0).fit(SCALINGS["array"](np.log(sizes)))
    assert_sees_a_swap(model, sizes, model.labels_)
    large = pd.DataFrame(np.random.default_rng(0).normal(size=(5001, 2)), columns=["a", "b"])
    model = CLUSTERINGS["ward"](large)
    assert_sees_a_swap(model, large, model.labels_)


def test_a_swap_of_noise_and_a_border_point_is_refused():
    model = CLUSTERINGS["dbscan"](SCALINGS["std"](SIZES.dropna()))
    others = np.delete(np.arange(len(model.labels_)), model.core_sample_indices_)
    noise, border = (others[pick(model.labels_[others])] for pick in (np.argmin, np.argmax))
    assert_sees_a_swap(model, SIZES.dropna(), model.labels_, noise, border)


def test_the_order_is_checked_in_filled_lacking_and_sparse_columns():
    model = CLUSTERINGS["hdbscan"](SIZES.fillna(SIZES.median()))
    assert_sees_a_swap(model, SIZES, model.labels_)
    assert_sees_a_swap(model, SIZES[["body_mass_g"]], model.labels_)
    kinds = datasets.penguins()[["species", "island"]]
    model = lib.pipeline.make_pipeline(lib.preprocessing.OneHotEncoder(), lib.cluster.DBSCAN())
    assert_sees_a_swap(model.fit(kinds), kinds, model[-1].labels_)


@pytest.mark.parametrize("method", CLUSTERINGS)
def test_rows_in_order_are_taken_on_a_scale_that_is_nearly_a_usual_one(method):
    sizes = SIZES.dropna()
    capped = sizes.clip(sizes.quantile(0.05), sizes.quantile(0.95), axis=1)
    for inputs in (capped, SCALINGS["std"](sizes).round(2), SCALINGS["std"](np.sqrt(sizes))):
        model = CLUSTERINGS[method](inputs)
        assert_array_equal(augment(model, sizes)[".cluster"], model.labels_ + 1)


@pytest.mark.parametrize("name", ["PCA", "GaussianMixture", "FactorAnalysis"])
def test_other_values_are_refused_as_data_and_taken_as_newdata(name):
    model, other = example(name), X**2
    with pytest.raises(ValueError, match=r"other values.*`newdata=`"):
        augment(model, other)
    assert augment(model, newdata=other).notna().all(axis=None)


@pytest.mark.parametrize("scaling", ["std", "array"])
@pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])
def test_mixtures_and_factors_find_their_rows_in_the_unscaled_frame(scaling, form):
    penguins = datasets.penguins()
    scaled = SCALINGS[scaling](penguins.dropna()[list(SIZES)])
    mixture = lib.mixture.GaussianMixture(3, covariance_type=form, random_state=0).fit(scaled)
    doubts = augment(mixture, penguins)[".uncertainty"].dropna()
    assert_allclose(doubts, 1 - mixture.predict_proba(scaled).max(axis=1), atol=1e-9)
    factors = lib.decomposition.FactorAnalysis(1).fit(scaled)
    for frame in (penguins, scaled):
        assert_allclose(augment(factors, frame)[[".fs1"]].dropna(), factors.transform(scaled))


def test_an_unconverged_mixture_without_names_finds_its_columns_by_their_means():
    sizes = SIZES.dropna().to_numpy()
    model = lib.mixture.GaussianMixture(3, max_iter=2, tol=1e-9, random_state=0).fit(sizes)
    with pytest.warns(ConvergenceWarning):
        classes = augment(model, datasets.penguins())[".class"].dropna()
    assert_array_equal(classes, model.predict(sizes) + 1)


def test_centred_columns_are_not_taken_for_the_standardised_ones():
    sizes = SIZES.dropna()
    scaled = SCALINGS["std"](sizes)
    for inputs, frame in ((scaled, sizes - sizes.mean()), (scaled.to_numpy()[:, 2:], scaled)):
        model = lib.decomposition.PCA(1).fit(inputs)
        assert_allclose(augment(model, frame)[[".fittedPC1"]], model.transform(inputs), atol=1e-9)


@pytest.mark.parametrize(
    ("function", "expected"),
    [(lambda m: m.toarray(), ["b_m", "b_n"]), (lambda m: m.toarray()[:, ::-1], ["x0", "x1"])],
)
def test_a_nameless_step_keeps_the_names_only_of_columns_that_stay_in_place(function, expected):
    steps = lib.preprocessing.OneHotEncoder(), lib.preprocessing.FunctionTransformer(function)
    model = lib.pipeline.make_pipeline(*steps, lib.linear_model.Ridge())
    assert list(tidy(model.fit(FRAME[["b"]], FRAME["y"]))["term"][1:]) == expected


def test_a_step_that_works_in_place_leaves_the_data_alone():
    steps = lib.preprocessing.StandardScaler(copy=False), lib.linear_model.Ridge()
    model, frame = lib.pipeline.make_pipeline(*steps).fit(X.copy(), X["x"]), X.copy()
    augment(model, frame)
    assert frame.equals(X)


def test_noise_is_cluster_zero():
    model = example("DBSCAN")
    noise = (model.labels_ == -1).sum()
    assert tidy(model).iloc[0].tolist() == [0, noise, True]
    assert glance(model).iloc[0].tolist() == [len(X), model.labels_.max() + 1, noise]
    assert augment(model, FRAME)[".noise"].sum() == noise > 0


def test_a_feature_or_a_parameter_never_shares_a_columns_name():
    model = lib.cluster.KMeans(2).fit(X.set_axis(["size", "cluster", "x"], axis=1))
    assert list(tidy(model)) == ["mean.size", "mean.cluster", "x", "size", "withinss", "cluster"]


def test_discriminant_scores_are_the_estimators_own():
    model = example("LinearDiscriminantAnalysis")
    assert_allclose(augment(model, FRAME).filter(like="LD").dropna(), model.transform(X))


def test_probabilities_can_be_asked_of_any_classifier_that_has_them():
    models = {name: example(name) for name in ("LogisticRegression", "LinearDiscriminantAnalysis")}
    result = augment(models, newdata=pa.table(X).to_reader(), type_predict="prob")
    assert list(result) == ["model", *FEATURES, ".pred_class", ".pred_p", ".pred_q", ".pred_r"]
    assert len(result) == 2 * len(X)
    with pytest.raises(ValueError, match="gives no probabilities"):
        augment(example("LinearSVC"), X, type_predict="prob")


def test_a_stream_that_was_already_read_is_refused():
    model, stream = example("Ridge"), pa.table(X).to_reader()
    assert len(augment(model, stream)) == len(X)
    with pytest.raises(ValueError, match="read"):
        augment(model, stream)


def test_folds_and_permutations_are_summarised():
    folds, shuffles = example("cross_validate"), example("permutation_importance")
    assert tidy(folds).set_index("sample")["mean"]["train"] == pytest.approx(
        folds["train_score"].mean()
    )
    assert_allclose(glance(folds), [[folds["test_score"].mean(), 5]])
    result = tidy(shuffles, terms=X.columns).set_index("term").loc[FEATURES]
    assert_allclose(
        result.T, [shuffles.importances_mean, shuffles.importances_std * (5 / 4) ** 0.5]
    )


def test_a_clustering_without_names_notices_shuffled_rows():
    penguins = datasets.penguins().dropna()
    model = lib.cluster.AgglomerativeClustering(3).fit(SCALINGS["array"](penguins[list(SIZES)]))
    assert_array_equal(augment(model, penguins)[".cluster"], model.labels_ + 1)
    with pytest.raises(ValueError, match="in its order"):
        augment(model, penguins.sample(frac=1, random_state=1))


def test_new_rows_may_be_a_dict_or_one_row():
    model, first = example("Ridge"), FRAME.dropna().iloc[0]
    for newdata in (first, first.to_dict(), X.head(1).to_dict("list")):
        assert_allclose(augment(model, newdata=newdata)[".fitted"], model.predict(X.head(1)))
    assert augment(model, newdata={"x": 1, "z": 2, "gappy": None})[".fitted"].isna().all()


@pytest.mark.parametrize(
    "options", [{"metric": "manhattan"}, {"metric": "minkowski", "metric_params": {"p": 1}}]
)
def test_dbscan_is_checked_in_its_own_metric_or_by_its_cores_alone(options):
    model = lib.cluster.DBSCAN(0.8, **options).fit(SCALINGS["std"](SIZES.dropna()))
    assert_sees_a_swap(model, SIZES.dropna(), model.labels_, model.core_sample_indices_[0])


@pytest.mark.parametrize("seed", range(4))
def test_rows_in_order_are_accepted_on_a_scale_that_is_not_tried(seed):
    cluster, random = lib.cluster, np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(200, 6))).add_prefix("x")
    standard = (frame - frame.mean()) / frame.std()
    components = standard.to_numpy() @ np.linalg.svd(standard, full_matrices=False)[2][:2].T
    ratings = pd.DataFrame(random.integers(1, 6, (200, 3)), columns=list("abc"))
    by_angle = cluster.AgglomerativeClustering(3, linkage="average", metric="cosine")
    for model, fitted_on, data in [
        (cluster.KMeans(2, random_state=0), components, frame),
        (cluster.AgglomerativeClustering(3, linkage="single"), components, frame),
        (by_angle, ((ratings - ratings.mean()) / ratings.std()).to_numpy(), ratings),
        (by_angle, frame + 5, frame + 5),
    ]:
        rows = augment(model.fit(fitted_on), data)
        assert_array_equal(pd.factorize(rows[".cluster"])[0], pd.factorize(model.labels_)[0])
    with pytest.raises(ValueError, match="in its order"):
        augment(by_angle, (frame + 5).sort_values("x0"))
