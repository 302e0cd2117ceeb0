"""Survival metrics at a time, against scikit-survival's."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import daskresample as dr
from daskresample.metrics.at_time import BrierAt, Censoring
from daskresample.metrics.measure import Scored
from daskresample.metrics.one_class import recoded
from daskresample.metrics.resolve import read_metric

pytest.importorskip("sksurv")
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis, IPCRidge
from sksurv.metrics import as_concordance_index_ipcw_scorer, brier_score, cumulative_dynamic_auc
from sksurv.nonparametric import CensoringDistributionEstimator
from sksurv.tree import SurvivalTree
from sksurv.util import Surv

TIME, HERE = 6, {"engine": dr.Engine(workers=1)}
BRIER, AUC, SLOPE, INTERCEPT = (
    dr.Metric(name, time=TIME) for name in ("brier", "auc", "calibration_slope", "calibration_intercept")
)
COX = CoxPHSurvivalAnalysis()

# Times are whole numbers, so events tie with each other, with censoring and with TIME.
rng = np.random.default_rng(0)
X = rng.normal(size=(120, 2))
failing, leaving = np.ceil(rng.exponential(8 / np.exp(X[:, 0]))), np.ceil(rng.exponential(15, 120))
y = Surv.from_arrays(failing <= leaving, np.minimum(failing, leaving))
y[y["time"] > 12] = (False, 13)
COUNTS, ROWS = rng.integers(1, 4, 120), np.arange(120)


def risks(fitted, features):
    return 1 - np.array([curve(TIME) for curve in fitted.predict_survival_function(features)])


def theirs(whole, scored, risk):
    """The Brier score and the AUC."""
    return [brier_score(whole, scored, 1 - risk, TIME)[1][0], cumulative_dynamic_auc(whole, scored, risk, TIME)[0][0]]


def by_fold(model, result, counts=1):
    """The scores of a loop over the result's folds, in which a row occurs as often as its count."""
    scores = []
    for _, rows in result.to_frame().groupby("fold")["row"]:
        train, test = np.setdiff1d(ROWS, rows), np.repeat(rows, (counts * np.ones(120, int))[rows])
        scores.append(theirs(y.repeat(counts), y[test], risks(clone(model).fit(X[train], y[train]), X[test])))
    return scores


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (make_pipeline(StandardScaler(), COX), {}),
        (COX, {"groups": ROWS // 4}),
        (COX, {"weights": COUNTS, "fit_weights": False}),
        (SurvivalTree(max_depth=2, random_state=0), {}),
        (make_pipeline(StandardScaler(), as_concordance_index_ipcw_scorer(COX)), {}),
    ],
)
def test_folds_score_as_scikit_survival_does(model, options):
    result = dr.cross_validate(model, X, y, metric=[BRIER, AUC], cv=3, **options, **HERE)
    np.testing.assert_allclose(result.scores, by_fold(model, result, options.get("weights", 1)))
    table = pickle.loads(pickle.dumps(result)).summary()
    pd.testing.assert_frame_equal(table, result.summary())
    assert (table["low"] < table["estimate"]).all() and (table["estimate"] < table["high"]).all()


def test_a_search_gives_its_winners_curves():
    search = GridSearchCV(make_pipeline(StandardScaler(), COX), {"coxphsurvivalanalysis__alpha": [0]}, cv=2)
    result = dr.cross_validate(search, X, y, metric=[BRIER, AUC], cv=2, **HERE)
    np.testing.assert_allclose(result.scores, by_fold(COX, result))


def test_leave_one_out_averages_the_brier_score():
    few, target = X[:30], y[:30]
    held = [risks(clone(COX).fit(np.delete(few, i, 0), np.delete(target, i)), few[[i]])[0] for i in range(30)]
    result = dr.loocv(COX, few, target, metric=BRIER, **HERE)
    assert result.estimate == pytest.approx(theirs(target, target, np.array(held))[0])


def test_a_test_set_gives_its_own_censoring_and_weighted_calibration():
    test, target = X[60:], y[60:]
    result = dr.holdout(COX, X[:60], y[:60], test=(test, target), metric=[BRIER, AUC, SLOPE, INTERCEPT], **HERE)
    risk, case = risks(clone(COX).fit(X[:60], y[:60]), test), target["event"] & (target["time"] <= TIME)
    observed = CensoringDistributionEstimator().fit(target).predict_proba(np.minimum(target["time"], TIME))
    options = {"family": sm.families.Binomial(), "var_weights": (case | (target["time"] > TIME)) / observed}
    odds = np.log(risk / (1 - risk))
    slope = sm.GLM(case, sm.add_constant(odds), **options).fit().params[1]
    intercept = sm.GLM(case, np.ones(60), offset=odds, **options).fit().params[0]
    assert list(result.estimates.values()) == pytest.approx([*theirs(target, target, risk), slope, intercept])


@pytest.mark.parametrize(
    ("model", "sign"),
    [
        (IPCRidge(), -1),
        (GradientBoostingSurvivalAnalysis(loss="ipcwls", n_estimators=5, random_state=0), -1),
        (CoxnetSurvivalAnalysis(n_alphas=3), 1),
        (RandomSurvivalForest(3, low_memory=True, random_state=0), 1),
    ],
)
def test_a_model_without_curves_has_an_auc_and_no_brier_score(model, sign):
    score = sign * clone(model).fit(X, y).predict(X)
    result = dr.holdout(model, X, y, test=(X, y), metric=AUC, **HERE)
    assert result.estimate == pytest.approx(cumulative_dynamic_auc(y, y, score, TIME)[0][0]) and result.estimate > 0.6
    with pytest.raises(ValueError, match=r"survival curves.*Metric\('auc', time=6\).*fit_baseline_model"):
        dr.cross_validate(model, X, y, metric=BRIER, **HERE)


