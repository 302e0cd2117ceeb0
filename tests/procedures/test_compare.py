import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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


def test_leaving_groups_out_pairs_the_groups():
    result = compare(cv="loo", groups=np.arange(60) % 13, correction="none")
    assert result.method == "wald"
    expected = stats.ttest_rel(result.scores["line"], result.scores["mean"]).pvalue
    assert result.table.loc[("line", "mean"), "pvalue"] == pytest.approx(expected)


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
        ("time-ordered", {"cv": dr.RollingOrigin(30)}),
    ],
)
def test_bad_input(message, options):
    with pytest.raises(ValueError, match=message):
        compare(**options)
