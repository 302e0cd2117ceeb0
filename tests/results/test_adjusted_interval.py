from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import median_absolute_error

import daskresample as dr
from daskresample.intervals.of_folds import adjusted_interval
from daskresample.intervals.spread import Spread, few_clusters, long_run
from daskresample.intervals.stability import stability
from daskresample.intervals.uncertainty import Uncertainty, wilson
from daskresample.results.winner_interval import winner_interval
from daskresample.schemes.splits import Splits

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 2))
Y = X[:, 0] + RNG.normal(size=120)
HERE = dr.Engine(workers=1)


def validate(model=None, X=X, y=Y, **options):
    return dr.cross_validate(LinearRegression() if model is None else model, X, y, **{"engine": HERE, **options})


@pytest.mark.parametrize("hits", [0, 1, 17, 40])
def test_wilson_is_scipys(hits):
    expected = stats.binomtest(hits, 40).proportion_ci(0.9, "wilson")
    assert wilson(hits / 40, 40, stats.norm.ppf(0.95)) == pytest.approx(tuple(expected))


def test_the_long_side_reaches_the_quantile_of_a_studentized_gamma_mean():
    values = np.random.default_rng(1).exponential(size=(20_000, 50))
    needed = -np.quantile((values.mean(axis=1) - 1) / stats.sem(values, axis=1), 0.025)
    low, high = Uncertainty(1.0, 49, 2 / np.sqrt(50)).ends(0.0, 0.95)
    assert (low, high) == (pytest.approx(stats.t.ppf(0.025, 49)), pytest.approx(needed, rel=0.05))


def test_unequal_clusters_get_bell_and_mccaffreys_variance():
    sizes = np.array([1, 2, 3, 10])
    groups, values = np.repeat(np.arange(4), sizes), Y[:16]
    expected = 0
    for group, size in enumerate(sizes):
        roots, vectors = np.linalg.eigh(np.eye(size) - 1 / 16)
        expected += (vectors / np.sqrt(roots) @ vectors.T @ (values - values.mean())[groups == group]).sum() ** 2
    assert few_clusters(np.bincount(groups, values), sizes * 1.0).se == pytest.approx(np.sqrt(expected) / 16)


def test_the_long_run_variance_is_the_mean_square_of_cosine_transforms():
    cosines = np.sqrt(2 / 120) * np.cos(np.pi * np.outer(np.arange(1, 10), np.arange(120) + 0.5) / 120)
    found = long_run(few_clusters(Y, np.ones(120)))
    assert (found.se**2, found.df) == (pytest.approx(np.mean((cosines @ Y) ** 2) / 120), 9)
    walk = np.cumsum(Y)
    assert long_run(Spread(walk - walk.mean(), 119)).df < 5


def test_stability_recovers_the_squared_changes():
    rng = np.random.default_rng(2)
    own, changes = rng.normal(size=300), rng.normal(size=(300, 300)) / np.sqrt(1_000)
    losses = own + ((rng.random((6, 300, 300)) < 0.2) * changes).sum(axis=2)
    found = stability(np.tile(np.arange(300), 6), losses.ravel(), np.ones(1_800), 0.2)
    assert found.bound == pytest.approx(0.3 / own.var(), rel=0.1)


@pytest.mark.parametrize("metric", ["error_rate", "accuracy", "recall", "f1_macro", "auc"])
def test_a_perfect_rate_has_the_width_of_its_trials(metric):
    labels = np.arange(120) % 4 == 0
    result = validate(LogisticRegression(), X + 50 * labels[:, None], labels, cv=dr.Holdout(), metric=metric)
    trials = 60 if metric in ("error_rate", "accuracy") else 15
    t = stats.t.ppf(0.975, {"auc": 14, "f1_macro": 59}.get(metric, np.inf))
    assert np.ptp(result.ci()) == pytest.approx(t**2 / (trials + t**2))
    assert "Wilson" in repr(result)


