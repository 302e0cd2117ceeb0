"""Each case goes through scikit-learn's function and ours: values, errors and warnings must agree."""

import inspect
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import fbeta_score, get_scorer, make_scorer, mean_squared_error
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBRegressor

import daskresample as dr
from daskresample import compat

rng = np.random.default_rng(0)
N = 24
X = rng.normal(size=(N, 3))
Y = X @ [1, 2, 3] + rng.normal(size=N)
TWO = (np.median(Y) < Y).astype(int)
THREE = np.array(["a", "b", "c"])[np.argsort(np.argsort(Y)) % 3]
RARE = np.array([2, *TWO[1:]])
GROUPS, WEIGHTS = np.arange(N) % 4, rng.uniform(1, 3, N)
HOLED = np.where(np.arange(N)[:, None] == 0, np.nan, X)
FRAME = pd.DataFrame(X, index=np.arange(N)[::-1], columns=list("abc"))
TEXTS = [f"{'good' if label else 'bad'} word{i % 5}" for i, label in enumerate(TWO)]
LABELS = np.column_stack([TWO, X[:, 0] > 0])
LOO, MSE = ms.LeaveOneOut(), "neg_mean_squared_error"


class NeedsFirstRow(RegressorMixin, BaseEstimator):
    def fit(self, features, y):
        if not (features == X[0]).all(axis=1).any():
            raise KeyError("the first row is missing")
        self.mean_ = y.mean()
        return self

    def predict(self, features):
        return np.full(len(features), self.mean_)


def two_scores(model, features, y):
    return {"first": model.predict(features)[0], "size": len(y)}


def broken(model, features, y):
    raise ZeroDivisionError("no score")


def case(estimator, features=X, y=Y, **options):
    return (estimator, features, y), options


