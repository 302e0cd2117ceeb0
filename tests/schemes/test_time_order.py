"""A time-ordered design never trains on the future: it finds the order, or refuses."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

import daskresample as dr

pytestmark = pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
HERE = dr.Engine(workers=1)
MONTHS = pd.date_range("2019-07-01", periods=12, freq="MS")
SHUFFLED = np.random.default_rng(0).permutation(np.repeat(np.arange(12), 2))
WHEN = MONTHS[SHUFFLED]
NAMES = list(MONTHS.strftime("%b"))


def validate(X, cv, **options):
    return dr.cross_validate(DummyRegressor(), X, np.arange(len(X)) % 5.0, cv=cv, engine=HERE, **options)


@pytest.mark.parametrize(
    "labels",
    [
        WHEN,
        WHEN.date,
        WHEN.to_period("M"),
        WHEN.tz_localize("Europe/Paris"),
        *(list(WHEN.strftime(form)) for form in ("%Y-%m-%d", "%Y%m%d", "%Y%m", "%Y/%m")),
        WHEN.strftime("%Y%m%d").astype(int),
        [f"week {at:02}" for at in SHUFFLED],
        list(zip(WHEN.year, WHEN.month, strict=True)),
        pd.Categorical(WHEN.strftime("%b"), NAMES, ordered=True),
        pd.Categorical(WHEN, MONTHS[::-1]),
        pd.DataFrame({"year": WHEN.year, "month": pd.Categorical(WHEN.strftime("%b"), NAMES, ordered=True)}),
        pl.Series(list(WHEN.strftime("%b")), dtype=pl.Enum(NAMES)),
    ],
)
def test_periods_follow_time(labels):
    splits = list(dr.RollingOrigin(4).split(SHUFFLED, groups=labels))
    assert [(SHUFFLED[a].max(), *set(SHUFFLED[b])) for a, b in splits] == [(at - 1, at) for at in range(4, 12)]


@pytest.mark.parametrize(
    "labels",
    [
        *(list(WHEN.strftime(form)) for form in ("%d%m%Y", "%d/%m/%Y", "%m%y", "%b", "%Y %b", "%m-%Y")),
        WHEN.strftime("%d%m%Y").astype(int),
        [f"week {at}" for at in SHUFFLED],
        list(zip(WHEN.year, WHEN.month_name(), strict=True)),
        list(zip(WHEN.month, WHEN.year, strict=True)),
        pd.MultiIndex.from_arrays([SHUFFLED % 2, WHEN]),
        pd.Categorical(WHEN.strftime("%b")),
    ],
)
def test_labels_with_no_clear_order_are_refused(labels):
    with pytest.raises(ValueError, match="do not sort into time order"):
        validate(SHUFFLED[:, None], dr.RollingOrigin(4), groups=labels)


@pytest.mark.parametrize("cv", [dr.RollingOrigin(4), TimeSeriesSplit(3)])
@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"x": 0}, MONTHS[::-1]),
        pd.DataFrame({"x": 0}, MONTHS[::-1].strftime("%Y-%m-%d")),
        pd.DataFrame({"x": 0}, pd.MultiIndex.from_product([["a", "b"], MONTHS])),
        pd.DataFrame({"date": MONTHS[::-1]}),
        pl.DataFrame({"date": list(MONTHS[::-1].date)}),
    ],
)
def test_rows_whose_dates_are_out_of_order_are_refused(X, cv):
    with pytest.raises(ValueError, match="must be in time order"):
        validate(X, cv)


DAYS = pd.date_range("2024-01-01", periods=50).delete(slice(20, 40))


@pytest.mark.parametrize(
    ("dates", "horizons"),
    [
        (DAYS, [1] * 2 + [21] + [1] * 9),
        (pd.bdate_range("2024-01-01", periods=20), [1, 1]),
        (pd.date_range("2020", periods=21, freq="ME").delete(19), [1, 2]),
    ],
)
def test_a_horizon_counts_the_steps_in_a_hole(dates, horizons):
    by_index = validate(pd.DataFrame({"x": 0}, dates), dr.RollingOrigin(18))
    by_group = validate(np.zeros((len(dates), 1)), dr.RollingOrigin(18), groups=dates)
    assert by_index.to_frame()["horizon"].tolist() == by_group.to_frame()["horizon"].tolist() == horizons


@pytest.mark.parametrize("initial", ["2024-01-11", pd.Timestamp("2024-01-11"), "10D", pd.Timedelta(days=10), 10])
def test_dates_and_durations_cut_by_the_calendar(initial):
    scheme = dr.RollingOrigin(initial, window="30 days", horizon="5D", gap="2D")
    expected = []
    for origin in pd.date_range("2024-01-11", "2024-02-13", freq="5D"):
        days = (DAYS - origin).days
        if (test := np.flatnonzero((days >= 2) & (days < 7))).size:
            expected.append([np.flatnonzero((days >= -30) & (days < 0)).tolist(), test.tolist()])
    for found in (scheme.split(pd.Series(0, DAYS)), scheme.split(np.zeros(30), groups=DAYS)):
        assert [[side.tolist() for side in split] for split in found] == expected


def test_bad_durations_are_refused():
    for options in ({"horizon": "soon"}, {"gap": "-1D"}, {"step": "2024-01-01"}):
        with pytest.raises(ValueError, match="positive duration"):
            dr.RollingOrigin(3, **options)
    with pytest.raises(ValueError, match="have no dates"):
        validate(np.zeros((9, 1)), dr.RollingOrigin("3D"))
    with pytest.raises(ValueError, match="at most 100,000 origins"):
        validate(pd.DataFrame({"x": 0}, DAYS), dr.RollingOrigin("3D", step="1s"))


class PastOnly(DummyRegressor):
    """Its one feature is the period. It fails on rows that are not later than those it was fitted on."""

    def fit(self, X, y):
        self.last_ = X.max()
        return super().fit(X, y)

    def score(self, X, y):
        assert X.min() > self.last_
        return 0.0


@pytest.mark.parametrize("inner", [TimeSeriesSplit(2), dr.RollingOrigin(2)])
def test_inner_folds_follow_time_on_an_unsorted_panel_and_in_a_resample(inner):
    search = GridSearchCV(PastOnly(), {"strategy": ["mean"]}, cv=inner, error_score="raise")
    found = dr.cross_validate(search, SHUFFLED[:, None], SHUFFLED, cv=dr.RollingOrigin(8), groups=WHEN, engine=HERE)
    assert len(found.scores) == 4
    rows = np.arange(20)
    found = dr.bootstrap_model(search, rows[:, None], rows, extract=lambda m: m.best_score_, resamples=2, engine=HERE)
    assert found.replicates.tolist() == [0, 0]


def test_a_permutation_test_under_a_time_order_must_be_told_how_to_shuffle():
    data, options = (DummyRegressor(), SHUFFLED[:, None], SHUFFLED), {"cv": dr.RollingOrigin(20), "permutations": 3}
    with pytest.raises(ValueError, match="permute='rows'"):
        dr.permutation_test(*data, **options)
    assert len(dr.permutation_test(*data, **options, permute="rows", engine=HERE).null) == 3


def test_a_learning_curve_of_a_panel_takes_its_intervals_over_the_periods():
    rng, periods = np.random.default_rng(0), np.tile(np.arange(30), 20)
    X = rng.normal(size=(600, 2))
    y = X[:, 0] + 2 * rng.normal(size=30)[periods]
    design = {"cv": dr.RollingOrigin(10), "groups": periods}
    curve = dr.learning_curve(Ridge(), X, y, sizes=[1.0], **design)
    expected = dr.cross_validate(Ridge(), X, y, **design).ci()
    assert tuple(curve.table.iloc[0][["low", "high"]]) == pytest.approx(expected)
