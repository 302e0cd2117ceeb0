"""Searches, curves and selectors give scikit-learn's own results."""

import copy
import inspect
import warnings

import cloudpickle
import numpy as np
import polars as pl
import pytest
import sklearn
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn import feature_selection, metrics
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import SelectFromModel, SelectKBest, mutual_info_classif
from sklearn.linear_model import ElasticNet, Lasso, LassoCV, Ridge, SGDClassifier
from sklearn.manifold import Isomap
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import daskresample as dr
from daskresample import compat
from daskresample.compat import global_seed as foresight
from daskresample.compat.scorers import _QUICK, quick_metric

X, Y = load_wine(return_X_y=True, as_frame=True)
X = X.iloc[:, :5]
FOREST = RandomForestClassifier(4, random_state=0)
SIZES = {"n_estimators": [2, 4], "max_depth": [2, None]}


@pytest.fixture(autouse=True)
def own_generator():
    before = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.MT19937())
    yield
    np.random.set_bit_generator(before)


def theirs(name):
    return getattr(ms, name, None) or getattr(feature_selection, name)


def both(name, run):
    """What ``run`` makes of each version of a name, with its warnings and the generator's next number."""
    found = []
    for version in (theirs(name), getattr(compat, name)):
        np.random.seed(1)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found.append((run(version), {warning.category for warning in caught}, np.random.random()))
    assert found[0][1:] == found[1][1:]
    return found[1][0], found[0][0]


def assert_same_search(ours, expected):
    assert vars(ours).keys() - {"engine"} == vars(expected).keys()
    assert list(ours.cv_results_) == list(expected.cv_results_)
    for key, values in expected.cv_results_.items():
        if key.endswith(("_score", "_accuracy", "_loss")) and not key.startswith("rank"):
            np.testing.assert_allclose(ours.cv_results_[key], values, rtol=1e-9, atol=1e-12, err_msg=key)
    assert ours.best_index_ == expected.best_index_
    assert b"daskresample" not in cloudpickle.dumps(ours.best_estimator_)
    predictions = [np.random.seed(0) or search.predict(X.copy()) for search in (ours, expected)]
    np.testing.assert_allclose(*predictions, rtol=1e-9)


@pytest.mark.parametrize("name", ["cross_val_score", "RFECV"])
def test_xgboost_with_a_generator_gets_a_seed_for_each_clone(name):
    def run(version):
        model = XGBClassifier(n_estimators=1, subsample=0.3, n_jobs=1, random_state=np.random.RandomState(0))
        if name == "RFECV":
            return version(model, step=4, cv=2).fit(X, Y).cv_results_["mean_test_score"]
        return version(make_pipeline(model), X, Y, cv=2, scoring="neg_log_loss")

    np.testing.assert_array_equal(*both(name, run))


def test_fewer_rounds_of_xgboost_recode_the_categories_of_the_test_rows():
    levels = pl.DataFrame({"level": [f"kind {kind}" for kind in Y]}).cast(pl.Categorical)
    model, grid = XGBClassifier(enable_categorical=True, n_jobs=1), {"n_estimators": [2, 3]}
    try:
        clone(model).set_params(n_estimators=1).fit(levels, Y)
    except ValueError:
        pytest.skip("this release of XGBoost refuses Polars' Categorical")
    options = {"cv": [(np.arange(178), np.arange(170, 178))], "scoring": "accuracy", "refit": False}
    ours, expected = both("GridSearchCV", lambda version: version(model, grid, **options).fit(levels, Y).cv_results_)
    np.testing.assert_array_equal(ours["mean_test_score"], expected["mean_test_score"])


@pytest.mark.parametrize("importance", ["split", "gain"])
def test_rounds_of_lightgbm_that_grow_no_tree_still_count(importance):
    settings = {"extra_trees": True, "min_child_samples": 55, "importance_type": importance, "verbose": -1, "n_jobs": 1}
    arguments = LGBMRegressor(**settings), {"n_estimators": [2, 4, 20]}
    options = {"cv": ms.ShuffleSplit(1), "refit": False}
    ours, expected = both("GridSearchCV", lambda version: version(*arguments, **options).fit(X[["ash"]], Y).cv_results_)
    np.testing.assert_array_equal(ours["mean_test_score"], expected["mean_test_score"])


