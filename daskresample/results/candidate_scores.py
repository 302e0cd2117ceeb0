"""How each candidate did on the same folds."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.errors import Message, mention, warn
from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.inference.choice import as_losses, choose
from daskresample.intervals.evidence import ScoredFolds
from daskresample.intervals.spread import clustered
from daskresample.intervals.standard_errors import wald
from daskresample.intervals.summed_evidence import evidence_of
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure
from daskresample.schemes.splits import Splits


class CandidateScores:
    """The candidates' scores in one cross-validation.

    A fold on which every candidate failed is left out. A candidate that failed on any other fold, or whose
    main score is not a finite number, is marked: its scores are NaN and it cannot win.

    Args:
        folds: The folds on which each candidate succeeded.
        held_out: Gives the predictions of the candidate at a position.

    Attributes:
        held: The held-out predictions of each candidate that is not marked, by position.
        marks: Why each of the others is marked, by position.
        values: The estimates, a row per candidate and a column per measure.
        aggregates: How each measure's estimates were made, which is the same for all candidates.
    """

    folds_run: Array | None = None  # A race counts them.

    def __init__(
        self,
        names: Sequence[Any],
        measures: Sequence[Sequence[Measure]],
        folds: Sequence[Array],
        held_out: Callable[[int], HeldOut],
        splits: Splits,
    ) -> None:
        self.names, self.measures, self.splits = list(names), list(measures), splits
        self.main = measures[0][0]
        self.folds = np.unique(np.concatenate(folds))
        self.held: dict[int, HeldOut] = {}
        self.marks: dict[int, str] = {}
        for at, done in enumerate(map(len, folds)):
            if done and done == len(self.folds):
                self.held[at] = held_out(at)
            else:
                self.marks[at] = f"failed on {splits.n_draws - done:,} of {splits.n_draws:,} folds"
        self.values = np.full((len(names), len(measures[0])), np.nan)
        self.aggregates = [self._score(column) for column in range(len(measures[0]))]

    @property
    def index(self) -> pd.Index:
        return pd.Index(self.names, name="candidate", tupleize_cols=False)

    def evidence(self, at: int, column: int = 0) -> ScoredFolds:
        """A candidate's predictions, as one of the measures sees them."""
        return evidence_of(self.held[at], self.measures[at][column], self.splits, self.aggregates[column])

    def require(self, least: int, where: str = "") -> None:
        """Raise unless this many candidates have a score."""
        if len(self.held) < least:
            raise ValueError(
                f"At least {least} of the models must have a finite score on the same folds{where}. Got "
                f"{len(self.held)}: {self.describe_marks()}. Fix the models or the metric."
            )

    def describe_marks(self) -> str:
        """The first few marked candidates, with the reasons."""
        listed = [f"{self.names[at]!r} {why}" for at, why in sorted(self.marks.items())]
        return "; ".join(listed[:5]) + (f"; and {len(listed) - 5:,} more" if len(listed) > 5 else "")

    def warn_of_marks(self) -> None:
        if self.marks:
            warn(f"{len(self.marks):,} of {len(self.names):,} models have no score: {self.describe_marks()}.")

    def winner(self, rule: str) -> int:
        """The position of the candidate that the rule picks."""
        losses = as_losses(self.values[:, 0], self.main.best)
        allowances = np.zeros(len(losses))
        if rule == "one_se":
            best = int(choose(losses, allowances))
            allowances[best] = self.standard_error(best)
            if not np.isfinite(allowances[best]):
                lack = f" needs a standard error of {self.main.name}. Got none from {self.splits.label}. "
                remedy = Message("Use several folds, or ", mention("rule", "best"), ".")
                raise ValueError(Message(mention("rule", rule), lack, remedy))
        return int(choose(losses, allowances))

    def standard_error(self, at: int) -> float:
        """The usual standard error of a candidate's main score, which ignores the overlap of training sets.

        Repeats bring no new rows, so they do not shrink it.
        """
        if at not in self.held:
            return np.nan
        evidence = self.evidence(at)
        held = evidence.held
        if evidence.aggregate == "folds" and len(held.folds) > 1 and not held.paired:
            spread = clustered(evidence.fold_scores() * evidence.fold_weights, evidence.fold_weights)
            return float(spread.se * np.sqrt(max(1, len(held.rows) / self.splits.n_rows)))
        if self.main.response == "model" and not held.paired:
            return np.nan
        spread = wald(evidence)
        return spread.se if spread.df else np.nan

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The main score, a row per fold and a column per candidate."""
        return self._fold_table()

    def shown(self) -> Array:
        """The estimates for the table, shaped like ``values``."""
        return self.values

    def to_correct(self) -> CandidateScores:
        """The scores on which the bias correction repeats the choosing."""
        return self

    def _fold_table(self) -> pd.DataFrame:
        table = np.full((len(self.folds), len(self.names)), np.nan)
        for at, held in self.held.items():
            of_folds = held.fold_scores if self.aggregates[0] == "folds" else held.scores_where_large_enough
            table[:, at] = of_folds(self.measures[at][0])
        return pd.DataFrame(table, pd.Index(self.folds, name="fold"), self.index)

    def _score(self, column: int) -> str:
        """Fill a column of the estimates. If one candidate must be pooled, all are."""
        with warnings.catch_warnings():
            if not column:
                warnings.filterwarnings("ignore", ".* NaN")  # The mark says so instead.
            found = {at: held.estimate(self.measures[at][column], strict=True) for at, held in self.held.items()}
            pooled = any(how == "pooled" and np.isfinite(value) for value, how in found.values())
            for at, (value, how) in found.items():
                if pooled and how == "folds":
                    value = self.held[at].estimate(self.measures[at][column], "pooled", strict=True)[0]
                if column or np.isfinite(value):
                    self.values[at, column] = value
                else:
                    self.marks[at] = f"scored {value}"
                    del self.held[at]
        return "pooled" if pooled else "folds"


def read_partials(
    candidates: Sequence[FitPredict], partials: Sequence[Partial], sample: Sample, splits: Splits
) -> tuple[list[Array], Callable[[int], HeldOut], Splits]:
    """The last arguments of ``CandidateScores``, for data in memory."""
    folds = [partial.get("folds", np.zeros(0, dtype=np.intp)) for partial in partials]
    return folds, lambda at: candidates[at].held_out(partials[at], sample, paired=splits.paired), splits
