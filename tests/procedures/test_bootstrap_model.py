"""bootstrap_model. Reference values are from R's boot."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import daskresample as dr
from daskresample.results.bootstrap_model import stability_index

SERIAL = dr.Engine(workers=1)
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(60, 4)), columns=list("abcd"))
Y = 3 * X["b"] + RNG.normal(size=60)


class Newton:
    """Unpenalised logistic regression without scikit-learn's overhead, for 2,000 refits."""

    def fit(self, X, y):
        design = np.column_stack([np.ones(len(y)), X]).T.copy()
        terms = np.array([-11.5, 0.0056, 2e-5])
        for _ in range(3):
            chance = 1 / (1 + np.exp(-terms @ design))
            terms += np.linalg.solve(design * (chance * (1 - chance)) @ design.T, design @ (y - chance))
        self.intercept_, self.coef_ = terms[0], terms[1:]
        return self


def test_auto_matches_r(auto):
    result = dr.bootstrap_model(LinearRegression(), auto[["horsepower"]], auto["mpg"], resamples=2000)
    assert result.estimate.to_dict() == pytest.approx({"intercept": 39.9358610211705, "horsepower": -0.157844733353653})
    assert (abs(result.se - [0.8575768, 0.007420221]) < [0.067, 0.00056]).all()
    assert (result.ci(method="bca").low < result.estimate).all()


@pytest.mark.slow
def test_default_matches_r(default):
    features, y = default[["balance", "income"]].to_numpy(), (default["default"] == "Yes").to_numpy(float)
    result = dr.bootstrap_model(Newton(), features, y, resamples=2000, engine=SERIAL)
    assert (
        abs(result.estimate - [-11.5404684499346, 0.00564710295031651, 2.08089755289871e-05]) < [1e-4, 1e-7, 1e-9]
    ).all()
    assert (abs(result.se - [0.4357918, 0.0002294285, 4.827741e-06]) < [0.036, 1.9e-05, 4.2e-07]).all()


def test_trees_disagree_on_noise_genes_and_find_planted_ones():
    genes = np.random.default_rng(1).integers(2, size=(700, 1000)).astype(np.float32)
    noise, planted = np.arange(700) % 2, genes[:, [5, 50, 500]].sum(axis=1) >= 2
    tree, options = DecisionTreeClassifier(max_depth=3), {"resamples": 20, "engine": SERIAL}
    lost = dr.bootstrap_model(tree, genes[:200], noise[:200], **options).stability
    assert lost.index < 0.15
    held_out = dr.bootstrap_validate(tree, genes[:200], noise[:200], test=(genes[200:], noise[200:]), **options)
    assert held_out.estimate == pytest.approx(0.5, abs=0.04)
    found = dr.bootstrap_model(tree, genes[:200], planted[:200], **options).stability
    assert set(found.features[found.features > 0.5].index) == {"x5", "x50", "x500"}
    assert found.index > 0.9
    assert set(found.sizes) == {11}


def test_the_stability_index_by_hand():
    assert stability_index(np.array([[1, 1, 0, 0], [1, 0, 1, 0], [1, 1, 0, 0]], dtype=bool)) == pytest.approx(1 / 3)


def test_coefficients_stay_with_their_features_through_a_selector():
    model = make_pipeline(StandardScaler(), SelectKBest(f_regression, k=2), LinearRegression())
    result = dr.bootstrap_model(model, X, Y, resamples=20, engine=SERIAL)
    assert list(result.estimate.index) == ["intercept", *"abcd"]
    assert (result.replicates["b"] > 2).all()
    assert result.stability.features.sum() == pytest.approx(2)
    assert result.stability.features.drop("b").max() < 1


def test_a_level_that_a_resample_lacks_counts_as_zero():
    frame = X[["b"]].assign(kind=["rare", *["u", "v"] * 29, "u"])
    encode = make_column_transformer(
        (OneHotEncoder(), ["kind"]), remainder="passthrough", verbose_feature_names_out=False
    )
    with pytest.warns(dr.ResamplingWarning, match="kind_rare"):
        result = dr.bootstrap_model(make_pipeline(encode, Ridge()), frame, Y, resamples=12, engine=SERIAL)
    assert (result.replicates["b"] > 2).all()
    assert 0 < result.stability.features["kind_rare"] < 1


@pytest.mark.parametrize(
    ("model", "features", "y", "names"),
    [
        (make_pipeline(PolynomialFeatures(include_bias=False), Ridge()), X[["a"]], Y, ["intercept", "a", "a^2"]),
        (make_pipeline(PCA(1), Ridge(fit_intercept=False)), X, Y, ["pca0"]),
        (GridSearchCV(Lasso(), {"alpha": [0.1]}, cv=2), X[["a", "b"]].to_numpy(), Y, ["intercept", "x0", "x1"]),
        (Ridge(), X[["a"]].set_axis(["intercept"], axis=1), Y, ["intercept", "intercept (feature)"]),
        (
            LogisticRegression(),
            X[["a"]],
            np.resize(list("uvw"), 60),
            [(c, n) for c in "uvw" for n in ("intercept", "a")],
        ),
    ],
)
def test_names(model, features, y, names):
    assert list(dr.bootstrap_model(model, features, y, resamples=3, engine=SERIAL).se.index) == names


