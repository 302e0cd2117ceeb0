"""The result of choosing a classifier's threshold."""

from __future__ import annotations

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_share
from daskresample.core.interval import Interval
from daskresample.evaluators.thresholds import Thresholds
from daskresample.intervals.doubts import warn_of
from daskresample.intervals.evidence import ScoredFolds
from daskresample.intervals.of_folds import Described, adjusted_interval, is_rate
from daskresample.intervals.of_validation import OUT_OF_BAG_VARIANCE
from daskresample.intervals.shapes import Abc, between
from daskresample.metrics.custom import Metric
from daskresample.metrics.describe import metric_notes, named_class
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure
from daskresample.metrics.resolve import check_directed, read_metric, resolve_metrics
from daskresample.metrics.scorers import stated_pos_label
from daskresample.results.base import Result
from daskresample.results.numbers import format_number

_IN_TIME = "There is no corrected estimate, as the errors of time-ordered folds are not independent."


class ThresholdResult(Result):
    """The best threshold for a classifier's probabilities, and how well it can be expected to do.

    Attributes:
        best: The threshold. Predict the positive class where its probability is at least this.
        positive: That class.
        naive: The score of all the held-out predictions at that threshold, which the choosing makes too good.
        metric: The metric's name.
        method: Where ``estimate`` comes from: ``"bbc"``, or ``"none"`` for a time-ordered design.
        table: The same score at each threshold that was tried.
    """

    _exported = ("metric", "method", "best", "naive", "table")

    def __init__(self, of: Any, metric: Any) -> None:
        held, splits = of._kept, of._splits
        measure = _at_any_threshold(metric, held, of._measures)
        self._of, self._subject, self.run = of, of._subject, of.run
        self.metric, self.positive = measure.name, measure.positive
        evidence = ScoredFolds(held, measure, splits, "pooled")
        tried = Thresholds(measure, held.scored(measure), evidence.units, len(held.rows) / evidence.n_tested)
        check_directed(measure)
        if (winner := int(tried.winners(tried.scores))) < 0:
            raise ValueError(f"{self.metric} must have a value at some threshold. Got none. Hold out both classes.")
        self.best, self.naive = float(tried.values[winner]), float(tried.scores[winner])
        self.table = pd.DataFrame({self.metric: tried.scores}, pd.Index(tried.values, name="threshold"))
        self._measures = (tried.at(self.best),)
        self.method = "none" if splits.time_ordered else "bbc"
        scores = np.empty(0) if splits.time_ordered else tried.out_of_bag(of.run.seed)
        self._replicates = scores[~np.isnan(scores)]
        self._estimate = float(self._replicates.mean()) if len(self._replicates) else None

    @property
    def title(self) -> str:
        return f"Choosing a threshold by {self.metric}, {self._of._splits.label}"

    @property
    def estimate(self) -> float:
        """The score to expect at that threshold on new data, corrected for the choosing."""
        if self._estimate is None:
            raise ValueError(self._no_estimate)
        return self._estimate

    def ci(self, level: float = 0.95) -> Interval[float]:
        """An approximate interval around ``estimate``.

        A rate, such as F1, gets Wilson's. Any other score gets one that spans ``naive``, which is too good, and
        ``estimate``, which can be too poor. Its width comes from the correction's resamples.

        Args:
            level: The confidence level.

        Returns:
            The interval's ``low`` and ``high`` ends.

        Raises:
            ValueError: If the level is not between 0 and 1, or there is no corrected estimate.
        """
        found = self._interval(check_share("level", level))
        warn_of(found.doubts)
        return found.interval

    def summary(self) -> pd.DataFrame:
        row = {"threshold": self.best, "naive": self.naive}
        if self._estimate is not None:
            row["estimate"] = self._estimate
        if found := self._default:
            row |= found.interval._asdict()
        return pd.DataFrame(row, pd.Index([self.metric], name="metric"))

    def notes(self) -> list[str]:
        notes = [f"The best of {len(self.table)} thresholds. Its own {format_number(self.naive)} may be too good."]
        if self._estimate is None:
            return [*notes, *metric_notes(self._measures), self._no_estimate]
        found = self._default
        interval = f"Approximate 95% interval: {found.label}." if found else "It has no interval; ci() says why."
        notes.append(f"The estimate is by bootstrap bias correction. {interval}")
        return [*notes, *metric_notes(self._measures), *(found.doubts if found else [])]

    @property
    def _no_estimate(self) -> str:
        if self.method == "none":
            return f"{_IN_TIME} Score later rows with Metric(..., threshold={self.best:g})."
        return "There is no corrected estimate, as no resample left out rows of both classes. Pass more data."

    @property
    def _default(self) -> Described | None:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # A user's metric may raise anything.
            return self._interval(0.95)
        return None

    def _interval(self, level: float) -> Described:
        evidence = ScoredFolds(self._of._held, self._measures[0], self._of._splits, "pooled")
        found = adjusted_interval(evidence, self.estimate, level)
        if is_rate(evidence):
            return found
        shape = Abc(self.estimate, self._replicates.std() / np.sqrt(OUT_OF_BAG_VARIANCE), np.inf)
        ends = evidence.measure.clip(*between(shape, [self.naive, self.estimate], (1 - level) / 2))
        return found._replace(interval=ends, label="normal, about the corrected and uncorrected estimates")

    def _fields(self) -> dict[str, Any]:
        found = self._default
        interval = found and {**found.interval._asdict(), "level": 0.95, "method": self.method}
        return {"estimate": self._estimate, "ci": interval, **super()._fields()}


def _at_any_threshold(metric: Any, held: HeldOut, earlier: tuple[Measure, ...]) -> Measure:
    """The measure of a metric of labels. Unless it names a positive class, it has the one that the result named."""
    if held.classes is None or held.paired:
        got = "pairs, which count both classes equally" if held.paired else "another kind of model"
        raise ValueError(f"A threshold needs a classifier's held-out rows. Got {got}. Cross-validate one by k-fold.")
    if "probability" not in held.responses:
        raise ValueError(
            "A threshold needs probabilities, which were not kept. Give the model predict_proba, as with "
            "CalibratedClassifierCV. In select and compare, add 'log_loss' to the metrics."
        )
    spec = metric if isinstance(metric, Metric) else Metric(metric)
    plain = read_metric(replace(spec, threshold=0.5), held.setting())
    if plain.response != "label":
        raise ValueError(
            f"A threshold changes only a metric of labels. Got {plain.name}, which reads no labels. "
            "Use 'f1', 'balanced_accuracy', or a cost function (y_true, y_pred)."
        )
    named = (spec.positive, stated_pos_label(spec.function), *map(named_class, earlier))
    spec = replace(spec, positive=next((label for label in named if label is not None), None))
    (measure,) = resolve_metrics(replace(spec, threshold=0.5), held.setting())
    return measure
