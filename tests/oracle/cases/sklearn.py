from tests.oracle import Case

MODULES = {"lib": "tests.foreign.optional"}
R_SETUP = """
X <- mtcars[c("mpg", "disp", "hp", "drat", "wt", "qsec")]
clusters <- kmeans(X, X[c(1, 5, 18), ], algorithm = "Lloyd")
"""
X = "mtcars[['mpg', 'disp', 'hp', 'drat', 'wt', 'qsec']]"
LINE = "lib.linear_model.LinearRegression().fit(trial[['x', 'z']], trial.y)"
LOGISTIC = "lib.linear_model.LogisticRegression(C=np.inf, tol=1e-12, solver='newton-cg').fit(trial[['x', 'z']], trial.won)"
KMEANS = f"lib.cluster.KMeans(3, init={X}.iloc[[0, 4, 17]], tol=1e-12).fit({X})"
PCA = f"lib.decomposition.PCA(svd_solver='full').fit({X})"
FACTORS = (
    f"lib.decomposition.FactorAnalysis(1, tol=1e-12, max_iter=10**5, svd_method='lapack').fit({X})"
)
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
]  # fmt: skip