SHARED = {
    "defaults": case(Ridge()),
    "stratified": case(LogisticRegression(), y=THREE, cv=3),
    "loo": case(LinearRegression(), cv=LOO),
    "loo of one row": case(LinearRegression(), X[:1], Y[:1], cv=LOO),
    "loo of a pipeline": case(make_pipeline(StandardScaler(), Ridge()), FRAME, pd.Series(Y), cv=LOO),
    "loo in single precision": case(LinearRegression(), X.astype("f4"), Y.astype("f4"), cv=LOO),
    "loo of a column": case(LinearRegression(), y=Y[:, None], cv=LOO),
    "loo of whole numbers": case(KNeighborsRegressor(3), y=TWO, cv=LOO),
    "loo of neighbours": case(KNeighborsClassifier(3), y=pd.Series(THREE), cv=LOO),
    "loo of lda": case(LinearDiscriminantAnalysis(), y=THREE, cv=LOO),
    "loo of qda": case(QuadraticDiscriminantAnalysis(), y=TWO.astype(bool), cv=LOO),
    "loo of a rare class": case(GaussianNB(), y=RARE, cv=LOO),
    "loo of labels as objects": case(GaussianNB(), y=TWO.astype(object), cv=LOO),
    "loo with a hole": case(LinearRegression(), HOLED, cv=LOO),
    "loo of an ill-scaled line": case(LinearRegression(), X * [1, 1e9, 1], cv=LOO),
    "loo ignores groups": case(LinearRegression(), cv=LOO, groups=GROUPS),
    "folds ignore groups": case(Ridge(), cv=3, groups=GROUPS),
    "groups": case(LinearRegression(), cv=ms.LeaveOneGroupOut(), groups=GROUPS),
    "groups missing": case(Ridge(), cv=ms.GroupKFold(2)),
    "shuffled": case(Ridge(), cv=ms.ShuffleSplit(3, random_state=0)),
    "repeated": case(LinearRegression(), cv=ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)),
    "time": case(Ridge(), cv=ms.TimeSeriesSplit(3)),
    "own scheme": case(Ridge(), cv=dr.KFold(3)),
    "listed": case(Ridge(), cv=[(list(range(12)), list(range(12, N))), (np.arange(12, N), np.arange(12))]),
    "a row out of range": case(Ridge(), cv=[(np.arange(12), np.array([99]))]),
    "weights": case(LinearRegression(), cv=LOO, params={"sample_weight": WEIGHTS}),
    "unknown parameter": case(Ridge(), params={"nothing": 1}),
    "sparse": case(Ridge(), sparse.coo_matrix(X)),
    "polars": case(Ridge(), pl.DataFrame(X), pl.Series(Y)),
    "lists": case(LinearRegression(), X.tolist(), Y.tolist(), cv=LOO),
    "texts": case(make_pipeline(CountVectorizer(), MultinomialNB()), TEXTS, TWO, cv=3),
    "kernel": case(SVC(kernel="precomputed"), X @ X.T, TWO, cv=3),
    "no target": case(KMeans(2, n_init=1, random_state=0), y=None, cv=2),
    "two targets": case(LinearRegression(), y=np.column_stack([Y, -Y]), cv=3),
    "one fit fails": case(NeedsFirstRow(), cv=3),
    "bad model parameter": case(Ridge(alpha=-1)),
    "too many folds": case(Ridge(), cv=99),
    "bad cv": case(Ridge(), cv="loo"),
    "unequal lengths": case(Ridge(), y=Y[1:]),
    "not a model": case("ridge"),
    "no jobs": case(Ridge(), n_jobs=0),
    "one job": case(Ridge(), n_jobs=1, pre_dispatch=1),
    "bad pre_dispatch": case(Ridge(), pre_dispatch=1.5),
    "bad verbose": case(Ridge(), verbose=-1),
}
SCORED = {
    **{
        name: case(LinearRegression(), cv=LOO, scoring=name)
        for name in (MSE, "neg_mean_absolute_error", "neg_root_mean_squared_error", "neg_max_error", "accuracy")
    },
    **{
        f"{name} by {label}": case(LinearDiscriminantAnalysis(), y=TWO, cv=cv, scoring=name)
        for name in ("roc_auc", "neg_log_loss", "f1", "neg_brier_score", MSE)
        for label, cv in (("loo", LOO), ("folds", 3))
    },
    "unknown scorer": case(Ridge(), scoring="mse"),
    "a metric as scorer": case(Ridge(), scoring=mean_squared_error),
    "scorer with options": case(GaussianNB(), y=TWO, scoring=make_scorer(fbeta_score, beta=2, pos_label=0), cv=3),
    "scorer of pandas": case(LinearRegression(), y=pd.Series(Y), scoring=make_scorer(lambda y, _: y.index[0]), cv=LOO),
    "dict scorer": case(Ridge(), scoring=two_scores),
    "dict scorer, one fit fails": case(NeedsFirstRow(), scoring=two_scores, cv=3, error_score=-1),
    "scorer fails": case(Ridge(), scoring=broken, error_score=7),
    "scorer raises": case(Ridge(), scoring=broken, error_score="raise"),
    "fit raises": case(NeedsFirstRow(), error_score="raise"),
    "bad error_score": case(Ridge(), error_score="skip"),
    "empty test set": case(Ridge(), cv=[(np.arange(N), np.arange(0)), (np.arange(12), np.arange(12, N))]),
    "several metrics": case(LinearRegression(), cv=LOO, scoring=[MSE, "neg_mean_absolute_error"]),
    "one of several fails": case(Ridge(), scoring={"good": "r2", "bad": broken}),
}
EVERYTHING = {"return_train_score": True, "return_estimator": True, "return_indices": True}
RETURNED = {
    "everything": case(Ridge(), scoring=("r2", MSE), **EVERYTHING),
    "everything, one fit fails": case(NeedsFirstRow(), scoring=two_scores, cv=3, **EVERYTHING),
    "indices of loo": case(LinearRegression(), cv=LOO, scoring=MSE, return_indices=True),
}
PREDICTED = {
    **{
        f"{method} of {label}": case(model, y=y, cv=cv, method=method)
        for method in ("predict_proba", "predict_log_proba", "decision_function")
        for label, model, y, cv in (
            ("two classes", LinearDiscriminantAnalysis(), TWO, LOO),
            ("three classes", LinearDiscriminantAnalysis(), THREE, LOO),
            ("a rare class", LinearDiscriminantAnalysis(), RARE, LOO),
            ("neighbours", KNeighborsClassifier(), THREE, 3),
            ("several labels", DecisionTreeClassifier(random_state=0), LABELS, 3),
        )
    },
    **{
        f"text labels of {model}": case(model, y=THREE.astype(object), cv=LOO)
        for model in (GaussianNB(), RidgeClassifier(), LinearDiscriminantAnalysis(), KNeighborsClassifier())
    },
    "sparse labels": case(OneVsRestClassifier(GaussianNB()), y=sparse.csr_matrix(LABELS), cv=3),
    "bad method": case(Ridge(), method="transform"),
}
BOOSTER = XGBRegressor(n_estimators=2, n_jobs=1)
SPLINES = make_column_transformer((SplineTransformer(degree=1, sparse_output=True), ["a", "b"]), sparse_threshold=1)
TOPICS = CountVectorizer(), TruncatedSVD(random_state=0), HistGradientBoostingRegressor(max_iter=2, min_samples_leaf=2)
SCORED |= {
    "a series of texts before histograms": case(make_pipeline(*TOPICS), pd.Series(TEXTS), cv=2),
    "stored zeros before xgboost": case(make_pipeline(SPLINES, BOOSTER), FRAME.round().clip(-2, 2), cv=4),
    "indexes that disagree": case(make_pipeline(StandardScaler(), BOOSTER), FRAME, pd.Series(Y, range(1, N + 1)), cv=2),
}


