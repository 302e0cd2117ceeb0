"""Dask collections give the numbers of ``HashFolds`` with real refits in memory."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.base import clone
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


def error_count(y, predicted, sample_weight=None):
    return np.sum((y != predicted) * (1 if sample_weight is None else sample_weight))


def errors_per_row(y, predicted, sample_weight=None):
    return error_count(y, predicted, sample_weight) / len(y)


def unweighted_errors(y, predicted, **ignored):
    return np.mean(y != predicted)


@pytest.mark.parametrize(
    "metric", [error_count, errors_per_row, unweighted_errors, sk.make_scorer(sk.zero_one_loss, normalize=False)]
)
def test_a_metric_that_shares_of_classes_do_not_decide_is_refused(frame, metric):
    with pytest.raises(ValueError, match="Make it a weighted mean"):
        dr.cross_validate(GaussianNB(), frame[NUMBERS], frame["label"], metric=metric, engine=HERE)


@pytest.mark.parametrize("shift", [-9, 9])
def test_rankings_of_a_test_set_whose_scores_lie_beyond_the_training_rows(table, frame, shift):
    model, X, y = LinearDiscriminantAnalysis(), table[NUMBERS] + [shift, 0, 0], table["label"]
    scores = clone(model).fit(table[NUMBERS], y).decision_function(X)
    options = {"test": (X, y), "metric": ["auc", "average_precision"], "engine": HERE}
    found = dr.holdout(model, frame[NUMBERS], frame["label"], **options).estimates
    close(list(found.values()), [sk.roc_auc_score(y, scores), sk.average_precision_score(y == "yes", scores)], 1e-3)


def test_rows_without_weight_may_hold_a_distant_code(table):
    coded = table.assign(**{name: table[name].mask(table["w"] == 0, -999_999_999) for name in ("a", "y")})
    frame, model, options = dd.from_pandas(coded, 3), LinearRegression(), {"weights": "w"}
    ours = both(dr.cross_validate, model, coded, frame, "y", 3, metric="r2", **options)[0]
    close(ours.scores, both(dr.cross_validate, model, table, frame, "y", 3, metric="r2", **options)[1].scores)
    ours, theirs = both(dr.bootstrap_model, model, table, frame, "y", resamples=5, scheme=dr.Poisson(), **options)
    close(ours.replicates, theirs.replicates)


@pytest.mark.parametrize("statistic", ["var", "corr"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_a_statistic_is_not_measured_from_an_outlier_that_comes_first(table, statistic, weights):
    far = table["w"] == 0 if weights else table.index == 0
    rows = table.assign(a=table["a"].mask(far, 1e10))[["a", "b", *filter(None, [weights])]]
    frame = dd.concat([dd.from_pandas(part, 1) for part in (rows[:1], rows[1:200], rows[200:])])
    options = {"weights": weights, "resamples": 20, "seed": 0, "scheme": dr.Poisson()}
    ours = dr.bootstrap(frame, statistic, engine=HERE, **options)
    close(ours.replicates, dr.bootstrap(rows, statistic, engine=REFITS, **options).replicates)


@pytest.mark.filterwarnings("ignore:.*(resamples|not identified|separates)")
@pytest.mark.parametrize("case", ["encoder", "indicators", "scaled", "no intercept", "logistic"])
def test_a_resample_without_the_baseline_level_has_no_contrasts(table, case):
    rows = table[:300].assign(site=["alone"] * 2 + ["b", "c"] * 149, label=["yes", "no", *table["label"][2:300]])
    X, y = pd.get_dummies(rows[["a", "site"]], drop_first=True, dtype=float), rows["y"]
    model = make_pipeline(StandardScaler(), LinearRegression()) if case == "scaled" else LinearRegression()
    if case == "encoder":
        X, model = rows[["a", "site"]], mixed(model, drop="first")
    elif case == "no intercept":
        X, model = X.assign(one=1.0), LinearRegression(fit_intercept=False)
    elif case == "logistic":
        y, model = rows["label"], LogisticRegression(C=np.inf)
    options = {"resamples": 30, "seed": 4, "scheme": dr.Poisson()}
    with pytest.warns(match="not identified"):
        ours = dr.bootstrap_model(model, dd.from_pandas(X, 2), dd.from_pandas(y, 2), engine=HERE, **options)
    assert ours.replicates.isna().any(axis=None)
    close(ours.replicates, dr.bootstrap_model(model, X, y, engine=REFITS, **options).replicates, 1e-3)


@pytest.mark.parametrize(
    "model",
    [LinearRegression(), PLSRegression(), PoissonRegressor(**NEWTON), GaussianNB()]
    + [LinearDiscriminantAnalysis(solver=solver) for solver in ("svd", "eigen")],
    ids=repr,
)
def test_a_fitted_model_shows_nothing_of_made_up_rows(table, frame, model):
    ours = dr.select({"only": model}, frame[NUMBERS], frame["grade"], cv=2, engine=HERE).model
    theirs = clone(model).fit(table[NUMBERS], table["grade"])
    for name in {name for name in vars(ours) if name.endswith("_")} - {"feature_names_in_"}:
        close(np.abs(getattr(ours, name)), np.abs(getattr(theirs, name)))
    if hasattr(model, "transform"):
        close(*(np.abs(fitted.transform(table[NUMBERS])) for fitted in (ours, theirs)))


@pytest.mark.filterwarnings("ignore:.*(resamples|group)")
@pytest.mark.parametrize("grouped", [False, True])
def test_coefficients_have_the_intervals_of_data_in_memory(table, grouped):
    rows = table[:200].assign(user=np.arange(200) % 13 % 8, c=(np.arange(200) % 13 == 6) * 1.0)  # c marks one user.
    options = {"resamples": 60, "scheme": dr.Poisson()} | ({"groups": "user"} if grouped else {})
    ours, theirs = both(dr.bootstrap_model, LinearRegression(), rows, dd.from_pandas(rows, 3), "y", **options)
    assert ours.summary()["low"].isna().tolist() == [False, False, False, grouped]
    close(ours.summary(), theirs.summary())


@pytest.mark.parametrize("metric", ["recall", "specificity", "balanced_accuracy", "auc"])
def test_a_perfect_score_is_only_as_sure_as_its_rare_class_allows(table, metric):
    rare = np.arange(len(table)) % 45 == 0
    rows = table.assign(a=table["a"] + 20 * rare, label=np.where(rare, 1, 2))
    model, frame = LinearDiscriminantAnalysis(), dd.from_pandas(rows, 3)
    ours, theirs = both(dr.cross_validate, model, rows, frame, "label", 3, metric=metric)
    close(ours.ci(), theirs.ci(), 0.1 if metric == "auc" else 1e-3)


def test_the_interval_of_groups_counts_each_fold_alike(table, frame):
    ours, theirs = both(dr.cross_validate, Ridge(), table, frame, "y", 10, groups="user")
    close(ours.ci(method="wald"), theirs.ci(method="wald"))


@pytest.mark.parametrize(
    ("target", "cv", "design"),
    [
        ("y", 3, {"groups": "user"}),
        ("y", "loo", {}),
        (["y", "count"], dr.HashFolds(3, repeats=2), {"groups": "user", "weights": "w"}),
        ("label", 3, {"weights": "w"}),
        ("grade", 3, {"groups": "user"}),
    ],
    ids=str,
)
def test_an_overfitted_model_with_long_tailed_errors_has_the_default_interval_of_data_in_memory(
    table, target, cv, design
):
    rng, rows = np.random.default_rng(0), table[130:210].assign(user=np.arange(80) % 23 % 17)
    rows["y"] += rng.standard_t(3, len(rows)) ** 3
    X = pd.DataFrame(rng.normal(size=(len(rows), 25)), rows.index).assign(a=rows["a"]).rename(columns=str)
    model, metrics = LinearRegression(), ["mse", "rmse", "neg_root_mean_squared_error", "mae", "r2"]
    if target in ("label", "grade"):
        model, metrics = GaussianNB(), ["error_rate", "f1", *["brier"] * (target == "grade")]
    options = {"metric": metrics, "cv": dr.HashFolds(cv) if isinstance(cv, int) else cv, "engine": REFITS}
    ours, theirs = (
        dr.cross_validate(
            model, given(X), given(rows[target]), **{k: given(rows[v]) for k, v in design.items()}, **options
        )
        for given in (lambda part: dd.from_pandas(part, 2), lambda part: part)
    )
    for result in ours, pickle.loads(pickle.dumps(ours)):
        close(*([each.ci(metric=name) for name in each.estimates] for each in (result, theirs)))


@pytest.mark.parametrize(("repeats", "grouped"), [(1, False), (3, False), (3, True)])
def test_an_auc_is_as_sure_as_the_units_in_its_few_buckets_allow(repeats, grouped):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(3_000, 3)), columns=NUMBERS).assign(user=rng.integers(600, size=3_000))
    rows["label"] = rows["a"] + rng.logistic(size=len(rows)) > 1
    models, frame = {"lda": LinearDiscriminantAnalysis(), "bayes": GaussianNB()}, dd.from_pandas(rows, 1)
    options = {"cv": dr.HashFolds(8, repeats=repeats), "metric": ["auc", "log_loss"]}
    options |= {"groups": "user"} if grouped else {}
    ours, theirs = both(dr.compare, models, rows, frame, "label", **options)
    close(*(result.table["high"] - result.table["low"] for result in (ours, theirs)), 0.1)
    ours, theirs = both(dr.cross_validate, models["lda"], rows, frame, "label", **options)
    for name in ("auc", "log_loss"):
        widths = [np.ptp(result.ci(metric=name)) for result in (ours, theirs)]
        assert widths[0] == pytest.approx(widths[1], rel=0.3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "target", "shift"), [(LogisticRegression(**NEWTON), "label", 0), (PoissonRegressor(), "count", 500)]
)
def test_float32_features_on_which_a_solver_may_stall_are_refused_and_the_remedies_work(table, model, target, shift):
    def scores(model, rows):
        X = rows[["a", "b"]]
        return dr.cross_validate(model, X, rows[target], cv=dr.HashFolds(2), metric=metric, engine=REFITS).scores

    rows = table.assign(b=table["b"] - shift).astype({"a": "float32", "b": "float32"})
    metric, wide = "mse" if shift else "log_loss", rows.astype({"a": float})
    with pytest.raises(ValueError, match="float32"):
        scores(model, dd.from_pandas(rows, 1))
    for remedy, given in (make_pipeline(StandardScaler(), model), rows), (model, wide):
        close(scores(remedy, dd.from_pandas(given, 1)), scores(remedy, given), 1e-4)


def test_missing_text_is_a_level_in_the_scores_and_in_the_fitted_model(table):
    rows, model = table.assign(site=table["site"].mask(table["a"] > 1)), mixed(Ridge())
    ours, theirs = both(dr.select, {"only": model}, rows, dd.from_pandas(rows, 2), "y", 2)
    close(ours.table, theirs.table)
    close(ours.model.predict(rows[MIXED]), theirs.model.predict(rows[MIXED]))


@pytest.mark.parametrize("encoder", [{"categories": [[0.1, 0.2]], "handle_unknown": "ignore"}, {"drop": [0.1]}])
def test_given_categories_take_the_type_of_their_column(table, encoder):
    rows = table.assign(site=np.where(table["site"] == "east", 0.1, 0.2).astype("float32"))
    ours, theirs = both(dr.cross_validate, mixed(Ridge(), **encoder), rows, dd.from_pandas(rows, 1), "y", 2)
    close(ours.scores, theirs.scores)


def test_a_test_set_may_have_a_level_that_is_only_listed_and_labels_of_another_type(table):
    model = mixed(LogisticRegression(**NEWTON), categories=[["north", "east", "west", "south"]])
    train = table[:800].assign(label=(table["label"] == "yes").astype(int))
    options = {"test": (table[MIXED], table["label"] == "yes"), "metric": "log_loss"}
    ours, theirs = both(dr.holdout, model, train, dd.from_pandas(train, 1), "label", **options)
    close(ours.estimate, theirs.estimate)


def test_random_coordinate_descent_is_seeded_by_draw(table):
    model = make_pipeline(StandardScaler(), Lasso(0.01, selection="random", tol=0.1))
    ours, theirs = both(dr.cross_validate, model, table, dd.from_pandas(table, 1), "y", 3)
    close(ours.scores, theirs.scores)
