"""Steps on the tables that people bring: rare levels, gaps, ties, sparse outputs, and each kind of frame."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from shortcut_examples import DESIGNS, compare_with_refits, table, target_for
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import HuberRegressor, Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    SplineTransformer,
    StandardScaler,
)
from sklearn.tree import ExtraTreeRegressor

import daskresample as dr

X, SIGNAL = table(40)
X["kind"] = pd.Series(np.where(np.arange(40) % 7 == 0, None, X["size"] + X.colour.str[0])).astype(object).fillna(np.nan)
X["count"] = np.arange(40) % 5
FAST = dr.Engine(workers=1)


def mixed(numbers, text, **options):
    return make_column_transformer(
        (make_pipeline(*numbers), ["a", "gappy", "b"]), (make_pipeline(*text), ["colour", "kind"]), **options
    )


def one_hot(**options):
    return OneHotEncoder(**{"handle_unknown": "ignore", **options})


MEDIAN, MODE = SimpleImputer(strategy="median"), SimpleImputer(strategy="most_frequent")
FRONTS = {
    "missing as a level": mixed([MEDIAN, StandardScaler()], [one_hot()]),
    "commonest level": mixed([MODE, MinMaxScaler()], [MODE, one_hot(drop="if_binary")]),
    "constant level": mixed([SimpleImputer(strategy="constant")], [SimpleImputer(strategy="constant"), one_hot()]),
    "first level dropped": mixed([SimpleImputer(add_indicator=True), StandardScaler()], [one_hot(drop="first")]),
    "unknown levels refused": mixed([SimpleImputer(), MinMaxScaler()], [OneHotEncoder()]),
    "infrequent levels": mixed(
        [MEDIAN, RobustScaler()], [one_hot(handle_unknown="infrequent_if_exist", min_frequency=5)]
    ),
    "most levels": mixed([MEDIAN], [one_hot(max_categories=3, drop="first")]),
    "scaled levels": make_pipeline(mixed([SimpleImputer()], [one_hot()], sparse_threshold=0), StandardScaler()),
    "quantile knots": mixed([MEDIAN, StandardScaler(), SplineTransformer(3, knots="quantile")], [one_hot()]),
    "ordinal": mixed([MEDIAN], [MODE, OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)]),
    "listed levels": make_column_transformer((OneHotEncoder(categories=[["small", "huge", "large"]]), ["size"])),
    "numbers as levels": make_column_transformer(
        (one_hot(), ["count", "gappy"]), ("passthrough", [0]), sparse_threshold=0
    ),
    "by dtype": make_column_transformer(
        (one_hot(), make_column_selector(dtype_exclude="number")),
        ("drop", ["gappy"]),
        remainder=StandardScaler(),
        sparse_threshold=0,
    ),
    "selected": make_pipeline(
        mixed([MEDIAN, StandardScaler()], [one_hot()], sparse_threshold=0), SelectKBest(f_regression, k=3)
    ),
    "components in a block": mixed([SimpleImputer(), PCA(2)], [one_hot()]),
}


@pytest.mark.parametrize("design", ["loo", "folds", "validation", "parameters"])
@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.slow
def test_a_front_equals_refits(front, design):
    design = "holdouts" if (front, design) == ("unknown levels refused", "validation") else design
    run = compare_with_refits(DESIGNS[design], make_pipeline(FRONTS[front], Ridge(tol=1e-14)), X, SIGNAL, 1e-8)
    # That front's output is sparse, so the model iterates, and at this tolerance rounding decides where it stops.
    assert run.shortcut == "ridge" or front == "components in a block", run.declined


@pytest.mark.parametrize("design", ["loo", "folds", "validation"])
@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        LinearDiscriminantAnalysis(),
        Lasso(0.02, tol=1e-13, max_iter=10**5),
        LogisticRegression(),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.slow
def test_indicators_that_sum_to_one(model, design):
    front = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["a", "gappy"]),
        (one_hot(), ["size", "count"]),
        sparse_threshold=0,
    )
    run = compare_with_refits(DESIGNS[design], make_pipeline(front, model), X, target_for(model, SIGNAL))
    assert run.shortcut not in (None, "prepared columns"), run.declined


@pytest.mark.parametrize("model", [Ridge(), LinearRegression(), LogisticRegression()], ids=repr)
@pytest.mark.parametrize("design", ["loo", "folds"])
@pytest.mark.slow
def test_sparse_output_gives_the_model_s_own_iterations(model, design):
    front = make_column_transformer(
        (one_hot(drop="first"), ["count", "size"]), ("passthrough", ["a"]), sparse_threshold=1
    )
    run = compare_with_refits(DESIGNS[design], make_pipeline(front, model), X, target_for(model, SIGNAL), 1e-6)
    assert run.shortcut not in (None, "prepared columns"), run.declined


def test_a_model_that_refuses_sparse_features_still_does():
    with pytest.raises(dr.DrawError, match=r"[Ss]parse"):
        dr.loocv(make_pipeline(one_hot(), LinearDiscriminantAnalysis()), X[["count"]], SIGNAL > 0, engine=FAST)


CONTAINERS = {
    "polars": lambda frame: pl.DataFrame(
        {name: [None if v != v else v for v in column] for name, column in frame.items()}
    ),
    "categories": lambda frame: frame.astype({"colour": "category", "kind": "category"}),
    "nullable": lambda frame: frame.astype({"gappy": "Float64"}),
    "objects": lambda frame: frame.astype({"colour": object}),
    "shuffled index": lambda frame: frame.set_axis(np.arange(40)[::-1]),
}


@pytest.mark.parametrize("model", [Ridge(), HuberRegressor()], ids=["solver", "no solver"])
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.slow
def test_containers(container, model):
    pipeline = make_pipeline(FRONTS["missing as a level"], model)
    run = compare_with_refits(DESIGNS["folds"], pipeline, CONTAINERS[container](X), SIGNAL)
    assert run.shortcut == ("ridge" if isinstance(model, Ridge) else "prepared columns"), run.declined


def test_an_array_of_objects_by_position():
    front = ColumnTransformer([("numbers", StandardScaler(), slice(0, 2)), ("text", one_hot(), [False, False, True])])
    objects = X[["a", "b", "colour"]].to_numpy()
    assert compare_with_refits(DESIGNS["loo"], make_pipeline(front, Ridge()), objects, SIGNAL).shortcut == "ridge"


def test_only_the_draw_that_meets_an_unknown_level_is_refitted(refits):
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["colour"]), ("passthrough", ["a"])), Ridge())
    with pytest.raises(dr.DrawError, match=r"Draw 3 .*unknown categories"):
        dr.loocv(model, X, SIGNAL, engine=FAST)
    assert refits == [3]


def test_a_lost_level_or_extreme_needs_no_refit(refits):
    front = make_column_transformer((one_hot(), ["colour"]), (SplineTransformer(), ["a"]), (MinMaxScaler(), ["b"]))
    assert dr.loocv(make_pipeline(front, Ridge()), X, SIGNAL, engine=FAST).run.shortcut == "ridge"
    assert not refits


def test_unknown_levels_warn_as_in_refits():
    with pytest.warns(UserWarning, match="unknown categories"):
        assert dr.loocv(make_pipeline(FRONTS["first level dropped"], Ridge()), X, SIGNAL, engine=FAST).run.shortcut


@pytest.mark.parametrize("design", ["loo", "folds", "permutation", "validation", "parameters"])
@pytest.mark.parametrize("front", ["missing as a level", "commonest level", "unknown levels refused", "sparse"])
@pytest.mark.slow
def test_a_model_without_a_solver_gets_the_very_same_array(front, design):
    first = FRONTS.get(front) or mixed([MEDIAN, StandardScaler()], [one_hot()], sparse_threshold=1)
    if (front, design) in [("unknown levels refused", "permutation"), ("unknown levels refused", "validation")]:
        first = mixed([SimpleImputer(), MinMaxScaler()], [one_hot()])
    run = compare_with_refits(DESIGNS[design], make_pipeline(first, ExtraTreeRegressor()), X, SIGNAL, 1e-300)
    assert run.shortcut == "prepared columns, tree", run.declined


def test_prepared_columns_keep_missing_values():
    front = make_column_transformer((one_hot(sparse_output=False), ["colour"]), ("passthrough", ["a", "gappy"]))
    model = make_pipeline(front, HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=3))
    assert compare_with_refits(DESIGNS["folds"], model, X, SIGNAL, 1e-300).shortcut == "prepared columns, boosting"


def test_users_code_never_sees_a_stand_in():
    model = make_pipeline(FRONTS["missing as a level"], HuberRegressor())
    result = dr.cross_validate(model, X, SIGNAL, cv=5, extract=lambda fitted: type(fitted[0]), engine=FAST)
    assert set(result.extracted) == {ColumnTransformer}


def test_test_rows_go_through_the_steps_once(monkeypatch):
    transform, sizes = StandardScaler.transform, []
    monkeypatch.setattr(
        StandardScaler, "transform", lambda self, rows: sizes.append(len(rows)) or transform(self, rows)
    )
    model, metrics = make_pipeline(StandardScaler(), LogisticRegression()), ["accuracy", "brier", "average_precision"]
    dr.cross_validate(model, X[["a"]], SIGNAL > 0.5, cv=4, metric=metrics, engine=dr.Engine(workers=1, shortcuts=False))
    assert sorted(sizes) == [10] * 4 + [30] * 4
