"""Checks quick fits against the library's own, under a release that they were not tested with.

A release that fits differently then costs speed, and never the answer. The tree kernel has a check of its own, under
every release.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from daskresample.core.errors import warn
from daskresample.core.rows import library_of
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.shortcuts.fits.shared import Shared
from daskresample.shortcuts.registry import Known
from daskresample.shortcuts.verify import TESTED_RELEASES

_TESTED = {"sklearn": TESTED_RELEASES, "xgboost": ("3.",), "lightgbm": ("4.",), "scipy": ("1.17.",)}
_READINGS = ("predict", "predict_proba", "decision_function")
_verdicts: dict[tuple[Any, ...], bool] = {}


def is_trusted(model: Any, known: Known, quick_methods: Any) -> bool:
    """Whether quick fits of this model, and of others with the same named settings, are the library's."""
    libraries = [library_of(model), *known.rests_on]
    tested = all(sys.modules[each].__version__.startswith(_TESTED.get(each, ())) for each in libraries)
    if tested or hasattr(model, "steps"):
        return True
    named = {name: value for name, value in model.get_params(deep=False).items() if isinstance(value, str | bool)}
    if (key := (type(model), *named.items())) not in _verdicts:
        with capture_warnings():
            _verdicts[key] = _agrees(type(model), named, known, quick_methods)
        if not _verdicts[key]:
            warn(f"Quick fits of {type(model).__name__} differ from this release's, so they go unused. Report it.")
    return _verdicts[key]


def _agrees(kind: type, named: dict[str, Any], known: Known, quick_methods: Any) -> bool:
    """On a small table with ties, with and without weights, for a larger model and then a smaller one."""
    rng, example = np.random.default_rng(0), kind(**named)
    tolerance = 10 * example.tol if hasattr(example, "kernel") else 0  # Rounding can change libsvm's steps.
    X = np.round(rng.normal(size=(150, 4)), 9 if tolerance else 1)
    y: Any = np.round(X[:, 0] + rng.normal(size=150))
    y = np.digitize(y, (0, 1)) if is_classifier(example) else y + 9
    if hasattr(example, "build_analyzer"):
        X = np.array([" ".join(f"w{value * 10:.0f}" for value in row) for row in X], dtype=object)
    size = {"n_estimators", "max_iter"} & set(known.path.split())
    for keywords in ({}, {"sample_weight": rng.integers(1, 4, 150)})[: 1 + hasattr(example, "predict")]:
        shared = Shared(candidates=2, only_predicts=True)
        for count in (3, 2):
            settings = named | dict.fromkeys(size, count) | dict.fromkeys({"random_state"} & vars(example).keys(), 0)
            settings |= {"verbose": -1} if known.module == "lightgbm" else {}
            try:
                expected = _readings(kind(**settings), X, y, keywords)
            except (TypeError, ValueError):
                continue  # The quick fit leaves such settings to the library.
            try:
                with quick_methods(ours := kind(**settings), shared, guarded=False):
                    found = _readings(ours, shared.hold(X), y, keywords)
            except Exception:
                return False
            if not all(
                np.allclose(a, b, rtol=1e-6, atol=1e-9 + tolerance) for a, b in zip(found, expected, strict=True)
            ):
                return False
    return True


def _readings(model: Any, X: Any, y: Any, keywords: dict[str, Any]) -> list[Any]:
    if not hasattr(model, "predict"):
        return [sparse.vstack([model.fit_transform(X[:100]), model.transform(X[100:])]).toarray()]
    model.fit(X, y, **keywords)
    return [getattr(model, name)(X) for name in _READINGS if hasattr(model, name)]
