"""The result of validating a model by the bootstrap."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_choice, check_share
from daskresample.core.errors import Mention, Message, mention, warn
from daskresample.core.interval import Interval
from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.evaluators.validate import SIDES, ApparentScores
from daskresample.inference.probability_curves import decision_curve, smooth_calibration
from daskresample.intervals.bands import simultaneous_tail
from daskresample.intervals.curves import corrected_calibration
from daskresample.intervals.doubts import few_units, no_width, warn_of
from daskresample.intervals.of_validation import ValidationShapes
from daskresample.intervals.optimism import (
    ESTIMATORS,
    ValidationScores,
    location_shifted,
    memorises,
)
from daskresample.intervals.rates import Rate
from daskresample.intervals.shapes import ALTERNATIVES, Shape, between, inverted
from daskresample.metrics.describe import metric_notes
from daskresample.metrics.events import Event
from daskresample.metrics.measure import Measure
from daskresample.results.base import Result
from daskresample.results.phrases import names_by_kind
from daskresample.results.subject import Subject

# The sides of a refit whose scores each method's estimate rests on.
_READS = {"holdout": ["holdout"], "optimism": ["resample", "original"]}
_TOO_FEW_ROWS = Message(
    "Too few rows or one class only are the usual causes: pass ",
    Mention("strata=y", "strata", "y"),
    ", or use a metric that averages a loss, such as 'brier'.",
)
_TOO_FEW_EVENTS = (
    "Too few events are the usual cause: pass the event indicator as strata, or use Metric('brier', time=...) at a "
    "time with more events before it and more rows followed beyond it."
)


class Curves(NamedTuple):
    """An event's corrected calibration in bins, and the arguments of its other curves."""

    event: Event
    bins: Array
    evidence: tuple[Array, Array, Array, Array]


