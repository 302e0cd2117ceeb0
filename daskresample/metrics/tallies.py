"""Metrics from sums, which partitions can add up. Labels here are positions among the classes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.metrics.labels import positive_class
from daskresample.metrics.measure import Measure, Scored
from daskresample.metrics.one_class import OneClass, at_threshold, recoded, without_class

# No bin holds much more than this share of the rows, unless they are tied. Only pairs within a bin can be misranked.
BINS = 4_096
MAX_CLASSES = 200
_BINARY = np.array([0, 1])


class Tally:
    """The sums that decide a measure.

    Attributes:
        width: How many there are.
        quadratic: Whether they follow from the means and cross-products of targets and predictions.
    """

    width = 1
    quadratic = False

    def __init__(self, measure: Measure, classes: Array | None) -> None:
        self.measure, self.response = measure, measure.response
        self._classes, self._coded = classes, measure
        if isinstance(measure.score, OneClass):
            assert classes is not None
            code = classes.tolist().index(measure.positive)
            score = replace(measure.score, positive=code)
            losses = replace(measure.losses, positive=code) if isinstance(measure.losses, OneClass) else None
            self._classes, self._coded = _BINARY, replace(measure, score=score, losses=losses)
        self._plain = without_class(measure)

    def add(self, rows: Scored, cells: Array, n_cells: int) -> Array:
        """The weighted sums over the rows of each cell."""
        return self._add(recoded(self._coded, rows)[1], cells, n_cells)

    def _add(self, rows: Scored, cells: Array, n_cells: int) -> Array:
        raise NotImplementedError

    def score(self, means: Array) -> float:
        """The measure, from the sums over their weight."""
        raise NotImplementedError

    def suffices(self, means: Array) -> bool:
        """Whether these rows hold every class that the measure needs."""
        return True

    def holders(self, means: Array) -> list[Array]:
        """For each true class that the measure rests on, its share of each of these cells."""
        return []

    def labels(self, probabilities: Array) -> Array:
        """The classes predicted at the measure's threshold."""
        assert isinstance(self._coded.score, OneClass)
        return at_threshold(probabilities, self._coded.score.positive, self.measure.threshold)

    def summed(self, key: str) -> Measure:
        """The measure of cells, whose response under this key is their means."""
        responses: Any = (key,)
        losses = _first_column if isinstance(self, MeanLoss) else None
        return replace(
            self.measure, score=OfCells(self), losses=losses, sums=None, responses=responses, by_predicted=False
        )

    def _pairs(self, weights: Array | None = None) -> Scored:
        """A row for each pair of a true and a predicted class."""
        assert self._classes is not None
        classes = self._classes
        return Scored(np.repeat(classes, len(classes)), np.tile(classes, len(classes)), weights, classes)


@dataclass(frozen=True)
class OfCells:
    """Scores rows that each stand for a cell."""

    tally: Tally

    def means(self, rows: Scored) -> Array:
        weights = rows.weights_or_ones
        return np.asarray(weights @ rows.prediction / (weights.sum() or np.nan))

    def __call__(self, rows: Scored) -> float:
        return self.tally.score(means) if not np.isnan(means := self.means(rows)).any() else np.nan


def _first_column(rows: Scored) -> Array:
    return rows.prediction[:, 0]


class MeanLoss(Tally):
    """A mean of each row's loss."""

    def __init__(self, measure: Measure, classes: Array | None) -> None:
        super().__init__(measure, classes)
        assert self._plain.losses is not None
        self._losses, self.quadratic = self._plain.losses, measure.kind == "mse"
        self._table = self._losses(self._pairs()) if classes is not None and self._plain.response == "label" else None

    def _add(self, rows: Scored, cells: Array, n_cells: int) -> Array:
        if self.measure.divides_by_y and not rows.y.all():
            raise ValueError(f"{self.measure.name} divides by y. Got zeros in y. Use 'mae'.")
        losses = self._losses(rows) if self._table is None else self._table[_pair_numbers(rows)]
        return _by_cell(cells, losses, rows.weights, n_cells)[:, None]

    def score(self, means: Array) -> float:
        return float(means[0])


