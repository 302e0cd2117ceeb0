import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import daskresample as dr

SERIAL = dr.Engine(workers=1)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4))
Y = X[:, 0] + RNG.normal(size=60)
GROUPS = RNG.integers(15, size=60)
RIDGES = dr.grid(Ridge(), alpha=[100, 10, 0.1])
MIXED = {"ridge": Ridge(), "tree": DecisionTreeRegressor(max_features=1), "knn": KNeighborsRegressor()}

# R 4.2.2, boot::cv.glm of mpg ~ poly(horsepower, degree).
AUTO_CURVE = [24.2315135, 19.2482131, 19.3349841, 19.4244303, 19.0332139]
AUTO_CURVE += [18.9786437, 18.8330451, 18.9611507, 19.0686300, 19.4909323]


class Mean(RegressorMixin, BaseEstimator):
    """Predicts the mean, and fails whenever the row with this first feature is held out."""

    def __init__(self, needs=None):
        self.needs = needs

    def fit(self, X, y):
        if self.needs is not None and self.needs not in X[:, 0]:
            raise RuntimeError("a row is missing")
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


class Sign:
    """Guesses the class from the sign of one column."""

    _estimator_type = "classifier"

    def __init__(self, column):
        self.column = column

    def fit(self, X, y):
        return self

    def predict(self, X):
        return (X[:, self.column] > 0).astype(int)


def select(candidates=RIDGES, X=X, y=Y, **options):
    return dr.select(candidates, X, y, **{"cv": 4, "engine": SERIAL, **options})


def test_auto_curve_and_both_rules(auto):
    model = make_pipeline(StandardScaler(), PolynomialFeatures(), LinearRegression())
    degrees = dr.grid(model, polynomialfeatures__degree=range(1, 11))
    best, simple = (select(degrees, auto[["horsepower"]], auto["mpg"], cv="loo", rule=r) for r in ("best", "one_se"))
    np.testing.assert_allclose(best.table["validation"], AUTO_CURVE, atol=1e-6)
    assert (best.best, simple.best) == ("polynomialfeatures__degree=7", "polynomialfeatures__degree=2")
    assert best.run.shortcut == "least squares"
    fitted = best.model.predict(auto[["horsepower"]])
    assert best.table.loc[best.best, "training"] == pytest.approx(mean_squared_error(auto["mpg"], fitted))
    assert best.naive < best.estimate


@pytest.mark.parametrize("options", [{}, {"groups": GROUPS}, {"weights": 1 + GROUPS, "fit_weights": False}])
def test_each_candidate_gets_the_folds_and_seeds_of_cross_validate(options):
    result = select(MIXED, metric=["mae", "r2"], seed=3, train_scores=True, **options)
    for name, model in MIXED.items():
        alone = dr.cross_validate(
            model, X, Y, cv=4, metric=["mae", "r2"], seed=3, train_scores=True, engine=SERIAL, **options
        )
        np.testing.assert_allclose(result.scores[name], alone.scores["mae"])
        expected = [alone.scores["train_mae"].mean(), alone.estimate, alone.estimates["r2"]]
        np.testing.assert_allclose(result.table.loc[name, ["training", "validation", "validation_r2"]], expected)
    assert result.run.draws == 12


def test_table_and_winner_match_grid_search():
    result = select(metric="r2")
    search = GridSearchCV(Ridge(), {"alpha": [100, 10, 0.1]}, cv=dr.KFold(4), return_train_score=True).fit(X, Y)
    np.testing.assert_allclose(result.table["validation"], search.cv_results_["mean_test_score"])
    np.testing.assert_allclose(result.table["training"], search.cv_results_["mean_train_score"])
    np.testing.assert_allclose(result.table["se"], search.cv_results_["std_test_score"] / np.sqrt(3))
    np.testing.assert_allclose(result.model.coef_, search.best_estimator_.coef_)


def test_the_best_of_fifty_on_noise_is_near_chance():
    naive, corrected = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        noise, labels = rng.normal(size=(80, 50)), np.arange(80) % 2
        result = select({column: Sign(column) for column in range(50)}, noise, labels, cv=2, metric="accuracy")
        naive.append(result.naive)
        corrected.append(result.estimate)
    assert np.mean(naive) > 0.6
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.035)


def test_bias_correction_matches_a_plain_loop():
    result, rng = select(MIXED, metric=["rmse", "mae"]), np.random.default_rng(1)
    errors = np.array([dr.cross_validate(m, X, Y, cv=4, engine=SERIAL).predictions - Y for m in MIXED.values()])
    scores = []
    for rows in rng.integers(60, size=(3000, 60)):
        rest = np.delete(errors[np.argmin((errors[:, rows] ** 2).mean(axis=1))], rows)
        scores.append([np.sqrt(np.mean(rest**2)), np.abs(rest).mean()])
    np.testing.assert_allclose(list(result.estimates.values()), np.mean(scores, axis=0), atol=0.02)
    np.testing.assert_allclose(
        result.ci(0.8, "percentile", metric="mae"), np.quantile(scores, [0.1, 0.9], axis=0)[:, 1], atol=0.04
    )


