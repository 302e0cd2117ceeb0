"""Results of every kind, and the script that stores them.

To pin a format, run this with the release that writes it on the path: ``python stored_results.py format_2.tar.xz``.
An archive is never written again. It holds each result as pickled before and after use, and the figures it gave.
"""

import io
import json
import linecache
import os
import pickle
import sys
import tarfile
import warnings

import numpy as np

CASES = """
import os, dask.array, numpy as np, pandas as pd, polars, daskresample as dr
from scipy import sparse
from sklearn import metrics, model_selection
from sklearn.cluster import KMeans
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(36, 3)), columns=list("abc"))
y = 2 * X.a + rng.normal(size=36)
labels, chances = np.where(y > 0, "yes", "no"), 1 / (1 + np.exp(-X.a))
g, s, w, long = np.arange(36) // 3, np.arange(36) // 18, rng.uniform(1, 2, 36), rng.normal(size=250)
here = dict(engine=dr.Engine(workers=1))
skip = dict(engine=dr.Engine(workers=1, on_error="skip"))
few = dict(resamples=40, **here)
ridges = dr.grid(Ridge(), alpha=[100, 10, 0.1])
CALLER = os.getpid()
loss = lambda true, predicted: np.abs(true - predicted).mean()

def fragile(values):
    if values[0] > 1:
        raise ArithmeticError("too large")
    return values.mean()

class Fragile(Ridge):
    def fit(self, X, y):
        if 0 not in X.index:
            raise ArithmeticError("row 0 is missing")
        return super().fit(X, y)

class Shrunk(Ridge):
    def fit(self, X, y):
        return super().fit(X, y / 2)

def scores():
    return dr.bootstrap_score(y, {"one": X.a, "two": 2 * X.a}, ["mse", "r2"], **few)

cases = {
    "mean": lambda: dr.bootstrap(y, "mean", **few),
    "variances by group": lambda: dr.bootstrap(X, "var", groups=g, strata=s, weights=w, **few),
    "std": lambda: dr.bootstrap(polars.from_pandas(X), "std", **few),
    "quantiles": lambda: dr.bootstrap(y, dr.quantile([0.25, 0.5]), **few),
    "corr": lambda: dr.bootstrap((X.a, y), "corr", **few),
    "ratio": lambda: dr.bootstrap((y, w), "ratio", **few),
    "paired": lambda: dr.bootstrap((X.a, y), "mean_difference", paired=True, **few),
    "independent": lambda: dr.bootstrap((y, long), "mean_difference", **few),
    "function": lambda: dr.bootstrap(long, np.std, **few),
    "lambda": lambda: dr.bootstrap(X, lambda d: {"a": d.a.max()}, groups=g, resamples=6, **here),
    "lambda of samples": lambda: dr.bootstrap((w, long), lambda a, b: a.mean() - b.mean(), paired=False, **few),
    "sums": lambda: dr.bootstrap(X, dr.from_sums(["a", "b"], np.sum), resamples=6, **here),
    "lambda of sums": lambda: dr.bootstrap(
        X.assign(s=s), dr.from_sums("a", lambda t: t.a, by="s"), scheme=dr.Poisson(), **few),
    "blocks": lambda: dr.bootstrap(long, "mean", scheme=dr.Blocks(5), **few),
    "subsample": lambda: dr.bootstrap(long, "median", scheme=dr.Subsample(50), **few),
    "poisson": lambda: dr.bootstrap(long, np.std, scheme=dr.Poisson(), **few),
    "partitions": lambda: dr.bootstrap(dask.array.from_array(long, 100), "mean", **few),
    "lazy": lambda: dr.bootstrap(y, "mean", resamples=40, lazy=True).compute(scheduler="sync"),
    "lambda that fails": lambda: dr.bootstrap(X.a.to_numpy(), fragile, resamples=40, **skip),
    "lambda that kills its worker": lambda: dr.bootstrap(
        np.arange(9.0), lambda v: os._exit(1) if v[0] == 4 and os.getppid() == CALLER else v.mean(),
        resamples=12, scheme=dr.Subsample(8), engine=dr.Engine(workers=2, on_error="skip")),
    "lambda in a class": lambda: dr.bootstrap_model(Shrunk(), X, y, groups=g, scheme=dr.Poisson(), **few),
    "jackknife": lambda: dr.jackknife(y, "mean", **here),
    "jackknife of groups": lambda: dr.jackknife(X, "median", groups=g, **here),
    "model": lambda: dr.bootstrap_model(LinearRegression(), X, y, groups=g, weights=w, resamples=3, **here),
    "model of residuals": lambda: dr.bootstrap_model(Ridge(), X, y, scheme=dr.Residuals(wild=True), **few),
    "model in a pipeline": lambda: dr.bootstrap_model(
        make_pipeline(StandardScaler(), Lasso(0.2)), X, y, groups=g, scheme=dr.Poisson(), **few),
    "model that splits": lambda: dr.bootstrap_model(RidgeCV(cv=2), X[:8], y[:8], scheme=dr.Blocks(2), **few),
    "model of trees": lambda: dr.bootstrap_model(
        DecisionTreeRegressor(max_depth=2), sparse.csr_array(X), y, groups=g, scheme=dr.Poisson(), **few),
    "lambda of a model": lambda: dr.bootstrap_model(
        GaussianNB(), X, labels, extract=lambda m: m.theta_[0], scheme=dr.Poisson(), **few),
    "scores": scores,
    "difference of scores": lambda: scores().difference("one", "two"),
    "scores of chances": lambda: dr.bootstrap_score(
        labels, chances, ["auc", "brier", "neg_log_loss"], strata=labels, resamples=10, **here),
    "scores of labels": lambda: dr.bootstrap_score(
        labels, np.where(X.a > 0, "yes", "no"), ["f1", "recall", "precision", "balanced_accuracy"],
        resamples=10, **here),
    "validation": lambda: dr.bootstrap_validate(Ridge(), X, y, metric=["rmse", "mae"], **few),
    "validation by optimism": lambda: dr.bootstrap_validate(
        GaussianNB(), X, labels, metric=["auc", "calibration_slope", "calibration_intercept"],
        method="optimism", **few),
    "lambda in a validation": lambda: dr.bootstrap_validate(Ridge(), X, y, test=(X, y), metric=loss, **few),
    "folds": lambda: dr.cross_validate(Ridge(), X, y, metric=["mse", "r2"], train_scores=True, **here),
    "repeats": lambda: dr.cross_validate(Ridge(), X, y, cv=dr.KFold(3, repeats=2), groups=g, weights=w, **here),
    "loocv": lambda: dr.loocv(GaussianNB(), X, labels, metric=["error_rate", "accuracy", "log_loss"], **here),
    "pairs": lambda: dr.cross_validate(GaussianNB(), X[:12], labels[:12], cv=dr.LeavePairOut(), metric="auc", **here),
    "holdout": lambda: dr.holdout(Ridge(), X, y, **here),
    "test set": lambda: dr.holdout(Ridge(), X, y, test=(X, y), **here),
    "time": lambda: dr.cross_validate(Ridge(), X, y, cv=dr.RollingOrigin(20, horizon=4), **here),
    "splitter": lambda: dr.cross_validate(
        LogisticRegression(), X, labels, cv=model_selection.KFold(3),
        metric=["f1_macro", "roc_auc", metrics.matthews_corrcoef], **here),
    "own score": lambda: dr.cross_validate(KMeans(2, n_init=1), X, cv=3, **here),
    "lambda as a metric": lambda: dr.cross_validate(Ridge(), X, y, cv=4, metric=dr.Metric(loss, name="loss"), **here),
    "failed fold": lambda: dr.cross_validate(Fragile(), X, y, cv=4, **skip),
    "select": lambda: dr.select(ridges, X, y, cv=4, rule="one_se", metric=["mse", "r2"], **here),
    "select by loocv": lambda: dr.select(ridges, X, y, cv="loo", **here),
    "select by test": lambda: dr.select(ridges, X, y, cv=3, test=(X, y), **here),
    "select by nesting": lambda: dr.select(ridges, X, y, cv=3, outer=3, **here),
    "select with a failure": lambda: dr.select({"sound": Ridge(), "fragile": Fragile()}, X, y, cv=3, **skip),
    "lambda in a selection": lambda: dr.select(ridges, X, y, cv=3, metric=loss, **here),
    "compare": lambda: dr.compare(ridges, X, y, cv=5, **here),
    "performance": lambda: dr.performance_interval(Ridge(), X, y, folds=3, repeats=5, **here),
    "permutation": lambda: dr.permutation_test(Ridge(), X, y, permutations=19, cv=2, **here),
    "screen": lambda: dr.screen(X, y, permutations=99, **here),
    "cost": lambda: dr.estimate_cost(Ridge(), X, y, **here),
}
bad = dr.Metric("recall", positive="no", threshold=0.3) if hasattr(dr.Metric, "positive") else None
if bad:  # From format 1 on.
    cases |= {
        "lambda of relabelled groups": lambda: dr.bootstrap(
            X.assign(g=g), lambda d: d.a.sum() / d.g.nunique(), groups="g", relabel=True, scheme=dr.Poisson(), **few),
        "difference of quantiles": lambda: dr.bootstrap((y, long), dr.quantile(0.9), paired=False, **few),
        "model of a rare feature": lambda: dr.bootstrap_model(
            LinearRegression(), X.assign(rare=X.index < 2), y, scheme=dr.Poisson(), **few),
        "lambda of centres": lambda: dr.bootstrap_model(
            KMeans(2, n_init=1), X, extract=lambda m: m.inertia_, scheme=dr.Blocks(2), **few),
        "scores of one class": lambda: dr.bootstrap_score(labels, chances, bad, resamples=10, **here),
        "folds of one class": lambda: dr.cross_validate(GaussianNB(), X, labels, cv=3, metric=bad, **here),
    }
if hasattr(dr, "randomization_test"):  # From the last release of format 1 on.
    import dask.dataframe
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.preprocessing import TargetEncoder
    wide = X.assign(y=y, yes=(y > 0) * 1)
    parts = dask.dataframe.from_pandas(wide, 2)
    events = np.rec.fromarrays([w > 1.3, np.exp(-y)], names="event,time")
    cases |= {
        "randomization": lambda: dr.randomization_test((y, long), "mean_difference", permutations=39, **here),
        "curve": lambda: dr.learning_curve(Ridge(), X, y, cv=3, **here),
        "importance": lambda: dr.importance(Ridge(), X, y, cv=3, **here),
        "prediction": lambda: dr.predict_interval(Ridge(), X, y, X[:3], **here),
        "race": lambda: dr.select(ridges, X, y, cv=12, race=True, **here),
        "select of a stopped booster": lambda: dr.select(
            {"only": dr.EarlyStopping(HistGradientBoostingRegressor(max_iter=2))}, X, y, cv=2, **here),
        "select of an encoder": lambda: dr.select(
            {"only": make_pipeline(TargetEncoder(), Ridge())}, s[:, None], y, cv=2, groups=g, **here),
        "compare by several": lambda: dr.compare(ridges, X, y, cv=5, metric=["mae", "mape"], **here),
        "groups left out": lambda: dr.loocv(Ridge(), X, y, groups=g, metric=["mse", "neg_mean_absolute_error"], **here),
        "hashed folds": lambda: dr.cross_validate(Ridge(), X, y, cv=dr.HashFolds(3), **here),
        "folds of partitions": lambda: dr.cross_validate(
            Ridge(), parts[["a", "b"]], parts.y, cv=3, metric=["mse", "r2", "neg_root_mean_squared_error"], **here),
        "classes of partitions": lambda: dr.cross_validate(
            GaussianNB(), parts[["b", "c"]], parts.yes, cv=2,
            metric=["mcc", "auc", "f1_macro", dr.Metric("accuracy", threshold=0.3)], **here),
        "select of partitions": lambda: dr.select(ridges, parts[["a", "b"]], parts.y, cv=3, **here),
        "wild clusters": lambda: dr.bootstrap_model(
            LinearRegression(), X, y, groups=g, scheme=dr.Residuals(wild=True), **few),
        "crossed": lambda: dr.bootstrap(
            X.assign(g=g, t=np.arange(36) % 6), dr.from_sums("a", np.sum), groups=["g", "t"],
            scheme=dr.Poisson(crossed=True), **few),
        "scores of rates": lambda: dr.bootstrap_score(
            labels, {"one": np.where(X.a > 0, "yes", "no"), "two": np.where(X.a > 0.5, "yes", "no")},
            ["accuracy", "specificity", "npv"], **few).difference("one", "two"),
        "scores of rankings": lambda: dr.bootstrap_score(
            labels, chances, ["average_precision", metrics.roc_auc_score], **few),
        "scores of survival": lambda: dr.bootstrap_score(events, X.a, "c_index", **few),
        "permutation of a scorer": lambda: dr.permutation_test(
            GaussianNB(), X, labels, metric="score", permutations=19, cv=2, **here),
    }
"""


