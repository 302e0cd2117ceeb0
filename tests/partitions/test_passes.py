"""How the passes read the data, where they run, and what they refuse."""

import os
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from distributed import Client, LocalCluster
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import daskresample as dr
from daskresample.collections.group_sizes import GroupSizes

NUMBERS = ["a", "b", "c"]
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


def logged(table, folder, die_at=None):
    """Ten partitions that leave a file for each reading. The reading named ``die_at`` kills its process."""

    def load(i):
        name = next(f"{i}-{n}" for n in range(99) if not Path(folder, f"{i}-{n}").exists())
        Path(folder, name).touch()
        if name in (die_at or ()):
            os._exit(9)
        return table.iloc[90 * i : 90 * i + 90]

    return dd.from_map(load, range(10), meta=table.iloc[:0], enforce_metadata=False)


def in_memory(model, table, target="y", **options):
    return dr.cross_validate(model, table[NUMBERS], table[target], cv=dr.HashFolds(), **options)


@pytest.mark.parametrize("call", [dr.cross_validate, dr.loocv, dr.select])
def test_moments_take_two_passes(table, tmp_path, call, capsys):
    frame = logged(table, tmp_path)
    model = dr.grid(Ridge(), alpha=[1, 2]) if call is dr.select else Ridge()
    repr(result := call(model, frame[NUMBERS], frame["y"], engine=dr.Engine(progress=True)))
    assert sorted(os.listdir(tmp_path)) == [f"{i}-{n}" for i in range(10) for n in range(2)]
    assert (result.run.tasks, result.run.shortcut) == (20, "moments of partitions")
    assert "pass 2, scores: 100%" in capsys.readouterr().err


@pytest.mark.slow
def test_a_cluster_and_a_lazy_call_give_the_same(table, frame, client, tmp_path):
    model, engine = LogisticRegression(solver="newton-cholesky", tol=1e-10), dr.Engine(client)
    wanted = in_memory(model, table, "label", metric="brier").estimate
    lazy = dr.cross_validate(model, frame[NUMBERS], frame["label"], metric="brier", lazy=True)
    kept = client.persist(frame)
    results = [dr.cross_validate(model, kept[NUMBERS], kept["label"], metric="brier", engine=engine)]
    results += [client.compute(lazy).result(), lazy.compute(scheduler="sync")]
    assert [result.estimate for result in results] == pytest.approx([wanted] * 3, rel=1e-6)
    assert [result.run.backend for result in results[:2]] == ["cluster"] * 2
    shuffled = frame.shuffle("user", shuffle_method="tasks")
    ours = dr.cross_validate(Ridge(), shuffled[[*NUMBERS, "user"]], shuffled["y"], groups="user", engine=engine)
    assert ours.estimate == pytest.approx(in_memory(Ridge(), table, groups=table["user"]).estimate)


@pytest.mark.slow
def test_killing_a_worker_in_each_pass_changes_nothing(table, tmp_path):
    frame = logged(table, tmp_path, die_at=("4-0", "7-1"))
    with LocalCluster(n_workers=2, **LOOPBACK) as cluster, Client(cluster, set_as_default=False) as client:
        ours = dr.cross_validate(Ridge(), frame[NUMBERS], frame["y"], engine=dr.Engine(client))
    assert {"4-1", "7-2"} <= set(os.listdir(tmp_path))
    np.testing.assert_allclose(ours.scores, in_memory(Ridge(), table).scores)


@pytest.mark.slow
def test_xgboost_gets_each_fold_as_a_collection(table, frame, client):
    from xgboost.dask import DaskXGBClassifier

    seen = []

    class Watched(DaskXGBClassifier):
        def fit(self, X, y):
            seen.append((type(X), sorted(X.index.compute())))
            return super().fit(X, y)

    X, y = frame[NUMBERS], (frame["label"] == "yes").astype(int)
    model, engine = Watched(n_estimators=3, max_depth=2), dr.Engine(client)
    ours = dr.cross_validate(model, X, y, cv=2, metric=["log_loss", "auc"], engine=engine, extract=lambda m: m)
    splits = list(dr.HashFolds(2).split(table))
    assert seen == [(dd.DataFrame, table.index[train].tolist()) for train, _ in splits]
    for fold, (_, test) in enumerate(splits):
        rows = table.iloc[test]
        chances = ours.extracted[fold].get_booster().inplace_predict(rows[NUMBERS])
        wanted = -np.log(np.where(rows["label"] == "yes", chances, 1 - chances)).mean()
        assert ours.scores.loc[fold, "log_loss"] == pytest.approx(wanted, rel=1e-5)


