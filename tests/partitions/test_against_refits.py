"""Dask collections give the numbers of ``HashFolds`` with real refits in memory."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, OneHotEncoder, StandardScaler

import daskresample as dr
from daskresample.evaluators import cells

REFITS, HERE = dr.Engine(workers=1, shortcuts=False), dr.Engine(workers=1)
NUMBERS, MIXED = ["a", "b", "c"], ["a", "b", "site", "c"]
NEWTON = {
    "solver": "newton-cholesky",
}


def mixed(model, scaler=None, **encoder):
    one_hot = OneHotEncoder(sparse_output=False, **encoder)
    numbers = make_column_selector(dtype_include="number")
    return make_pipeline(make_column_transformer((one_hot, ["site"]), (scaler or StandardScaler(), numbers)), model)


MODELS = {
    "least squares": (mixed(LinearRegression(), drop="first"), "y"),
    "ridge, min-max": (mixed(Ridge(30), MinMaxScaler((-1, 2))), "y"),
    "ridge, no intercept": (make_pipeline(MaxAbsScaler(), Ridge(fit_intercept=False)), "y"),
    "ridge, two outputs": (Ridge(100), ["y", "count"]),
    "lasso": (mixed(Lasso(0.05)), "y"),
    "elastic net": (make_pipeline(StandardScaler(with_mean=False), ElasticNet(0.1)), "y"),
    "PLS": (PLSRegression(2), "y"),
    "Poisson": (mixed(PoissonRegressor(alpha=0.01, **NEWTON)), "count"),
    "LDA": (mixed(LinearDiscriminantAnalysis(), drop="first"), "grade"),
    "LDA, lsqr": (LinearDiscriminantAnalysis(solver="lsqr"), "label"),
    "QDA": (make_pipeline(StandardScaler(), QuadraticDiscriminantAnalysis(reg_param=0.1)), "grade"),
    "naive Bayes": (GaussianNB(var_smoothing=1e-4), "label"),
    "logistic": (mixed(LogisticRegression(class_weight="balanced")), "label"),
    "multinomial": (make_pipeline(StandardScaler(), LogisticRegression(fit_intercept=False, **NEWTON)), "grade"),
}


def data(source, model, target):
    return source[MIXED if "columntransformer" in getattr(model, "named_steps", ()) else NUMBERS], source[target]


def both(call, model, table, frame, target, cv=None, **options):
    def run(source, engine, **more):
        own = {k: source[v] if k in ("groups", "weights") else v for k, v in options.items()}
        first = next(iter(model.values())) if isinstance(model, dict) else model
        return call(model, *data(source, first, target), engine=engine, seed=4, **own, **more)

    folds = {} if cv is None else {"cv": dr.HashFolds(cv) if isinstance(cv, int) else cv}
    return run(frame, HERE, **({} if cv is None else {"cv": cv})), run(table, REFITS, **folds)


def close(ours, theirs, rtol=2e-6):
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=rtol, atol=rtol / 10)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_every_model(table, frame, name):
    model, target = MODELS[name]
    classifying = target in ("label", "grade")
    metric = ["log_loss", "error_rate", "f1"] if classifying else ["mse", "r2", "mae", "neg_root_mean_squared_error"]
    design = {"groups": "user", "weights": "w"} if name.split(",")[0] not in ("PLS", "LDA", "QDA", "lasso") else {}
    options = {"metric": metric, "train_scores": True, "extract": lambda fitted: fitted, **design}
    ours, theirs = both(dr.cross_validate, model, table, frame, target, 3, **options)
    close(ours.scores, theirs.scores)
    close(ours.ci(method="wald"), theirs.ci(method="wald"))
    X, method = data(table, model, target)[0], "predict_proba" if classifying else "predict"
    close(getattr(ours.extracted[1], method)(X), getattr(theirs.extracted[1], method)(X))
    response = "probabilities" if classifying else "predictions"
    close(getattr(ours, response).compute(), getattr(theirs, response))


@pytest.mark.parametrize("layout", ["one partition", "many", "unknown lengths", "shared tasks", "arrays"])
@pytest.mark.slow
def test_any_partitioning(table, layout):
    kept = table[table["a"] > -1]
    frame = dd.from_pandas(kept, 1 if layout == "one partition" else 40)
    if layout in ("unknown lengths", "shared tasks"):
        frame = dd.from_pandas(table.assign(a=table["a"].mask(table.index < 0)), 40 if layout[0] == "u" else 2)
        frame = frame[frame["a"] > -1] if layout[0] == "u" else frame[frame["a"] > -1].repartition(npartitions=9)
    X, y = frame[NUMBERS], frame["y"]
    if layout == "arrays":
        X, y = da.from_array(kept[NUMBERS].to_numpy(), (100, 2)), da.from_array(kept["y"].to_numpy(), 170)
    cv = dr.HashFolds(4, repeats=2)
    ours = dr.cross_validate(Ridge(), X, y, cv=cv)
    theirs = dr.cross_validate(Ridge(), kept[NUMBERS], kept["y"], cv=cv, engine=REFITS)
    close(ours.scores, theirs.scores, 1e-9)
    close(ours.ci(), theirs.ci())
    columns = ["row", "fold", "y", "prediction", "repeat"]
    close(*(rows.sort_values(["fold", "row"])[columns] for rows in (ours.to_frame().compute(), theirs.to_frame())))


@pytest.mark.parametrize(
    "model",
    [mixed(LinearRegression()), mixed(Ridge(50), handle_unknown="ignore"), Ridge(9, fit_intercept=False)],
    ids=["least squares", "scaled ridge", "no intercept"],
)
@pytest.mark.slow
def test_leave_one_out_is_exact(table, model):
    few = table[::15].copy()
    few.iloc[10, 0] = 40  # This row makes nearly all of a column's variance.
    few = pd.concat([few, table[-2:]])
    ours, theirs = both(dr.loocv, model, few, dd.from_pandas(few, 4), "y", weights="w", metric=["mse", "r2"])
    close(ours.predictions.compute(), theirs.predictions, 1e-8)
    close(list(ours.estimates.values()), list(theirs.estimates.values()), 1e-8)
    close(ours.ci(method="wald"), theirs.ci(method="wald"))


@pytest.mark.parametrize("call", [dr.cross_validate, dr.loocv])
def test_means_that_dwarf_spreads_cost_no_digits(table, call):
    near = (table[[*NUMBERS, "y"]] * 2**12).round() / 2**12  # Adding 2 ** 30 to these is exact.
    far, model = dd.from_pandas(near + 2.0**30, 7), Ridge()
    folds = {"cv": dr.HashFolds()} if call is dr.cross_validate else {}
    close(call(model, far[NUMBERS], far["y"]).estimate, call(model, near[NUMBERS], near["y"], **folds).estimate)


@pytest.mark.parametrize("target", ["label", "grade"])
@pytest.mark.slow
def test_metrics_of_classes(table, frame, target, monkeypatch, tmp_path):
    monkeypatch.setattr("daskresample.metrics.tallies.BINS", 256)
    rare = dr.Metric("recall", positive=table[target].iloc[0], threshold=0.3, name="rare")
    exact = ["brier", "balanced_accuracy", "precision", "mcc", "f1_macro", rare]
    ours, theirs = both(dr.cross_validate, GaussianNB(), table, frame, target, 3, metric=[*exact, "auc"])
    close(ours.scores.iloc[:, :-1], theirs.scores.iloc[:, :-1])
    assert 0 < np.abs(ours.scores["auc"] - theirs.scores["auc"]).max() < 1 / 256
    pd.testing.assert_frame_equal(ours.confusion(), theirs.confusion(), check_index_type=False, check_column_type=False)
    assert ours.predictions.compute().tolist() == theirs.predictions.tolist()
    stored = pickle.loads(pickle.dumps(ours))
    assert (repr(stored), stored.to_dict()) == (repr(ours), ours.to_dict())
    with pytest.raises(ValueError, match="pickled result"):
        stored.to_frame()
    assert "GaussianNB" in ours.report(tmp_path / "report.html").read_text()


@pytest.mark.parametrize("cv", [5, "loo"])
@pytest.mark.slow
def test_select(table, frame, cv):
    table, candidates = table[::22], dr.grid(mixed(Ridge(), handle_unknown="ignore"), ridge__alpha=[100, 3, 1])
    ours, theirs = both(dr.select, candidates, table, dd.from_pandas(table, 3), "y", cv)
    assert (ours.best, ours.best_params) == (theirs.best, theirs.best_params)
    close(ours.table, theirs.table)
    close([ours.estimate, *ours.ci()], [theirs.estimate, *theirs.ci()])
    close(ours.model.predict(table[MIXED]), theirs.model.predict(table[MIXED]))


def test_compare(table, frame):
    models = {"lda": LinearDiscriminantAnalysis(), "logistic": LogisticRegression(**NEWTON), "bayes": GaussianNB()}
    ours, theirs = both(dr.compare, models, table, frame, "label", dr.HashFolds(4, repeats=2), metric="log_loss")
    close(ours.table, theirs.table, 1e-4)


def test_leave_one_out_allows_for_its_overlapping_training_sets(table):
    table, models = table[::22], {"ridge": Ridge(100), "least squares": LinearRegression()}
    frame = dd.from_pandas(table, 3)
    ours, theirs = both(dr.compare, models, table, frame, "y", "loo")
    close(ours.table, theirs.table, 1e-4)
    ours, theirs = both(dr.cross_validate, LinearRegression(), table, frame, "y", "loo")
    close(ours.ci(), theirs.ci())


def test_holdouts_and_test_sets(table, frame):
    model, train, test = mixed(Ridge(), handle_unknown="ignore"), table[:700], table[650:]
    ours = dr.holdout(model, *data(frame, model, "y"), test_size=0.3, repeats=2, groups=frame["user"])
    rows = ours.to_frame().compute()
    held = [rows["row"][rows["fold"] == fold].to_numpy() for fold in range(2)]
    pairs = [(np.setdiff1d(np.arange(len(table)), own), own) for own in held]
    close(ours.scores, dr.cross_validate(model, *data(table, model, "y"), cv=pairs, groups=table["user"]).scores)
    assert 0.2 < len(rows) / 2 / len(table) < 0.4
    theirs = dr.holdout(model, *data(train, model, "y"), test=data(test, model, "y"), engine=REFITS)
    for given in (test, dd.from_pandas(test, 2)):
        call = {"test": data(given, model, "y"), "engine": HERE}
        ours = dr.holdout(model, *data(dd.from_pandas(train, 3), model, "y"), **call)
        close([ours.estimate, *ours.ci()], [theirs.estimate, *theirs.ci()])
    close(dr.select({"one": model}, *data(dd.from_pandas(train, 3), model, "y"), **call).estimate, theirs.estimate)


@pytest.mark.parametrize(("metric", "groups"), [("mse", False), ("error_rate", False), ("f1", False), ("mse", True)])
def test_many_units_share_cells_and_keep_their_interval(metric, groups):
    rng, n = np.random.default_rng(1), cells.MAX_UNITS + 10_000
    X = rng.normal(size=(n, 2))
    y, model = X[:, 0] + rng.normal(size=n), Ridge() if metric == "mse" else LinearDiscriminantAnalysis()
    y, users = y if metric == "mse" else y > 1, np.arange(n) * 9 // 10 if groups else None
    lazy = [None if values is None else da.from_array(values, 25_000) for values in (X, y, users)]
    ours = dr.cross_validate(model, *lazy[:2], groups=lazy[2], metric=metric)
    theirs = dr.cross_validate(model, X, y, groups=users, metric=metric, cv=dr.HashFolds())
    close(ours.scores, theirs.scores)
    assert np.ptp(ours.ci()) == pytest.approx(np.ptp(theirs.ci()), rel=0.05)
    assert len(pickle.dumps(ours)) < 400_000


@pytest.mark.filterwarnings("ignore:.*resamples")
@pytest.mark.parametrize(
    ("name", "design"),
    [("least squares", {}), ("lasso", {"groups": "user"}), ("logistic", {"weights": "w"}), ("LDA", {})],
)
@pytest.mark.slow
def test_bootstrap_model(table, frame, name, design):
    model, target = MODELS[name]
    ours, theirs = both(dr.bootstrap_model, model, table, frame, target, resamples=5, scheme=dr.Poisson(), **design)
    pd.testing.assert_frame_equal(ours.replicates, theirs.replicates, rtol=1e-5, atol=1e-6)
    pd.testing.assert_series_equal(ours.estimate, theirs.estimate, rtol=1e-5, atol=1e-6)
    assert repr(ours.stability) == repr(theirs.stability)
