"""The result of cross-validation."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_choice, check_share
from daskresample.core.errors import Message, mention
from daskresample.core.interval import Interval
from daskresample.core.rows import Array, as_rows, check_aligned, label_codes, matched_to
from daskresample.core.run import Run
from daskresample.core.sample import Sample, group_names
from daskresample.core.types import Metrics, OneMetric, Rows
from daskresample.intervals.doubts import warn_of
from daskresample.intervals.evidence import ScoredFolds, pick_measure
from daskresample.intervals.of_folds import ADJUSTED, CHECK_FOLDS, Described, adjusted_interval, published_interval
from daskresample.intervals.standard_errors import PUBLISHED
from daskresample.intervals.summed_evidence import evidence_of
from daskresample.metrics.describe import metric_notes
from daskresample.metrics.held_out import AGGREGATES, HeldOut, check_aggregate
from daskresample.metrics.labels import confusion
from daskresample.metrics.measure import RISK, Measure
from daskresample.metrics.one_class import at_threshold
from daskresample.metrics.resolve import resolve_metrics
from daskresample.metrics.table import METRICS
from daskresample.results.base import Result
from daskresample.results.phrases import names_by_kind
from daskresample.results.subject import Subject
from daskresample.results.threshold import ThresholdResult
from daskresample.schemes.splits import Splits

# Folds are called uneven from this ratio of the largest to the smallest.
_UNEVEN = 3


class RowLabels(NamedTuple):
    """The user's labels for the held-out rows and for their groups. ``None`` where they are simply numbered."""

    rows: pd.Index | None = None
    groups: pd.Index | None = None

    @classmethod
    def of(cls, sample: Sample, groups: Any) -> RowLabels:
        tested = sample.held_out
        rows = tested.X.index if isinstance(tested.X, pd.DataFrame | pd.Series) else None
        return cls(rows, None if tested.groups is None else group_names(groups, tested.groups))


_NUMBERED = RowLabels()