@pytest.mark.parametrize(("metric", "at"), [(BRIER, 0), (AUC, 1)])
def test_select_and_compare_rank_by_the_same_scores(metric, at):
    models = {"stump": SurvivalTree(max_depth=1, random_state=0), "cox": COX}
    chosen, compared = (run(models, X, y, metric=metric, cv=3, **HERE) for run in (dr.select, dr.compare))
    stump, cox = (np.mean(by_fold(model, chosen.results["cox"]), axis=0)[at] for model in models.values())
    assert (chosen.best, chosen.naive) == ("cox", pytest.approx(cox))
    assert chosen.ci().low < cox < chosen.ci().high
    assert compared.table["difference"].item() == pytest.approx(stump - cox)


def test_validation_equals_a_loop_of_refits():
    result = dr.bootstrap_validate(COX, X, y, metric=[BRIER, AUC], resamples=4, method="optimism", **HERE)
    sides = []
    for rows in np.asarray(dr.bootstrap(ROWS, lambda rows: rows, resamples=4, **HERE).replicates, dtype=int):
        risk = risks(clone(COX).fit(X[rows], y[rows]), X)
        sides.append([theirs(y[own], y[own], risk[own]) for own in (rows, ROWS, np.setdiff1d(ROWS, rows))])
    np.testing.assert_allclose(result.all_scores, np.reshape(sides, (4, -1)))
    on_resample, on_original, _ = np.mean(sides, axis=0)
    apparent = theirs(y, y, risks(clone(COX).fit(X, y), X))
    np.testing.assert_allclose(result.table.loc["optimism"], apparent - on_resample + on_original)
    opened = pickle.loads(pickle.dumps(result))
    assert opened.ci() == result.ci() and opened.decision.equals(result.decision)


def test_a_test_sets_auc_is_the_same_without_the_kernel():
    quick, plain = (
        dr.bootstrap_score(y, X[:, 0], AUC, resamples=50, engine=dr.Engine(workers=1, shortcuts=on))
        for on in (True, False)
    )
    assert quick.run.shortcut and quick.estimate == pytest.approx(cumulative_dynamic_auc(y, y, X[:, 0], TIME)[0][0])
    np.testing.assert_allclose(quick.replicates, plain.replicates)


def test_influences_are_the_brier_scores_derivatives_by_the_weights():
    def score(weights):
        rows = Scored(y, 1 / (1 + np.exp(-X[:, 0])), weights)
        return rows.mean(BrierAt(TIME)(rows)), BrierAt(TIME)(rows)

    mean, losses = score(COUNTS)
    slopes = [(score(COUNTS + 1e-6 * (row == ROWS))[0] - mean) / 1e-6 * COUNTS.sum() for row in ROWS]
    np.testing.assert_allclose(Censoring(y, TIME, COUNTS).influences(losses) - mean, slopes, atol=1e-6)


@pytest.mark.parametrize("metric", [AUC, SLOPE, INTERCEPT])
def test_rows_of_one_known_class_have_no_score(metric):
    measure, rows = read_metric(metric), Scored(y[~y["event"]], np.linspace(0.1, 0.9, (~y["event"]).sum()))
    plain, coded = recoded(measure, rows)
    assert np.isnan([measure.score(rows), plain.score(coded)]).all()


def test_a_test_set_whose_follow_up_ends_too_soon_has_no_brier_score():
    early = y["time"] < TIME
    with pytest.warns(dr.ResamplingWarning, match="more rows followed beyond it"):
        assert np.isnan(dr.holdout(COX, X, y, test=(X[early], y[early]), metric=BRIER, **HERE).estimate)


@pytest.mark.parametrize("function", [roc_auc_score, get_scorer("roc_auc"), lambda y, p: 0, "c_index", "roc_auc"])
def test_only_four_names_take_a_time(function):
    with pytest.raises(ValueError, match=r"Metric\('auc', time=6\), or leave time out"):
        dr.Metric(function, time=TIME)


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: dr.Metric("auc", time=[1, 2]), "one finite number"),
        (lambda: dr.cross_validate(COX, X, y, metric=dr.Metric("auc", time=13)), "first event at 1 and the last"),
        (lambda: dr.cross_validate(COX, X, y, metric="auc"), r"Metric\('auc', time="),
        (lambda: dr.cross_validate(COX, X, y, metric="roc_auc"), r"Metric\('auc', time="),
        (lambda: dr.cross_validate(COX, X, y, metric=AUC, cv=100), "lack an event by that time"),
        (lambda: dr.cross_validate(GridSearchCV(COX, {}), X, y["time"]), "Surv.from_arrays"),
        (lambda: dr.cross_validate(LogisticRegression(), X, y), "needs a survival model"),
        (lambda: dr.loocv(COX, X, y, metric=AUC), r"cv=10, or Metric\('brier', time="),
        (lambda: dr.select({"cox": COX}, X, y, metric=SLOPE), r"Put Metric\('brier', time=6\) first"),
        (lambda: dr.bootstrap_model(COX, X, y, scheme=dr.Residuals()), "survival model leave scheme out"),
        (lambda: dr.bootstrap_score(y, X[:, 0], BRIER), "Got fixed predictions"),
    ],
)
def test_errors_name_a_survival_remedy(call, remedy):
    with pytest.raises(ValueError, match=remedy):
        call()