def test_copies_of_a_row_share_an_inner_fold():
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 9]}, cv=3)
    features = np.random.default_rng(3).normal(size=(200, 5))
    result = dr.bootstrap_model(
        search, features, np.arange(200) % 2, extract=lambda s: s.best_score_, resamples=8, engine=SERIAL
    )
    assert result.replicates.mean() == pytest.approx(0.52, abs=0.08)
    assert not hasattr(result, "stability")


def test_extract_keeps_stability():
    result = dr.bootstrap_model(Lasso(1.0), X, Y, extract=lambda m: m.coef_[1], resamples=10, engine=SERIAL)
    assert result.estimate == pytest.approx(Lasso(1.0).fit(X, Y).coef_[1])
    assert result.stability.features["b"] == 1


def test_residual_and_wild_errors_are_the_classical_and_the_robust_ones():
    x = np.linspace(-1, 1, 200)
    y = x + x**2 * np.random.default_rng(0).normal(size=200)
    residuals = y - np.polyval(np.polyfit(x, y, 1), x)
    expected = {False: residuals.std() / np.sqrt(x @ x), True: np.sqrt(x**2 @ residuals**2) / (x @ x)}
    for wild, se in expected.items():
        result = dr.bootstrap_model(
            LinearRegression(), x[:, None], y, scheme=dr.Residuals(wild), resamples=400, engine=SERIAL
        )
        assert result.se["x0"] == pytest.approx(se, rel=0.1)


def test_a_resample_of_one_class_suggests_strata():
    y = np.arange(60) < 2
    with pytest.raises(dr.DrawError, match="strata=y"):
        dr.bootstrap_model(LogisticRegression(), X, y, resamples=40, engine=SERIAL)
    assert len(dr.bootstrap_model(LogisticRegression(), X, y, strata=y, resamples=20, engine=SERIAL).replicates) == 20


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (KNeighborsClassifier(), {}, "Pass extract="),
        (Ridge(), {"extract": "coef_"}, "must be a function"),
        (LogisticRegression(), {"scheme": dr.Residuals()}, "needs a regressor"),
        (Ridge(), {"scheme": dr.Residuals(), "groups": np.arange(60) // 2}, "cannot be used with groups"),
    ],
)
def test_bad_input_is_refused(model, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dr.bootstrap_model(model, X, Y > 0, **options)


class OwnLayout:
    """Least squares whose ``coef_`` is laid out by a function."""

    def __init__(self, layout):
        self.layout = layout

    def fit(self, X, y):
        self.coef_ = self.layout(np.linalg.lstsq(X, y)[0])
        return self


def test_coefficients_in_another_layout_are_named_by_feature_or_refused():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=list("abc"))
    targets, options = table[["a", "c"]] * [2, 5], {"resamples": 3, "engine": dr.Engine(workers=1)}
    found = dr.bootstrap_model(OwnLayout(np.asarray), table, targets, **options).estimate
    assert (found[0, "a"], found[1, "c"], found[1, "a"]) == pytest.approx((2, 5, 0), abs=1e-9)
    with pytest.raises(ValueError, match="coef_ with a column per feature"):
        dr.bootstrap_model(OwnLayout(lambda values: np.append(1, values)), table, table.a, **options)


RARE = pd.DataFrame({"kind": [0.0] + [1.0] * 30 + [2.0] * 29, "size": np.exp(X["b"])})


@pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
@pytest.mark.parametrize("last", [Ridge(), DecisionTreeRegressor(max_depth=2, random_state=0)], ids=repr)
@pytest.mark.parametrize(("table", "kind", "size"), [(RARE, ["kind"], ["size"]), (RARE.to_numpy(), [0], slice(1, 2))])
def test_a_lost_level_shifts_no_term_beside_a_step_without_names(last, table, kind, size):
    def replicates(names):
        logs = make_pipeline(FunctionTransformer(np.log, feature_names_out=names), StandardScaler())
        model = make_pipeline(make_column_transformer((OneHotEncoder(), kind), (logs, size)), last)
        return dr.bootstrap_model(model, table, Y, resamples=10, engine=SERIAL).summary()

    pd.testing.assert_frame_equal(replicates(None), replicates("one-to-one"))


def test_nameless_columns_whose_number_changes_are_refused():
    model = make_pipeline(make_union(OneHotEncoder(), FunctionTransformer(np.square)), Ridge())
    with pytest.raises(dr.DrawError, match="must name its columns"):
        dr.bootstrap_model(model, RARE[["kind"]], Y, resamples=10, engine=SERIAL)
    model.set_params(featureunion__onehotencoder__categories=[[0.0, 1.0, 2.0]])
    with pytest.warns(dr.ResamplingWarning, match="one value only"):
        assert len(dr.bootstrap_model(model, RARE[["kind"]], Y, resamples=10, engine=SERIAL).estimate) == 5
