"""A metric as the package uses it, and the predictions that it scores."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from daskresample.core.interval import Interval
from daskresample.core.rows import Array

# A key of METHODS, "model" for the fitted model itself, or what ``risk_at`` gives.
Response = str
METHODS = {"label": "predict", "probability": "predict_proba", "decision": "decision_function"}
SHARE, UNBOUNDED = (0.0, 1.0), (-np.inf, np.inf)
RISK = "risk at "


def risk_at(time: float) -> Response:
    """The response that is a survival model's probability of the event by this time."""
    return f"{RISK}{float(time)!r}"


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

    @property
    def weights_or_ones(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def take(self, rows: Array | slice) -> Scored:
        """Some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        return Scored(self.y[rows], self.prediction[rows], weights, self.classes)

    def codes(self, labels: Array) -> Array:
        """Each label's position among the classes."""
        assert self.classes is not None
        return np.searchsorted(self.classes, labels)

    def against_rest(self, positive: int = 1) -> list[tuple[int, Array]]:
        """Each class's position, with the scores that favour it. Of two classes, ``positive`` stands for both."""
        assert self.classes is not None
        columns = self.prediction.reshape(len(self.y), -1).T
        if len(self.classes) != 2:
            return list(enumerate(columns))
        if positive:
            return [(1, columns[-1])]
        return [(0, columns[0] if len(columns) == 2 else -1.0 * columns[0])]

    def mean(self, values: Array) -> float:
        """The weighted mean of a value per row; NaN if the rows have no weight."""
        if self.weights is None:
            return float(values.mean())
        return float(values @ self.weights / total) if (total := self.weights.sum()) else np.nan


@dataclass(frozen=True)
class Measure:
    """The record of a metric: everything that procedures, shortcuts and intervals need to know about it.

    Attributes:
        score: Scores some rows, or gives NaN where the metric is undefined on them. For the response
            ``"model"`` it is called on the worker, as ``score(fitted, X, y, weights)``.
        responses: What it can score, by preference. Once it is matched to a model, the first is the one in use.
        losses: A value per row whose weighted mean is the score, if the metric has that form.
        sums: The sums that decide it. They give it fast resampling, and a score on Dask collections.
        kind: The name of the built-in metric that it computes, however it was spelled. Empty if there is none.
        sign: -1 if it is the negative of that metric, as scikit-learn's ``neg_`` scorers are.
        limits: Its least and greatest value.
        ideal: The value at which it is best, if that is not an extreme. It then cannot rank models.
        task: The only kind of target it suits, if there is one.
        per_class: Whether rows must hold every class for the score to mean anything.
        within_classes: Whether it is made of rates within the true classes, so that their balance does not matter.
        of_positives: Whether it depends on which of two classes is positive.
        by_predicted: Whether it divides by how often a class is predicted, as precision does.
        divides_by_y: Whether it is undefined where the true value is 0.
        ranks: Whether it compares rows with each other, so that pooling different fits biases it.
        weighted: Whether it can take weights.
        directed: False if ``best`` is a guess, for a user's function that neither states nor shows its direction.
        source: What the user passed.
        key: What stands for it in a checkpoint's key.
        positive: The label of the class that it treats as positive, if its value depends on one.
        threshold: The probability from which a row is predicted positive, if not by the model's own rule.
        has_weights: Whether the rows that it scores are weighted.
        time: The time at which it scores a survival model, if it has one.
    """

    name: str
    best: Literal["low", "high"]
    score: Callable[..., float]
    responses: tuple[Response, ...] = ("label",)
    _: KW_ONLY
    losses: Callable[[Scored], Array] | None = None
    sums: Literal["losses", "moments", "class totals", "pairs", "ranking"] | None = None
    kind: str = ""
    sign: int = 1
    limits: tuple[float, float] = UNBOUNDED
    ideal: float | None = None
    task: Literal["regression", "classification", "survival"] | None = None
    per_class: bool = False
    within_classes: bool = False
    of_positives: bool = False
    by_predicted: bool = False
    divides_by_y: bool = False
    ranks: bool = False
    weighted: bool = True
    directed: bool = True
    source: Any = None
    key: Any = None
    positive: Any = None
    threshold: float | None = None
    has_weights: bool = False
    time: float | None = None

    @property
    def compares_within_folds(self) -> bool:
        """Whether it is a share of pairs, as AUC is, so that the folds which have pairs give it without bias."""
        return self.ranks and (self.within_classes or self.task == "survival")

    @property
    def response(self) -> Response:
        return self.responses[0]

    @property
    def share(self) -> bool:
        """Whether it is a share of rows or of pairs."""
        return self.limits == SHARE

    @property
    def formula(self) -> Callable[..., Any]:
        """The score as a function of its moments, class totals or ranking. ``recoded`` measures have one."""
        formula = inspect.unwrap(self.unsigned().score)
        return formula if self.sign > 0 else partial(_negated, formula)

    def clip(self, low: float, high: float) -> Interval:
        """An interval, cut to the values that the metric can take."""
        least, most = self.limits
        return Interval(min(max(float(low), least), most), max(min(float(high), most), least))

    def unsigned(self) -> Measure:
        """The measure itself, or the loss of which it is the negative."""
        return self if self.sign > 0 else negated(self)


@dataclass(frozen=True, eq=False)
class Setting:
    """What the metrics will be asked to score.

    Attributes:
        target: The true values, or ``None``.
        classes: The sorted classes, for a classifier of one column.
        responses: What the model can give.
        own_score_ranks: Whether the model's own ``score`` compares rows with each other.
        has_score: Whether it has a ``score`` at all.
        predicts_times: Whether a survival model predicts times, and not risks.
        has_survival_function: Whether it can give the risk at any time.
        kept: Whether the responses are those that a finished run kept, and there is no model to ask for others.
        own_metric: The built-in metric that the model's own ``score`` computes, if that is known.
    """

    target: Array | None
    classifying: bool
    classes: Array | None
    responses: Collection[str]
    weighted: bool
    own_score_ranks: bool = False
    has_score: bool = True
    predicts_times: bool = False
    has_survival_function: bool = False
    kept: bool = False
    own_metric: str | None = None

    def gives(self, response: Response) -> bool:
        """Whether a metric can have this response."""
        return response in self.responses or (self.has_survival_function and response.startswith(RISK))


def mean_of(name: str, best: Literal["low", "high"], losses: Callable[[Scored], Array], **traits: Any) -> Measure:
    """The measure that averages a value per row."""
    return Measure(name, best, _Mean(losses), losses=losses, sums="losses", **traits)


def negated(measure: Measure) -> Measure:
    """The measure with the opposite sign."""
    return replace(
        measure,
        best="high" if measure.best == "low" else "low",
        score=_negative_of(measure.score),
        losses=measure.losses and _negative_of(measure.losses),
        sign=-measure.sign,
        limits=(0.0 - measure.limits[1], 0.0 - measure.limits[0]),
    )


def _negative_of(function: Any) -> Any:
    return function.args[0] if getattr(function, "func", None) is _negated else partial(_negated, function)


def _negated(function: Callable[..., Any], *arguments: Any) -> Any:
    return -function(*arguments)


@dataclass(frozen=True)
class _Mean:
    losses: Callable[[Scored], Array]

    def __call__(self, rows: Scored) -> float:
        return rows.mean(self.losses(rows))
