"""Random candidates, their parameters, races, and the test of a whole selection."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.stats import ttest_rel
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import daskresample as dr
from daskresample.inference.race import race

RNG = np.random.default_rng(0)
Y = RNG.normal(size=100)
GUESSES = Y[:, None] + RNG.normal(size=(100, 8)) * [3, 1.05, 2, 1, 4, 1.1, 2.5, 1.5]
HERE = dr.Engine(workers=1)


class Column(RegressorMixin, BaseEstimator):
    def __init__(self, at=0, fails_without=None):
        self.at, self.fails_without = at, fails_without

    def fit(self, X, y):
        if self.fails_without is not None and self.fails_without not in y:
            raise RuntimeError("it is held out")
        return self

    def predict(self, X):
        return X[:, self.at]


COLUMNS = dr.grid(Column(), at=range(8))


def test_random_candidates_follow_their_distributions():
    values = {"alpha": stats.loguniform(0.01, 100), "max_iter": stats.randint(1, 4), "solver": ["svd", "lsqr"]}
    found = dr.random_grid(Ridge(), 300, **values)
    drawn = pd.DataFrame([model.get_params() for model in found.values()])
    assert len(found) == 300
    assert stats.kstest(drawn["alpha"], values["alpha"].cdf).pvalue > 0.01
    assert stats.chisquare(drawn.groupby(["max_iter", "solver"]).size()).pvalue > 0.01
    assert drawn["max_iter"].dtype.kind == "i"
    assert (
        list(dr.random_grid(Ridge(), 9, **values))
        == list(found)[:9]
        != list(dr.random_grid(Ridge(), 9, seed=1, **values))
    )


def test_few_values_give_each_candidate_once():
    assert dr.random_grid(Ridge(), 99, alpha=[1, 2, 3]).keys() == dr.grid(Ridge(), alpha=[1, 2, 3]).keys()
    assert len(dr.random_grid(Ridge(), 99, alpha=stats.randint(1, 4))) == 3
    with pytest.raises(ValueError, match="finite number"):
        dr.random_grid(Ridge(), 5, alpha=stats.uniform(0, -1))


def test_parameters_are_columns_and_rebuild_the_winner():
    model = make_pipeline(StandardScaler(), Ridge())
    steps = ["passthrough", PCA(n_components=2, whiten=True)]
    result = dr.select(dr.grid(model, standardscaler=steps, ridge__alpha=[1 / 3, 1e4]), GUESSES, Y, cv=3, engine=HERE)
    assert result.best_params == {"standardscaler": "passthrough", "ridge__alpha": 1 / 3}
    assert result.table["ridge__alpha"].tolist() == [1 / 3, 1e4] * 2
    assert json.loads(json.dumps(result.to_dict()))["best_params"] == result.best_params
    assert dr.select({"strong": Ridge(1e4), "weak": Ridge(2)}, GUESSES, Y).best_params == {"alpha": 2}
    assert dr.select({"column": Column(), "ridge": Ridge()}, GUESSES, Y, engine=HERE).best_params == {}


@pytest.mark.parametrize("metric", ["mse", "score"])
def test_a_race_has_the_full_search_s_scores_and_winner_from_fewer_fits(metric):
    full, raced = (dr.select(COLUMNS, GUESSES, Y, metric=metric, race=on, engine=HERE) for on in (False, True))
    assert (raced.best, raced.naive) == (full.best, full.naive)
    assert raced.run.draws == raced.table["folds"].sum() < 55
    for name, folds in raced.table["folds"].items():
        assert raced.scores[name].dropna().tolist() == full.scores[name][:folds].tolist()
        assert raced.table["validation"][name] == pytest.approx(full.scores[name][:folds].mean())
    assert raced.estimate == pytest.approx(full.estimate, abs=full.table["se"][full.best])
    assert repr(pickle.loads(pickle.dumps(raced))) == repr(raced)


def test_a_race_is_the_same_anywhere_and_resumes(tmp_path, client):
    def run(lazy=False, **settings):
        candidates = dr.grid(Ridge(), alpha=[1e5, 1e4, 1e3, 100, 1])
        return dr.select(candidates, GUESSES, Y, race=True, engine=dr.Engine(**settings), lazy=lazy)

    first = run(workers=1, batch_size=2, shortcuts=False, checkpoint=tmp_path)
    for file in sorted(tmp_path.rglob("*.npz"))[::2]:
        file.unlink()
    resumed = run(checkpoint=tmp_path)
    assert 0 < resumed.run.resumed < resumed.run.draws == first.run.draws < 50
    for other in (resumed, run(client=client), run(lazy=True).compute(scheduler="sync")):
        pd.testing.assert_frame_equal(other.table, first.table)
        assert other.estimate == pytest.approx(first.estimate)


def test_a_candidate_that_fails_leaves_the_race_and_drops_no_other():
    row = next(dr.KFold().split(Y))[1][0]
    candidates = {"fails": Column(3, Y[row]), "poor": Column(0), "worse": Column(4)}
    with pytest.warns(dr.ResamplingWarning):
        result = dr.select(candidates, GUESSES, Y, race=True, engine=dr.Engine(workers=1, on_error="skip"))
    assert result.best == "poor"
    assert result.table["problem"].tolist() == ["failed on 1 of 3 folds", "", ""]


def test_a_race_drops_just_those_that_a_paired_t_test_finds_worse():
    losses = np.random.default_rng(0).normal(size=(4, 200)) * np.linspace(0.1, 2, 200) + np.linspace(0, 3, 200)
    leader = losses[:3].mean(axis=0).argmin()
    worse = [at for at in range(200) if at != leader and ttest_rel(*losses[:3, [at, leader]].T).pvalue < 0.1]
    assert [drop.candidate for drop in race(lambda alive, folds: losses[folds][:, alive], 200, 4, "best", 1)] == worse


@pytest.mark.parametrize("seed", [0, 2])
def test_a_race_over_time_is_not_judged_on_the_smallest_training_sets(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(400, 18))
    target = features @ np.full(18, 0.2) + rng.normal(size=400)
    candidates, test = dr.grid(Ridge(), alpha=[1_000, 1]), (features[:20], target[:20])
    options = {"cv": dr.RollingOrigin(20, horizon=10, step=10), "test": test, "engine": HERE}
    full, raced = (dr.select(candidates, features, target, race=on, **options) for on in (False, True))
    assert raced.best == full.best and raced.table["folds"].min() < len(full.scores)
    ran = raced.scores.notna()
    assert ran.iloc[-1].all() and not ran.iloc[:3].all(axis=None)
    np.testing.assert_allclose(raced.scores, full.scores[ran])


def test_the_one_standard_error_rule_keeps_a_simpler_candidate_that_trails_a_little():
    losses = np.tile([1.0, 3.0], 5)[:, None] + [0.1, 0, 0.1, 5]

    def dropped(rule):
        return [drop.candidate for drop in race(lambda alive, folds: losses[folds][:, alive], 4, 10, rule, 1)]

    assert (dropped("best"), dropped("one_se")) == ([0, 2, 3], [2, 3])


@pytest.mark.parametrize(("options", "message"), [({"cv": "loo"}, "several rows"), ({"outer": 3}, "cannot be nested")])
def test_designs_that_cannot_be_raced_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        dr.select(COLUMNS, GUESSES, Y, race=True, **options)


@pytest.mark.parametrize("shortcuts", [True, False])
def test_a_selection_is_tested_against_each_shuffle_s_own_best(shortcuts):
    candidates = {"column": Column(3), **dr.grid(Ridge(), alpha=[1e3, 1])}
    options = {"permutations": 9, "cv": 2, "metric": ["r2", "mae"], "engine": dr.Engine(workers=1, shortcuts=shortcuts)}
    each = [dr.permutation_test(model, GUESSES, Y, **options) for model in candidates.values()]
    whole = dr.permutation_test(candidates, GUESSES, Y, **options)
    np.testing.assert_allclose(whole.null, np.max([one.null for one in each], axis=0))
    assert (whole.best, whole.pvalue) == ("alpha=1", 0.1)
    assert whole.estimates == pytest.approx(each[2].estimates)


def test_many_candidates_print_the_best_first():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 3))
    candidates = dr.random_grid(Ridge(), 40, alpha=np.logspace(-2, 3, 40))
    result = dr.select(candidates, features, features[:, 0] + rng.normal(size=60), cv=3)
    lines = repr(result).splitlines()
    assert lines[2].strip() == "the best 15 of 40" and lines[3].startswith(f"{result.best} ")
