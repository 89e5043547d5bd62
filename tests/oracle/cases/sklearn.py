from tests.oracle import Case

MODULES = {"lib": "tests.foreign.optional"}
R_SETUP = """
X <- mtcars[c("mpg", "disp", "hp", "drat", "wt", "qsec")]
clusters <- kmeans(X, X[c(1, 5, 18), ], algorithm = "Lloyd")
scaled <- kmeans(scale(X), scale(X)[c(1, 5, 18), ], algorithm = "Lloyd")
classes <- MASS::lda(a ~ x + z + y, trial)
counts <- glm(count ~ x + a + offset(log(w)), poisson, trial, epsilon = 1e-12)
folds <- sapply(split(1:60, rep(1:3, each = 20)), \\(held) with(trial[held, ], mean(abs(y - predict(lm(y ~ x + z, trial[-held, ]), trial[held, ])))))
"""
X = "mtcars[['mpg', 'disp', 'hp', 'drat', 'wt', 'qsec']]"
LINE = "lib.linear_model.LinearRegression().fit(trial[['x', 'z']], trial.y)"
LOGISTIC = "lib.linear_model.LogisticRegression(C=np.inf, tol=1e-12, solver='newton-cg').fit(trial[['x', 'z']], trial.won)"
KMEANS = f"lib.cluster.KMeans(3, init={X}.iloc[[0, 4, 17]], tol=1e-12).fit({X})"
PCA = f"lib.decomposition.PCA(svd_solver='full').fit({X})"
FACTORS = (
    f"lib.decomposition.FactorAnalysis(1, tol=1e-12, max_iter=10**5, svd_method='lapack').fit({X})"
)
SCALED = f"({X} - {X}.mean()) / {X}.std()"
ON_SCALED = f"lib.cluster.KMeans(3, init=({SCALED}).iloc[[0, 4, 17]], tol=1e-12).fit({SCALED})"
TREE = f"lib.cluster.AgglomerativeClustering(3, linkage='complete').fit({X})"
# With one point enough for a core, DBSCAN cuts the single-linkage tree at `eps`.
DENSE = f"lib.cluster.DBSCAN(40, min_samples=1).fit({X})"
LDA = "lib.discriminant_analysis.LinearDiscriminantAnalysis().fit(trial[['x', 'z', 'y']], trial.a)"
FOLDS = "lib.model_selection.cross_validate(lib.linear_model.LinearRegression(), trial[['x', 'z']], trial.y, cv=3, scoring='neg_mean_absolute_error')"
GLUM = "lib.glum.GeneralizedLinearRegressor(family='poisson', formula='count ~ x + a', drop_first=True, robust=False, gradient_tol=1e-10).fit(trial, offset=np.log(trial.w), store_covariance_matrix=True)"
GLUM_LOGIT = "lib.glum.GeneralizedLinearRegressor(family='binomial', drop_first=True, gradient_tol=1e-10).fit(trial[['x', 'b']], trial.won)"
# The sign of a component is arbitrary.
UNSIGNED = ".assign(value=lambda d: d.value.abs())", "|> mutate(value = abs(value))"