class CrossValidationResult(Result):
    """How well a model predicts rows that it was not fitted on.

    Attributes:
        estimate: The main metric's estimate.
        estimates: Every metric's estimate, by name.
        metric: The main metric's name.
        aggregate: How the main estimate was made: the mean of the ``"folds"``, or ``"pooled"``.
        aggregates: The same for every metric, by name.
        classes: A classifier's classes, in the order of the columns of ``probabilities``.
        extracted: What ``extract`` returned for each fold, or ``None``.
        train_scores: With ``train_scores=True``, each fold's scores on its own training rows.
    """

    _exported = ("estimate", "metric", "estimates", "aggregates")

    def __init__(
        self,
        held: HeldOut,
        measures: Sequence[Measure],
        splits: Splits,
        aggregate: str,
        run: Run,
        train_scores: Array | None = None,
        extracted: Array | None = None,
        labels: RowLabels = _NUMBERED,
        subject: Subject | None = None,
        k_fold: Mapping[str, float] | None = None,
    ) -> None:
        self._k_fold = k_fold or {}
        self._subject, (self._index, self._group_names) = subject, labels
        self._held, self._measures, self._splits, self.run = held, tuple(measures), splits, run
        both = {measure.name: held.estimate(measure, aggregate, strict=True) for measure in measures}
        self.estimates = {name: value for name, (value, _) in both.items()}
        self.aggregates = {name: how for name, (_, how) in both.items()}
        self.metric = measures[0].name
        self.estimate, self.aggregate = both[self.metric]
        self.classes = held.classes
        self.extracted = None if extracted is None else list(extracted)
        self.train_scores = None if train_scores is None else self._by_fold(train_scores)

    @property
    def title(self) -> str:
        return self._splits.label[0].upper() + self._splits.label[1:]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row per fold and a column per metric, with ``train_`` columns if they were asked for.

        A metric is NaN on a fold where it is undefined, and, if it was pooled, on a fold that is too small for it.
        """
        held = self._held
        columns = [
            held.scores_where_large_enough(measure)
            if self.aggregates[measure.name] == "pooled"
            else held.fold_scores(measure)
            for measure in self._measures
        ]
        scores = self._by_fold(np.column_stack(columns))
        return scores if self.train_scores is None else scores.join(self.train_scores.add_prefix("train_"))

    @property
    def predictions(self) -> Array:
        """Each row's held-out prediction, in row order. A failed fold's rows are NaN, or ``None`` for labels."""
        return self._in_row_order("label")

    @property
    def probabilities(self) -> Array:
        """Each row's held-out probabilities, in row order, a column per class."""
        return self._in_row_order("probability")

    def to_frame(self) -> pd.DataFrame:
        """Every held-out prediction, a row each.

        Besides ``y``, ``prediction`` and any probabilities, it has the ``row`` position, the ``fold``, the ``index``
        label (a pandas ``X``'s own, else the position), the ``repeat`` and, with groups, the ``group``. A time-ordered
        design adds ``horizon``: how many rows, or periods, after the training set the prediction lies.

        Returns:
            A pandas frame, or a lazy Dask frame if the data were Dask collections.

        Raises:
            ValueError: If the data were Dask collections, and the result was pickled or came from ``lazy=True``.
        """
        held = self._held
        table: dict[str, Any] = {"row": held.rows, "fold": np.repeat(held.folds, held.sizes)}
        truth = None if held.target is None else held.target[held.rows]
        for name, values in (("y", truth), ("prediction", held.responses.get("label"))):
            if values is not None and values.dtype.names:
                table |= {f"{name}_{field}": values[field] for field in values.dtype.names}
            elif values is not None and values.ndim == 1:
                table[name] = values
            elif values is not None:
                table |= {f"{name}_{at}": column for at, column in enumerate(values.reshape(len(values), -1).T)}
        if held.classes is not None and "probability" in held.responses:
            columns = zip(held.classes, held.responses["probability"].T, strict=True)
            table |= {f"probability_{label}": column for label, column in columns}
        table |= {name: values for name, values in held.responses.items() if name.startswith(RISK)}
        table["index"] = held.rows if self._index is None else self._index.to_flat_index()[held.rows]
        table["repeat"] = np.repeat(self._splits.repeats_of(held.folds), held.sizes)
        if held.groups is not None:
            table["group"] = self._names_of(held.groups[held.rows])
        if self._splits.time_ordered:
            table["horizon"] = self._splits.horizons(held.folds, held.sizes, held.rows)
        return pd.DataFrame(table)

    def rescore(self, metric: Metrics, *, aggregate: str = "auto") -> CrossValidationResult:
        """Score the same held-out predictions by other metrics, with no fit.

        Args:
            metric: One or several, as for ``cross_validate``.
            aggregate: As for ``cross_validate``.

        Returns:
            The result that cross-validation with those metrics gives.

        Raises:
            ValueError: If a metric needs the fitted models, or predictions that were not kept.
        """
        held, splits = self._kept, self._splits
        measures = resolve_metrics(metric, held.setting())
        for measure in measures:
            check_aggregate(
                measure, check_choice("aggregate", aggregate, AGGREGATES), splits.test_sizes, splits.time_ordered
            )
        same = {each.name for each in measures for old in self._measures if each.source is old.source}
        k_fold = {name: value for name, value in self._k_fold.items() if name in same}
        labels = RowLabels(self._index, self._group_names)
        return CrossValidationResult(
            held, measures, splits, aggregate, self.run, None, None, labels, self._subject, k_fold
        )

    def choose_threshold(self, metric: OneMetric) -> ThresholdResult:
        """Find the probability from which to predict the positive class, with no fit.

        The estimate is corrected for the choosing as in ``select``: resamples of the held-out predictions choose
        again, and are scored on the rows that they left out.

        Args:
            metric: One metric of labels: a name such as ``"f1"``, or a function ``(y_true, y_pred)`` such as a cost.
                A function gets 1 for the positive class and 0 for the others. ``Metric`` can name that class.

        Returns:
            The best threshold, the score to expect of it, and the score at every threshold.

        Raises:
            ValueError: If there are no held-out probabilities, or the metric is not one of labels.
        """
        return ThresholdResult(self, metric)

    def by(self, labels: Rows) -> pd.DataFrame:
        """The scores of the held-out predictions for each label of the rows, such as a shop, a sex or a month.

        Args:
            labels: A label for each row of ``X``, or of the fixed test set. Several columns make one label. A pandas
                object is matched by its index, and may hold more rows.

        Returns:
            A row per label, with a column per metric and the number of its held-out ``rows``.

        Raises:
            ValueError: If a row has no label, or the data were Dask collections.
        """
        held, labels, index = self._kept, as_rows("labels", labels), self._index
        rows = np.empty(self._n_rows, bool) if index is None else pd.Series(False, index)
        labels = labels if index is None else matched_to(index, labels)
        check_aligned(X=rows, labels=labels)
        codes = label_codes("labels", labels)
        assert codes is not None
        table = self._by(codes[held.rows], np.bincount(codes[np.unique(held.rows)]))
        table.index = group_names(labels, codes)[table.index].rename(getattr(labels, "name", None) or "label")
        with suppress(TypeError):
            return table.sort_index()
        return table

    def by_group(self) -> pd.DataFrame:
        """Each group's score on its own held-out predictions.

        A score is NaN where it is undefined, as AUC is in a group of one class. A metric that scores the model
        itself has a value only for a group that was a fold on its own.

        Returns:
            A row per group, with a column per metric and its number of ``rows``.

        Raises:
            ValueError: If there were no groups, or the data were Dask collections.
        """
        if (groups := self._kept.groups) is None:
            raise ValueError("There are no groups to score. Pass groups=, or give any labels of the rows to by().")
        table = self._by(groups[self._held.rows], np.bincount(groups))
        table.index = self._names_of(table.index.to_numpy())
        return table.sort_index() if self._splits.time_ordered else table

    def by_horizon(self) -> pd.DataFrame:
        """The scores of a time-ordered design's predictions, by how many periods ahead they lie.

        Returns:
            A row per horizon, with a column per metric and its number of ``rows``.

        Raises:
            ValueError: If the design was not time-ordered.
        """
        if not self._splits.time_ordered:
            raise ValueError(
                f"Horizons need a time-ordered design. Got {self._splits.label}. Use cv=RollingOrigin(..., horizon=3)."
            )
        horizons = self._splits.horizons(self._held.folds, self._held.sizes, self._held.rows)
        return self._by(horizons, np.bincount(horizons)).rename_axis("horizon")

    def confusion(self) -> pd.DataFrame:
        """The confusion matrix of the held-out predictions.

        It follows the first ``threshold`` among the metrics, if they have one.

        Returns:
            Their count, or their weight, by true class (rows) and predicted class (columns).

        Raises:
            ValueError: If the model is no classifier of one column.
        """
        if self.classes is None or "label" not in self._held.responses:
            raise ValueError("A confusion matrix needs a classifier of one column. For other models, see to_frame().")
        rows = self._held.scored(METRICS["accuracy"])
        if cut := self._thresholded:
            probabilities, column = self._held.responses["probability"], self.classes.tolist().index(cut.positive)
            rows = rows._replace(prediction=self.classes[at_threshold(probabilities, column, cut.threshold)])
        counts = confusion(rows)
        return pd.DataFrame(counts, pd.Index(self.classes, name="true"), pd.Index(self.classes, name="predicted"))

    def ci(self, level: float = 0.95, method: str = "auto", *, metric: str | None = None) -> Interval[float]:
        """An approximate interval for the model's score on new data.

        Args:
            level: The confidence level.
            method: ``"auto"``, or ``"adjusted"``, is Wilson's interval for a rate and a skewness-corrected t for any
                other score. It allows for few or unequal groups, overlapping training sets, and autocorrelation in a
                time-ordered design. It fits nothing.
                ``"corrected_t"`` (Nadeau and Bengio 2003) is a symmetric interval from the folds' scores, and
                ``"wald"`` (Bayle et al. 2020) one from the rows' or groups' losses.
            metric: The name of one of the result's metrics; by default the main one.

        Returns:
            The interval's ``low`` and ``high`` ends.

        Raises:
            ValueError: If too little was held out, or the method does not suit the design or the metric.

        Examples:
            No errors in 40 rows do not show that there will be none.

            >>> import daskresample as dr
            >>> from sklearn.naive_bayes import GaussianNB
            >>> X, y = [[row + 100 * (row % 2)] for row in range(40)], [row % 2 for row in range(40)]
            >>> [round(end, 2) for end in dr.loocv(GaussianNB(), X, y).ci()]
            [0.0, 0.09]
        """
        check_choice("method", method, ("auto", ADJUSTED, *PUBLISHED))
        found = self._interval(pick_measure(self._measures, metric), check_share("level", level), method)
        warn_of(found.doubts)
        return found.interval

    def summary(self) -> pd.DataFrame:
        table = pd.DataFrame({"estimate": self.estimates, "aggregate": self.aggregates}).rename_axis("metric")
        if ends := {name: found.interval for name, found in self._defaults.items()}:
            table = table.join(pd.DataFrame.from_dict(ends, "index", columns=["low", "high"]))
            return table[["estimate", "low", "high", "aggregate"]]
        return table

    def notes(self) -> list[str]:
        notes = []
        if "approximate" in (self.run.shortcut or ""):
            notes.append("The predictions are approximate: out-of-bag members give them, like refits with other seeds.")
        for label, names in names_by_kind({name: found.label for name, found in self._defaults.items()}).items():
            which = "" if len(names) == len(self.estimates) else f" for {', '.join(names)}"
            notes.append(f"Approximate 95% interval{which}: {label}.")
        if self.metric in self._k_fold:
            value = self._k_fold[self.metric]
            notes.append(f"As a check, {CHECK_FOLDS} more fits put {self.metric} at {value:.3g} by k-fold.")
        notes += [*metric_notes(self._measures), *self._uneven_folds(), *self._subject_notes()]
        return [*notes, *dict.fromkeys(doubt for found in self._defaults.values() for doubt in found.doubts)]

    @property
    def _kept(self) -> HeldOut:
        """The predictions themselves, which a result of Dask collections lacks."""
        return self._held

    @property
    def _n_rows(self) -> int:
        return self._splits.n_rows if self._held.target is None else len(self._held.target)

    def _by(self, codes: Array, rows: Array) -> pd.DataFrame:
        """The scores for each code of the predictions, with its entry of ``rows``."""
        held = self._held.regrouped(codes)
        scores = {measure.name: held.fold_scores(measure) for measure in self._measures}
        return pd.DataFrame({**scores, "rows": rows[held.folds]}, held.folds)

    @property
    def _thresholded(self) -> Measure | None:
        return next((measure for measure in self._measures if measure.threshold is not None), None)

    def _names_of(self, codes: Array) -> pd.Index:
        return pd.Index(codes, name="group") if self._group_names is None else self._group_names[codes]

    def _uneven_folds(self) -> list[str]:
        """A note where a plain mean of the folds gives the rows of a small one far more say."""
        held = self._held
        averaged = [each for each in self._measures if self.aggregates[each.name] == "folds"]
        if not averaged or held.weights is not None or held.sizes.max() < _UNEVEN * held.sizes.min():
            return []
        note = (
            f"The folds are uneven, from {held.sizes.min():,} to {held.sizes.max():,} rows, and count equally in "
            f"{', '.join(each.name for each in averaged)}."
        )
        if any(each.response == "model" for each in self._measures):
            return [note]
        means = [f"{each.name} {each.score(held.scored(each)):.5g}" for each in averaged if each.losses is not None]
        outcome = f", which gives {', '.join(means)}." if means else "."
        return [Message(note, " With ", mention("aggregate", "pooled"), " every row does", outcome)]

    @cached_property
    def _defaults(self) -> dict[str, Described]:
        """The default interval of each metric that has one."""
        return {measure.name: found for measure in self._measures if (found := self._default(measure))}

    def _default(self, measure: Measure) -> Described | None:
        # A user's metric may refuse a subset of the rows, or warn of it. Printing does neither.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            return self._interval(measure, 0.95, "auto")
        return None

    def _evidence(self, measure: Measure) -> ScoredFolds:
        return evidence_of(self._held, measure, self._splits, self.aggregates[measure.name])

    def _interval(self, measure: Measure, level: float, method: str) -> Described:
        evidence, estimate = self._evidence(measure), self.estimates[measure.name]
        if method in PUBLISHED:
            return published_interval(evidence, estimate, level, method)
        return adjusted_interval(evidence, estimate, level, self._k_fold.get(measure.name, np.nan))

    def _fields(self) -> dict[str, Any]:
        intervals = {
            name: {**found.interval._asdict(), "level": 0.95, "method": ADJUSTED}
            for name, found in self._defaults.items()
        }
        scores = {name: column.to_numpy() for name, column in self.scores.items()}
        return {**super()._fields(), "ci": intervals.get(self.metric), "intervals": intervals, "scores": scores}

    def _by_fold(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, pd.Index(self._held.folds, name="fold"), list(self.estimates))

    def _in_row_order(self, response: str) -> Array:
        held = self._held
        if response not in held.responses:
            method, metric = ("predict", "'accuracy'") if response == "label" else ("predict_proba", "'log_loss'")
            raise ValueError(
                f"This needs a model with {method}, for one column. Got no such predictions. select and compare keep "
                f"only what their metrics read, so there add {metric} to the metrics."
            )
        values = held.responses[response]
        missed = [self._splits.test_rows(failure.draw) for failure in self.run.failures]
        n_rows = self._n_rows
        times = np.bincount(np.concatenate([held.rows, *missed]), minlength=n_rows)
        if (times != 1).any():
            raise ValueError(
                f"Predictions in row order need each row held out exactly once. Got from {times.min()} to "
                f"{times.max()} times with {self._splits.label}. Use to_frame(), which lists them all."
            )
        ordered = np.empty((n_rows, *values.shape[1:]), values.dtype)
        if missed:
            ordered = np.full(ordered.shape, np.nan if values.dtype.kind == "f" else None)
        ordered[held.rows] = values
        return ordered
