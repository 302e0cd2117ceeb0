"""A quick fit leaves the estimator that the library's own fit would."""

import copy
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut, ShuffleSplit, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

import daskresample as dr
from daskresample import compat
from daskresample.shortcuts.fits import forests, guard, histogram_boosting
from daskresample.shortcuts.fits.methods import quick_methods
from daskresample.shortcuts.fits.quick import name_of
from daskresample.shortcuts.fits.shared import Shared
from daskresample.shortcuts.fits.trees import compiler, growers, leaves

WINE, KIND = load_wine(return_X_y=True, as_frame=True)
PATIENTS, PROGRESS = load_diabetes(return_X_y=True)
WORDS = np.array(["the", "cat", "dog", "sat", "ran", "on", "Under", "mat", "é", "log", "a", "zebra"])
TEXTS = [" ".join(np.random.default_rng(i).choice(WORDS[: 3 + i % 10], i % 7)) + f" w{i % 31}" for i in range(90)]


@pytest.fixture
def kernel():
    compiler.COMPILER.load()


def quickly(model, X, y, shared=None, **keywords):
    model = clone(model)
    with quick_methods(model, shared or Shared()):
        return model.fit(X, y, **keywords)


@pytest.mark.slow
def test_the_kernel_keeps_its_bounds_and_grows_the_library_s_trees_on_awkward_data(tmp_path):
    script, environment = Path(__file__).with_name("awkward_trees.py"), {"NUMBA_BOUNDSCHECK": "1"}
    environment |= {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, script, "250"], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["True"], done.stderr[-3000:]


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(7, oob_score=True, random_state=1),
        RandomForestClassifier(7, class_weight="balanced_subsample", random_state=1),
        RandomForestClassifier(7, random_state=np.random.RandomState(2), n_jobs=2),
        GradientBoostingClassifier(n_estimators=5, subsample=0.7, max_features=3, random_state=1),
        CalibratedClassifierCV(RandomForestClassifier(4, random_state=1), cv=2),
    ],
    ids=["out of bag", "balanced subsample", "generator", "boosting", "wrapped"],
)
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
@pytest.mark.parametrize("form", [lambda X: X, lambda X: sparse.csr_matrix(X.to_numpy())], ids=["frame", "sparse"])
def test_the_fitted_model_is_the_library_s_and_plain(model, form):
    ours, theirs = quickly(model, form(WINE), KIND), clone(model).fit(form(WINE), KIND)
    assert vars(ours).keys() == vars(theirs).keys()
    assert b"daskresample" not in pickle.dumps(ours)
    np.testing.assert_allclose(ours.predict_proba(form(WINE)), theirs.predict_proba(form(WINE)), rtol=1e-15)
    for name in ("feature_importances_", "oob_decision_function_", "feature_names_in_", "train_score_"):
        np.testing.assert_array_equal(getattr(ours, name, None), getattr(theirs, name, None))


def test_a_forest_draws_its_rows_by_float32_weights_as_the_library_does():
    X, weights = np.zeros((20_000, 1)), np.random.default_rng(10).random(20_000, np.float32)
    y, model = np.arange(20_000) % 2, RandomForestClassifier(5, random_state=0)
    expected = clone(model).fit(X, y, weights).predict_proba(X[:1])
    with quick_methods(model, Shared()):
        np.testing.assert_array_equal(model.fit(X, y, weights).predict_proba(X[:1]), expected)


def test_columns_that_are_ranked_a_few_at_a_time_give_the_same_forest(kernel, monkeypatch):
    monkeypatch.setattr(growers, "_COLUMNS_AT_ONCE", 3 * len(WINE))
    model = RandomForestClassifier(30, random_state=0)
    ours, theirs = quickly(model, WINE, KIND), clone(model).fit(WINE, KIND)
    np.testing.assert_array_equal(ours.feature_importances_, theirs.feature_importances_)
    np.testing.assert_array_equal(ours.predict(WINE * 1.1), theirs.predict(WINE * 1.1))


