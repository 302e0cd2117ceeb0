"""Calls of every kind, and the script that stores their checkpoints.

Run it with a release on the path: ``python stored_checkpoints.py checkpoints_2.tar.xz``. The number is the key version.
An archive is never written again.
"""

import sys
import tarfile
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

import daskresample as dr

X = (np.arange(40.0) * 7 % 11).reshape(20, 2)
Y, LABELS = X[:, 0] + np.arange(20) % 3, np.array(["no", "yes"] * 10)
MODELS = {"mean": DummyRegressor(), "median": DummyRegressor(strategy="median")}
CALLS = {
    "loocv": partial(dr.loocv, DummyRegressor(), X, Y, weights=Y + 1, train_scores=True),
    "labels": partial(dr.cross_validate, DummyClassifier(), X, LABELS.astype(object), cv=2, groups=np.arange(20) // 4),
    "bootstrap": partial(dr.bootstrap, Y, "median", resamples=40),
    "blocks": partial(dr.bootstrap, Y, "mean", resamples=40, scheme=dr.Blocks(3)),
    "jackknife": partial(dr.jackknife, Y, "var"),
    "bootstrap_model": partial(dr.bootstrap_model, LinearRegression(), X, Y, resamples=9),
    "bootstrap_validate": partial(dr.bootstrap_validate, DummyRegressor(), X, Y, resamples=9),
    "bootstrap_score": partial(dr.bootstrap_score, Y, X[:, 0], "mae", resamples=40),
    "select": partial(dr.select, MODELS, X, Y, cv=4),
    "performance_interval": partial(dr.performance_interval, DummyRegressor(), X, Y, method="conservative_z"),
    "permutation_test": partial(dr.permutation_test, DummyRegressor(), X, Y, permutations=19, cv=2),
    "screen": partial(dr.screen, X, Y, permutations=99),
}
CLASSIFY = GaussianNB(), X, np.arange(20) % 2
MORE = {
    "names": partial(dr.cross_validate, *CLASSIFY, cv=2, metric=["auc", "f1_macro"], train_scores=True),
    "functions": partial(dr.cross_validate, *CLASSIFY, cv=2, metric=[metrics.roc_auc_score, metrics.f1_score]),
    "scorer": partial(dr.bootstrap_validate, *CLASSIFY, metric=metrics.make_scorer(metrics.recall_score), resamples=9),
    "stated loss": partial(dr.bootstrap_score, Y, X[:, 0], dr.Metric(metrics.max_error, best="low"), resamples=40),
    "stated score": partial(dr.bootstrap_score, Y, X[:, 0], dr.Metric(metrics.r2_score, best="high"), resamples=40),
    "time": partial(dr.cross_validate, DummyRegressor(), X, Y, cv=dr.RollingOrigin(10, horizon=2)),
    "compare": partial(dr.compare, MODELS, X, Y, cv=dr.KFold(4, repeats=2)),
    "nested": partial(dr.select, MODELS, X, Y, cv=3, outer=2),
}
if hasattr(dr, "randomization_test"):  # From key version 2 on.
    MORE |= {
        "randomization": partial(dr.randomization_test, (Y, X[:, 1]), "mean_difference", permutations=39),
        "curve": partial(dr.learning_curve, DummyRegressor(), X, Y, cv=2),
        "importance": partial(dr.importance, GaussianNB(), X, LABELS, cv=2, metric="brier"),
        "drop": partial(dr.importance, GaussianNB(), X, LABELS, cv=2, metric="brier", method="drop"),
        "prediction": partial(dr.predict_interval, DummyRegressor(), X, Y, X[:2]),
        "threshold": partial(dr.bootstrap_validate, *CLASSIFY, metric=dr.Metric("recall", threshold=0.4), resamples=9),
        "own score": partial(
            dr.cross_validate, *CLASSIFY, cv=2, metric=["auc", "f1_macro", "score"], train_scores=True
        ),
    }
KEY_VERSION_2 = ("randomization", "curve", "importance", "drop", "prediction", "threshold", "own score")


def main(path):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, tarfile.open(path, "x:xz") as archive:
        for call in (CALLS | MORE).values():
            call(engine=dr.Engine(workers=1, checkpoint=folder))
        for file in sorted(Path(folder).glob("*/*")):
            entry = tarfile.TarInfo(file.relative_to(folder).as_posix())
            entry.size = file.stat().st_size
            with file.open("rb") as content:
                archive.addfile(entry, content)


if __name__ == "__main__":
    main(sys.argv[1])