def test_dask_ml_equals_its_own_fits(table):
    linear_model = pytest.importorskip("dask_ml.linear_model")
    X, y = table[["a", "c"]].to_numpy(), table["y"].to_numpy()
    model = linear_model.LinearRegression(solver="lbfgs", C=1e9, tol=1e-10)
    ours = dr.cross_validate(model, da.from_array(X, 450), da.from_array(y, 450), cv=2, train_scores=True)
    theirs = dr.cross_validate(LinearRegression(), X, y, cv=dr.HashFolds(2), train_scores=True)
    np.testing.assert_allclose(ours.scores, theirs.scores, rtol=1e-3)
    np.testing.assert_allclose(ours.predictions.compute(), theirs.predictions, atol=0.02)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": RandomForestRegressor()}, r"RandomForestRegressor cannot.*Ridge.*xgboost\.dask.*\.compute\(\)"),
        ({"model": make_pipeline(PCA(), Ridge())}, "PCA cannot be fitted from sums"),
        ({"model": LogisticRegression(solver="liblinear")}, "solver='liblinear'"),
        ({"model": Ridge(alpha=-1)}, "alpha"),
        ({"model": LogisticRegression(max_iter=0)}, "Got max_iter=0"),
        ({"model": Lasso(), "cv": "loo"}, "closed form only"),
        ({"model": make_pipeline(MinMaxScaler(), Ridge()), "cv": "loo"}, "needs StandardScaler"),
        ({"cv": dr.KFold()}, r"Pass cv=HashFolds\(10\)"),
        ({"cv": dr.Holdout(100)}, "Give just a share"),
        ({"cv": "loo", "groups": "a"}, "keeps each group whole"),
        ({"metric": "neg_median_absolute_error"}, "made of sums"),
        ({"metric": "auc"}, "scores classifiers"),
        ({"groups": "aa"}, "Did you mean 'a'"),
        ({"strata": np.arange(3)}, "strata needs data in memory"),
        ({"y": np.arange(3)}, "all be Dask frames"),
        ({"X": np.zeros((3, 1))}, "X must be a Dask frame"),
        ({"X": ["a", "site"]}, "in column 'site'.*OneHotEncoder"),
        ({"engine": dr.Engine(checkpoint="kept")}, "checkpoint"),
    ],
)
def test_anything_else_is_refused_before_reading(table, change, message):
    frame = dd.from_map(lambda _: 1 / 0, range(2), meta=table.iloc[:0])
    call = {"model": Ridge(), "X": NUMBERS, "y": frame["y"], **change}
    call["X"] = frame[call["X"]] if isinstance(call["X"], list) else call["X"]
    with pytest.raises((ValueError, TypeError), match=message):
        dr.cross_validate(**call)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_the_layout_of_blocks_is_no_matter_but_sparse_ones_are_refused(table, order, kind):
    X, y = table[NUMBERS].to_numpy(kind), table["y"].to_numpy()
    blocks, target = da.from_array(X, (100, -1)).map_blocks(np.asarray, order=order), da.from_array(y, 100)
    expected = dr.cross_validate(Ridge(), X.astype(float), y, cv=dr.HashFolds(10)).estimate
    assert dr.cross_validate(Ridge(), blocks, target).estimate == pytest.approx(expected)
    blocks = blocks.map_blocks(sparse.csr_matrix)
    with pytest.raises(TypeError, match="needs dense rows"):
        dr.cross_validate(Ridge(), blocks, target)
    dense = blocks.map_blocks(lambda block: block.toarray(), dtype=float)
    assert dr.cross_validate(Ridge(), dense, target).estimate == pytest.approx(expected)


def test_bad_contents_are_named(table):
    def run(rows, model=None, columns=NUMBERS, target="y"):
        frame = dd.from_pandas(rows, 3)
        return dr.cross_validate(model or Ridge(), frame[columns], frame[target])

    last = table.index == table.index[-1]
    with pytest.raises(ValueError, match="missing or infinite values in column 'b'"):
        run(table.assign(b=table["b"].mask(last)))
    with pytest.raises(ValueError, match="values in y"):
        run(table.assign(y=table["y"].mask(last)))
    with pytest.raises(ValueError, match="empty of 10 hashed folds"):
        run(table[:6])
    with pytest.raises(ValueError, match="without the class 'maybe'"):
        run(table.assign(label=table["label"].mask(last, "maybe")), LogisticRegression(), target="label")
    encoded = make_pipeline(make_column_transformer((OneHotEncoder(), ["site"])), Ridge())
    with pytest.raises(ValueError, match=r"'moon' in 'site'.*handle_unknown='ignore'"):
        run(table.assign(site=table["site"].mask(last, "moon")), encoded, ["site"])