@pytest.mark.parametrize(
    "model",
    [RandomForestRegressor(3), DecisionTreeRegressor(), GradientBoostingRegressor(n_estimators=3), SVR()],
    ids=repr,
)
def test_a_model_without_a_seed_takes_the_same_draws_from_numpy(model):
    found = []
    for fit in (quickly, lambda model, X, y: clone(model).fit(X, y)):
        np.random.seed(4)
        found.append([*fit(model, PATIENTS, PROGRESS).predict(PATIENTS + 0.01), np.random.random()])
    np.testing.assert_allclose(*found, rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "size"),
    [
        (RandomForestClassifier(random_state=0), "n_estimators"),
        (GradientBoostingClassifier(subsample=0.8, random_state=0), "n_estimators"),
        (HistGradientBoostingClassifier(random_state=0), "max_iter"),
        (XGBClassifier(subsample=0.8, n_jobs=1), "n_estimators"),
        (LGBMClassifier(subsample=0.8, subsample_freq=1, n_jobs=1, verbose=-1), "n_estimators"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_candidates_that_share_a_fold_equal_their_own_fits(model, size):
    shared, X = Shared(candidates=6), WINE.rename(columns=lambda name: name.replace("/", "_"))
    for depth, count, weights in [
        (9, 5, None),
        (9, 2, None),
        (8, 4, None),
        (2, 4, None),
        (2, 6, None),
        (2, 3, KIND + 1),
    ]:
        model = clone(model).set_params(max_depth=depth, **{size: count})
        ours, theirs = (
            quickly(model, shared.hold(X), KIND, shared, sample_weight=weights),
            clone(model).fit(X, KIND, sample_weight=weights),
        )
        np.testing.assert_array_equal(ours.predict_proba(X * 1.01), theirs.predict_proba(X * 1.01))


@pytest.mark.parametrize(
    ("model", "X"),
    [
        (HistGradientBoostingClassifier(max_iter=20, class_weight="balanced"), WINE.mask(WINE.quantile(0.9) < WINE)),
        (HistGradientBoostingClassifier(max_iter=5), WINE.assign(hue=pd.Categorical(WINE.hue.round()))),
        (HistGradientBoostingClassifier(max_iter=5, max_features=0.5), WINE),
        (HistGradientBoostingClassifier(max_iter=5, monotonic_cst={"ash": 1}), WINE),
        (dr.EarlyStopping(HistGradientBoostingClassifier(max_iter=20), cv=ShuffleSplit(1, random_state=0)), WINE),
    ],
    ids=["gaps", "categories", "some columns", "monotonic", "stops early"],
)
def test_histogram_boosting_without_a_seed_gives_the_library_s_numbers(kernel, model, X):
    # A wrapper's draws cannot be set aside, so with n_jobs its fits may draw in the workers, as the library's do.
    found, n_jobs = [], None if isinstance(model, dr.EarlyStopping) else 2
    for predict in (partial(compat.cross_val_predict, n_jobs=n_jobs), cross_val_predict):
        np.random.seed(1)
        found.append([*predict(model, X, KIND == 1, cv=3, method="predict_proba").ravel(), np.random.random()])
    assert found[0] == found[1]


@pytest.mark.parametrize("narrow", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("model", "name"),
    [
        (HistGradientBoostingRegressor(max_iter=30), "learning_rate"),
        (DecisionTreeRegressor(random_state=0), "min_weight_fraction_leaf"),
    ],
)
def test_a_setting_of_a_narrow_type_is_rounded_as_the_library_rounds_it(kernel, model, name, narrow):
    model, X, y = clone(model).set_params(**{name: narrow(0.1)}), PATIENTS[:100], PROGRESS[:100]
    np.testing.assert_array_equal(quickly(model, X, y).predict(PATIENTS), model.fit(X, y).predict(PATIENTS))


@pytest.mark.parametrize("leaves", [3, 4])
def test_of_two_leaves_that_gain_alike_the_library_s_is_split(kernel, leaves, monkeypatch):
    monkeypatch.setattr(histogram_boosting, "NODES_TO_CHECK", 0)
    X = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (8, 1))
    model = HistGradientBoostingRegressor(max_iter=3, max_leaf_nodes=leaves, min_samples_leaf=1)
    np.testing.assert_array_equal(quickly(model, X, X @ [8, 1]).predict(X), model.fit(X, X @ [8, 1]).predict(X))


@pytest.mark.skipif(not compiler.rounds_alike(), reason="the library's grower is used")
def test_a_kernel_that_grows_other_histogram_trees_is_dropped(kernel, monkeypatch):
    own, real = copy.copy(compiler.COMPILER), histogram_boosting.LeafLimits
    own.checked, model = Counter(), HistGradientBoostingRegressor(max_iter=20)
    monkeypatch.setattr(histogram_boosting, "COMPILER", own)
    monkeypatch.setattr(histogram_boosting, "LeafLimits", lambda *limits: real(*limits)._replace(penalty=1.0))
    with pytest.warns(dr.ResamplingWarning, match="differs from scikit-learn"):
        found = quickly(model, PATIENTS, PROGRESS).predict(PATIENTS)
    np.testing.assert_array_equal(found, model.fit(PATIENTS, PROGRESS).predict(PATIENTS))


@pytest.mark.parametrize("kernel_name", ["linear", "rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_support_vectors_from_a_kernel_matrix(kernel_name, form):
    X, model = form((WINE - WINE.mean()) / WINE.std()), SVC(kernel=kernel_name, class_weight="balanced", coef0=0.3)
    ours, theirs = quickly(model, X, KIND), clone(model).fit(X, KIND)
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    np.testing.assert_allclose(ours.decision_function(X), expected := theirs.decision_function(X), atol=1e-6)
    with quick_methods(ours, Shared()):
        np.testing.assert_allclose(ours.decision_function(X), expected, atol=1e-6)
        np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_a_linear_kernel_is_solved_once_for_all_values_of_gamma(monkeypatch):
    X, grid = (WINE - WINE.mean()) / WINE.std(), {"C": [0.001, 1], "gamma": [0.1, 1], "class_weight": [None, {0: 9}]}
    expected, solves = GridSearchCV(SVC(kernel="linear"), grid, cv=2, refit=False).fit(X, KIND), []
    monkeypatch.setattr(SVC, "_warn_from_fit_status", lambda model: solves.append(model.C))
    found = compat.GridSearchCV(SVC(kernel="linear"), grid, cv=2, refit=False).fit(X, KIND)
    np.testing.assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
    assert len(solves) <= 2 * 4


@pytest.mark.parametrize("kind", [CountVectorizer, TfidfVectorizer])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"ngram_range": (1, 2), "min_df": 2},
        {"max_features": 5, "binary": True},
        {"vocabulary": ["dog", "cat"]},
        {"analyzer": "char", "max_df": 0.6},
    ],
    ids=str,
)
def test_each_fold_has_the_words_of_its_own_documents(kind, settings):
    shared = Shared()
    for train, test in ((TEXTS[:40], TEXTS[40:]), (pd.Series(TEXTS[55:]), np.array(TEXTS[:55], dtype=object))):
        ours, theirs = kind(**settings), kind(**settings)
        with quick_methods(ours, shared):
            found = ours.fit_transform(train), ours.transform(test)
        for own, expected in zip(found, (theirs.fit_transform(train), theirs.transform(test)), strict=True):
            assert (type(own), own.dtype) == (type(expected), expected.dtype)
            np.testing.assert_array_equal(own.toarray(), expected.toarray())
        assert list(ours.vocabulary_.items()) == list(theirs.vocabulary_.items())
        assert vars(ours).keys() == vars(theirs).keys()