def outcome(function, arguments, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = function(*arguments, **options)
        except Exception as error:
            value = error
    return value, {(w.category, gist(w.message)) for w in caught}


def gist(message):
    """A message without its count, its numbers, and the traceback's lines."""
    text = re.sub(r" \[[\d,]+ times? in this run[^]]*\]$", "", str(message))
    return re.sub(r"[\d.]+", "#", "\n".join(line for line in text.splitlines() if not line.startswith("  ")))


def assert_same(ours, theirs):
    assert type(ours) is type(theirs), ours
    if isinstance(theirs, Exception):
        assert gist(ours) == gist(theirs)
    elif isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        for key in theirs:
            timed = key.endswith("_time")
            assert_same(*((side[key] >= 0) if timed else side[key] for side in (ours, theirs)))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, BaseEstimator):
        assert ours.get_params() == theirs.get_params()
        np.testing.assert_array_equal(getattr(ours, "coef_", 0), getattr(theirs, "coef_", 0))
    elif sparse.issparse(theirs):
        assert_same(ours.toarray(), theirs.toarray())
    elif theirs.dtype.kind == "f":
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-10)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


def assert_agree(name, arguments, options, **engine):
    theirs, their_warnings = outcome(getattr(ms, name), arguments, options)
    ours, our_warnings = outcome(getattr(compat, name), arguments, {**options, **engine})
    assert_same(ours, theirs)
    if not isinstance(theirs, Exception):
        assert our_warnings == their_warnings


CASES = {
    "cross_val_score": {"defaults": SHARED["defaults"], "not a model": SHARED["not a model"], **SCORED},
    "cross_validate": SHARED | SCORED | RETURNED,
    "cross_val_predict": SHARED | PREDICTED,
}


@pytest.mark.parametrize(("name", "label"), [(name, label) for name, cases in CASES.items() for label in cases])
def test_same_outcome(name, label):
    assert_agree(name, *CASES[name][label], engine=dr.Engine(workers=1))


@pytest.mark.parametrize("name", CASES)
def test_same_signature_plus_engine(name):
    theirs, ours = (inspect.signature(getattr(module, name)).parameters.values() for module in (ms, compat))
    *shared, engine = [(p.name, p.kind, repr(p.default)) for p in ours]
    assert shared == [(p.name, p.kind, repr(p.default)) for p in theirs]
    assert engine == ("engine", inspect.Parameter.KEYWORD_ONLY, "None")


@pytest.mark.parametrize("where", ["processes", "cluster"])
@pytest.mark.slow
def test_same_outcome_on_workers(where, client):
    engine = dr.Engine(client) if where == "cluster" else dr.Engine(workers=2)
    assert_agree("cross_validate", *RETURNED["everything"], engine=engine)
    assert_agree("cross_val_score", *SCORED[MSE], engine=engine)
    assert_agree("cross_val_predict", *PREDICTED["predict_proba of a rare class"], engine=engine)
    assert_agree("cross_val_score", *case(Ridge(), HOLED, error_score="raise", cv=[([0, 1], [2])]), engine=engine)
    assert_agree("cross_val_score", *case(Ridge(), HOLED, cv=3), engine=engine)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_metadata_routing(n_jobs):
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=True)
        scorer = get_scorer(MSE).set_score_request(sample_weight="counts")
        params = {"sample_weight": WEIGHTS, "groups": GROUPS}
        routed = {"cv": ms.GroupKFold(2), "params": params}
        engine = {"n_jobs": n_jobs}
        assert_agree("cross_val_predict", *case(model, **routed), **engine)
        routed["params"] = {**params, "counts": WEIGHTS[::-1]}
        assert_agree("cross_validate", *case(model, scoring=scorer, return_train_score=True, **routed), **engine)
        for name in CASES:
            assert_agree(name, *case(Ridge(), params={"sample_weight": WEIGHTS}), **engine)
            assert_agree(name, *case(Ridge(), groups=GROUPS), **engine)
            assert_agree(name, *case(Ridge(), cv=3, params={}), **engine)


def test_verbose_prints_the_same_lines(capsys):
    lines = []
    for module in (ms, compat):
        module.cross_val_score(LinearRegression(), X, Y, cv=LOO, scoring=MSE, verbose=3, n_jobs=1)
        lines.append(sorted(re.sub("total time=.*", "", capsys.readouterr().out).splitlines()))
    assert lines[0] == lines[1]
    assert len(lines[0]) == N


def test_logistic_fits_of_a_large_table_side_by_side_keep_their_scores_and_warnings():
    table = np.random.default_rng(0).normal(size=(4_000, 80)).astype(np.float32)
    arguments = LogisticRegression(max_iter=3), table, table[:, 0] > table[:, 1]
    with pytest.warns(ConvergenceWarning, match="5 times"):
        ours = compat.cross_val_score(*arguments, scoring="neg_log_loss", engine=dr.Engine(workers=2))
    with pytest.warns(ConvergenceWarning):
        np.testing.assert_allclose(ours, ms.cross_val_score(*arguments, scoring="neg_log_loss"), rtol=1e-5)