def test_masked_values_are_refused():
    values = np.arange(60.0)
    plain, masked = da.from_array(values, 30), np.ma.masked_greater(values, 57)
    with pytest.raises(ValueError, match="behind a mask"):
        dr.bootstrap(da.from_array(masked, 30), "mean")
    with pytest.raises(ValueError, match="y must not hide values behind a mask"):
        dr.holdout(Ridge(), plain[:, None], plain, test=(values[:, None], masked))


def test_rows_that_move_between_passes_are_refused(table):
    frame = dd.from_pandas(table, 2).map_partitions(pd.DataFrame.sample, frac=1)
    with pytest.raises(ValueError, match="same rows in the same order"):
        dr.cross_validate(Ridge(), frame[NUMBERS], frame["y"])


def test_a_group_keeps_its_hashed_fold_whatever_the_other_rows(table):
    def fold_of(rows):
        splits = enumerate(dr.HashFolds(4).split(rows, groups=rows["user"]))
        return {user: fold for fold, (_, test) in splits for user in rows["user"].iloc[test]}

    assert fold_of(table[::-3]).items() < fold_of(table).items()
    assert [len(test) for _, test in dr.HashFolds(3).split(np.zeros(30_000))] == pytest.approx([10_000] * 3, rel=0.03)


@pytest.mark.parametrize("metric", ["average_precision", "mape"])
def test_precision_among_rare_positives_and_relative_errors_are_those_in_memory(metric):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(200_000, 1))
    rare = rng.random(len(x)) < 1 / (1 + np.exp(15 - 4 * x[:, 0]))
    model, y = (GaussianNB(), rare) if metric != "mape" else (Ridge(), 9 + x[:, 0] + rare)
    options = {"cv": dr.HashFolds(4), "metric": metric, "engine": dr.Engine(workers=1)}
    found = dr.cross_validate(model, da.from_array(x, 20_000), da.from_array(y, 20_000), **options)
    assert found.estimate == pytest.approx(dr.cross_validate(model, x, y, **options).estimate, rel=0.002)
    if metric == "mape":
        with pytest.raises(ValueError, match="divides by y"):
            dr.cross_validate(model, da.from_array(x, 20_000), da.from_array(y * rare, 20_000), **options)


@pytest.mark.parametrize("kind", ["str", "category"])
@pytest.mark.slow
def test_predictions_of_text_labels_and_groups_go_to_parquet(table, frame, kind, tmp_path):
    y, groups = frame["label"].astype(kind), frame["user"].astype(kind)
    result = dr.cross_validate(GaussianNB(), frame[NUMBERS], y, groups=groups)
    result.to_frame().to_parquet(tmp_path / "all")
    result.predictions.to_frame().to_parquet(tmp_path / "labels")
    read, wanted = pd.read_parquet(tmp_path / "all"), in_memory(GaussianNB(), table, "label", groups=table["user"])
    assert read[["y", "group"]].values.tolist() == table[["label", "user"]].values.tolist()
    assert list(read["prediction"]) == list(pd.read_parquet(tmp_path / "labels")["prediction"]) == [*wanted.predictions]


def test_an_index_in_another_order_is_refused(table, frame):
    shuffled = frame["y"].map_partitions(lambda part: part.iloc[::-1])
    with pytest.raises(ValueError, match="different index labels in a partition"):
        dr.cross_validate(Ridge(), frame[NUMBERS], shuffled)


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_an_interval_of_few_folds_is_that_in_memory_and_of_the_delta_method(metric):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 60_000))
    X, y, options = x[:, None], x + noise, {"cv": dr.HashFolds(3), "metric": metric, "engine": dr.Engine(workers=1)}
    influence = noise**2 / 2 if metric == "rmse" else (noise**2 - y**2 / 2) / 2
    width = 2 * 1.96 * np.sqrt(1.3 / len(y)) * influence.std()
    for data in (X, y), (da.from_array(X, 10_000), da.from_array(y, 10_000)):
        assert np.ptp(dr.cross_validate(Ridge(), *data, **options).ci()) == pytest.approx(width, rel=0.2)