SEARCHES = {
    "forest": (FOREST, SIZES, {"return_train_score": True}),
    "forest without a seed": (RandomForestClassifier(), SIZES, {"cv": ms.ShuffleSplit(2)}),
    "booster without a seed": (GradientBoostingClassifier(), {"n_estimators": [1, 2]}, {}),
    "draws that cannot be foreseen": (SGDClassifier(max_iter=5), {"alpha": [0.1, 1]}, {}),
    "some fits fail": (DecisionTreeClassifier(), {"max_depth": [0, 2, 3]}, {"error_score": 0.25}),
    "several metrics": (FOREST, SIZES, {"scoring": ["accuracy", "neg_log_loss"], "refit": "accuracy"}),
    "callable refit": (FOREST, SIZES, {"refit": lambda results: 1}),
    "own scorer": (FOREST, SIZES, {"scoring": lambda model, X, y: model.feature_importances_[0]}),
    "steps that overwrite": (
        make_pipeline(StandardScaler(copy=False), PCA(copy=False), SVC()),
        {"pca__n_components": [2, 3], "svc__C": [0.1, 1], "svc__kernel": ["rbf", "sigmoid"]},
        {"return_train_score": True},
    ),
    "steps as candidates": (
        make_pipeline(StandardScaler(), FOREST),
        {"standardscaler": ["passthrough", PCA(2)], "randomforestclassifier": [FOREST, KNeighborsClassifier(), SVC()]},
        {},
    ),
    "scores of columns that draw": (
        make_pipeline(SelectKBest(mutual_info_classif), Ridge()),
        {"selectkbest__k": [1, 2]},
        {},
    ),
    "prepared columns": (
        make_pipeline(make_column_transformer((StandardScaler(), [0, 1]), remainder="passthrough"), FOREST),
        {"randomforestclassifier__max_depth": [1, 3]},
        {"cv": 4, "scoring": ["accuracy", "neg_log_loss"], "refit": "accuracy", "return_train_score": True},
    ),
    "an encoder that draws": (
        make_pipeline(KBinsDiscretizer(encode="ordinal", strategy="uniform", random_state=0), TargetEncoder(), FOREST),
        {"randomforestclassifier__max_depth": [1, 3]},
        {},
    ),
    "a step of one's own that draws": (
        make_pipeline(FunctionTransformer(lambda X: X + np.random.random(X.shape)), FOREST),
        {"randomforestclassifier__max_depth": [1, 3]},
        {"n_jobs": 1, "refit": lambda results: 0},
    ),
    "solver": (Ridge(), {"alpha": np.logspace(-1, 2, 4)}, {"return_train_score": True}),
    "search in a search": (ms.GridSearchCV(FOREST, SIZES, cv=2), {"estimator__max_features": [1, 2]}, {}),
}


@pytest.mark.parametrize("case", SEARCHES)
@pytest.mark.slow
def test_a_grid_search_is_scikit_learn_s(case):
    model, grid, options = SEARCHES[case]
    assert_same_search(*both("GridSearchCV", lambda kind: kind(model, grid, **{"cv": 3, **options}).fit(X.copy(), Y)))


@pytest.mark.parametrize("name", ["RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"])
def test_the_other_searches(name, capsys):
    options = {"n_iter": 3} if name.startswith("Random") else {"min_resources": 40, "factor": 2}
    assert_same_search(
        *both(name, lambda kind: kind(RandomForestClassifier(), SIZES, cv=2, verbose=1, **options).fit(X, Y))
    )
    assert "shortcut: forest" in capsys.readouterr().err


def test_a_pipeline_with_a_sampler():
    pipelines, samplers = (pytest.importorskip(f"imblearn.{name}") for name in ("pipeline", "over_sampling"))
    model, grid = (
        pipelines.make_pipeline(samplers.SMOTE(random_state=0), FOREST),
        {"randomforestclassifier__max_depth": [1, 3]},
    )
    assert_same_search(*both("GridSearchCV", lambda kind: kind(model, grid, cv=3, return_train_score=True).fit(X, Y)))


