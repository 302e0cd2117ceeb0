import numpy as np
import pytest
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import ShuffleSplit

import daskresample as dr
from daskresample.intervals.standard_errors import PUBLISHED

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 2))
Y = X[:, 0] + RNG.normal(size=120)
GROUPS = RNG.integers(30, size=120)


def validate(model=None, X=X, y=Y, **options):
    return dr.cross_validate(model or LinearRegression(), X, y, engine=dr.Engine(workers=1), **options)


def student(values, level=0.95):
    return pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval(level)))


@pytest.mark.parametrize(
    ("cv", "ratio"),
    [
        (dr.KFold(5, repeats=2), 1 / 4),
        (dr.Holdout(0.25, repeats=7), 1 / 3),
        (ShuffleSplit(6, test_size=20, train_size=50), 0.4),
    ],
)
def test_corrected_t_is_nadeau_and_bengios(cv, ratio):
    result = validate(cv=cv, metric=["mse", "mae"])
    scores = result.scores["mae"]
    scale = np.sqrt((1 / len(scores) + ratio) * scores.var())
    assert result.ci(0.9, "corrected_t", metric="mae") == pytest.approx(
        stats.t.interval(0.9, len(scores) - 1, scores.mean(), scale)
    )


@pytest.mark.parametrize("cv", ["loo", dr.Holdout(0.9)])
def test_wald_is_the_interval_of_the_losses(cv):
    result = validate(cv=cv, metric="mae")
    frame = result.to_frame()
    assert result.ci(method="wald") == student((frame["y"] - frame["prediction"]).abs())


def test_wald_counts_groups_and_repeated_rows_once():
    grouped = validate(cv="loo", groups=GROUPS, metric="mae")
    assert grouped.ci(method="wald") == student(grouped.scores["mae"])
    repeated = validate(cv=dr.KFold(4, repeats=3), metric="mae")
    frame = repeated.to_frame()
    assert repeated.ci(method="wald") == student((frame["y"] - frame["prediction"]).abs().groupby(frame["row"]).mean())


def test_weighted_wald_is_the_ratio_estimators():
    weights = GROUPS + 1.0
    result = validate(cv="loo", weights=weights, metric="mae")
    linearised = weights * (np.abs(result.predictions - Y) - result.estimate) / weights.mean()
    assert result.ci(method="wald") == student(result.estimate + linearised)


def test_a_pooled_metric_gets_the_jackknife():
    result = validate(cv="loo", metric="r2")
    left_out = [r2_score(np.delete(Y, i), np.delete(result.predictions, i)) for i in range(120)]
    assert result.ci(method="wald") == pytest.approx(
        stats.t.interval(0.95, 119, result.estimate, np.sqrt(119 * np.var(left_out)))
    )
    with pytest.raises(ValueError, match="undefined"):
        result.ci(method="corrected_t")


def test_pairs_are_as_wide_as_the_rows_allow():
    labels = Y[:24] > 0
    pairs = validate(LogisticRegression(), X[:24, :1], labels, cv=dr.LeavePairOut(), metric="auc")
    wins = X[:24][labels, 0][:, None] > X[:24][~labels, 0]
    delong = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    low = pairs.ci(method="wald").low
    assert pairs.estimate - low == pytest.approx(stats.t.ppf(0.975, 22) * delong, rel=0.06)


@pytest.mark.parametrize("method", sorted(PUBLISHED))
def test_every_method_nests_mirrors_and_refuses_time_order(method):
    result, negated = validate(metric="mae"), validate(metric="neg_mean_absolute_error")
    narrow, wide = result.ci(0.5, method), result.ci(0.99, method)
    assert wide.low < narrow.low < result.estimate < narrow.high < wide.high
    assert negated.ci(0.5, method) == pytest.approx((-narrow.high, -narrow.low))
    with pytest.raises(ValueError, match="time-ordered"):
        validate(cv=dr.RollingOrigin(60, horizon=20)).ci(method=method)


def test_intervals_stay_in_the_metrics_range():
    labels = X[:, 0] + 0.02 * Y > 0
    assert validate(LogisticRegression(), y=labels, metric="accuracy").ci(0.9999, "corrected_t").high == 1


def test_an_interval_without_width_warns_but_printing_does_not():
    result = validate(DummyRegressor(), y=np.ones(120))
    assert "no width" in repr(result)
    with pytest.warns(dr.ResamplingWarning, match="no width"):
        assert result.ci() == (0, 0)


def test_few_units_warn():
    with pytest.warns(dr.ResamplingWarning, match="only 6 held-out groups"):
        validate(cv=3, groups=GROUPS % 6).ci()


def test_the_default_interval_is_shown_where_there_is_one():
    result = validate(metric=["mae", "r2"])
    assert tuple(result.summary().loc["r2", ["low", "high"]]) == result.ci(metric="r2")
    assert result.to_dict()["ci"] == {**result.ci()._asdict(), "level": 0.95, "method": "adjusted"}
    assert "skewness-corrected t" in result.notes()[0]
    for without in (validate(cv=dr.RollingOrigin(119)), validate(KMeans(2, n_init=1), y=None, cv=dr.Holdout())):
        assert (without.to_dict()["ci"], "low" in without.summary()) == (None, False)
        assert "interval" not in repr(without)


@pytest.mark.parametrize("options", [{"level": 95}, {"method": "bca"}, {"metric": "mae"}, {"method": "corrected_t"}])
def test_bad_arguments(options):
    with pytest.raises(ValueError, match="Got"):
        validate(cv=dr.Holdout()).ci(**options)