@pytest.mark.parametrize("settings", [{}, {"min_df": 3}, {"max_df": 0.2}, {"max_features": 5}], ids=str)
def test_a_vocabulary_holds_the_library_s_kind_of_number(settings):
    ours, theirs = quickly(TfidfVectorizer(**settings), TEXTS, None), TfidfVectorizer(**settings).fit(TEXTS)
    assert repr(ours.vocabulary_) == repr(theirs.vocabulary_)


def test_documents_are_split_once_for_all_folds_inside_a_column_transformer():
    seen, frame = [], pd.DataFrame({"text": TEXTS})
    words = CountVectorizer(analyzer=lambda text: seen.append(text) or text.split())
    model = make_pipeline(make_column_transformer((words, "text")), MultinomialNB())
    quick, plain = (dr.Engine(workers=1, shortcuts=allowed) for allowed in (True, False))
    found = dr.cross_validate(model, frame, np.arange(90) % 2, cv=3, seed=0, engine=quick)
    assert (found.run.shortcut, len(seen)) == ("word counts", len(set(TEXTS)))
    assert found.estimate == dr.cross_validate(model, frame, np.arange(90) % 2, cv=3, seed=0, engine=plain).estimate


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("form", [np.float64, np.float32, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier((9, 5), batch_size=50),
        MLPClassifier(7, "tanh", solver="sgd", early_stopping=True),
        MLPRegressor(hidden_layer_sizes=6, shuffle=False, batch_size=64),
    ],
    ids=["deep", "stops early", "in order"],
)
def test_a_network_has_the_library_s_weights_to_the_last_bit(model, form):
    X, model = form((WINE / WINE.max()).to_numpy()), clone(model).set_params(max_iter=15, random_state=0)
    ours, theirs = quickly(model, X, KIND), clone(model).fit(X, KIND)
    assert (ours.loss_curve_, vars(ours).keys()) == (theirs.loss_curve_, vars(theirs).keys())
    assert [each.tobytes() for each in ours.coefs_] == [each.tobytes() for each in theirs.coefs_]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_networks_without_a_seed_follow_numpy_s():
    found = []
    for predict in (compat.cross_val_predict, cross_val_predict):
        np.random.seed(1)
        found.append([*predict(MLPRegressor(hidden_layer_sizes=4, max_iter=5), PATIENTS, PROGRESS), np.random.random()])
    assert found[0] == found[1]