def test_xgboost_gets_the_frame_that_its_eval_set_matches():
    model, params = XGBClassifier(n_estimators=3, n_jobs=1), {"eval_set": [(X, Y)], "verbose": False}
    np.testing.assert_array_equal(*both("cross_val_score", lambda score: score(model, X, Y, cv=2, params=params)))


@pytest.mark.parametrize("rows", [X, sparse.csr_matrix(X)], ids=["dense", "sparse"])
def test_an_svm_on_timestamps_keeps_libsvm_s_own_rounding(rows):
    stamps = 1.7e9 + np.arange(len(Y))[:, None] / 9
    rows = sparse.hstack([rows, stamps], "csr") if sparse.issparse(rows) else np.hstack([rows, stamps])
    np.testing.assert_array_equal(*both("cross_val_score", lambda score: score(SVR(gamma=0.1), rows, Y, cv=3)))


def test_predictions_of_a_nullable_target_have_the_library_s_type():
    found = both("cross_val_predict", lambda predict: predict(LinearDiscriminantAnalysis(), X, Y.astype("Int64")))
    np.testing.assert_array_equal(*found, strict=True)


def test_a_checkpoint_does_not_make_calls_without_a_seed_equal(tmp_path):
    options = {"scoring": "neg_log_loss", "cv": 2, "engine": dr.Engine(workers=1, checkpoint=tmp_path)}
    assert len({compat.cross_val_score(RandomForestClassifier(3), X, Y, **options).sum() for _ in range(3)}) == 3


def test_weights_are_routed_to_the_fit_and_the_scorer():
    weights = np.arange(len(Y)) % 3 + 1
    with sklearn.config_context(enable_metadata_routing=True):
        model = clone(FOREST).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = {"cv": ms.GroupKFold(3), "param_grid": SIZES}
        found = both(
            "GridSearchCV", lambda kind: kind(model, **search).fit(X, Y, sample_weight=weights, groups=X.index % 7)
        )
    assert_same_search(*found)


@pytest.mark.slow
@pytest.mark.parametrize("model", [RandomForestClassifier(3), SGDClassifier(max_iter=3, tol=None)], ids=repr)
def test_a_globally_seeded_search_keeps_its_numbers_on_any_engine(model):
    def run(kind):
        engine = {"engine": dr.Engine(workers=2, timeout=60)} if kind is compat.GridSearchCV else {}
        return kind(model, {"class_weight": [None, "balanced"]}, cv=3, **engine).fit(X, Y)

    assert_same_search(*both("GridSearchCV", run))


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (Lasso(0.1), Y),
        (make_pipeline(StandardScaler(), ElasticNet(0.1)), np.c_[Y, -Y]),
        (LassoCV(cv=2, eps=0.5), Y),
        (make_pipeline(SelectFromModel(Lasso(0.01)), RandomForestClassifier(2)), Y),
        (make_pipeline(Isomap(n_neighbors=30, eigen_solver="arpack"), Ridge()), Y),
    ],
    ids=["lasso", "two outputs", "its own path", "before a forest", "no random_state"],
)
def test_a_seed_that_a_model_takes_and_hardly_uses_moves_the_generator_too(model, target):
    ours, expected = both("cross_val_predict", lambda function: function(model, X, target, cv=3))
    np.testing.assert_allclose(ours, expected, atol=1e-8)


def test_a_training_score_that_fails_is_the_error_score():
    options = {"scoring": "f1", "return_train_score": True, "error_score": -7}
    ours, expected = both("cross_validate", lambda function: function(LinearDiscriminantAnalysis(), X, Y, **options))
    assert ours["train_score"].tolist() == expected["train_score"].tolist() == [-7] * 5


@pytest.mark.parametrize("dtype", ["Int64", "boolean"])
def test_a_forest_reads_a_nullable_target_as_the_library_does(dtype):
    ours, expected = both("cross_val_predict", lambda function: function(FOREST, X, (Y > 0).astype(dtype), cv=2))
    np.testing.assert_array_equal(ours, expected, strict=True)


def test_draws_that_were_foreseen_wrongly_are_made_again_in_turn(monkeypatch):
    monkeypatch.setattr(foresight, "seeds_drawn", lambda model, y: 1)
    assert_same_search(*both("GridSearchCV", lambda kind: kind(RandomForestClassifier(), SIZES, cv=2).fit(X, Y)))


