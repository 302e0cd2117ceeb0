"""The result of validating a model by the bootstrap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_choice, check_share
from daskresample.core.errors import Mention, Message, mention, warn
from daskresample.core.interval import Interval
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.evaluators.validate import SIDES
from daskresample.inference.optimism import ESTIMATORS, ValidationScores, location_shifted, memorises
from daskresample.metrics.describe import metric_fields, metric_notes
from daskresample.metrics.measure import Measure
from daskresample.metrics.ranges import within_range
from daskresample.metrics.table import ideal_of
from daskresample.results.base import Result

# The sides of a refit whose scores each method's estimate rests on.
_READS = {"holdout": ["holdout"], "optimism": ["resample", "original"]}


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
    """

    def __init__(
        self,
        method: str,
        measures: Sequence[Measure],
        evidence: Sequence[ValidationScores],
        draws: Array,
        scores: Array,
        run: Run,
    ) -> None:
        names, sides = [measure.name for measure in measures], SIDES[: scores.shape[1]]
        self.method, self.metric, self.run = method, names[0], run
        self._measures = dict(zip(names, measures, strict=True))
        self._memorised = [name for name, seen in zip(names, evidence, strict=True) if memorises(seen)]
        rows = {name: [estimator(seen) for seen in evidence] for name, estimator in ESTIMATORS.items()}
        rows = {"apparent": [seen.apparent for seen in evidence], **rows}
        table = pd.DataFrame.from_dict(rows, orient="index", columns=names).rename_axis("method")
        self.table = table if "holdout" in sides else table.drop(index="holdout")
        self.estimates = {name: float(value) for name, value in self.table.loc[method].items()}
        self.estimate = self.estimates[self.metric]
        columns = pd.MultiIndex.from_product([sides, names], names=["side", "metric"])
        self.all_scores = pd.DataFrame(scores.reshape(len(draws), -1), pd.Index(draws, name="draw"), columns)
        self.scores = self.all_scores[_READS.get(method, ["oob"])[-1]].rename_axis(columns=None)
        for doubt in self._doubts():
            warn(doubt)

    @property
    def title(self) -> str:
        return f"Bootstrap validation ({self.method}): {len(self.scores):,} resamples"

    def ci(self, level: float = 0.95, metric: str | None = None) -> Interval:
        """An approximate interval: the percentile interval of the refits' apparent scores, moved to the estimate.

        That is the location-shifted interval of Noma and others (2021). A model that memorises its rows has
        apparent scores that hardly vary, so its out-of-bag scores are used, which errs on the wide side. A
        score that the fit itself pins, such as calibration, varies as the refits' scores on the original data do. For
        ``"holdout"`` it is the percentile interval of the test scores, and so leaves out the test set's own noise.

        Args:
            level: The coverage to aim at.
            metric: The metric's name. By default, the main one.
        """
        tail = (1 - check_share("level", level)) / 2
        interval = self._interval(check_choice("metric", metric or self.metric, self.estimates), tail)
        if (len(self.scores) + 1) * tail < 1:
            warn(
                f"{len(self.scores):,} resamples are too few for level={level:g}: an end rests on the most extreme "
                f"scores. Use at least {5 / tail:,.0f} resamples, or a lower level."
            )
        return interval

    def summary(self) -> pd.DataFrame:
        ends = pd.DataFrame([self._interval(name, 0.025) for name in self.estimates], list(self.estimates))
        table = {"estimate": self.table.loc[self.method], "low": ends["low"], "high": ends["high"]}
        return pd.DataFrame({**table, "apparent": self.table.loc["apparent"]}).rename_axis("metric")

    def notes(self) -> list[str]:
        kind = "percentile interval of the test scores" if self.method == "holdout" else "location-shifted interval"
        for side, words in (("oob", "out-of-bag scores"), ("original", "scores on the original data")):
            if names := [name for name in self.estimates if self._interval_side(name) == side]:
                kind += f", from the {words} for {', '.join(names)}"
        return [f"low, high: 95% {kind}.", *metric_notes(list(self._measures.values())), *self._doubts()]

    def _fields(self) -> dict[str, Any]:
        return {
            "estimate": self.estimate,
            "metric": self.metric,
            "method": self.method,
            "estimates": self.estimates,
            "ci": {**self._interval(self.metric, 0.025)._asdict(), "level": 0.95},
            "table": self.table,
            **metric_fields(list(self._measures.values())),
            "notes": self.notes(),
        }

    @property
    def _near_perfect(self) -> list[str]:
        """The metrics that show that the model memorises its rows. Calibration is perfect for an honest fit too."""
        return [name for name in self._memorised if ideal_of(self._measures[name]) is None]

    def _interval_side(self, name: str) -> str:
        """The side whose scores give a metric's interval its width."""
        if self.method == "holdout":
            return "holdout"
        pinned = ideal_of(self._measures[name]) is not None
        if name in self._near_perfect or (pinned and self._near_perfect):
            return "oob"
        pinned |= self.all_scores["resample", name].std() < 0.01 * self.all_scores["original", name].std()
        return "original" if pinned else "resample"

    def _interval(self, name: str, tail: float) -> Interval:
        side = self._interval_side(name)
        scores = self.all_scores[side, name].dropna()
        centre = self.table.loc["apparent", name] if side == "resample" else scores.mean()
        return within_range(
            self._measures[name], *location_shifted(scores.to_numpy(), centre, self.estimates[name], tail)
        )

    def _doubts(self) -> list[str]:
        doubts: list[str] = []
        for name, measure in self._measures.items():
            sides = _READS.get(self.method, [] if measure.losses else ["oob"])
            sides = list({*sides, self._interval_side(name)})
            undefined = int(self.all_scores[[(side, name) for side in sides]].isna().any(axis=1).sum())
            if undefined or np.isnan(self.estimates[name]):
                doubts.append(
                    Message(
                        f"{name} is undefined for {undefined:,} of {len(self.scores):,} resamples, which are left out"
                        f"{', and its estimate is NaN' * bool(np.isnan(self.estimates[name]))}. Too few rows or one "
                        "class only are the usual causes: pass ",
                        Mention("strata=y", "strata", "y"),
                        ", or use a metric that averages a loss, such as 'brier'.",
                    )
                )
        if self._near_perfect and self.method in ("optimism", ".632"):
            doubts.append(
                Message(
                    f"The apparent {self._near_perfect[0]} is near perfect, so the model memorises its rows and the "
                    f"{self.method} estimate flatters it. Use ",
                    mention("method", ".632+"),
                    ", or cross-validation.",
                )
            )
        return doubts