class SecondMoments(Tally):
    """RMSE and R²: each output's squared error, and its first two moments about ``centre``."""

    quadratic = True

    def __init__(self, measure: Measure, centre: Array) -> None:
        super().__init__(measure, None)
        self._centre, self.width = centre, 3 * len(centre)

    def _add(self, rows: Scored, cells: Array, n_cells: int) -> Array:
        y, prediction = (values.reshape(len(cells), -1).T for values in (rows.y, rows.prediction))
        terms = [*(y - prediction) ** 2, *(gaps := y - self._centre[:, None]), *gaps**2]
        return np.column_stack([_by_cell(cells, term, rows.weights, n_cells) for term in terms])

    def score(self, means: Array) -> float:
        """The measure of two rows with those moments."""
        errors, first, second = means.reshape(3, -1)
        variance = np.where(second - first**2 > 1e-14 * second, second - first**2, 0)
        y = np.array([[-1], [1]]) * np.sqrt(variance)
        return float(self._plain.score(Scored(y, y + np.sqrt(errors))))


class Confusion(Tally):
    """Any measure of predicted classes: the weight of each pair of a true and a predicted class."""

    def __init__(self, measure: Measure, classes: Array) -> None:
        super().__init__(measure, classes)
        self.width = len(self._pairs().y)
        if not measure.kind:
            self._check_of_shares()

    def _check_of_shares(self) -> None:
        """Refuse a function that scores some made-up rows otherwise than their shares, as a total does."""
        counts = 1 + np.arange(self.width) ** 2 % 7
        rows = self._pairs(np.ones(self.width)).take(np.repeat(np.arange(self.width), counts))
        if not np.isclose(self._plain.score(rows), self.score(counts / counts.sum()), equal_nan=True):
            raise ValueError(
                f"On Dask collections a metric of labels gets each pair of classes once, weighted by its share. Got "
                f"{self.measure.name}, which counts the rows or ignores their weights. Make it a weighted mean, as "
                "np.average(losses, weights=sample_weight) is."
            )

    def _add(self, rows: Scored, cells: Array, n_cells: int) -> Array:
        places = cells * self.width + _pair_numbers(rows)
        return np.bincount(places, rows.weights, n_cells * self.width).reshape(n_cells, -1)

    def score(self, means: Array) -> float:
        return float(self._plain.score(self._pairs(means).take(np.flatnonzero(means))))

    def suffices(self, means: Array) -> bool:
        table = means.reshape(round(self.width**0.5), -1)
        predicted = table.any(axis=0).all() or len(table) == 2 or not self.measure.by_predicted
        return bool(predicted and (table.any(axis=1).all() or not self.measure.per_class))

    def holders(self, means: Array) -> list[Array]:
        assert self._classes is not None
        shares = list(np.transpose(means.reshape(len(means), len(self._classes), -1).sum(axis=2)))
        if len(shares) == 2 and self.measure.kind in ("recall", "specificity"):
            return [shares[positive_class(self._classes) == (self.measure.kind == "recall")]]
        return shares


