import numpy as np
import pytest
from scipy import signal, stats
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import daskresample as dr

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
Y = X[:, 0] + RNG.normal(size=60)
MODELS = {"line": LinearRegression(), "ridge": Ridge(60), "mean": DummyRegressor()}
CV = dr.KFold(5, repeats=2)


class Slope:
    """A line through the origin, on one column."""

    def __init__(self, column):
        self.column = column

    def fit(self, X, y):
        self.slope = X[:, self.column] @ y / np.sum(X[:, self.column] ** 2)
        return self

    def predict(self, X):
        return self.slope * X[:, self.column]


def compare(models=MODELS, X=X, y=Y, **options):
    return dr.compare(models, X, y, **{"cv": CV, "engine": dr.Engine(workers=1), **options})


def test_differences_intervals_and_corrections():
    scores = {name: cross_val_score(model, X, Y, cv=CV, scoring="r2") for name, model in MODELS.items()}
    plain, holm = compare(metric="r2", correction=None).table, compare(metric="r2").table
    assert list(plain.index) == [("line", "ridge"), ("line", "mean"), ("ridge", "mean")]
    for (a, b), row in plain.iterrows():
        gaps = scores[a] - scores[b]
        t = stats.t(9, gaps.mean(), np.sqrt((1 / 10 + 1 / 4) * gaps.var(ddof=1)))
        np.testing.assert_allclose(row, [gaps.mean(), *t.interval(0.95), 2 * min(t.cdf(0), t.sf(0))])
        np.testing.assert_allclose(holm.loc[(a, b), ["low", "high"]], t.interval(1 - 0.05 / 3))
    assert holm["pvalue"].min() == pytest.approx(3 * plain["pvalue"].min())


@pytest.mark.slow
def test_equally_good_models_rarely_differ_though_a_plain_t_test_says_so():
    corrected = plain = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(50, 2))
        target = features.sum(axis=1) + rng.normal(size=50)
        result = compare({"a": Slope(0), "b": Slope(1)}, features, target, cv=dr.KFold(10, repeats=5))
        corrected += result.table["pvalue"].item() < 0.05
        plain += stats.ttest_rel(*result.scores.to_numpy().T).pvalue < 0.05
    assert corrected <= 4
    assert plain >= 12


@pytest.mark.parametrize("metric", ["accuracy", "auc", "r2"])
def test_the_corrected_t_is_as_published_but_for_the_default_of_classifiers(metric):
    tree, y = (DecisionTreeRegressor, Y) if metric == "r2" else (DecisionTreeClassifier, Y > 0)
    trees = {seed: tree(splitter="random", random_state=seed) for seed in (0, 1)}
    published = 1 / 50 + 1 / 9
    for method, factor in {"corrected_t": published, "auto": published if metric == "r2" else 1.8 / 10}.items():
        result = compare(trees, y=y, metric=metric, cv=dr.KFold(10, repeats=5), method=method)
        gaps = result.scores[0] - result.scores[1]
        statistic = gaps.mean() / np.sqrt(factor * gaps.var())
        assert result.table["pvalue"].item() == pytest.approx(2 * stats.t.sf(abs(statistic), 49))
        assert ("37% is added" in repr(result)) == (factor != published)


def test_the_methods_paragraph_claims_no_addition_for_a_test_that_got_none():
    result = compare(X=X[:20], y=Y[:20], metric=["mse", "r2"], cv=dr.KFold(15, repeats=2))
    assert result._methods == {"mse": "corrected_t", "r2": "wald"}
    assert "increased by up to 20%" in str(result.methods())
    assert "Up to 20% is added" in str(result)


def test_leaving_groups_out_pairs_the_groups():
    result = compare(cv="loo", groups=np.arange(60) % 12, correction="none")
    assert result.method == "wald"
    plain = stats.ttest_rel(result.scores["line"], result.scores["mean"]).statistic
    expected = 2 * stats.t.sf(abs(plain) / np.sqrt(1.2), 11)
    assert result.table.loc[("line", "mean"), "pvalue"] == pytest.approx(expected)


def added_under_leave_one_out(models, X=X, y=Y, **options):
    result = compare(dict(enumerate(models)), X, y, cv="loo", **options)
    plain = stats.ttest_rel(result.scores[0], result.scores[1]).confidence_interval()
    return (np.ptp(result.table[["low", "high"]].to_numpy()) / np.ptp(plain)) ** 2 - 1, result


def test_leave_one_out_allows_for_the_overlap_whatever_the_models():
    for models in ([LinearRegression(), Ridge(60)], [Slope(0), Slope(1)]):
        added, result = added_under_leave_one_out(models)
        assert added == pytest.approx(0.2) and "20% is added" in repr(result)
    added, _ = added_under_leave_one_out([GaussianNB(), GaussianNB(var_smoothing=0.1)], y=Y > 0, metric="brier")
    assert added == pytest.approx(0.8)


