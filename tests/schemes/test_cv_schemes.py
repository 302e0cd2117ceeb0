import pickle

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.linear_model import Ridge

import daskresample as dr
from daskresample.schemes.splits import Layout, Splitter

PUBLIC = {name: getattr(dr, name) for name in dr.__all__}
SCHEMES = {name: kind for name, kind in PUBLIC.items() if isinstance(kind, type) and issubclass(kind, Splitter)}
ARGUMENTS = {"HashFolds": (3,), "RollingOrigin": (8,)}
LABELS = np.array([0, 0, 1] * 10)
GROUPS = np.repeat(np.arange(12), [1, 2, 3, 4] * 3)


def make(name):
    return SCHEMES[name](*ARGUMENTS.get(name, ()))


def listed(splitter, *data):
    return [(train.tolist(), test.tolist()) for train, test in splitter.split(*data)]


@pytest.mark.parametrize("name", sorted(SCHEMES))
def test_a_draw_depends_on_its_number_alone(name):
    splits = make(name).bind(Layout(30, None, LABELS, True), 7)
    elsewhere = pickle.loads(pickle.dumps(splits))
    backwards = [elsewhere.split(i) for i in reversed(range(splits.n_draws))][::-1]
    for i, (train, test) in enumerate(backwards):
        np.testing.assert_array_equal(splits.split(i).train, train)
        np.testing.assert_array_equal(splits.test_rows(i), test)
        assert len(test) == splits.test_sizes()[i] > 0
        assert not set(train) & set(test)
        assert not splits.complement or len(train) + len(test) == 30


@pytest.mark.parametrize("name", sorted(SCHEMES))
def test_groups_stay_whole_or_are_refused(name):
    if name == "LeavePairOut":
        with pytest.raises(ValueError, match="cannot keep groups whole"):
            make(name).split(np.zeros(30), LABELS, GROUPS)
        return
    for train, test in make(name).split(np.zeros(30), LABELS, GROUPS):
        assert not set(GROUPS[train]) & set(GROUPS[test])


@pytest.mark.filterwarnings("ignore:Pairs count both classes equally")
@pytest.mark.parametrize("name", sorted(SCHEMES))
def test_schemes_work_inside_scikit_learn(name):
    X, scheme = np.random.default_rng(0).normal(size=(30, 2)), make(name)
    search = ms.GridSearchCV(Ridge(), {"alpha": [1.0]}, cv=scheme, scoring="neg_mean_squared_error").fit(X, LABELS)
    assert -search.best_score_ == pytest.approx(dr.cross_validate(Ridge(), X, LABELS, cv=scheme).estimate)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (dr.KFold(4, shuffle=False), ms.KFold(4)),
        (dr.KFold(4, shuffle=False, stratify=True), ms.StratifiedKFold(4)),
        (dr.LeaveOneOut(), ms.LeaveOneOut()),
        (dr.RollingOrigin(13, horizon=5, gap=2), ms.TimeSeriesSplit(3, test_size=5, gap=2)),
    ],
)
def test_fixed_designs_are_scikit_learns(ours, theirs):
    assert listed(ours, np.zeros(30), LABELS) == listed(theirs, np.zeros(30), LABELS)


@pytest.mark.parametrize("scheme", [dr.KFold(5, repeats=3, stratify=True), dr.Holdout(0.2, repeats=9, stratify=True)])
def test_stratified_test_sets_share_out_the_classes_and_differ(scheme):
    tests = [tuple(test) for _, test in listed(scheme, np.zeros(30), LABELS)]
    assert {tuple(np.bincount(LABELS[list(test)])) for test in tests} == {(4, 2)}
    assert len(set(tests)) == len(tests)


def test_a_holdout_gives_every_row_the_same_chance():
    scheme = dr.Holdout(7, repeats=3_000, stratify=True)
    counts = np.bincount(np.concatenate([test for _, test in scheme.split(np.zeros(30), LABELS)]))
    np.testing.assert_allclose(counts / 3_000, 7 / 30, atol=0.03)


def test_pairs_are_distinct_and_hold_one_row_of_each_class():
    tests = [tuple(test) for _, test in listed(dr.LeavePairOut(), np.zeros(30), LABELS)]
    assert len(set(tests)) == len(tests) == 20 * 10
    assert {LABELS[list(test)].sum() for test in tests} == {1}


def test_a_schemes_own_seed_wins_over_the_calls():
    def first_fold(scheme, seed):
        return scheme.bind(Layout(30), seed).test_rows(0).tolist()

    assert first_fold(dr.KFold(seed=4), 1) == first_fold(dr.KFold(), 4) != first_fold(dr.KFold(), 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: dr.KFold(1), "at least 2"),
        (lambda: dr.KFold(2.5), "whole number"),
        (lambda: dr.KFold(repeats=2, shuffle=False), "need a shuffle"),
        (lambda: dr.KFold(stratify="yes"), "stratify must be one of"),
        (lambda: dr.Holdout(1.0), "between 0 and 1"),
        (lambda: dr.Holdout(30).split(np.zeros(30)), "something to train on"),
        (lambda: dr.RollingOrigin(30).split(np.zeros(30)), "must fit in the data"),
        (lambda: dr.LeavePairOut().split(np.zeros(30), GROUPS), "two classes"),
        (lambda: dr.KFold(stratify=True).split(np.zeros(30), LABELS + 0.5), "class labels"),
    ],
)
def test_bad_schemes_are_refused(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