def figures(result, methods=("percentile", "basic", "normal", "bca", "studentized", "wald")):
    """The summary's numbers by column, and the 80% intervals that the result offers."""
    with warnings.catch_warnings(action="ignore"):
        found = {name: column.tolist() for name, column in result.summary().select_dtypes("number").items()}
        for method in (None, *methods):
            try:
                interval = result.ci(0.8, method=method) if method else result.ci(0.8)
            except (AttributeError, TypeError, ValueError, ArithmeticError):
                continue
            found[f"ci {method or 'default'}"] = np.ravel(interval).tolist()
    return found


def _without_folders(stored):
    """Code and tracebacks name their files. Each folder gives way to a text as long, which keeps a pickle whole."""
    import daskresample

    folders = {os.path.dirname(daskresample.__path__[0]), sys.prefix, sys.base_prefix}
    for folder in sorted(folders, key=len, reverse=True):
        stored = stored.replace(os.fsencode(folder), b"_" * len(os.fsencode(folder)))
    return stored


def main(path):
    import cloudpickle

    warnings.simplefilter("ignore")
    script = {"__name__": "__main__"}
    linecache.cache["analysis.py"] = (len(CASES), None, CASES.splitlines(keepends=True), "analysis.py")
    exec(compile(CASES, "analysis.py", "exec"), script)
    files, expected = {}, {}
    for name, case in script["cases"].items():
        result = case()
        files[f"new/{name}"] = _without_folders(pickle.dumps(result))
        expected[name] = figures(result)
        repr(result), result.to_dict()
        files[f"used/{name}"] = _without_folders(cloudpickle.dumps(result))
    files["figures.json"] = json.dumps(expected).encode()
    with tarfile.open(path, "x:xz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


if __name__ == "__main__":
    main(sys.argv[1])