@pytest.mark.parametrize(("metric", "method"), [("mse", "wald"), ("r2", "paired_t")])
def test_one_round_of_k_fold_is_narrower_than_the_corrected_t_which_can_be_named(metric, method):
    models, options = {"line": LinearRegression(), "ridge": Ridge(60)}, {"cv": 5, "metric": metric}
    result, named = compare(models, **options), compare(models, method="corrected_t", **options)
    gaps = result.scores["line"] - result.scores["ridge"]
    expected = stats.t.interval(0.95, 4, gaps.mean(), np.sqrt((1 / 5 + 1 / 4) * gaps.var()))
    np.testing.assert_allclose(named.table[["low", "high"]], [expected])
    if metric == "mse":
        first, second = (dr.cross_validate(model, X, Y, cv=5).to_frame() for model in models.values())
        gaps = (first["prediction"] - first["y"]) ** 2 - (second["prediction"] - second["y"]) ** 2
    widening = np.ptp(result.table[["low", "high"]].to_numpy()) / np.ptp(
        stats.ttest_1samp(gaps, 0).confidence_interval()
    )
    assert result.method == method and 1 < widening < 1.1
    with pytest.raises(ValueError, match=r"corrected t needs k-fold.*method='auto'"):
        compare(cv="loo", method="corrected_t")


def test_a_tree_that_tips_against_each_row_left_out_is_not_found_worse_than_a_coin():
    features, labels = np.column_stack([np.zeros(40), X[:40, 0]]), np.arange(40) % 2
    models = [make_pipeline(ColumnTransformer([("", "passthrough", [at])]), DecisionTreeClassifier()) for at in (0, 1)]
    result = added_under_leave_one_out(models, features, labels)[1]
    assert result.estimates.iloc[0].item() == 1 and "5 more fits" in repr(result)
    assert stats.ttest_rel(*result.scores.to_numpy().T).pvalue < 0.001 and result.table["pvalue"].item() > 0.05


def test_repeats_of_the_same_groups_add_no_degrees_of_freedom():
    result = compare(cv=dr.KFold(10, repeats=5), groups=np.arange(60) % 10, correction="none")
    gaps = result.scores["line"] - result.scores["mean"]
    statistic = gaps.mean() / np.sqrt((1 / 50 + 1 / 9) * gaps.var())
    assert result.table.loc[("line", "mean"), "pvalue"] == pytest.approx(2 * stats.t.sf(abs(statistic), 9))


@pytest.mark.parametrize("cv", [CV, "loo", dr.RollingOrigin(20), dr.RollingOrigin(20, horizon=5)], ids=str)
def test_every_metric_is_tested_as_if_alone_and_printed_with_the_models_own_scores(cv):
    result = compare(cv=cv, metric=["mae", "r2"])
    assert list(result.tables) == list(result.to_dict()["tables"]) == ["mae", "r2"]
    assert result.tables["mae"] is result.table
    for name, table in result.tables.items():
        np.testing.assert_allclose(table, compare(cv=cv, metric=name).table)
        for shown in (repr(result), result._repr_html_()):
            assert f"{result.estimates.loc['ridge', name]:.5g}" in shown
            assert f"{table['difference'].iloc[0]:.5g}" in shown


def test_a_further_metric_that_is_undefined_leaves_the_main_test_standing():
    undefined = dr.Metric(lambda y, predicted: np.nan, best="low")
    with pytest.warns(dr.ResamplingWarning, match="undefined"):
        result = compare(metric={"mse": "mse", "none": undefined})
    assert result.tables["none"].isna().all(axis=None)
    np.testing.assert_allclose(result.table, compare().table)


def test_autocorrelated_errors_mislead_a_plain_test_but_not_this_one():
    corrected = plain = 0
    for seed in range(60):
        noise = signal.lfilter([1], [1, -0.85], np.random.default_rng(seed).normal(size=(260, 3)), axis=0)
        cv = dr.RollingOrigin(100, horizon=80)
        result = compare({"a": Slope(0), "b": Slope(1)}, noise[:, :2], noise.sum(axis=1), cv=cv)
        corrected += result.table["pvalue"].item() < 0.05
        gaps = (noise[100:, 1] + noise[100:, 2]) ** 2 - (noise[100:, 0] + noise[100:, 2]) ** 2
        plain += stats.ttest_1samp(gaps, 0).pvalue < 0.05
    assert result.method == "diebold_mariano"
    assert corrected <= 6
    assert plain >= 15


def test_models_equal_up_to_rounding_do_not_differ():
    table = compare({"a": LinearRegression(), "b": make_pipeline(StandardScaler(), LinearRegression())}).table
    assert table.iloc[0].tolist() == [0, 0, 0, 1]


def test_a_failed_model_marks_its_pairs_only():
    with pytest.warns(dr.ResamplingWarning):
        result = compare({**MODELS, "broken": Slope(9)}, engine=dr.Engine(workers=1, on_error="skip"))
    assert result.table.xs("broken", level="b").isna().all(axis=None)
    np.testing.assert_allclose(result.table.dropna(), compare().table)
    assert "'broken' failed on 10 of 10 folds" in repr(result)


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("at least 2", {"models": {"one": Ridge()}}),
        ("at most 500", {"models": dr.grid(Ridge(), alpha=range(501))}),
        ("correction must be", {"correction": "sidak"}),
        ("level must", {"level": 95}),
    ],
)
def test_bad_input(message, options):
    with pytest.raises(ValueError, match=message):
        compare(**options)


@pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
def test_a_model_without_a_score_on_one_fold_gives_all_the_test_by_rows():
    class Timid(GaussianNB):
        def predict(self, X):
            return X[:, 0] > 1.2

    models, options = {"bayes": GaussianNB(), "timid": Timid()}, {"y": Y > 0, "metric": "mcc", "cv": 6}
    result, mirrored = compare(models, **options), compare(dict(reversed(models.items())), **options)
    assert result.scores.isna().any().tolist() == [False, True]
    assert result.method == mirrored.method == "wald"
    assert result.table.iloc[0]["low"] == pytest.approx(-mirrored.table.iloc[0]["high"])