def test_with_nothing_to_choose_the_interval_is_as_wide_as_that_of_cross_validation():
    features = np.random.default_rng(1).normal(size=(300, 2))
    options = {"X": features[:, :1], "y": features.sum(axis=1), "cv": "loo", "metric": "mae", "engine": SERIAL}
    expected = dr.cross_validate(Ridge(), **options).ci()
    assert np.ptp(select({"only": Ridge()}, **options).ci()) == pytest.approx(np.ptp(expected), rel=0.15)


def test_bias_correction_resamples_whole_groups():
    rows = np.repeat(np.arange(60), 5)
    single, copied = select(cv="loo", groups=np.arange(60)), select(X=X[rows], y=Y[rows], cv="loo", groups=rows)
    assert np.ptp(copied.ci()) == pytest.approx(np.ptp(single.ci()), rel=0.1)


@pytest.mark.parametrize(("cv", "outer"), [(3, 3), (2, 4), ("loo", 2)])
def test_nested_matches_cross_validating_a_search(cv, outer):
    X_, y_ = X[:24], Y[:24]
    result = select(X=X_, y=y_, cv=cv, outer=outer)
    inner = dr.LeaveOneOut() if cv == "loo" else dr.KFold(cv)
    search = GridSearchCV(Ridge(), {"alpha": [100, 10, 0.1]}, cv=inner, scoring="neg_mean_squared_error")
    expected = dr.cross_validate(search, X_, y_, cv=outer, extract=lambda s: s.best_params_["alpha"], engine=SERIAL)
    assert result.method == "nested"
    assert result.estimate == pytest.approx(expected.estimate)
    assert result.ci(method="corrected_t") == pytest.approx(expected.ci(method="corrected_t"))
    assert list(result.choices) == [f"alpha={alpha}" for alpha in expected.extracted]
    pd.testing.assert_frame_equal(result.table, select(X=X_, y=y_, cv=cv).table)


def test_nested_keeps_groups_whole_inside():
    result = select(cv=GroupKFold(3), outer=GroupKFold(2), groups=GROUPS)
    for fold, (train, test) in enumerate(GroupKFold(2).split(X, Y, GROUPS)):
        inner = select(X=X[train], y=Y[train], cv=GroupKFold(3), groups=pd.factorize(GROUPS[train])[0])
        assert result.choices[fold] == inner.best
        error = mean_squared_error(Y[test], inner.model.predict(X[test]))
        assert result.assessment.scores["mse"][fold] == pytest.approx(error)


def test_nested_auc_of_winners_with_different_responses():
    models, labels = {"svc": SVC(), "knn": KNeighborsClassifier(15)}, Y > 0
    result = select(models, y=labels, metric="auc", cv=2, outer=dr.KFold(5, stratify=True), seed=0)
    assert set(result.choices) == set(models)
    scores = {
        n: cross_val_score(m, X, labels, cv=dr.KFold(5, stratify=True), scoring="roc_auc") for n, m in models.items()
    }
    assert result.estimate == pytest.approx(np.mean([scores[name][fold] for fold, name in result.choices.items()]))


@pytest.mark.parametrize("metric", ["c_index", dr.Metric("auc", time=1.0)], ids=["c_index", "auc"])
def test_nested_scores_of_winners_that_predict_times_and_risks(metric):
    linear, rng = pytest.importorskip("sksurv.linear_model"), np.random.default_rng(0)
    features = rng.normal(size=(150, 3))
    times = np.exp(features[:, 0] + 0.5 * rng.normal(size=150))
    y = np.rec.fromarrays([rng.random(150) < 0.9, times], names="event,time")
    models = {"risks": linear.CoxPHSurvivalAnalysis(), "times": linear.IPCRidge()}
    result = select(models, X=features, y=y, metric=metric, cv=3, outer=6)
    assert set(result.choices) == set(models)
    alone = {name: dr.cross_validate(m, features, y, cv=6, metric=metric, engine=SERIAL) for name, m in models.items()}
    expected = [alone[name].scores.iloc[fold, 0] for fold, name in result.choices.items()]
    np.testing.assert_allclose(result.assessment.scores.iloc[:, 0], expected)
    assert result.estimate == pytest.approx(np.mean(expected))


def test_only_the_winner_meets_the_test_set_and_only_once():
    seen = []

    class Watched(Ridge):
        def predict(self, X):
            seen.extend([self.alpha] * (len(X) == 13))
            return super().predict(X)

    result = select(dr.grid(Watched(), alpha=[1e4, 1]), X[:47], Y[:47], test=(X[47:], Y[47:]))
    assert (result.method, seen) == ("test", [1])
    assert result.estimate == pytest.approx(mean_squared_error(Y[47:], Ridge().fit(X[:47], Y[:47]).predict(X[47:])))
    low, high = result.ci()
    assert low < result.estimate < high


