"""However a metric is spelled, it reads the right predictions and points the right way."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.datasets import load_diabetes, make_classification
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import daskresample as dr
from daskresample.metrics.measure import Setting
from daskresample.metrics.resolve import resolve_metrics
from daskresample.metrics.sklearn_functions import EQUAL_TO

pytestmark = pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
HERE = {"engine": dr.Engine(workers=1), "cv": KFold(3)}
X, Y = make_classification(150, 5, weights=[0.3], flip_y=0.1, random_state=0)
DIABETES = load_diabetes(return_X_y=True)
RIDGES = dr.grid(Ridge(), alpha=[1e4, 1, 0.01])
MODEL = LogisticRegression()


def theirs(function, method, y=Y, **keywords):
    scorer = sk.make_scorer(function, response_method=method, **keywords)
    return cross_val_score(MODEL, X, y, cv=KFold(3), scoring=scorer).mean()


def ours(metric, y=Y):
    return dr.cross_validate(MODEL, X, y, metric=metric, **HERE).estimate


def error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize(
    "metric",
    [
        dr.Metric(sk.r2_score),
        dr.Metric(sk.explained_variance_score),
        lambda y, p: sk.r2_score(y, p),
        lambda y, p: -np.mean((y - p) ** 2),
        lambda y, p: np.mean((y - p) ** 2),
        dr.Metric(error, best="low"),
        dr.Metric(sk.get_scorer("neg_mean_squared_error")),
    ],
)
def test_select_finds_which_way_a_metric_points(metric):
    assert dr.select(RIDGES, *DIABETES, metric=metric, **HERE).best == "alpha=0.01"


def test_a_metric_with_no_better_end_describes_but_does_not_rank():
    def bias(y, p):
        return np.mean(p - y)

    assert "better" not in repr(dr.cross_validate(Ridge(), *DIABETES, metric=bias, **HERE))
    for procedure in (dr.select, dr.compare, dr.permutation_test):
        with pytest.raises(ValueError, match="whether a low or a high bias is better"):
            procedure(RIDGES, *DIABETES, metric=bias, **HERE)
    assert dr.select(RIDGES, *DIABETES, metric=dr.Metric(bias, best="low"), **HERE).best in RIDGES


def test_a_ranking_metric_gets_probabilities_unless_told_otherwise():
    expected = theirs(sk.roc_auc_score, "predict_proba")
    for metric in (dr.Metric(sk.roc_auc_score, best="high"), lambda y, p: sk.roc_auc_score(y, p)):
        assert ours(metric) == pytest.approx(expected)
    assert ours(lambda y, y_proba: np.mean((y - y_proba) ** 2)) == pytest.approx(ours("brier"))
    assert ours(dr.Metric(sk.roc_auc_score, "label")) == pytest.approx(theirs(sk.roc_auc_score, "predict"))


@pytest.mark.parametrize(("y", "keywords"), [(Y + 1, {}), (Y, {"pos_label": 0}), (Y + 1, {"pos_label": 2})])
def test_average_precision_reads_the_probability_of_its_positive_class(y, keywords):
    expected = theirs(sk.average_precision_score, "predict_proba", y, **keywords)
    function = partial(sk.average_precision_score, **keywords)
    for metric in (function, dr.Metric(function, "probability", "high")):
        assert ours(metric, y) == pytest.approx(expected) and expected > 0.7


def test_a_function_that_would_get_the_other_class_is_refused():
    def wrapped(y, p):
        return sk.average_precision_score(y, p)

    with pytest.raises(ValueError, match="positive=1"):
        ours(wrapped, Y + 1)
    assert ours(dr.Metric(wrapped, positive=1), Y + 1) == pytest.approx(ours("average_precision", Y + 1))


@pytest.mark.parametrize(
    ("name", "method"),
    [("d2_brier_score", "predict_proba"), ("d2_log_loss_score", "predict_proba"), ("hinge_loss", "decision_function")],
)
def test_other_functions_get_what_they_need(name, method):
    if not hasattr(sk, name):
        pytest.skip("this release of scikit-learn lacks it")
    assert ours(getattr(sk, name)) == pytest.approx(theirs(getattr(sk, name), method))


@pytest.mark.parametrize("name", EQUAL_TO)
def test_a_function_or_scorer_is_its_built_in_metric_with_the_same_value(name):
    function, setting = getattr(sk, name), Setting(Y + 1, True, np.array([1, 2]), ("label", "probability"), False)
    (own,) = resolve_metrics(EQUAL_TO[name], setting)
    method = "predict" if own.response == "label" else "predict_proba"
    scorer = sk.make_scorer(function, response_method=method, greater_is_better=own.best == "high")
    assert [resolve_metrics(spec, setting)[0].kind for spec in (function, scorer)] == [own.kind] * 2
    expected = theirs(function, method, Y + 1)
    assert ours(function, Y + 1) == pytest.approx(expected)
    assert ours(scorer, Y + 1) == pytest.approx(expected if own.best == "high" else -expected)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", ["f1_macro", "recall_macro", "precision_weighted", "f1_micro", "roc_auc_ovr"])
def test_averages_over_classes_keep_scikit_learns_values(name, n_classes):
    y = np.digitize(X[:, 0] + X[:, 1], [-0.5, 0.5][: n_classes - 1])
    assert ours(name, y) == pytest.approx(cross_val_score(MODEL, X, y, cv=KFold(3), scoring=name).mean())


def test_a_negated_metric_has_the_negated_replicates_by_the_same_shortcut():
    plain, negated = (
        dr.bootstrap_score(X[:, 0], X[:, 1], name, resamples=50) for name in ("rmse", "neg_root_mean_squared_error")
    )
    np.testing.assert_allclose(negated.replicates, -plain.replicates)
    assert negated.run.shortcut == plain.run.shortcut is not None


def test_the_concordance_of_predicted_times_rewards_the_right_order():
    y = np.rec.fromarrays([np.ones(len(X), bool), 10 + X[:, 0]], names="event,time")
    model = make_pipeline(pytest.importorskip("sksurv.linear_model").IPCRidge())
    assert dr.cross_validate(model, X, y, metric="c_index", **HERE).estimate > 0.95


def test_stability_counts_the_features_that_were_never_chosen():
    rng = np.random.default_rng(0)
    y, wide = np.arange(90) % 3, rng.normal(size=(90, 300))
    wide[:, :4] += y[:, None]
    model = make_pipeline(SelectKBest(k=6), LogisticRegression())
    options = {"resamples": 12, "strata": y, "engine": HERE["engine"]}
    chosen = dr.bootstrap_model(model, wide, y, extract=lambda m: m[0].get_support() * 1.0, **options).replicates
    expected = 1 - np.var(chosen, axis=0, ddof=1).mean() / (6 / 300 * (1 - 6 / 300))
    assert dr.bootstrap_model(model, wide, y, **options).stability.index == pytest.approx(expected)


def test_a_test_set_of_survival_records_takes_risks():
    y = np.rec.fromarrays([np.ones(len(X), bool), 10 + X[:, 0]], names="event,time")
    assert dr.bootstrap_score(y, -X[:, 0], "c_index", resamples=9, engine=HERE["engine"]).estimate == 1


def test_a_function_that_names_the_earlier_class_is_refused_and_each_remedy_is_right():
    def found(metric):
        return dr.cross_validate(MODEL, X, Y, metric=metric, **HERE).estimate

    def expected(label):
        scorer = sk.make_scorer(sk.average_precision_score, response_method="predict_proba", pos_label=label)
        return pytest.approx(cross_val_score(MODEL, X, Y, cv=KFold(3), scoring=scorer).mean())

    with pytest.raises(ValueError, match="positive=0"):
        found(lambda y, p: sk.average_precision_score(y, p, pos_label=0))
    assert found(dr.Metric(lambda y, p: sk.average_precision_score(y, p), positive=0)) == expected(0)
    assert found(dr.Metric(lambda y, p: sk.average_precision_score(y, -p, pos_label=0), "probability")) == expected(0)
    assert found(lambda y, p: sk.average_precision_score(y, p, pos_label=1)) == expected(1)
