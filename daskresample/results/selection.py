"""The result of choosing among candidates."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_choice, check_share
from daskresample.core.errors import Mention, Message, mention, warn
from daskresample.core.interval import Interval
from daskresample.core.plan import Plan
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.core.types import Fitted
from daskresample.engine.settings import Engine
from daskresample.evaluators.statsmodels.estimators import StatsmodelsRegressor
from daskresample.inference.bias_correction import RESAMPLES
from daskresample.intervals.doubts import few_units, no_width, warn_of
from daskresample.intervals.evidence import pick_measure
from daskresample.intervals.of_folds import adjusted_interval, is_rate
from daskresample.metrics.describe import metric_notes
from daskresample.metrics.direction import refuse_total
from daskresample.metrics.measure import Measure
from daskresample.results.base import PRINTED_ROWS, Result
from daskresample.results.bias_correction import out_of_bag_scores
from daskresample.results.candidate_results import CandidateResults
from daskresample.results.candidate_scores import CandidateScores
from daskresample.results.cross_validation import CrossValidationResult
from daskresample.results.numbers import format_number
from daskresample.results.subject import Subject

_BEST = 15
_RULES = {"best": "the best score", "one_se": "the first within one standard error of the best"}
_METHODS = {"bbc": "bootstrap bias correction", "nested": "nested cross-validation", "test": "the test set"}
_FEW_UNITS = 50
_IN_TIME = Message(
    "There is no corrected estimate, as the errors of time-ordered folds are not independent. For one, pass ",
    Mention("test=(X, y) with later rows, or outer=RollingOrigin(...)", "outer"),
    ".",
)


class Assessment(NamedTuple):
    """How the choosing was judged on rows that it never saw, if it was."""

    method: str = "bbc"
    result: CrossValidationResult | None = None
    choices: pd.Series | None = None


class SelectionResult(Result):
    """The winner among some candidates, and how well it can be expected to do.

    Attributes:
        best: The winner's name.
        naive: The winner's own cross-validated score, which the choosing makes too good.
        method: Where ``estimate`` comes from: ``"test"``, ``"nested"`` or ``"bbc"``. Time-ordered folds without
            ``test`` or ``outer`` have ``"none"``, and no estimate.
        rule: ``"best"`` or ``"one_se"``.
        metric: The main metric's name.
        assessment: For ``"test"`` and ``"nested"``, the ``CrossValidationResult`` behind ``estimate``.
        choices: For ``"nested"``, the winner inside each outer fold.
    """

    # Where the bias correction runs. It is not stored, as a client cannot be pickled.
    _engine: Engine | None = None
    _with_kernels: Callable[[Plan], Plan] | None = None
    _not_stored = ("_engine", "_with_kernels")
    _labels: tuple[Any, ...] = ()
    _exported = ("metric", "method", "rule", "best", "best_params", "naive", "choices")

    def __init__(
        self,
        candidate_scores: CandidateScores,
        rule: str,
        model: Any,
        training: Array,
        assessment: Assessment,
        run: Run,
        engine: Engine | None = None,
        with_kernels: Callable[[Plan], Plan] | None = None,
        settings: Sequence[Mapping[str, Any]] = (),
        subject: Subject | None = None,
        labels: Sequence[Any] = (),
    ) -> None:
        self._subject, self._labels = subject, tuple(labels)
        self._settings = settings
        self._engine, self._with_kernels = engine, with_kernels
        self._scores = candidate_scores
        self._training = training
        self.rule = rule
        self.model = model
        self.run = run
        self.method, self.assessment, self.choices = assessment
        if self.assessment is None and candidate_scores.splits.time_ordered:
            self.method = "none"
        winner = candidate_scores.winner(rule)
        self.best, self.naive = candidate_scores.names[winner], float(candidate_scores.values[winner, 0])
        self.metric = candidate_scores.main.name

    @property
    def title(self) -> str:
        count = len(self._scores.names)
        candidates = "1 candidate" if count == 1 else f"{count:,} candidates"
        return f"Choosing among {candidates} by {self.metric}, {self._scores.splits.label}"

    @property
    def model(self) -> Fitted:
        """The winner, refitted on all the rows. For a model of statsmodels, its results."""
        model = vars(self)["model"]
        return model.results() if isinstance(model, StatsmodelsRegressor) else model

    @model.setter
    def model(self, model: Fitted) -> None:
        vars(self)["model"] = model

    @property
    def best_params(self) -> dict[str, Any]:
        """The winner's value of each parameter that the candidates' names give, or in which they differ."""
        return dict(self._settings[self._scores.names.index(self.best)]) if self._settings else {}

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per candidate: its ``training`` and ``validation`` scores, and the latter's ``se``.

        Further metrics' validation scores follow. In a race, ``folds`` says how many each candidate ran. If some
        candidate has no score, ``problem`` says why. A column for each parameter comes last.
        """
        table = self._score_table.copy()
        for name, values in self._parameters.items():
            table[f"param_{name}" if name in table else name] = values
        return table

    @cached_property
    def _parameters(self) -> pd.DataFrame:
        table = pd.DataFrame(list(self._settings) or None, self._scores.index, dtype=object)
        return table.apply(lambda values: values if values.isna().any() else values.infer_objects())

    @cached_property
    def _score_table(self) -> pd.DataFrame:
        candidate_scores, values = self._scores, self._scores.shown()
        errors = [candidate_scores.standard_error(at) for at in range(len(candidate_scores.names))]
        columns = {"training": self._training, "validation": values[:, 0], "se": errors}
        table = pd.DataFrame(columns, candidate_scores.index)
        for column, measure in enumerate(candidate_scores.measures[0][1:], 1):
            table[f"validation_{measure.name}"] = values[:, column]
        if candidate_scores.folds_run is not None:
            table["folds"] = candidate_scores.folds_run
        if candidate_scores.marks:
            table["problem"] = [candidate_scores.marks.get(at, "") for at in range(len(table))]
        return table

    @property
    def scores(self) -> pd.DataFrame:
        """The main metric, a row per fold and a column per candidate. It is NaN where folds are too small for it."""
        return self._scores.scores

    @property
    def results(self) -> Mapping[Any, CrossValidationResult]:
        """Each candidate's own cross-validation, by name. It holds the kinds of prediction that the metrics read."""
        return CandidateResults(self._scores, self.run, self._labels, self._subject)

    @property
    def estimate(self) -> float:
        """The main score to expect of the winner on new data, corrected for the choosing.

        A bias correction runs on the call's engine when this is first read or the result is first printed.
        """
        return self.estimates[self.metric]

    @property
    def estimates(self) -> dict[str, float]:
        """The same for every metric, by name.

        A bias correction averages over the candidates that might have won. Calibration can differ widely among
        those, and is never what is chosen by, so its slope and intercept are the winner's own.
        """
        if self.assessment is not None:
            return self.assessment.estimates
        if self.method == "none":
            raise ValueError(_IN_TIME)
        own = self._scores.values[self._scores.winner(self.rule)]
        return {
            measure.name: float(self._replicates(measure.name).mean() if measure.ideal is None else value)
            for measure, value in zip(self._measures, own, strict=True)
        }

    def ci(self, level: float = 0.95, method: str = "auto", *, metric: str | None = None) -> Interval[float]:
        """An approximate interval around ``estimate``, for the winner's score on new data.

        Args:
            level: The confidence level.
            method: After bias correction, ``"percentile"`` spans the middle of the resamples' scores (Tsamardinos et
                al. 2018). ``"auto"`` is stretched to hold the estimate, and a rate, for which that is too wide, gets
                Wilson's interval. Otherwise, a method of ``assessment.ci``.
            metric: The name of one of the result's metrics; by default the main one.

        Returns:
            The interval's ``low`` and ``high`` ends.

        Raises:
            ValueError: If the level, metric or method is not one of those allowed, or too little was held out.
        """
        if self.assessment is not None:
            return self.assessment.ci(level, method, metric=metric)
        check_choice("method", method, ("auto", "percentile"))
        level, name = check_share("level", level), (measure := pick_measure(self._measures, metric)).name
        at = self._scores.winner(self.rule), [each.name for each in self._measures].index(name)
        evidence = self._scores.evidence(*at)
        if measure.ideal is None and (method == "percentile" or not is_rate(evidence)):
            interval = Interval(*np.quantile(self._replicates(name), [(1 - level) / 2, (1 + level) / 2]).tolist())
            doubts = [no_width(name, "resamples")] if interval.low == interval.high else []
            doubts += few_units(evidence.n_units, evidence.unit_name)
            if method == "auto":  # On very few rows a long tail can pull the mean of the scores outside.
                interval = Interval(min(interval.low, self.estimates[name]), max(interval.high, self.estimates[name]))
        else:
            interval, _, doubts = adjusted_interval(evidence, self.estimates[name], level)
        warn_of(doubts)
        return interval

    def summary(self) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore"):
            return self._score_table.copy()

    def notes(self) -> list[str]:
        estimate, interval, doubts = self._figures
        notes = [f"Chose {self.best}: {_RULES[self.rule]}. Its own {format_number(self.naive)} may be too good."]
        if estimate is not None:
            ends = f" (95% interval {' to '.join(map(format_number, interval))})" if interval else ""
            notes.append(
                f"Expect {self.metric} {format_number(estimate)}{ends} on new data, by {_METHODS[self.method]}."
            )
        if self.method == "bbc" and self._scores.evidence(min(self._scores.held)).n_units < _FEW_UNITS:
            notes.append("With so few rows or groups, the bias correction removes only part of that luck.")
        if (ran := self._scores.folds_run) is not None:
            notes.append(
                f"The race took {ran.sum():,} of {len(ran) * self._scores.splits.n_draws:,} fits, and no training "
                "scores. A dropped candidate's score is that of its few folds, so it cannot be set against the rest."
            )
        if self._scores.splits.nearly_whole and not np.isnan(self._training).all():
            notes.append("Training scores come from one fit on all the rows.")
        return [*notes, *metric_notes(self._measures), *self._subject_notes(), *doubts]

    def _best_first(self) -> Array:
        """The candidates' positions, by how far they got in a race and then by score."""
        table = self.summary()
        losses = table["validation"] * (1 if self._measures[0].best == "low" else -1)
        return np.lexsort([losses, *([-table["folds"]] if "folds" in table else [])])

    def _printed(self) -> list[pd.DataFrame]:
        """Of more candidates than fit, the best. Training scores are left out if none were taken."""
        table = self.summary()
        table = table.drop(columns="training") if table["training"].isna().all() else table
        if len(table) <= PRINTED_ROWS:
            return [table]
        return [table.iloc[self._best_first()[:_BEST]].rename_axis(f"the best {_BEST} of {len(table):,}")]

    @property
    def _measures(self) -> Sequence[Measure]:
        return self._scores.measures[0]

    @cached_property
    def _out_of_bag(self) -> dict[str, Array]:
        scores = out_of_bag_scores(
            self._scores.to_correct(), self.rule, self.run.seed, self._engine or Engine(), self._with_kernels
        )
        return {measure.name: column for measure, column in zip(self._scores.measures[0], scores.T, strict=True)}

    def _replicates(self, name: str) -> Array:
        if self.method == "none":
            raise ValueError(_IN_TIME)
        evidence = self._scores.evidence(min(self._scores.held), [each.name for each in self._measures].index(name))
        refuse_total(evidence.measure, evidence.held.target, evidence.held.classes, "The bias correction")
        if evidence.measure.ranks and evidence.aggregate == "folds" and evidence.held.too_small(evidence.measure):
            raise ValueError(
                Message(
                    f"The bias correction pools the folds, which puts {name} too low where some lack a class, as here. "
                    "Use so few folds that each holds every class, or pass ",
                    mention("outer", 5),
                    ".",
                )
            )
        scores = self._out_of_bag[name]
        defined = scores[~np.isnan(scores)]
        if not len(defined):
            raise ValueError(
                f"The bias correction needs {name} on the rows that resamples leave out. Got it undefined in all "
                f"{RESAMPLES:,}. Pass more data, or use outer= or test=."
            )
        if len(defined) < 0.9 * RESAMPLES:
            warn(
                f"{name} is undefined in {RESAMPLES - len(defined):,} of {RESAMPLES:,} resamples, which the bias "
                "correction leaves out. There are too few rows, groups or members of some class."
            )
        return defined

    @cached_property
    def _figures(self) -> tuple[float | None, Interval | None, list[str]]:
        """The estimate and its interval where they exist, with what would have been raised or warned of."""
        estimate, interval, errors = None, None, []
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                estimate = self.estimate
                interval = self.ci()
            except Exception as error:  # A user's metric may raise anything on a resample.
                errors.append(Message(error))
        return estimate, interval, list(dict.fromkeys([*(Message(each.message) for each in caught or ()), *errors]))

    def _fields(self) -> dict[str, Any]:
        estimate, interval, _ = self._figures
        return {
            "estimate": estimate,
            "ci": interval and {**interval._asdict(), "level": 0.95, "method": self.method},
            **super()._fields(),
            "table": self.summary(),
        }
