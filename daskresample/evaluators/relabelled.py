"""Lets a classifier that insists on the labels 0, 1, 2, ... be fitted on rows that lack one of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.core.rows import Array


class Relabelled:
    """A classifier that was fitted on each label's position among ``classes_``, and predicts the labels again.

    Every other attribute is the fitted classifier's.
    """

    def __init__(self, classifier: Any, classes: Array) -> None:
        self.classifier, self.classes_ = classifier, classes

    def predict(self, X: Any, **keywords: Any) -> Array:
        return self.classes_.take(np.asarray(self.classifier.predict(X, **keywords), np.intp), mode="clip")

    def predict_proba(self, X: Any, **keywords: Any) -> Array:
        # Fitted on one class, XGBoost still gives two columns.
        probabilities = self.classifier.predict_proba(X, **keywords)[:, : len(self.classes_)]
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return float(np.average(self.predict(X) == np.ravel(y), weights=sample_weight))

    def __getattr__(self, name: str) -> Any:
        if name == "classifier" or name in ("__deepcopy__", "__setstate__"):
            raise AttributeError(name)
        return getattr(self.classifier, name)


def with_labels(model: Any, classes: Array) -> Any:
    """The fitted model, with its final step made to predict these labels for their positions."""
    if not isinstance(getattr(model, "steps", None), list):
        return Relabelled(model, classes) if hasattr(model, "predict") else model
    name, last = model.steps[-1]
    model.steps[-1] = name, with_labels(last, classes)
    return model