class ValidationResult(Result):
    """How well a model does, judged by refits on resamples.

    Attributes:
        estimate: The main metric's estimate by the chosen method.
        estimates: Every metric's, by name.
        metric: The main metric's name.
        method: The chosen method.
        table: A row for ``"apparent"`` and for each method, and a column per metric.
        scores: A row per resample and a column per metric: the refit's score on the test set for the method
            ``"holdout"``, on the original data for ``"optimism"``, and else on its out-of-bag rows.
        all_scores: The same for every side, under ``"resample"``, ``"original"``, ``"oob"`` and ``"holdout"``.
        calibration: For a classifier with probabilities and a positive class, a row per bin of its predictions: their
            mean, the share ``observed`` once corrected for optimism with its 95% interval, and the ``apparent`` share.
            For a survival model it is of the risks at the first metric's ``time``.
    """

    calibration: pd.DataFrame | None = None
    _exported = ("estimate", "metric", "method", "estimates", "table")
    _positive: Any = None
    _event = ""
    _spanning_all: Sequence[str] = ()
    _curves: tuple[Array, Array, Array, Array] | None = None

    def __init__(
        self,
        method: str,
        measures: Sequence[Measure],
        evidence: Sequence[ValidationScores],
        draws: Array,
        scores: Array,
        run: Run,
        shapes: Sequence[ValidationShapes] = (),
        groups: int = 0,
        curves: Curves | None = None,
        subject: Subject | None = None,
    ) -> None:
        self._subject = subject
        if curves is not None:
            event, bins, self._curves = curves
            self._positive, self._event = event.label if event.time is None else None, event.words
            fields = ["predicted", "observed", "low", "high", "apparent"]
            self.calibration = pd.DataFrame(bins, columns=fields).rename_axis("bin")
        names, sides = [measure.name for measure in measures], SIDES[: scores.shape[1]]
        self.method, self.metric, self.run = method, names[0], run
        self._measures = dict(zip(names, measures, strict=True))
        self._shapes, self._groups = dict(zip(names, shapes, strict=False)), groups
        self._memorised = [name for name, seen in zip(names, evidence, strict=True) if memorises(seen)]
        # For the loss of a weak model with many features, .632+ is nearly the out-of-bag estimate, and so too poor. A
        # rate does without the other corrected estimates, and they are far too good for a model that memorises.
        losses = [name for name, known in self._shapes.items() if not isinstance(known.own, Rate)]
        self._spanning_all = [name for name in losses if name not in self._memorised]
        rows = {name: [estimator(seen) for seen in evidence] for name, estimator in ESTIMATORS.items()}
        rows = {"apparent": [seen.apparent for seen in evidence], **rows}
        table = pd.DataFrame.from_dict(rows, orient="index", columns=names).rename_axis("method")
        self.table = table if "holdout" in sides else table.drop(index="holdout")
        self.estimates = {name: float(value) for name, value in self.table.loc[method].items()}
        self.estimate = self.estimates[self.metric]
        columns = pd.MultiIndex.from_product([sides, names], names=["side", "metric"])
        self.all_scores = pd.DataFrame(scores.reshape(len(draws), -1), pd.Index(draws, name="draw"), columns)
        self.scores = self.all_scores[_READS.get(method, ["oob"])[-1]].rename_axis(columns=None)
        warn_of(self._doubts())

    @property
    def title(self) -> str:
        return f"Bootstrap validation ({self.method}): {len(self.scores):,} resamples"

    @property
    def smooth_calibration(self) -> pd.DataFrame | None:
        """``calibration`` as a smooth curve: by predicted probability, the corrected and the ``apparent`` share."""
        return self._curves and smooth_calibration(*self._curves)

    @property
    def decision(self) -> pd.DataFrame | None:
        """By threshold, the net benefit of the ``model`` once corrected, of acting on ``all``, and the ``apparent``."""
        return self._curves and decision_curve(*self._curves)

    def band(self, level: float = 0.95) -> Interval[pd.Series]:
        """Intervals that hold for all the metrics at once: those of ``ci``, at a level that their correlation sets.

        Args:
            level: The chance to aim at that every metric's score lies inside.

        Returns:
            The two ends, each a Series by metric.

        Raises:
            ValueError: If the level is not between 0 and 1.
        """
        tail = simultaneous_tail(self.scores.to_numpy(), check_share("level", level))
        ends = pd.DataFrame([self._interval(name, tail) for name in self.estimates], list(self.estimates))
        return Interval(ends["low"], ends["high"])

    def ci(self, level: float = 0.95, metric: str | None = None, method: str | None = None) -> Interval[float]:
        """An interval for the score, on new data, of the model that is fitted on all these data.

        Its width comes from the out-of-bag rows: a score interval for a rate, and else one that allows for skewness.
        It joins the intervals about the corrected estimates, which can be optimistic, and the out-of-bag one, which is
        pessimistic. For ``"holdout"`` it is the interval of that model's score on the test set. Either is stretched to
        hold the estimate. Calibration gets the location-shifted interval of Noma and others (2021).

        Args:
            level: The coverage to aim at.
            metric: The metric's name. By default, the main one.
            method: Any method in ``table``, but not ``"apparent"``. By default, the chosen one.

        Returns:
            The two ends.

        Raises:
            ValueError: If the level, metric or method is not one of those allowed.
        """
        tail, (name, method) = (1 - check_share("level", level)) / 2, self._read(metric, method)
        interval = self._interval(name, tail, method)
        warn_of(self._small_sample_doubts(name, method))
        if (len(self.scores) + 1) * tail < 1 and not self._shape(name, method):
            warn(
                f"{len(self.scores):,} resamples are too few for level={level:g}: an end rests on the most extreme "
                f"scores. Use at least {5 / tail:,.0f} resamples, or a lower level."
            )
        return interval

    def pvalue(
        self, null: float = 0, alternative: str = "two-sided", metric: str | None = None, method: str | None = None
    ) -> float:
        """The p-value of a hypothesis about the score on new data, from inverting ``ci``.

        Args:
            null: The score under the hypothesis, such as 0.5 for an AUC.
            alternative: ``"two-sided"``, or that the true score is ``"less"`` or ``"greater"`` than the null.
            metric: The metric's name. By default, the main one.
            method: Any method in ``table``, but not ``"apparent"``. By default, the chosen one.

        Returns:
            The p-value, or NaN for a score that is undefined.

        Raises:
            ValueError: If the null is no finite number, or another argument is not one of those allowed.
        """
        check_choice("alternative", alternative, ALTERNATIVES)
        if not (isinstance(null, Real) and np.isfinite(null)):
            raise ValueError(f"null must be one finite number. Got null={null!r:.80}. Pass one such as 0.5.")
        name, chosen = self._read(metric, method)
        warn_of(self._small_sample_doubts(name, chosen))
        if np.isnan(self._by_method[name][chosen]):
            return np.nan
        least = 1e-12 if self._shape(name, chosen) else 1 / (len(self.scores) + 1)
        return inverted(lambda tail: self._interval(name, tail, chosen), float(null), alternative, least)

    def summary(self) -> pd.DataFrame:
        ends = pd.DataFrame([self._interval(name, 0.025) for name in self.estimates], list(self.estimates))
        table = {"estimate": self.table.loc[self.method], "low": ends["low"], "high": ends["high"]}
        return pd.DataFrame({**table, "apparent": self.table.loc["apparent"]}).rename_axis("metric")

    def notes(self) -> list[str]:
        kinds = names_by_kind({name: self._kind(name) for name in self.estimates})
        parts = [kind + (f" for {', '.join(names)}" if len(kinds) > 1 else "") for kind, names in kinds.items()]
        small = [doubt for name in self.estimates for doubt in self._small_sample_doubts(name, self.method)]
        doubts = [*self._subject_notes(), *self._doubts(), *dict.fromkeys(small)]
        return [f"low, high: 95% {'; '.join(parts)}.", *metric_notes(self._scored_by), *doubts]

    def _read(self, metric: str | None, method: str | None) -> tuple[str, str]:
        name = check_choice("metric", metric or self.metric, self.estimates)
        return name, check_choice("method", method or self.method, list(self._by_method[name])[1:])

    def _kind(self, name: str) -> str:
        """A metric's interval in words."""
        tested = self.method == "holdout"
        if shape := self._shape(name, self.method):
            where = "on the test set" if tested else "about the corrected and out-of-bag estimates"
            return f"{shape.label} interval {where}"
        sides = {"oob": ", from the out-of-bag scores", "original": ", from the scores on the original data"}
        shifted = f"location-shifted interval{sides.get(self._interval_side(name), '')}"
        return "percentile interval of the test scores" if tested else shifted

    @property
    def _scored_by(self) -> list[Measure]:
        return list(self._measures.values())

    def _fields(self) -> dict[str, Any]:
        interval = {**self._interval(self.metric, 0.025)._asdict(), "level": 0.95}
        return {**super()._fields(), "ci": interval, "notes": self.notes()}

    @cached_property
    def _by_method(self) -> dict[Any, dict[str, float]]:
        return dict(self.table.to_dict())

    @property
    def _near_perfect(self) -> list[str]:
        """The metrics that show that the model memorises its rows. Calibration is perfect for an honest fit too."""
        return [name for name in self._memorised if self._measures[name].ideal is None]

    def _interval_side(self, name: str, method: str | None = None) -> str:
        """The side whose scores give a location-shifted interval its width."""
        if (method or self.method) == "holdout":
            return "holdout"
        pinned = self._measures[name].ideal is not None
        if name in self._near_perfect or (pinned and self._near_perfect):
            return "oob"
        pinned |= self.all_scores["resample", name].std() < 0.01 * self.all_scores["original", name].std()
        return "original" if pinned else "resample"

    def _shape(self, name: str, method: str) -> Shape | None:
        """The shape of a metric's interval, unless that is location-shifted."""
        if (known := self._shapes.get(name)) is None or np.isnan(self._by_method[name][method]):
            return None
        if method == "holdout":
            return known.test if known.test and np.isfinite(known.test.value) else None
        return known.own if self._measures[name].ideal is None else None

    def _interval(self, name: str, tail: float, method: str | None = None) -> Interval:
        method, estimates = method or self.method, self._by_method[name]
        if shape := self._shape(name, method):
            spanned = (".632+", "oob", *((".632", "optimism") if name in self._spanning_all else ()))
            centres = [shape.value] if method == "holdout" else [estimates[each] for each in spanned]
            finite = [centre for centre in centres if np.isfinite(centre)]
            ends = [*(between(shape, finite, tail) if finite else ()), estimates[method]]
            return self._measures[name].clip(min(ends), max(ends))
        side = self._interval_side(name, method)
        scores = self.all_scores[side, name].dropna()
        centre = estimates["apparent"] if side == "resample" else scores.mean()
        return self._measures[name].clip(*location_shifted(scores.to_numpy(), centre, estimates[method], tail))

    def _small_sample_doubts(self, name: str, method: str) -> list[str]:
        if getattr(self._shape(name, method), "error", None) == 0:
            return [no_width(name, "held-out rows or groups")]
        return [] if method == "holdout" else few_units(self._groups)

    def _doubts(self) -> list[str]:
        doubts: list[str] = []
        complete = not (np.isnan(self.all_scores.to_numpy()).any() or np.isnan(list(self.estimates.values())).any())
        for name, measure in () if complete else self._measures.items():
            sides = _READS.get(self.method, [] if measure.losses else ["oob"])
            sides = list({*sides, *([] if self._shape(name, self.method) else [self._interval_side(name)])})
            undefined = int(self.all_scores[[(side, name) for side in sides]].isna().any(axis=1).sum())
            if undefined or np.isnan(self.estimates[name]):
                doubts.append(
                    Message(
                        f"{name} is undefined for {undefined:,} of {len(self.scores):,} resamples, which are left out"
                        f"{', and its estimate is NaN' if np.isnan(self.estimates[name]) else ''}. ",
                        _TOO_FEW_EVENTS if measure.task == "survival" else _TOO_FEW_ROWS,
                    )
                )
        if self._near_perfect and self.method in ("optimism", ".632"):
            doubts.append(
                Message(
                    f"The apparent {self._near_perfect[0]} is near perfect, so the model memorises its rows and the "
                    f"{self.method} estimate is too optimistic. Use ",
                    mention("method", ".632+"),
                    ", or cross-validation.",
                )
            )
        return doubts


def corrected_curves(fit: ApparentScores, partial: Partial) -> Curves | None:
    """The corrected curves. Draws from a checkpoint of release 0.1.0 have no totals for those."""
    sample, event, totals = fit.sample, fit.validate.event, partial.get("calibration")
    if event is None or totals is None:
        return None
    positive, weights = event.outcomes(sample.target, sample.weights)
    rows = positive, event.probabilities(fit.on_own_rows.responses[event.response]), weights
    bins = corrected_calibration(*rows, np.arange(sample.n_rows) if sample.groups is None else sample.groups, totals)
    return Curves(event, bins, (*rows, totals))