def test_a_dask_test_set_for_rows_in_memory_is_refused_by_name(table):
    frame = dd.from_pandas(table, 2)
    with pytest.raises(TypeError, match=r"test must be in memory, as X is.*from_pandas"):
        dr.holdout(Ridge(), table[NUMBERS], table["y"], test=(frame[NUMBERS], frame["y"]))


def test_some_partitions_of_a_parquet_folder(table, tmp_path):
    for at, rows in enumerate(np.s_[:100, 100:350, 350:]):
        table.iloc[rows].to_parquet(tmp_path / f"part-{at}.parquet")
    frame = dd.read_parquet(tmp_path).partitions[1:]
    found = dr.cross_validate(Ridge(), frame[NUMBERS], frame["y"])
    assert found.estimate == pytest.approx(in_memory(Ridge(), table.iloc[100:]).estimate)


def test_a_target_in_another_order_is_refused(table):
    y = dd.from_pandas(table["y"].sample(frac=1, random_state=0), 3, sort=False)
    with pytest.raises(ValueError, match="different index labels"):
        dr.cross_validate(Ridge(), dd.from_pandas(table[NUMBERS], 3), y)


@pytest.mark.parametrize(
    ("encoder", "columns", "error", "message"),
    [
        (OneHotEncoder(), make_column_selector(dtype_include=object), ValueError, "selector misses 'site'"),
        (
            OneHotEncoder(categories=[["moon"]]),
            ["site"],
            ValueError,
            r"'site'.*'east'.*not in.*handle_unknown='ignore'",
        ),
        (OneHotEncoder().set_output(transform="pandas"), ["site"], TypeError, "sparse_output=False"),
    ],
)
def test_an_encoder_that_would_fail_or_miss_its_column_is_refused(table, encoder, columns, error, message):
    frame = dd.from_pandas(table.astype({"site": object}), 3)
    model = make_pipeline(make_column_transformer((encoder, columns), ("passthrough", ["a"])), Ridge())
    with pytest.raises(error, match=message):
        dr.cross_validate(model, frame[["a", "site"]], frame["y"])


@pytest.mark.parametrize(
    "steps",
    [
        (MinMaxScaler((1, 0)), Ridge()),
        (OneHotEncoder(categories=[[2, 0, 1]]), Ridge()),
        (OneHotEncoder(drop=[0, 1]), Ridge()),
        (OneHotEncoder(), StandardScaler(), Ridge()),
        (OneHotEncoder(), GaussianNB()),
        (make_column_transformer((StandardScaler(), "grade")), Ridge()),
    ],
    ids=["reversed range", "unsorted", "two to drop", "centred sparse", "sparse", "one dimension"],
)
def test_what_the_model_s_own_fit_refuses_is_refused_in_its_words(table, frame, steps):
    model = make_pipeline(*steps)
    with pytest.raises((ValueError, TypeError)) as own:
        model.fit(table[["grade"]], table["count"] > 0)
    with pytest.raises(own.type) as ours:
        dr.cross_validate(model, frame[["grade"]], frame["count"] > 0, cv=2, engine=dr.Engine(workers=1))
    assert str(ours.value) == str(own.value)


def test_the_real_rows_decide_whether_columns_are_too_sparse_to_centre(table):
    encoder = make_column_transformer((OneHotEncoder(drop=["south"]), ["site"]))  # Dense, as that level is rare.
    model, frame = make_pipeline(encoder, StandardScaler(), Ridge()), dd.from_pandas(table, 2)
    options = {"cv": dr.HashFolds(2), "engine": dr.Engine(workers=1, shortcuts=False)}
    ours, theirs = (dr.cross_validate(model, rows[["site"]], rows["y"], **options) for rows in (frame, table))
    assert ours.estimate == pytest.approx(theirs.estimate)


def test_a_class_too_small_for_its_own_covariance_is_refused(table):
    frame = dd.from_pandas(table.assign(label=table["label"].mask(np.arange(len(table)) % 300 == 7, "maybe")), 2)
    with pytest.raises(ValueError, match=r"at least 3 training rows.*'maybe'"):
        dr.cross_validate(QuadraticDiscriminantAnalysis(reg_param=0.1), frame[NUMBERS], frame["label"])


@pytest.mark.parametrize("procedure", [dr.cross_validate, dr.bootstrap_model])
def test_poisson_regression_refuses_negative_counts(frame, procedure):
    with pytest.raises(ValueError, match="negative values"):
        procedure(PoissonRegressor(), frame[["a"]], frame["count"] - 0.5, engine=dr.Engine(workers=1))