class Ranking(Tally):
    """AUC and its like: for each class against the rest, the weight of either side in each bin of the score."""

    def __init__(self, measure: Measure, classes: Array) -> None:
        super().__init__(measure, classes)
        self._edges: list[Array] = []

    def place_bins(self, sample: Scored, repeated: bool) -> None:
        """Put the edges between the quantiles of a sample's scores, so that ties stay together.

        A ``repeated`` design has many more cells, and so gets fewer bins.
        """
        bins = BINS // 4 if repeated else BINS
        for _, scores in self._against_rest(recoded(self._coded, sample)[1]):
            values = np.unique(np.quantile(scores, np.linspace(0, 1, bins), method="nearest"))
            edges = (values[1:] + values[:-1]) / 2
            if self.measure.sums == "ranking":
                edges = np.union1d(edges, _top_edges(scores, self.response == "probability", bins))
            self._edges.append(edges)
        self._bins = max(map(len, self._edges)) + 1
        self.width = 2 * self._bins * len(self._edges)

    def _add(self, rows: Scored, cells: Array, n_cells: int) -> Array:
        parts = []
        for edges, (code, scores) in zip(self._edges, self._against_rest(rows), strict=True):
            places = (cells * 2 + (rows.y == code)) * self._bins + np.searchsorted(edges, scores)
            parts.append(np.bincount(places, rows.weights, n_cells * 2 * self._bins).reshape(n_cells, -1))
        return np.hstack(parts)

    def score(self, means: Array) -> float:
        """The measure of a row per side and bin."""
        y, ranks = np.repeat(_BINARY, self._bins), np.tile(np.arange(self._bins) / self._bins, 2)
        rows = Scored(y, np.column_stack([1 - ranks, ranks]), None, _BINARY)
        sides = means.reshape(len(self._edges), -1)
        return float(np.mean([self._plain.score(rows._replace(weights=w).take(np.flatnonzero(w))) for w in sides]))

    def suffices(self, means: Array) -> bool:
        return bool(means.reshape(-1, self._bins).any(axis=1).all())

    def holders(self, means: Array) -> list[Array]:
        return list(np.transpose(means.reshape(len(means), -1, self._bins).sum(axis=2)))

    def _against_rest(self, rows: Scored) -> list[tuple[int, Array]]:
        """The rows hold positions, so the labels that say which class is positive are this tally's own."""
        assert self._classes is not None
        return rows.against_rest(positive_class(self._classes) if self.measure.of_positives else 1)


def _top_edges(scores: Array, probabilities: bool, bins: int) -> Array:
    """Even steps through a sample's top 2% of scores or log odds, and as far again beyond.

    Where positives are rare, precision is decided among the very highest scores, which a sample hardly holds.
    """
    from scipy.special import expit, logit

    start, top = np.quantile(logit(np.clip(scores, 1e-300, 1 - 1e-16)) if probabilities else scores, [0.98, 1])
    edges = start + (top - start) * np.linspace(0.001, 2, bins)
    return np.asarray(expit(edges) if probabilities else edges)


def tally_for(measure: Measure, classes: Array | None, centre: Array) -> Tally:
    """The sums for a resolved measure. ``centre`` lies near the mean of each output of a regressor."""
    kind = check_summable(measure, classes is not None)
    if kind is SecondMoments:
        return SecondMoments(measure, centre)
    return kind(measure, classes)


def check_summable(measure: Measure, classifying: bool) -> type[Tally]:
    """The kind of sums that decide a measure, or an error that says which measures have some."""
    plain = without_class(measure)
    if measure.sums in _TALLIES:
        return _TALLIES[measure.sums]
    if classifying and plain.response == "label" and plain.weighted:
        return Confusion
    known = "'log_loss', 'brier', 'auc', or any metric of labels that takes weights" if classifying else ""
    raise ValueError(
        f"On Dask collections a metric must be made of sums: {known or _REGRESSION}. Got {measure.name}. Pick one "
        "of those, and compute others from the result's to_frame()."
    )


_TALLIES: dict[str | None, type[Tally]] = {
    "losses": MeanLoss,
    "moments": SecondMoments,
    "pairs": Ranking,
    "ranking": Ranking,
}
_REGRESSION = "'mse', 'rmse', 'mae', 'mape' or 'r2'"


def _by_cell(cells: Array, values: Array, weights: Array | None, n_cells: int) -> Array:
    return np.bincount(cells, values if weights is None else values * weights, n_cells)


def _pair_numbers(rows: Scored) -> Array:
    assert rows.classes is not None
    return np.asarray(rows.y * len(rows.classes) + rows.prediction)