@pytest.mark.parametrize(("metric", "label"), [("error_rate", None), ("recall", 1), ("specificity", 2)])
def test_a_rate_on_a_test_set_gets_wilsons_interval(metric, label):
    labels = 1 + (Y > 0.5)
    result = validate(LogisticRegression(), y=labels, cv=[(np.arange(60), np.arange(60, 120))], metric=metric)
    right = LogisticRegression().fit(X[:60], labels[:60]).predict(X[60:]) == labels[60:]
    counted = ~right if label is None else right[labels[60:] == label]
    assert result.ci() == pytest.approx(
        tuple(stats.binomtest(counted.sum(), len(counted)).proportion_ci(0.95, "wilson"))
    )


def test_a_perfect_rate_of_the_common_class_has_that_classs_trials():
    rare, expected = np.arange(120) < 10, stats.binomtest(110, 110).proportion_ci(method="wilson")
    assert validate(DummyClassifier(), y=rare, metric="specificity").ci() == pytest.approx(tuple(expected))
    assert validate(DummyClassifier(), y=~rare, metric="recall", cv="loo").ci() == pytest.approx(tuple(expected))


def test_a_tied_median_error_on_a_test_set_warns():
    options = {"test": (X, np.ones(120)), "metric": median_absolute_error, "resamples": 5, "engine": HERE}
    with pytest.warns(dr.ResamplingWarning, match="no width"):
        dr.bootstrap_validate(DummyRegressor(), X, Y, **options).ci()


def test_stratified_folds_do_not_hide_the_doubt_about_a_rare_class():
    low, high = validate(DummyClassifier(), y=np.arange(120) % 12 == 0, cv=dr.KFold(10, repeats=2)).ci()
    expected = stats.binomtest(10, 120).proportion_ci(method="wilson")
    assert (low, high) == pytest.approx(tuple(expected), rel=0.03)


def test_a_negated_loss_mirrors_and_levels_nest():
    result, negated = validate(metric="mae"), validate(metric="neg_mean_absolute_error")
    narrow, wide = result.ci(0.5), result.ci(0.99)
    assert wide.low < narrow.low < result.estimate < narrow.high < wide.high
    assert wide.high - result.estimate > result.estimate - wide.low
    assert negated.ci(0.5, "corrected_t") == pytest.approx([-end for end in result.ci(0.5, "corrected_t")][::-1])
    assert -negated.ci().low - result.estimate > result.estimate + negated.ci().high


def test_r2_of_small_folds_gets_the_interval_of_the_pooled_score():
    averaged, pooled = validate(metric="r2", cv=15), validate(metric="r2", cv=15, aggregate="pooled")
    assert averaged.estimate < pooled.estimate - 0.05
    assert averaged.ci().high == pytest.approx(validate(metric="r2", cv="loo").ci().high, abs=0.02)
    assert averaged.ci().low <= averaged.estimate


def test_r2_of_groups_left_out_gets_the_interval_of_the_pooled_score():
    groups = np.arange(120) % 12
    shifted = X + 3 * np.random.default_rng(1).normal(size=(12, 2))[groups]
    options = {"X": shifted, "y": Y + shifted[:, 0] - X[:, 0], "groups": groups, "cv": "loo", "metric": "r2"}
    averaged, pooled = validate(**options), validate(aggregate="pooled", **options)
    assert averaged.ci() == pytest.approx((averaged.estimate, pooled.ci().high))
    assert averaged.estimate < pooled.ci().low and "stretched to hold" in repr(averaged)


@pytest.mark.parametrize("cv", ["loo", 10, dr.Holdout(0.6)], ids=str)
def test_the_rmse_gets_the_roots_of_the_ends_for_the_mse(cv):
    result = validate(X=X[:100], y=np.clip(Y, -2, 2)[:100], cv=cv, metric=["mse", "rmse"])
    assert result.ci(metric="rmse") == pytest.approx(np.sqrt(result.ci()))


