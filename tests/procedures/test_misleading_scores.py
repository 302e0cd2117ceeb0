"""Scores that could mislead: each gets the right number or a warning, and its ordinary twin stays quiet."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from imblearn.pipeline import make_pipeline as sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn import metrics as sk
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, RepeatedKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import daskresample as dr
from daskresample.inference.bias_correction import resample_counts
from daskresample.shortcuts.kernels import bias_correction

X, CODES = make_classification(120, 5, weights=[0.35], flip_y=0.1, random_state=1)
Y = np.array(["bad", "good"])[CODES]
MODELS = {"guess": DummyClassifier(strategy="uniform"), "logistic": LogisticRegression()}
HERE = dr.Engine(workers=1)
PROCEDURES = {
    "cross_validate": lambda y, **o: dr.cross_validate(LogisticRegression(), X, y, cv=3, engine=HERE, **o),
    "select": lambda y, **o: dr.select(MODELS, X, y, cv=3, engine=HERE, **o),
    "compare": lambda y, **o: dr.compare(MODELS, X, y, cv=3, engine=HERE, **o),
    "permutation_test": lambda y, **o: dr.permutation_test(
        LogisticRegression(), X, y, cv=2, permutations=3, engine=HERE, **o
    ),
    "performance_interval": lambda y, **o: dr.performance_interval(
        LogisticRegression(), X, y, method="conservative_z", folds=3, repeats=1, engine=HERE, **o
    ),
}


def hit_rate(y, predicted):
    return np.mean(y == predicted)


@pytest.mark.parametrize("name", ["select", "compare", "permutation_test"])
def test_a_plain_function_that_rewards_good_predictions(name):
    mended = PROCEDURES[name](Y, metric=hit_rate)
    assert "Higher is better for hit_rate" in repr(mended)
    assert name != "select" or mended.best == "logistic"
    assert PROCEDURES[name](Y, metric=lambda y, p: np.mean(y != p)).to_dict()["better"] == "lower"


@pytest.mark.parametrize("loss", [sk.zero_one_loss, sk.hamming_loss, lambda y, p: np.mean(y != p)])
def test_a_loss_in_a_scorer_is_best_low_even_if_nobody_said_so(loss):
    chosen, expected = (PROCEDURES["select"](Y, metric=each) for each in (sk.make_scorer(loss), "error_rate"))
    assert (chosen.best, chosen.naive) == ("logistic", pytest.approx(expected.naive))
    assert PROCEDURES["select"](Y, metric=dr.Metric(sk.make_scorer(loss), best="high")).best != "logistic"


def test_a_checkpoint_of_shuffles_is_not_shared_by_the_two_directions(tmp_path):
    def null(best, **options):
        metric, engine = dr.Metric(hit_rate, best=best), dr.Engine(workers=1, **options)
        return dr.permutation_test(MODELS, X, Y, metric=metric, cv=2, permutations=3, engine=engine).null

    assert list(null("low", checkpoint=tmp_path)) != list(null(None))
    assert list(null(None, checkpoint=tmp_path)) == list(null(None))


def test_where_nothing_is_ranked_the_result_tells_the_true_direction():
    assert "Higher is better for hit_rate" in repr(PROCEDURES["cross_validate"](Y, metric=hit_rate))


@pytest.mark.parametrize("name", PROCEDURES)
def test_every_output_names_the_positive_class_and_the_weights(name):
    from matplotlib.figure import Figure

    result = PROCEDURES[name](Y, metric="recall", weights=1 + np.arange(120) % 3)
    assert "The positive class of recall is 'good'.\nThe scores are weighted." in repr(result)
    assert (result.to_dict()["positive"], result.to_dict()["weighted"]) == ("good", True)
    ax = result.plot(Figure().add_subplot())
    texts = [ax.get_xlabel(), ax.get_ylabel(), *(label.get_text() for label in ax.get_yticklabels())]
    assert any("weighted recall of 'good'" in text.replace("\n", " ") for text in texts)
    plain = repr(PROCEDURES[name](Y, metric="error_rate"))
    assert "positive" not in plain and "weighted" not in plain


@pytest.mark.parametrize(
    ("metric", "positive"),
    [
        (sk.make_scorer(sk.recall_score, pos_label=0), 0),
        (sk.f1_score, 1),
        ("average_precision", 1),
        ("f1_macro", None),
        ("balanced_accuracy", None),
    ],
)
def test_the_positive_class_of_scikit_learns_metrics(metric, positive):
    assert PROCEDURES["cross_validate"](CODES, metric=metric).to_dict()["positive"] == positive


class Echo(DummyClassifier):
    def predict(self, X):
        return X[:, 0]


# Three folds of four rows. The last predicts no positive, and the others have precisions of 1/2 and 1.
TRUTH, ECHOED = np.tile([0, 0, 1, 1], 3), np.array([0, 1, 1, 0, 0, 0, 1, 1, 0, 0, 0, 0])[:, None]
IN_ORDER = dr.KFold(3, shuffle=False, stratify=False)


@pytest.mark.parametrize(
    "metric",
    ["precision", sk.precision_score, sk.make_scorer(sk.precision_score), lambda y, p: sk.precision_score(y, p)],
)
def test_an_undefined_fold_is_never_averaged_in_as_0(metric):
    result = dr.cross_validate(Echo(), ECHOED, TRUTH, cv=IN_ORDER, metric=metric)
    assert (result.estimate, result.aggregate) == (0.75, "pooled")
    np.testing.assert_equal(result.scores.to_numpy().ravel(), [0.5, 1, np.nan])
    with pytest.warns(dr.ResamplingWarning, match="undefined on 1 of 3 folds, which are left out"):
        assert dr.cross_validate(Echo(), ECHOED, TRUTH, cv=IN_ORDER, metric=metric, aggregate="folds").estimate == 0.75


def test_a_model_that_never_predicts_a_class():
    with pytest.warns(dr.ResamplingWarning, match="none is of the positive class"):
        assert np.isnan(dr.cross_validate(Echo(), 0 * ECHOED, TRUTH, cv=IN_ORDER, metric="precision").estimate)
    assert dr.permutation_test(Echo(), 0 * ECHOED, TRUTH, cv=2, metric="precision", permutations=3).pvalue == 1
    with pytest.warns(dr.ResamplingWarning, match="class 2 is never predicted"):
        dr.cross_validate(Echo(), ECHOED, np.arange(12) % 3, cv=IN_ORDER, metric="precision")


def test_weights_behind_a_sampler():
    model, weights = sampling_pipeline(RandomUnderSampler(), LogisticRegression()), 1.0 + CODES
    for each in (model, GridSearchCV(model, {"logisticregression__C": [1]}, cv=2)):
        with pytest.raises(ValueError, match=r"RandomUnderSampler.*fit_weights=False"):
            dr.cross_validate(each, X, Y, weights=weights)
    result = dr.cross_validate(model, X, Y, cv=3, weights=weights, fit_weights=False)
    assert result.estimate == pytest.approx(np.average(result.predictions != Y, weights=weights))


def test_inner_folds_behind_a_sampler_cannot_follow_groups():
    model = sampling_pipeline(RandomUnderSampler(), GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2))
    with pytest.raises(ValueError, match="after RandomUnderSampler"):
        dr.cross_validate(model, X, Y, groups=np.arange(120) // 4)
    assert dr.cross_validate(model, X, Y, cv=2).estimate < 0.4


def test_leaving_out_uneven_sites():
    sites, y = np.repeat(["north", "east", "south", "west"], [70, 35, 12, 3]), np.append(CODES[:-3], [0, 0, 0])
    options = {"groups": sites, "metric": ["auc", "brier"]}
    with pytest.warns(dr.ResamplingWarning, match="1 of 4 folds, which are left out of the mean"):
        result = dr.loocv(LogisticRegression(), X, y, **options)
    chance = result.probabilities[:, 1]
    areas = [sk.roc_auc_score(y[sites == site], chance[sites == site]) for site in ("north", "east", "south")]
    np.testing.assert_allclose(result.scores["auc"], [*areas, np.nan])
    np.testing.assert_allclose(result.by_group()["auc"], [*areas, np.nan])
    assert result.by_group()["rows"].to_dict() == {"north": 70, "east": 35, "south": 12, "west": 3}
    assert "uneven, from 3 to 70 rows" in repr(result)
    assert f"brier {sk.brier_score_loss(y, chance):.5g}" in repr(result)
    assert "10-fold" not in repr(result)
    assert result.estimate == pytest.approx(np.mean(areas))
    assert result.summary().loc["auc", "low"] < result.estimate
    assert "uneven" not in repr(dr.cross_validate(LogisticRegression(), X, y, cv=7))


def test_a_frozen_model():
    frozen = FrozenEstimator(DecisionTreeClassifier().fit(X, Y))
    for model in (frozen, make_pipeline(FrozenEstimator(StandardScaler().fit(X)), LogisticRegression())):
        with pytest.raises(ValueError, match="never refitted"):
            dr.cross_validate(model, X, Y, cv=2)
    earlier = dr.fitted_elsewhere(DecisionTreeClassifier(random_state=0).fit(X[:80], Y[:80]))
    assert dr.cross_validate(earlier, X[80:], Y[80:], cv=2).estimate == pytest.approx(1 - earlier.score(X[80:], Y[80:]))


def test_frozen_components_can_be_declared_as_fitted_elsewhere():
    pca = PCA(2).fit(X[:80])
    model = make_pipeline(FrozenEstimator(pca), LogisticRegression())
    with pytest.raises(ValueError, match="never refitted"):
        dr.cross_validate(model, X[:80], Y[:80], cv=2)
    model = make_pipeline(dr.fitted_elsewhere(FrozenEstimator(pca)), LogisticRegression())
    expected = dr.cross_validate(LogisticRegression(), pca.transform(X[80:]), Y[80:], cv=2).estimate
    assert dr.cross_validate(model, X[80:], Y[80:], cv=2).estimate == pytest.approx(expected)


def test_the_frame_labels_each_prediction():
    frame = pd.DataFrame(X, index=[f"id{at}" for at in range(120)])
    groups = pd.DataFrame({"firm": np.arange(120) % 4, "site": list("ab") * 60}, frame.index)
    result = dr.cross_validate(LinearRegression(), frame, CODES, cv=dr.KFold(2, repeats=3), groups=groups, metric="mae")
    table = result.to_frame()
    assert table["index"].tolist() == frame.index[table["row"]].tolist()
    assert table["group"].tolist() == list(groups.iloc[table["row"]].itertuples(index=False, name=None))
    assert table["repeat"].tolist() == (table["fold"] // 2).tolist()
    errors = (table["y"] - table["prediction"]).abs().groupby(table["group"]).mean()
    assert result.by_group()["mae"].to_dict() == pytest.approx(errors.to_dict())
    listed = dr.cross_validate(LinearRegression(), X, CODES, cv=RepeatedKFold(n_splits=3, n_repeats=2))
    assert listed.to_frame()["repeat"].tolist() == [0] * 120 + [1] * 120
    assert not {"group", "horizon"} & set(listed.to_frame())
    with pytest.raises(ValueError, match="no groups"):
        listed.by_group()


@pytest.mark.parametrize("cv", [dr.RollingOrigin(109, horizon=3, gap=2), TimeSeriesSplit(3, test_size=3, gap=2)])
def test_the_horizon_counts_from_the_last_training_row(cv):
    assert dr.cross_validate(LinearRegression(), X, CODES, cv=cv).to_frame()["horizon"].tolist() == [3, 4, 5] * 3


def test_a_nested_assessment_keeps_the_labels():
    sites = np.tile(list("abcd"), 30)
    nested = dr.select(MODELS, X, Y, cv=2, outer="loo", groups=sites).assessment
    assert nested.by_group()["error_rate"].to_dict() == pytest.approx(
        dict(zip("abcd", nested.scores["error_rate"], strict=True))
    )


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: make_pipeline(StandardScaler(), model)])
def test_xgboost_on_a_fold_that_lacks_a_class(wrap):
    y = np.repeat([0, 1, 2], [6, 1, 6])
    model = wrap(XGBClassifier(n_estimators=3, min_child_weight=0, n_jobs=1))
    result = dr.loocv(model, 1.0 * y[:, None], y, metric={"error": "error_rate", "own": lambda m, X, y: m.score(X, y)})
    assert result.estimates == pytest.approx({"error": 1 / 13, "own": 12 / 13})
    assert result.probabilities[6, 1] == 0
    assert result.probabilities.sum(axis=1) == pytest.approx(1)


def cox_and_records():
    cox = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis(alpha=1)
    return cox, np.rec.fromarrays([CODES > 0, np.abs(X[:, 0])], names="event,time").view(np.ndarray)


def test_a_concordance_needs_folds_of_several_rows():
    cox, y = cox_and_records()
    model = make_pipeline(StandardScaler(), cox)
    assert dr.estimate_cost(model, X, y, cv=3, engine=dr.Engine(workers=1)).run.draws > 0
    for procedure in (dr.loocv, lambda *data: dr.estimate_cost(*data, cv="loo")):
        with pytest.raises(ValueError, match="Use k folds, such as cv=10"):
            procedure(model, X, y)


def test_a_survival_model_gets_its_own_score():
    cox, y = cox_and_records()
    expected = [cox.fit(X[a], y[a]).score(X[b], y[b]) for a, b in dr.KFold(3).split(X)]
    result = dr.cross_validate(cox, X, y, cv=3)
    assert (result.metric, result.estimate) == ("score", pytest.approx(np.mean(expected)))
    assert {"y_event", "y_time", "prediction"} < set(result.to_frame())
    assert dr.select({"only": cox}, X, y, cv=3).naive == pytest.approx(result.estimate)
    y["time"][0] = np.nan
    with pytest.raises(ValueError, match="1 missing"):
        dr.cross_validate(cox, X, y)


def test_resamples_do_not_depend_on_their_batch():
    whole = resample_counts(3, 70_000, range(8))
    assert (whole.sum(axis=1) == 70_000).all()
    assert (whole[2:7] == resample_counts(3, 70_000, range(2, 7))).all()


def test_the_compiled_bias_correction_equals_the_plain_one(monkeypatch):
    monkeypatch.setattr(bias_correction, "worth_compiling", lambda work: True)
    options = {"cv": 3, "metric": ["auc", "f1"], "weights": 1.0 + CODES, "groups": np.arange(120) // 2}
    plain = dr.select(MODELS, X, Y, engine=dr.Engine(shortcuts=False), **options)
    assert dr.select(MODELS, X, Y, **options).estimates == pytest.approx(plain.estimates)


def test_the_bias_correction_runs_on_the_calls_engine_while_that_lasts(client, capsys):
    calls = []

    def misses(y, predicted):
        calls.append(1)
        return np.mean(y != predicted)

    expected = dr.select(MODELS, X, Y, cv=3).estimate
    with Client(client.scheduler.address, set_as_default=False) as own:
        engine = dr.Engine(own, progress=True)
        early, late = (dr.select(MODELS, X, Y, cv=3, metric=misses, engine=engine) for _ in range(2))
        calls.clear()
        assert early.estimate == pytest.approx(expected)
        assert len(calls) == 2  # The trial of whether it is a total.
        assert "1000" in capsys.readouterr().err.replace(",", "")
    assert pickle.loads(pickle.dumps(early)).estimate == pytest.approx(expected)
    with warnings.catch_warnings(action="error"):
        assert late.estimate == pytest.approx(expected)