@pytest.mark.parametrize("form", [np.float64, np.float32, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("y", [KIND, KIND > 0], ids=["three classes", "two"])
@pytest.mark.parametrize(
    "settings", [{}, {"max_iter": 300, "class_weight": "balanced", "fit_intercept": False}], ids=str
)
def test_a_long_logistic_run_ends_on_the_library_s_bits_with_its_warning(settings, y, form):
    found, weights = [], {"sample_weight": 1 + np.arange(len(y)) % 3} if settings else {}
    for fit in (quickly, lambda model, *data, **keywords: model.fit(*data, **keywords)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = fit(LogisticRegression(**settings), form(WINE.to_numpy()), y, **weights)
        said = [str(each.message) for each in caught]
        found.append(
            [model.coef_.tobytes(), model.intercept_.tobytes(), model.n_iter_.tolist(), set(vars(model)), said]
        )
    assert found[0] == found[1]
    assert model.n_iter_ > 20
    assert name_of(model) == "logistic fits"


@pytest.mark.parametrize("settings", [{}, {"sigmoid": 0.123456789}, {"linear_tree": True}], ids=str)
def test_lightgbm_that_is_not_written_as_text_predicts_the_same(settings):
    model, method = LGBMClassifier(n_estimators=9, n_jobs=1, verbose=-1, **settings), {"method": "predict_proba"}
    ours, theirs = (
        each(model, PATIENTS, PROGRESS > 140, **method) for each in (compat.cross_val_predict, cross_val_predict)
    )
    np.testing.assert_array_equal(ours, theirs)
    kept = compat.cross_validate(model, PATIENTS, PROGRESS > 140, return_estimator=True)["estimator"][0]
    assert vars(kept.booster_).keys() == vars(clone(model).fit(PATIENTS, PROGRESS > 140).booster_).keys()


@pytest.mark.parametrize("rows", [1, 40, 1300])
def test_rows_on_thresholds_or_with_gaps_reach_the_library_s_leaves(kernel, rows, monkeypatch):
    monkeypatch.setattr(leaves, "_NODES_AT_ONCE", 100)
    rng = np.random.default_rng(rows)
    X = np.where(rng.random((60, 3)) < [0.2, 0, 0], np.nan, rng.integers(-3, 4, (60, 3)))
    new = np.where(rng.random((rows, 3)) < 0.1, np.nan, rng.integers(-8, 9, (rows, 3)) / 2)
    for y in (rng.integers(0, 3, 60), np.arange(60) == 0):  # Some trees of the second are a single leaf.
        model = RandomForestClassifier(12, random_state=0).fit(X, y)
        with quick_methods(model, Shared()):
            found = model.predict_proba(new)
        np.testing.assert_array_equal(found, model.predict_proba(new))


PATCHED_FITS = 0


@pytest.mark.parametrize(
    "model", [LogisticRegression(), XGBClassifier(n_estimators=2), LGBMClassifier(verbose=-1, n_jobs=1)], ids=type
)
@pytest.mark.parametrize("named", [False, True])
def test_a_fit_that_the_script_has_replaced_still_runs(model, named, monkeypatch):
    original, before = type(model).fit, PATCHED_FITS

    def fit(self, X, y, sample_weight=None):
        global PATCHED_FITS
        PATCHED_FITS += 1
        return original(self, X, y, sample_weight=sample_weight)

    expected = clone(model).fit(PATIENTS, PROGRESS > 140).predict_proba(PATIENTS)
    monkeypatch.setattr(type(model), "fit", wraps(original)(fit) if named else fit)
    monkeypatch.setattr(guard, "_TESTED", dict.fromkeys(guard._TESTED, ""))
    found = quickly(model, PATIENTS, PROGRESS > 140, Shared(only_predicts=True)).predict_proba(PATIENTS)
    assert (before + 1, found.tolist()) == (PATCHED_FITS, expected.tolist())


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (SVC(), {"C": [1, 2]}),
        (RandomForestClassifier(3), {"max_depth": [1, 2]}),
        (GradientBoostingClassifier(random_state=0), {"n_estimators": [1, 2]}),
        (LGBMClassifier(n_jobs=1, verbose=-1), {"n_estimators": [1, 2]}),
    ],
    ids=["kernel matrix", "forest", "boosting", "LightGBM"],
)
def test_a_fold_s_work_is_freed_without_the_garbage_collector(model, grid):
    gc.collect()
    gc.disable()
    try:
        before = sum(type(each) is Shared for each in gc.get_objects())
        compat.GridSearchCV(model, grid, cv=2, scoring="average_precision", refit=False, n_jobs=1).fit(WINE, KIND > 0)
        dr.select(dr.grid(model, **grid), WINE, KIND > 0, cv=2, engine=dr.Engine(workers=1))
        assert sum(type(each) is Shared for each in gc.get_objects()) == before
    finally:
        gc.enable()


def test_a_copy_made_inside_the_block_has_the_library_s_methods():
    with quick_methods(model := RandomForestClassifier(2, random_state=0), Shared()):
        stored, twin = pickle.dumps(model.fit(WINE, KIND)), copy.deepcopy(model)
    assert b"daskresample" not in stored
    assert twin.fit(WINE[:100], KIND[:100]).n_classes_ == 2
    assert model.n_classes_ == 3


def test_a_pipeline_that_comes_back_from_a_wrapper_s_own_process_is_plain():
    expected = make_pipeline(RandomForestClassifier(2))
    with quick_methods(model := copy.deepcopy(expected), Shared()):
        twin = pickle.loads(pickle.dumps(model))
    assert vars(twin).keys() == vars(expected).keys()
    assert vars(twin[0]).keys() == vars(expected[0]).keys()


@pytest.mark.parametrize(
    ("X", "y", "settings"),
    [
        (WINE * np.inf, KIND, {}),
        (WINE, KIND + 0.5, {}),
        (WINE, KIND[1:], {}),
        (WINE, KIND, {"max_depth": 0}),
        (WINE.astype(str) + "x", KIND, {}),
    ],
)
def test_bad_input_gets_the_library_s_error(X, y, settings):
    with pytest.raises(ValueError, match=r".") as expected:
        RandomForestClassifier(2, **settings).fit(X, y)
    with pytest.raises(type(expected.value)) as found:
        quickly(RandomForestClassifier(2, **settings), X, y)
    assert str(found.value) == str(expected.value)


@pytest.mark.slow
def test_a_kernel_that_grows_other_trees_is_dropped(kernel, monkeypatch):
    own = copy.copy(compiler.COMPILER)
    own.checked, real = Counter(), growers.Grower._by_kernel
    monkeypatch.setattr(growers, "COMPILER", own)
    monkeypatch.setattr(growers.Grower, "_by_kernel", lambda self, kernels, seeds: real(self, kernels, [7]))
    model = RandomForestRegressor(4, random_state=0)
    with pytest.warns(dr.ResamplingWarning, match="differs from scikit-learn"):
        found = quickly(model, PATIENTS, PROGRESS).predict(PATIENTS)
    np.testing.assert_array_equal(found, model.fit(PATIENTS, PROGRESS).predict(PATIENTS))


def test_without_a_cache_one_slow_tree_does_not_start_the_compiler(monkeypatch):
    own, loads = compiler.Compiler(), []
    monkeypatch.setattr(
        compiler, "_signatures", lambda: {"grow": (Mock(signatures=[], **{"stats.cache_path": None}), ())}
    )
    monkeypatch.setattr(own, "load", lambda: loads.append(1))
    own.ready(0.1, 40.0)
    assert not loads
    own.ready(20.0)
    assert loads


def test_threads_that_come_during_a_load_from_the_cache_get_the_kernel(kernel, monkeypatch):
    own, arrived, loads = compiler.Compiler(), threading.Barrier(3), []

    def load():
        time.sleep(0.05)
        loads.append(compiler.Compiler.load(own))

    def ask(_):
        arrived.wait()
        return own.ready(1.0)

    monkeypatch.setattr(own, "load", load)
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(ask, range(3)))
    assert len(loads) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal to a thread")