@pytest.mark.parametrize(
    "model",
    [FOREST, RandomForestClassifier(3), LinearDiscriminantAnalysis(), SGDClassifier(max_iter=3, tol=None)],
    ids=repr,
)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cross_val_score", {"cv": ms.ShuffleSplit(3)}),
        ("learning_curve", {"cv": 3, "train_sizes": [0.5, 1], "shuffle": True}),
        ("validation_curve", {"cv": 3}),
        ("permutation_test_score", {"cv": ms.StratifiedKFold(3, shuffle=True), "n_permutations": 4}),
    ],
)
@pytest.mark.slow
def test_the_functions(name, options, model):
    if name == "validation_curve":
        parameter = "max_samples" if hasattr(model, "bootstrap") else "tol"
        options = {**options, "param_name": parameter, "param_range": np.array([0.3, 0.6, 0.6])}
    for ours, expected in zip(*both(name, lambda function: function(model, X, Y, **options)), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-12)


@pytest.mark.parametrize("model", [FOREST, DecisionTreeClassifier(), Ridge()], ids=repr)
@pytest.mark.parametrize("name", ["RFECV", "SequentialFeatureSelector"])
@pytest.mark.slow
def test_the_selectors(name, model):
    ours, expected = both(name, lambda kind: kind(model, cv=2).fit(X, Y))
    assert ours.get_feature_names_out().tolist() == expected.get_feature_names_out().tolist()
    for key, values in getattr(expected, "cv_results_", {}).items():
        np.testing.assert_array_equal(ours.cv_results_[key], values)
    assert vars(getattr(ours, "estimator_", model)).keys() == vars(getattr(expected, "estimator_", model)).keys()


@pytest.mark.parametrize("name", compat.__all__)
def test_the_signature_is_scikit_learn_s_and_an_engine(name):
    assert list(inspect.signature(getattr(compat, name)).parameters) == [
        *inspect.signature(theirs(name)).parameters,
        "engine",
    ]


def test_a_search_inside_a_pipeline_inside_a_cross_validation_keeps_its_shortcut(capsys):
    def nested(kind, **options):
        return make_pipeline(StandardScaler(), kind(Ridge(), {"alpha": [1, 10]}, cv=4, **options))

    ours = compat.cross_val_score(
        nested(compat.GridSearchCV, verbose=1, engine=dr.Engine(workers=1)), X, Y, cv=2, n_jobs=1
    )
    assert capsys.readouterr().err.count("ridge path") == 2
    np.testing.assert_allclose(ours, ms.cross_val_score(nested(ms.GridSearchCV), X, Y, cv=2))


def test_each_fit_s_line_is_printed(capsys):
    printed = both(
        "GridSearchCV", lambda kind: kind(FOREST, SIZES, cv=2, verbose=3).fit(X, Y) and capsys.readouterr().out
    )
    ours, expected = (sorted(line.partition(" total time")[0] for line in text.splitlines()) for text in printed)
    assert ours == expected


@pytest.mark.parametrize("function", _QUICK, ids=lambda function: function.__name__)
@pytest.mark.slow
def test_quick_metrics_are_the_library_s_to_the_last_bit(function):
    def outcome(score, *given, **named):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                return repr(float(score(*copy.deepcopy(given), **named))), len(caught)
            except (TypeError, ValueError) as error:
                return str(error)

    rng = np.random.default_rng(0)
    for _ in range(120):
        n, labels = (
            rng.choice([1, 3, 40, 300]),
            [[0, 1], [0, 1], [1, 2, 5], [True, False], ["a", "b"], [0.0, 1.0], [0.5, 1]][rng.integers(7)],
        )
        y, predicted, named = rng.choice(labels, n), rng.choice(labels, n), {}
        if function is metrics.roc_auc_score or function.__name__.endswith(("error", "r2_score")):
            predicted = rng.random(n).round(rng.choice([1, 9])).astype(rng.choice(["f8", "f8", "f4"]))
        elif function is not metrics.accuracy_score:
            named = [{}, {"average": "macro"}, {"average": "weighted"}, {"pos_label": labels[0]}][rng.integers(4)]
        assert outcome(quick_metric(function), y, predicted, **named) == outcome(function, y, predicted, **named)