CASES = [
    Case(f"bp.tidy({LINE})", "tidy(lm(y ~ x + z, trial)) |> select(term, estimate)"),
    Case(f"bp.augment({LINE}, newdata=later, truth='y')", "augment(lm(y ~ x + z, trial), newdata = later) |> select(.fitted, .resid)", only_r_columns=True),
    Case(f"bp.tidy({LOGISTIC}, exponentiate=True)", "tidy(glm(won ~ x + z, binomial, trial), exponentiate = TRUE) |> select(term, estimate)", 1e-6),
    Case(f"bp.augment({LOGISTIC}, later)", "tibble(.pred_1 = predict(glm(won ~ x + z, binomial, trial), later, 'response'))", 1e-6, True),
    Case(f"bp.tidy({KMEANS}, data=mtcars)", "tidy(clusters)"),
    Case(f"bp.glance({KMEANS})", "glance(clusters) |> select(-iter)", only_r_columns=True),
    Case(f"bp.augment({KMEANS}, mtcars)", "augment(clusters, mtcars) |> select(.cluster)", only_r_columns=True),
    Case(f"bp.tidy({PCA}, matrix='eigenvalues')", "tidy(prcomp(X), matrix = 'eigenvalues')"),
    Case(f"bp.tidy({PCA}, matrix='loadings'){UNSIGNED[0]}", f"tidy(prcomp(X), matrix = 'loadings') {UNSIGNED[1]}"),
    Case(f"bp.tidy({PCA}, data=mtcars){UNSIGNED[0]}", f"tidy(prcomp(X)) {UNSIGNED[1]}"),
    Case(f"bp.augment({PCA}, {X}).abs()", "abs(augment(prcomp(X), X)[-1])"),
    Case(f"bp.tidy({FACTORS}).assign(fl1=lambda d: d.fl1.abs())", "tidy(factanal(X, 1)) |> mutate(fl1 = abs(fl1))", 1e-4),
    Case(f"bp.glance({FACTORS})", "glance(factanal(X, 1)) |> select(n.factors, total.variance, df, converged)", 1e-4, True),
    Case(f"bp.augment({ON_SCALED}, mtcars)", "augment(scaled, mtcars) |> select(.cluster)", only_r_columns=True),
    Case(f"bp.tidy({ON_SCALED}, data=mtcars)", "tidy(scaled)"),
    Case(f"bp.augment(lib.decomposition.PCA().fit({SCALED}), {X}).abs()", "abs(augment(prcomp(X, scale. = TRUE), X)[-1])"),
    Case(f"pd.DataFrame({{'cluster': pd.factorize(bp.augment({TREE}, mtcars)['.cluster'])[0] + 1}})", "tibble(cluster = cutree(hclust(dist(X)), 3))"),
    Case(f"bp.tidy({TREE})[['size']].sort_values('size')", "tibble(size = sort(tabulate(cutree(hclust(dist(X)), 3))))"),
    Case(f"bp.augment({DENSE}, mtcars)", "tibble(.cluster = factor(cutree(hclust(dist(X), 'single'), h = 40)))", only_r_columns=True),
    Case(f"bp.tidy({LDA}, matrix='means')", "with(classes, tibble(y.level = lev, prior, mean.x = means[, 1], mean.z = means[, 2], mean.y = means[, 3]))"),
    Case(f"bp.tidy({LDA}, matrix='eigenvalues')", "with(classes, tibble(LD = 1:2, percent = svd^2 / sum(svd^2), cumulative = cumsum(percent)))"),
    # Versions of scikit-learn differ in whether they divide the variances by n or, as MASS, by n - K.
    Case(f"bp.tidy({LDA}).set_index('term').pipe(lambda d: d / d.iloc[0]).reset_index()", "with(classes, as_tibble(sweep(scaling, 2, scaling[1, ], '/'), rownames = 'term'))"),
    Case(f"bp.augment({LDA}, trial)", "tibble(.pred_class = predict(classes)$class)", only_r_columns=True),
    Case(f"bp.tidy({FOLDS})", "tibble(.metric = 'score', mean = -mean(folds), n = 3, std_err = sd(folds) / sqrt(3))"),
    Case(f"bp.tidy({FOLDS}, summarize=False)", "tibble(id = paste0('Fold', 1:3), .metric = 'score', .estimate = -folds)"),
    Case(f"bp.tidy({GLUM}, exponentiate=True)", "tidy(counts, exponentiate = TRUE)[1:2]", 1e-7, True),
    # glum estimates a dispersion for every family, and multiplies by n / (n - p) once more.
    Case(f"bp.tidy({GLUM})", "tidy(update(counts, family = quasipoisson)) |> transmute(std.error = std.error * sqrt(60 / 56))", 1e-6, True),
    Case(f"bp.augment({GLUM}, trial, offset=np.log(trial.w), type_predict='link')", "tibble(.fitted = predict(counts), .resid = residuals(counts, 'response'))", 1e-7, True),
    Case(f"bp.tidy({GLUM_LOGIT})", "tidy(glm(won ~ x + b, binomial, trial))[1:2]", 1e-6),
    Case(f"bp.augment({GLUM_LOGIT}, newdata=later, type_predict='prob')", "tibble(.pred_1 = predict(glm(won ~ x + b, binomial, trial), later, 'response'))", 1e-6, True),
]  # fmt: skip