def test_an_interrupt_does_not_cut_a_load_short(kernel, monkeypatch):
    own, loads = compiler.Compiler(), []

    def load():
        time.sleep(0.05)
        if not loads:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.05)
        loads.append(compiler.Compiler.load(own))

    monkeypatch.setattr(own, "load", load)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            own.ready(1.0)
    finally:
        signal.signal(signal.SIGINT, before)
    assert own.ready()
    assert len(loads) == 1


@pytest.mark.parametrize("size", [1e-9, 1e-300])
def test_approximate_trees_of_a_tiny_target_are_the_library_s(kernel, size):
    model, y = GradientBoostingRegressor(n_estimators=5, random_state=0), PROGRESS / 300 * size
    found = quickly(model, PATIENTS, y, Shared(approximate=True)).predict(PATIENTS)
    np.testing.assert_array_equal(found, model.fit(PATIENTS, y).predict(PATIENTS))


def test_the_library_s_own_tasks_leave_other_threads_their_warning_filters(monkeypatch):
    """A task of its ``Parallel`` that starts while another has emptied the filters gives a false warning."""
    model, emptied = HistGradientBoostingRegressor(max_iter=1, random_state=0), []
    monkeypatch.setattr(warnings, "resetwarnings", lambda: emptied.append(True))
    found = compat.cross_val_predict(model, PATIENTS, PROGRESS, n_jobs=2)
    assert not emptied
    np.testing.assert_array_equal(found, cross_val_predict(model, PATIENTS, PROGRESS))