@pytest.mark.parametrize(("counted", "where"), [(0, "in y"), (1, "in the training rows of fold")])
def test_poisson_regression_names_counts_that_are_all_zero_and_its_remedy_works(table, counted, where):
    rows = table.assign(y=1.0 * (np.arange(len(table)) < counted))
    frame, options = dd.from_pandas(rows, 1), {"cv": dr.HashFolds(2), "engine": dr.Engine(workers=1, shortcuts=False)}
    with pytest.raises(ValueError, match=f"only zeros {where}"):
        dr.cross_validate(PoissonRegressor(), frame[["a"]], frame["y"], **options)
    model = PoissonRegressor(fit_intercept=False)
    ours, theirs = (dr.cross_validate(model, each[["a"]], each["y"], **options) for each in (frame, rows))
    assert ours.estimate == pytest.approx(theirs.estimate)


def test_weights_that_are_routed_to_a_scaler_are_refused(frame):
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(StandardScaler().set_fit_request(sample_weight=True), Ridge())
        with pytest.raises(ValueError, match="weights reach only the last step"):
            dr.cross_validate(model, frame[NUMBERS], frame["y"], weights=frame["w"])


def test_a_test_set_with_dates_for_numbers_is_refused(table, frame):
    with pytest.raises(TypeError, match="numbers in 'a'"):
        dr.holdout(Ridge(), frame[["a"]], frame["y"], test=(table.assign(a=pd.Timestamp(0)), table["y"]))


def test_candidates_with_equal_steps_fit_them_once(table, monkeypatch):
    fitted, fit, frame = [], StandardScaler.fit, dd.from_pandas(table, 1)
    monkeypatch.setattr(StandardScaler, "fit", lambda self, X: fitted.append(self.with_std) or fit(self, X))
    model = make_pipeline(StandardScaler(), Ridge())
    models = dr.grid(model, standardscaler__with_std=[True, False], ridge__alpha=[1, 900])
    options = {"cv": dr.HashFolds(2), "engine": dr.Engine(workers=1)}
    ours = dr.compare(models, frame[NUMBERS], frame["y"], **options)
    assert sorted(fitted) == [False, True]
    monkeypatch.undo()
    np.testing.assert_allclose(ours.table, dr.compare(models, table[NUMBERS], table["y"], **options).table, rtol=1e-4)


def test_columns_of_groups_that_leave_each_row_alone_warn(table):
    frame = dd.from_pandas(table, 2)
    with pytest.warns(dr.ResamplingWarning, match="100% of the groups are one row"):
        dr.cross_validate(Ridge(), frame[NUMBERS], frame["y"], groups=frame[["user", "a"]], cv=2)


def test_more_groups_than_are_kept_are_counted_and_their_sizes_add_up():
    sizes = np.random.default_rng(0).integers(1, 4, 200_000)
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(len(sizes), dtype=np.uint64), sizes))
    found = GroupSizes.joined([GroupSizes.of(part) for part in np.array_split(rows, 3)])
    assert found.n_groups == pytest.approx(len(sizes), rel=0.02)
    np.testing.assert_array_equal(found.sizes, sizes[found.ids])


def test_predicted_labels_that_are_no_classes_are_refused(table):
    model = pytest.importorskip("dask_ml.linear_model").LogisticRegression(solver="lbfgs", max_iter=2)
    X, y = table[["a"]].to_numpy(), np.where(table["label"] == "yes", 1, -1)
    with pytest.raises(ValueError, match="Got False, which is not one"):
        dr.cross_validate(model, da.from_array(X, 450), da.from_array(y, 450), cv=2, engine=dr.Engine(workers=1))


def test_probabilities_that_lack_a_class_are_refused(table):
    class OfCollections(GaussianNB):
        __module__ = "dask_ml.stand_in"

        def fit(self, X, y):
            return super().fit(X.compute(), y.compute())

        def predict_proba(self, X):
            return da.from_array(super().predict_proba(X.compute()), (X.chunks[0], -1))

    model = OfCollections()
    X, y = table[["a"]].to_numpy(), np.append(0, 1 + (table["label"][1:] == "yes"))
    with pytest.raises(ValueError, match="score each of the 3 classes"):
        dr.cross_validate(
            model, da.from_array(X, 450), da.from_array(y, 450), cv=2, metric="auc", engine=dr.Engine(workers=1)
        )
