"""A metric as the package uses it, and the predictions that it scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from daskresample.core.rows import Array

Response = Literal["label", "probability", "decision", "model"]


class Scored(NamedTuple):
    """Rows to be scored.

    Attributes:
        y: Their true values or labels.
        prediction: Predicted values or labels; or probabilities, a column per class; or decision values,
            which for two classes are one column that favours the second.
        classes: All the classes of the data, sorted, whichever of them these rows hold.
    """

    y: Array
    prediction: Array
    weights: Array | None = None
    classes: Array | None = None

    def take(self, rows: Array | slice) -> Scored:
        """Some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        return Scored(self.y[rows], self.prediction[rows], weights, self.classes)

    def codes(self, labels: Array) -> Array:
        """Each label's position among the classes."""
        assert self.classes is not None
        return np.searchsorted(self.classes, labels)

    def mean(self, values: Array) -> float:
        """The weighted mean of a value per row; NaN if the rows have no weight."""
        if self.weights is None:
            return float(values.mean())
        return float(values @ self.weights / total) if (total := self.weights.sum()) else np.nan


@dataclass(frozen=True)
class Measure:
    """A metric, with what the procedures must know of it.

    Attributes:
        score: Scores some rows, or gives NaN where the metric is undefined on them. For the response
            ``"model"`` it is called on the worker, as ``score(fitted, X, y, weights)``.
        responses: What it can score, by preference. Once fitted to a model, the first is the one in use.
        losses: A value per row whose weighted mean is the score, if the metric has that form.
        task: The only kind of model it suits, if there is one.
        per_class: Whether rows must hold every class for the score to mean anything.
        ranks: Whether it compares rows with each other, so that pooling different fits biases it.
        weighted: Whether it can take weights.
        source: What the user passed, which identifies it in a checkpoint's key.
        positive: The label of the class that it treats as positive, if its value depends on one.
        threshold: The probability from which a row is predicted positive, if not by the model's own rule.
        by_predicted: Whether it divides by how often a class is predicted, as precision does.
        has_weights: Whether the rows that it scores are weighted.
        trial: For a plain function, a few true values on which to try which way it points.
    """

    name: str
    best: Literal["low", "high"]
    score: Callable[..., float]
    responses: tuple[Response, ...] = ("label",)
    losses: Callable[[Scored], Array] | None = None
    task: Literal["regression", "classification"] | None = None
    per_class: bool = False
    ranks: bool = False
    weighted: bool = True
    source: Any = None
    positive: Any = None
    threshold: float | None = None
    by_predicted: bool = False
    has_weights: bool = False
    trial: Array | None = field(default=None, compare=False, repr=False)

    @property
    def response(self) -> Response:
        return self.responses[0]


def mean_of(name: str, best: Literal["low", "high"], losses: Callable[[Scored], Array], **traits: Any) -> Measure:
    """The measure that averages a value per row."""
    return Measure(name, best, _Mean(losses), losses=losses, **traits)


@dataclass(frozen=True)
class _Mean:
    losses: Callable[[Scored], Array]

    def __call__(self, rows: Scored) -> float:
        return rows.mean(self.losses(rows))