def test_an_untested_release_that_fits_otherwise_costs_only_speed(monkeypatch):
    monkeypatch.setattr(guard, "_TESTED", {})
    monkeypatch.setattr(guard, "_verdicts", {})
    monkeypatch.setattr(forests, "LARGEST_SEED", 1_000)
    model = RandomForestRegressor(4, random_state=0)
    with pytest.warns(dr.ResamplingWarning, match="differ from this release"):
        found = quickly(model, PATIENTS, PROGRESS).predict(PATIENTS)
    np.testing.assert_array_equal(found, model.fit(PATIENTS, PROGRESS).predict(PATIENTS))
    for other in (SVC(), TfidfVectorizer(), XGBClassifier(), GradientBoostingRegressor(), DecisionTreeRegressor()):
        quickly(other, *((TEXTS, None) if hasattr(other, "analyzer") else (WINE, KIND)))
    assert sorted(guard._verdicts.values()) == [False] + [True] * 5


@pytest.mark.slow
@pytest.mark.parametrize("model", [RandomForestRegressor(20), GradientBoostingRegressor(n_estimators=20)], ids=repr)
def test_approximate_trees_of_any_target_come_from_the_kernel(model, kernel):
    exact, rough = (
        dr.cross_validate(model, PATIENTS, np.sqrt(PROGRESS), cv=3, seed=0, approximate=flag) for flag in (False, True)
    )
    assert rough.run.shortcut == f"{exact.run.shortcut} (approximate)"
    assert rough.estimate == pytest.approx(exact.estimate, rel=0.03)


@pytest.mark.parametrize("offset", [1e4, 1e6, 1e7, 1e8])
@pytest.mark.slow
def test_leave_one_out_of_a_tree_follows_the_library_s_rounding_far_from_zero(offset):
    X, y, tree = PATIENTS[:80], PROGRESS[:80] / 37 + offset, DecisionTreeRegressor(max_depth=3, random_state=0)
    expected = cross_val_predict(tree, X, y, cv=LeaveOneOut())
    np.testing.assert_allclose(dr.loocv(tree, X, y).predictions - offset, expected - offset, atol=1e-6)


@pytest.mark.slow
def test_the_estimate_of_cost_knows_quick_fits():
    cost = dr.estimate_cost(RandomForestClassifier(5), WINE, KIND, cv=5, engine=dr.Engine(workers=1))
    assert "forest" in str(cost.summary()["shortcut"].tolist())


@pytest.mark.slow
def test_a_read_only_install_with_no_cache_folder_still_fits(tmp_path):
    script = """
import numba.core.caching as caching, numpy as np
def refuse(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from daskresample import compat
from daskresample.shortcuts.fits.trees import compiler
compiler._WORTH_LOADING = 0
data = RandomForestClassifier(3, random_state=0), np.random.rand(50, 2), np.arange(50) % 2
print((compat.cross_val_score(*data) == cross_val_score(*data)).all(), compiler.COMPILER._child)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "None"]
