"""Parameters that a refit does not determine, or determines only up to sign or order."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import daskresample as dr
from daskresample.inference.identification import Estimability

FEW = {"resamples": 60, "engine": dr.Engine(workers=1)}
rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(2000, 1, 40), "rare": np.arange(40) < 2}, dtype=float)
y = X.x + 10 * X.rare + rng.normal(0, 0.1, 40)


def lacking(marks, **options):
    return dr.bootstrap(np.asarray(marks, float), np.max, **options).replicates == 0


@pytest.mark.parametrize("model", [LinearRegression(), make_pipeline(StandardScaler(), LinearRegression())])
@pytest.mark.parametrize("design", [{}, {"groups": np.arange(40) % 20}, {"scheme": dr.Blocks(4)}])
@pytest.mark.slow
def test_resamples_without_a_rare_feature_are_left_out_of_its_interval(model, design):
    with pytest.warns(dr.ResamplingWarning, match="'rare' .in .* not identified"):
        result = dr.bootstrap_model(model, X, y, **design, **FEW)
    np.testing.assert_array_equal(result.replicates.rare.isna(), lacking(X.rare, **design, **FEW))
    assert result.replicates.x.notna().all() and "not identified" in repr(result)
    if isinstance(model, LinearRegression):
        assert 9.4 < result.summary().low["rare"] < result.summary().high["rare"] < 10.6


def test_the_remedy_works_and_fixed_features_need_none():
    for design in ({"strata": X.rare}, {"scheme": dr.Residuals()}):
        assert dr.bootstrap_model(LinearRegression(), X, y, **design, **FEW).replicates.rare.min() > 9


@pytest.mark.parametrize("model", [LinearRegression(), Ridge()])
def test_a_column_of_ones_is_no_cause_for_a_warning(model):
    result = dr.bootstrap_model(make_pipeline(PolynomialFeatures(), model), X[["x"]] - 2000, y, **FEW)
    assert result.replicates.notna().all(axis=None)


def test_a_lost_reference_level_takes_the_other_levels_with_it():
    levels = pd.DataFrame({"level": ["a"] * 2 + ["b", "c"] * 19})
    with pytest.warns(dr.ResamplingWarning, match="not identified"):
        result = dr.bootstrap_model(LinearRegression(), pd.get_dummies(levels, drop_first=True).join(X.x), y, **FEW)
    for name in ("intercept", "level_b", "level_c"):
        np.testing.assert_array_equal(result.replicates[name].isna(), lacking(X.rare, **FEW))
    assert result.replicates.x.notna().all()
    with pytest.warns(dr.ResamplingWarning, match="collinear in the data"):
        dr.bootstrap_model(make_pipeline(OneHotEncoder(), LinearRegression()), levels[2:], y[2:], **FEW)


def test_a_penalised_value_stays_and_an_extracted_one_is_left_out():
    absent = lacking(X.rare, **FEW)
    with pytest.warns(dr.ResamplingWarning, match=f"'rare' .in {absent.sum()} of 60"):
        assert (dr.bootstrap_model(Ridge(0.01), X, y, **FEW).replicates.rare[absent] == 0).all()
    with pytest.warns(dr.ResamplingWarning, match="not identified"):
        result = dr.bootstrap_model(LinearRegression(), X, y, extract=lambda m: 2 * m.coef_[::-1], **FEW)
    np.testing.assert_array_equal(np.isnan(result.replicates), np.column_stack([absent, 0 * absent]))
    assert dr.bootstrap_model(LinearRegression(), X, y, extract=lambda m: m.coef_[0], **FEW).se < 0.1


def test_a_level_that_separates_the_classes_is_named():
    features, labels = pd.DataFrame({"level": np.arange(120) < 20}, dtype=float), np.arange(120) % 2
    model = LogisticRegression(C=np.inf)
    dr.bootstrap_model(model, features, np.arange(120) // 60 ^ labels, strata=features.level * 2 + labels, **FEW)
    with pytest.warns(dr.ResamplingWarning, match="'level' .* separates the classes"):
        dr.bootstrap_model(model, features, labels | (np.arange(120) < 19), **FEW)


@pytest.mark.parametrize(("n", "seed"), [(14, 0), (30, 1), (400, 2), (400, 3)])
def test_lost_coefficients_are_those_that_rank_says(n, seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n, 5))
    features[3:, 1], features[2:, 2] = 0, features[2:, 3] + 1
    present, design = rng.random((80, n)) < 0.6, np.column_stack([np.ones(n), features])
    rank = np.linalg.matrix_rank
    expected = [[rank(np.vstack([design[held], unit])) > rank(design[held]) for unit in np.eye(6)] for held in present]
    assert np.any(expected)
    np.testing.assert_array_equal(Estimability(features, True, np.arange(n)).lost(present), expected)


BLOBS = np.repeat([[0.0, 5], [6, 0], [12, 9]], 20, axis=0) + rng.normal(size=(60, 2))
OPPOSED = StandardScaler().fit_transform(np.outer(rng.normal(size=60), [1, -1]) + rng.normal(0, 0.3, (60, 2)))
AMBIGUOUS = {
    "centres": (
        KMeans(3, n_init=1),
        BLOBS,
        lambda m: m.cluster_centers_[0, 0],
        lambda m: np.sort(m.cluster_centers_[:, 0]),
    ),
    "mixture": (GaussianMixture(3), BLOBS, lambda m: m.means_, lambda m: m.weights_[np.argsort(m.means_[:, 0])]),
    "loadings": (
        PCA(1),
        OPPOSED,
        lambda m: m.components_[0],
        lambda m: m.components_[0] * np.sign(m.components_[0, 0]),
    ),
    "regression": (make_pipeline(PCA(1), LinearRegression()), OPPOSED, None, lambda m: m[-1].coef_ @ m[-2].components_),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_components_that_flip_or_swap_warn_until_extract_fixes_them(case):
    model, features, arbitrary, fixed = AMBIGUOUS[case]
    options = {**FEW, "resamples": 15}
    with pytest.warns(dr.ResamplingWarning, match="up to sign or order"):
        dr.bootstrap_model(model, features, features[:, 0], extract=arbitrary, **options)
    assert np.max(dr.bootstrap_model(model, features, features[:, 0], extract=fixed, **options).se) < 0.5


def test_the_intercept_behind_a_scaler_is_the_resamples_mean():
    X, y = np.column_stack([np.sin(np.arange(30.0)), np.arange(30) == 0]), np.cos(np.arange(30.0) * 5)
    with pytest.warns(dr.ResamplingWarning, match="The coefficient of 'x1' [^']*not identified"):
        result = dr.bootstrap_model(make_pipeline(StandardScaler(), LinearRegression()), X, y, resamples=20)
    np.testing.assert_allclose(result.replicates["intercept"], dr.bootstrap(y, "mean", resamples=20).replicates)


@pytest.mark.parametrize("scheme", [None, dr.Residuals(wild=True)], ids=["whole groups", "wild"])
@pytest.mark.parametrize("extract", [None, lambda fit: fit.coef_], ids=["parameters", "extracted"])
@pytest.mark.slow
def test_a_coefficient_that_rests_on_one_group_gets_no_interval(scheme, extract):
    rng, groups = np.random.default_rng(0), np.arange(200) // 10
    features = pd.DataFrame({"dose": rng.normal(size=200), "treated": groups == 0})
    target = features["dose"] + rng.normal(size=20)[groups] + rng.normal(size=200)
    options = {"groups": groups, "scheme": scheme, "extract": extract, "resamples": 199, "engine": dr.Engine(workers=1)}
    with pytest.warns(dr.ResamplingWarning, match="'treated' rest on one group"):
        result = dr.bootstrap_model(LinearRegression(), features, target, **options)
    dose, treated = np.array([result.se, *result.ci(), result.pvalue()]).T[-2:]
    assert np.isnan(treated).all() and dose[1] < 1 < dose[2] and dose[3] < 0.05
    assert np.asarray(result.estimate)[-2:] == pytest.approx(LinearRegression().fit(features, target).coef_)
