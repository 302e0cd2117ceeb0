"""Prediction intervals, importance and learning curves."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import daskresample as dr
from daskresample.core.stream import Purpose, draw_key, permutation
from daskresample.schemes.splits import Layout
from daskresample.schemes.training_sizes import TrainingSizes

RNG = np.random.default_rng(0)
X = RNG.normal(size=(39, 3)) * [1, 10, 0.1] + 5
Y = X[:, 0] + 0.05 * X[:, 1] + RNG.normal(size=39)
NEW = RNG.normal(size=(6, 3)) * [3, 30, 0.3] + 5
HERE, PLAIN = dr.Engine(workers=1, batch_size=7), dr.Engine(workers=1, shortcuts=False)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(39) // 2)


@pytest.mark.parametrize("cv", [dr.LeaveOneOut(), dr.KFold(4)], ids=["jackknife+", "CV+"])
@pytest.mark.parametrize(
    "steps",
    [
        (StandardScaler(), Ridge(9)),
        (MinMaxScaler(), LinearRegression(fit_intercept=False)),
        (MinMaxScaler(clip=True), Ridge()),
        (SimpleImputer(), PCA(2), Ridge()),
        (KNeighborsRegressor(),),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_intervals_follow_the_definition(steps, cv):
    model, new, lows, highs = make_pipeline(*steps), NEW.copy(), [], []
    new[0, 0] = np.nan if isinstance(steps[0], SimpleImputer) else 0
    for train, test in cv.split(X):
        fitted = clone(model).fit(X[train], Y[train])
        reach, centres = np.abs(Y[test] - fitted.predict(X[test]))[:, None], fitted.predict(new)
        lows, highs = [*lows, *(centres - reach)], [*highs, *(centres + reach)]
    for engine in (HERE, PLAIN) if isinstance(cv, dr.KFold) else (HERE,):
        result = dr.predict_interval(model, X, Y, new, cv=cv, engine=engine)
        assert (result.run.shortcut is None) == (engine is PLAIN)
        np.testing.assert_allclose(result.low, np.sort(lows, axis=0)[4 - 1])
        np.testing.assert_allclose(result.high, np.sort(highs, axis=0)[36 - 1])
        np.testing.assert_allclose(result.prediction, clone(model).fit(X, Y).predict(new))


@pytest.mark.parametrize("cv", [dr.LeaveOneOut(), dr.KFold(4)], ids=["jackknife+", "CV+"])
def test_the_shortcut_for_new_rows_passes_its_trial_refits(cv, monkeypatch):
    monkeypatch.setattr("daskresample.shortcuts.verify.TESTED_RELEASES", ())
    model = make_pipeline(StandardScaler(), KNeighborsRegressor())
    ours, refits = (dr.predict_interval(model, X, Y, NEW, cv=cv, engine=engine) for engine in (HERE, PLAIN))
    assert ours.run.shortcut, ours.run.declined
    np.testing.assert_allclose(ours.summary(), refits.summary())


def test_intervals_cover_skewed_noise_under_a_wrong_model():
    rng, covered = np.random.default_rng(1), []
    for _ in range(40):
        x = rng.normal(size=(260, 3))
        y = x[:, 0] ** 2 + rng.exponential(size=260)
        result = dr.predict_interval(Ridge(), x[:60], y[:60], x[60:], engine=dr.Engine(workers=1))
        covered.append(np.mean((result.low <= y[60:]) & (y[60:] <= result.high)))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)


def test_new_rows_are_matched_by_column_name_and_keep_their_index():
    new = pd.DataFrame(NEW, list("uvwxyz"), FRAME.columns)
    result = dr.predict_interval(Ridge(), FRAME, Y, new[["c", "a", "b"]], lazy=True).compute(scheduler="sync")
    np.testing.assert_allclose(result.low, dr.predict_interval(Ridge(), X, Y, NEW).low)
    assert pickle.loads(pickle.dumps(result)).summary().index.equals(new.index)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dr.predict_interval(Ridge(), X, Y, NEW, level=0.99), "at least 99 held-out rows. Got 39"),
        (lambda: dr.predict_interval(LogisticRegression(), X, Y > 5, NEW), "need a regressor"),
        (lambda: dr.predict_interval(Ridge(), X, X, NEW), "one column"),
        (lambda: dr.predict_interval(Ridge(), X, Y, NEW[:, :2]), "X_new must have"),
        (lambda: dr.predict_interval(Ridge(), X, Y, NEW, cv=dr.KFold(3, repeats=2)), "held out once"),
        (lambda: dr.importance(Ridge(), FRAME, Y, features=["aa"]), "Did you mean 'a'"),
        (lambda: dr.importance(Ridge(), X, Y, features={"none": []}), "at least one column"),
        (lambda: dr.importance(Ridge(), X, Y, metric=["mse", "r2"]), "one metric"),
        (lambda: dr.importance(Ridge(), X, Y, metric="r2", cv="loo"), "folds of one row"),
        (lambda: dr.learning_curve(Ridge(), X, Y, sizes=[10, 36]), "at most the 35 rows"),
        (lambda: dr.learning_curve(Ridge(), X, Y, sizes=[0.5, 2.0]), "shares or counts"),
    ],
)
def test_bad_input_is_refused_before_any_fit(call, message, monkeypatch):
    monkeypatch.delattr("daskresample.evaluators.fitter.Fitter.fit")
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("data", "metric"),
    [(X, "mse"), (FRAME, "score"), (pl.DataFrame(X), "r2"), (sparse.csr_array(X), "mse"), (X.tolist(), "r2")],
)
def test_permutation_importance_equals_a_loop(data, metric):
    weights, model, losses, totals = RNG.uniform(1, 2, 39), Ridge(tol=1e-12), [], []
    orders = [permutation(draw_key(0, Purpose.PERMUTATION, repeat), 39) for repeat in range(2)]
    for train, test in dr.KFold(3).split(X):
        fitted, scores = clone(model).fit(X[train], Y[train], weights[train]), []
        for columns in ([], [0], [1, 2]):
            tables = [np.where(np.isin(range(3), columns), X[order], X)[test] for order in orders]
            scores.append(np.mean([np.average((fitted.predict(t) - Y[test]) ** 2, 0, weights[test]) for t in tables]))
        scale = 1 if metric == "mse" else np.cov(Y[test], aweights=weights[test], bias=True)
        losses, totals = [*losses, np.subtract(scores[1:], scores[0]) / scale], [*totals, weights[test].sum()]
    options = {"features": {"first": [0], "rest": [1, 2]}, "repeats": 2, "weights": weights}
    options["engine"] = HERE if data is X else PLAIN
    result = dr.importance(model, data, Y, cv=3, metric=metric, **options)
    np.testing.assert_allclose(result.scores, losses, rtol=1e-6)
    np.testing.assert_allclose(result.table["importance"], np.average(losses, 0, totals), rtol=1e-6)


@pytest.mark.parametrize(("classes", "metric"), [(2, "auc"), (3, "log_loss"), (3, "accuracy")])
def test_shuffles_of_a_logistic_model_equal_those_of_refits(classes, metric):
    model = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky", tol=1e-10))
    labels = np.array(list("abc"))[Y.argsort().argsort() * classes // 39]
    fast, plain = (dr.importance(model, FRAME, labels, cv=5, metric=metric, engine=each) for each in (HERE, PLAIN))
    assert fast.run.shortcut == "logistic"
    np.testing.assert_allclose(fast.scores, plain.scores, atol=1e-6)


@pytest.mark.parametrize("engine", [HERE, PLAIN], ids=["shortcut", "refits"])
def test_dropping_equals_refits_without_the_column(engine):
    model = make_pipeline(StandardScaler(), Ridge())

    def errors(frame):
        return -ms.cross_val_score(model, frame, Y, cv=dr.KFold(5), scoring="neg_mean_squared_error")

    losses = np.array([errors(FRAME.drop(columns=name)) - errors(FRAME) for name in FRAME])
    result = dr.importance(model, FRAME, Y, cv=5, method="drop", engine=engine)
    half = stats.t.ppf(0.975, 4) * losses.std(axis=1, ddof=1) * np.sqrt(1 / 5 + 1 / 4)
    np.testing.assert_allclose(result.table, losses.mean(axis=1)[:, None] + np.outer(half, [0, -1, 1]))
    assert result.run.shortcut == ("ridge" if engine is HERE else None)


def test_a_column_that_the_model_names_is_held_constant():
    frame = FRAME.assign(level=pd.Categorical(np.where(Y > 5, "high", "low")))
    steps = make_column_transformer((OneHotEncoder(), ["level"]), ("passthrough", ["a"]))
    result = dr.importance(make_pipeline(steps, Ridge()), frame, Y, cv=5, method="drop", engine=HERE)
    expected = dr.cross_validate(Ridge(), X[:, :1], Y, cv=5).estimate - result.baseline
    assert result.estimate[["level", "b", "c"]].tolist() == pytest.approx([expected, 0, 0])


def test_a_feature_of_whole_groups_is_found_when_groups_are_left_out():
    groups = np.arange(60) // 5
    x = np.c_[RNG.normal(size=12)[groups], RNG.normal(size=60)]
    table = dr.importance(Ridge(), x, 3 * x[:, 0], cv="loo", groups=groups, engine=HERE).table
    assert table["low"][0] > 100 * table["high"][1]


def test_noise_is_seldom_called_useful():
    rng, found = np.random.default_rng(2), []
    for _ in range(10):
        x = rng.normal(size=(150, 21))
        found.append(dr.importance(Ridge(), x, x[:, 0] + rng.normal(size=150), engine=HERE).table["low"] > 0)
    assert np.mean(found, axis=0)[0] == 1
    assert np.mean(found, axis=0)[1:].mean() <= 0.05


@pytest.mark.parametrize("engine", [HERE, PLAIN], ids=["shortcut", "refits"])
def test_a_learning_curve_equals_refits_on_its_parts(engine, monkeypatch):
    model, layout = make_pipeline(StandardScaler(), Ridge()), Layout(39)
    scheme = TrainingSizes(dr.KFold(3).bind(layout, 0), [0.5, 1.0], layout, 0)
    pairs = [scheme.split(i) for i in range(6)]
    scores = ms.cross_validate(model, X, Y, cv=pairs, scoring="r2", return_train_score=True)
    table = dr.learning_curve(model, X, Y, sizes=[1.0, 0.5], cv=3, metric="r2", engine=engine).table
    assert table.index.tolist() == [13, 26]
    np.testing.assert_allclose(table["training"], scores["train_score"].reshape(2, 3).mean(axis=1))
    np.testing.assert_allclose(table["validation"], scores["test_score"].reshape(2, 3).mean(axis=1))
    whole = dr.cross_validate(model, X, Y, cv=3, metric="r2")
    np.testing.assert_allclose(table.loc[26, ["low", "high"]], whole.ci())


def test_training_parts_are_nested_whole_groups_with_every_class():
    groups = np.arange(80) // 2
    layout = Layout(80, groups, groups < 4, True)
    folds = dr.KFold(4).bind(layout, 0)
    scheme = TrainingSizes(folds, [2, 10], layout, 0)
    for fold in range(4):
        small, large = scheme.split(fold).train, scheme.split(4 + fold).train
        assert set(small) < set(large) < set(folds.split(fold).train)
        assert (len(small), len(large), len(set(groups[large])), np.sum(groups[small] < 4)) == (4, 20, 10, 2)


@pytest.mark.parametrize("sizes", [[1, 8], [0.05, 1.0]])
def test_a_classifiers_curve_refuses_a_size_of_one_row(sizes):
    features, labels = X[:15], np.arange(15) % 2
    with pytest.raises(ValueError, match=r"at least two rows.*sizes=\[0.5, 0.75, 1.0\]"):
        dr.learning_curve(LogisticRegression(), features, labels, sizes=sizes, cv=3)
    curve = dr.learning_curve(LogisticRegression(), features, labels, sizes=[0.5, 0.75, 1.0], cv=3)
    assert list(curve.table.index) == [5, 8, 10]


@pytest.mark.parametrize(
    ("labels", "options", "first"),
    [
        (np.arange(15) % 2, {"cv": 3}, 2),
        (np.arange(36) // 18, {"cv": 6, "groups": np.arange(36) // 3}, 6),
        (np.arange(39) % 10 == 4, {"cv": dr.RollingOrigin(30, horizon=9)}, 6),
    ],
)
def test_a_classifiers_curve_starts_where_it_has_two_classes(labels, options, first):
    curve = dr.learning_curve(LogisticRegression(), X[: len(labels)], labels, **options)
    assert (len(curve.table), curve.table.index[0]) == (5, first)


def test_more_sizes_than_rows_give_each_size_once():
    assert list(dr.learning_curve(Ridge(), X[:20], Y[:20], sizes=20, cv=5).table.index) == list(range(2, 17))


def test_a_fit_that_fails_on_few_rows_names_the_size():
    with pytest.raises(dr.DrawError, match=r"size with 3 rows.*sizes=\[0.5, 0.75, 1.0\]") as caught:
        dr.learning_curve(KNeighborsRegressor(), X, Y, cv=4)
    assert isinstance(caught.value.__cause__, ValueError)
    assert len(dr.learning_curve(KNeighborsRegressor(), X, Y, cv=4, sizes=[0.5, 0.75, 1.0]).table) == 3


def test_a_curve_in_time_trains_on_the_latest_rows():
    curve = dr.learning_curve(Ridge(), X, Y, sizes=[8], cv=dr.RollingOrigin(20, horizon=5))
    assert curve.estimate == pytest.approx(
        dr.cross_validate(Ridge(), X, Y, cv=dr.RollingOrigin(20, 8, horizon=5)).estimate
    )


def test_new_rows_that_cannot_be_predicted_and_few_groups_are_named():
    table, target = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2))), np.arange(40.0)
    for new, message in ((table.iloc[0], "X_new must be a table"), (table[:2] * np.nan, "able to predict X_new.*NaN")):
        with pytest.raises(ValueError, match=message):
            dr.predict_interval(Ridge(), table, target, new)
    with pytest.raises(ValueError, match="needs at least 9 groups"):
        dr.predict_interval(Ridge(), table, target, table[:2], groups=target % 4)