def test_time_ordered_folds_need_a_test_set_or_outer_folds_for_an_estimate():
    plain = select(cv=dr.RollingOrigin(20, horizon=10))
    assert plain.method == "none" and plain.best == plain.table["validation"].idxmin()
    assert "no corrected estimate" in repr(plain) and plain.to_dict()["estimate"] is None
    for ask in (lambda: plain.estimate, plain.ci):
        with pytest.raises(ValueError, match="outer=RollingOrigin"):
            ask()
    result = select(cv=dr.RollingOrigin(20, horizon=5), outer=dr.RollingOrigin(40, horizon=10))
    assert len(result.choices) == 2
    assert result.to_dict()["ci"]["high"] > result.estimate
    assert result.to_dict()["estimate"] == result.estimate


def test_pairs_and_scores_of_the_model_itself_are_corrected_too():
    labels = Y > 0
    pairs = select({"only": LogisticRegression()}, y=labels, metric="auc", cv=dr.LeavePairOut(40))
    assert pairs.estimate == pytest.approx(pairs.naive, abs=0.03)
    assert pairs.table["training"]["only"] == pytest.approx(roc_auc_score(labels, pairs.model.predict_proba(X)[:, 1]))
    clusters = select(dr.grid(KMeans(n_init=1), n_clusters=[1, 6]), y=None, cv=6)
    assert clusters.best == "n_clusters=6"
    assert clusters.estimate == pytest.approx(clusters.naive, rel=0.05)


def test_ties_up_to_rounding_go_to_the_earlier_candidate():
    models = {"first": LinearRegression(), "scaled": make_pipeline(StandardScaler(), LinearRegression())}
    for order in (models, dict(reversed(models.items()))):
        assert select(order).best == next(iter(order))


def test_a_failing_candidate_is_named():
    with pytest.raises(dr.DrawError, match="'fragile' on fold") as caught:
        select({"ridge": Ridge(), "fragile": Mean(X[0, 0])})
    assert isinstance(caught.value.__cause__, RuntimeError)


def test_a_candidate_with_skipped_folds_is_marked_and_cannot_win():
    models = {"always": Mean(np.inf), "once": Mean(X[0, 0]), "poor": DecisionTreeRegressor()}
    with pytest.warns(dr.ResamplingWarning):
        result = select(models, X, RNG.normal(size=60), engine=dr.Engine(workers=1, on_error="skip"))
    assert result.best == "poor"
    assert list(result.table["problem"]) == ["failed on 4 of 4 folds", "failed on 1 of 4 folds", ""]
    assert len(result.run.failures) == 5
    assert np.isfinite(result.estimate)


def test_a_fold_that_fails_for_all_is_left_out():
    with pytest.warns(dr.ResamplingWarning, match="2 of 8 draws failed"):
        result = select({"a": Mean(X[0, 0]), "b": Mean(X[0, 0])}, engine=dr.Engine(workers=1, on_error="skip"))
    assert result.scores.shape == (3, 2)
    assert result.naive == pytest.approx(result.scores["a"].mean())


def test_a_nan_score_never_wins():
    def undefined_for_constants(y, predicted):
        return np.nan if len(np.unique(predicted)) < 6 else np.mean((y - predicted) ** 2)

    with pytest.warns(dr.ResamplingWarning, match="'mean' scored nan"):
        assert select({"mean": Mean(), "ridge": Ridge()}, metric=undefined_for_constants).best == "ridge"
    with pytest.raises(ValueError, match="finite score"):
        select({"mean": Mean()}, metric=undefined_for_constants)


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "at least 1", {"candidates": {}}),
        (TypeError, "dict of models", {"candidates": [Ridge()]}),
        (TypeError, r"candidates\['b'\]", {"candidates": {"a": Ridge(), "b": "ridge"}}),
        (ValueError, r"candidates\['alpha=-1'\]", {"candidates": dr.grid(Ridge(), alpha=[1, -1])}),
        (ValueError, "all be classifiers", {"candidates": {"a": Ridge(), "b": SVC()}, "y": Y > 0}),
        (ValueError, "Got both", {"test": (X, Y), "outer": 3}),
        (ValueError, "rule must be", {"rule": "1se"}),
        (ValueError, "fixed list", {"cv": [(np.arange(30), np.arange(30, 60))], "outer": 3}),
        (ValueError, "With outer=2", {"cv": 40, "outer": 2}),
        (
            ValueError,
            "not at one end",
            {"candidates": {"a": LogisticRegression()}, "y": Y > 0, "metric": "calibration_slope"},
        ),
        (ValueError, "LeavePairOut", {"candidates": {"a": SVC()}, "y": Y > 0, "metric": "auc", "cv": "loo"}),
    ],
)
def test_bad_input(error, message, options):
    with pytest.raises(error, match=message):
        select(**options)


def test_result_prints_pickles_and_exports():
    result = pickle.loads(pickle.dumps(select(metric=lambda y, p: np.abs(y - p).mean())))
    exported = json.loads(json.dumps(result.to_dict()))
    assert (exported["best"], exported["estimate"]) == (result.best, result.estimate)
    assert (exported["ci"]["low"], exported["ci"]["high"]) == result.ci()
    assert "bootstrap bias correction" in repr(result)
