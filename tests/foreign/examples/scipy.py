import numpy as np
from scipy import optimize, stats

from tests.foreign.examples import Example

COUNTS = [[8, 3], [2, 9]]


def on(name, test, samples):
    """An example of `test` on that many columns of the frame."""
    return Example(name, lambda d: test(*d[["x", "z", "y"][:samples]].head(25).to_numpy().T))


def decay(x, top, rate):
    return top * np.exp(-rate * x)


PLAIN_TESTS = [
    on("AlexanderGovernResult", stats.alexandergovern, 2),
    on("Anderson_ksampResult", lambda *samples: stats.anderson_ksamp(samples), 2),
    on("AnsariResult", stats.ansari, 2),
    on("BarnardExactResult", lambda: stats.barnard_exact(COUNTS), 0),
    on("BartlettResult", stats.bartlett, 3),
    on("BoschlooExactResult", lambda: stats.boschloo_exact(COUNTS), 0),
    on("BrunnerMunzelResult", stats.brunnermunzel, 2),
    on("Chi2ContingencyResult", lambda: stats.chi2_contingency(COUNTS), 0),
    on("CramerVonMisesResult", lambda x: stats.cramervonmises(x - 2, "norm"), 1),
    on("Epps_Singleton_2sampResult", stats.epps_singleton_2samp, 2),
    on("F_onewayResult", stats.f_oneway, 3),
    on("FlignerResult", stats.fligner, 3),
    on("FriedmanchisquareResult", stats.friedmanchisquare, 3),
    on("GoodnessOfFitResult", lambda x: stats.goodness_of_fit(stats.norm, x, n_mc_samples=9), 1),
    on("KruskalResult", stats.kruskal, 3),
    on("KstestResult", stats.ks_2samp, 2),
    on("KurtosistestResult", stats.kurtosistest, 1),
    on("LeveneResult", stats.levene, 3),
    on("LogRankResult", stats.logrank, 2),
    on("MannwhitneyuResult", stats.mannwhitneyu, 2),
    on("MedianTestResult", stats.median_test, 2),
    on("MonteCarloTestResult", lambda x: stats.monte_carlo_test(x, stats.norm.rvs, np.mean), 1),
    on("NormaltestResult", stats.normaltest, 1),
    on("PageTrendTestResult", lambda *s: stats.page_trend_test(np.column_stack(s)), 3),
    on("PermutationTestResult", stats.bws_test, 2),
    on("Power_divergenceResult", lambda: stats.chisquare([3, 9, 5]), 0),
    on("QuantileTestResult", lambda x: stats.quantile_test(x, q=2), 1),
    on("RanksumsResult", stats.ranksums, 2),
    on("ShapiroResult", stats.shapiro, 1),
    on("SignificanceResult", stats.jarque_bera, 1),
    on("SkewtestResult", stats.skewtest, 1),
    on("Ttest_indResult", lambda: stats.ttest_ind_from_stats(1, 1, 9, 2, 1, 9), 0),
    on("WilcoxonResult", stats.wilcoxon, 2),
]
EXAMPLES = [
    *PLAIN_TESTS,
    on("SomersDResult", stats.somersd, 2),
    on("TtestResult", stats.ttest_ind, 2),
    on("PearsonRResult", stats.pearsonr, 2),
    on("BinomTestResult", lambda: stats.binomtest(3, 9), 0),
    on("OddsRatioResult", lambda: stats.contingency.odds_ratio(COUNTS), 0),
    on("TukeyHSDResult", stats.tukey_hsd, 2),
    on("DunnettResult", lambda x, z: stats.dunnett(x, control=z, random_state=1), 2),
    on("AndersonResult", stats.anderson, 1),
    on("LinregressResult", stats.linregress, 2),
    on("BootstrapResult", lambda x: stats.bootstrap((x,), np.mean, n_resamples=99), 1),
    on("FitResult", lambda x: stats.fit(stats.norm, x, [(0, 5), (0.1, 5)]), 1),
    on("gaussian_kde", stats.gaussian_kde, 1),
    on("curve_fit", lambda x, z: optimize.curve_fit(decay, x, z, full_output=True), 2),
    on("least_squares", lambda x, z: optimize.least_squares(lambda p: decay(x, *p) - z, [1, 1]), 2),
    on("OptimizeResult", lambda: optimize.minimize(optimize.rosen, [0, 0]), 0),
]