def test_a_median_error_gets_the_spread_that_medians_have():
    """That of 400 half-normal values has the standard deviation ``1 / (2 f sqrt(400))``, for their density f there."""
    expected = 1 / (2 * stats.halfnorm.pdf(stats.halfnorm.median()) * 20)
    widths = []
    for seed in range(8):
        y = np.random.default_rng(seed).normal(size=800)
        options = {"metric": median_absolute_error, "engine": HERE}
        tested = dr.bootstrap_validate(
            DummyRegressor(), y[:400], y[:400], test=(y[400:], y[400:]), resamples=5, **options
        )
        widths.append([np.ptp(each.ci()) for each in (dr.holdout(DummyRegressor(), y[:, None], y, **options), tested)])
    assert np.mean(widths, axis=0) / 4 == pytest.approx([expected, expected], rel=0.2)


def test_one_wild_row_warns_among_few_groups_too():
    with pytest.warns(dr.ResamplingWarning, match="most of the variance"):
        validate(y=Y + 15 * (np.arange(120) == 0), groups=np.arange(120) % 12, cv="loo").ci()


def test_one_round_of_k_fold_is_narrower_than_by_the_corrected_t():
    results = [validate(seed=seed, metric="mae") for seed in range(8)]
    assert sum(np.ptp(each.ci()) for each in results) < 0.85 * sum(
        np.ptp(each.ci(0.95, "corrected_t")) for each in results
    )


@pytest.mark.parametrize("metric", ["mae", "r2"])
@pytest.mark.parametrize("cv", [5, dr.KFold(5, repeats=2), dr.Holdout(), dr.Holdout(repeats=4)], ids=str)
def test_the_predictions_and_the_kind_of_design_are_evidence_enough(cv, metric):
    result = validate(cv=cv, metric=metric)
    evidence, bare = result._evidence(result._measures[0]), Splits()
    vars(bare).update({name: getattr(evidence.splits, name) for name in ("kind", "label", "n_rows", "n_draws")})
    found = adjusted_interval(replace(evidence, splits=bare), result.estimate, 0.95).interval
    assert found == pytest.approx(result.ci(), rel=0.08 if cv == 5 else 1e-9)


@pytest.mark.parametrize("metric", ["mae", "r2"])
@pytest.mark.parametrize("cv", [dr.RollingOrigin(20), dr.RollingOrigin(20, horizon=10, step=2)], ids=str)
def test_time_ordered_designs_have_an_interval(cv, metric):
    result = validate(cv=cv, metric=metric)
    assert result.ci().low < result.estimate < result.ci().high
    assert "autocorrelation" in repr(result)


def test_a_panels_rows_may_come_in_any_order():
    periods, order = np.arange(120) // 2, RNG.permutation(120)
    options = {"cv": dr.RollingOrigin(10, horizon=25), "metric": "mae"}
    shuffled = validate(X=X[order], y=Y[order], groups=periods[order], **options)
    assert shuffled.ci() == pytest.approx(validate(groups=periods, **options).ci())


def test_copying_each_period_adds_no_precision():
    rows = np.repeat(np.arange(120), 4)
    once = validate(cv=dr.RollingOrigin(20, horizon=20), metric="mae")
    copied = validate(X=X[rows], y=Y[rows], cv=dr.RollingOrigin(80, horizon=80), metric="mae")
    assert 0.8 < np.ptp(copied.ci()) / np.ptp(once.ci()) < 1.3


def test_a_choice_among_equals_is_surer_than_one_score_and_a_clear_winner_is_not():
    def width(candidates, y):
        result = dr.select(candidates, X, y, cv=5, engine=HERE)
        return np.ptp(winner_interval(result._scores, "best", 0, 0.5, 0.95).interval)

    guesses = {seed: DummyClassifier(strategy="uniform", random_state=seed) for seed in range(8)}
    assert width(guesses, Y > 0) < 0.95 * width({0: guesses[0]}, Y > 0)
    good = {"good": LogisticRegression()}
    assert width(good | guesses, X[:, 0] + X[:, 1] / 3 + Y / 3 > 0) == width(good, X[:, 0] + X[:, 1] / 3 + Y / 3 > 0)
