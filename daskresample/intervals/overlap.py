"""What overlapping training sets add to the variance of a cross-validated score, from its held-out predictions."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from daskresample.core.rows import Array
from daskresample.intervals.evidence import ScoredFolds
from daskresample.intervals.spread import clustered
from daskresample.intervals.stability import Stability, assumed_share, stability
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.labels import misses
from daskresample.metrics.regression import squared_errors

# Losses count as jumping if this share of the rows have the same one under another partition.
_UNMOVED = 0.1
_MOST_PESSIMISM = 1.55


def overlap_share(evidence: ScoredFolds, rounds: HeldOut | None = None) -> tuple[float, str]:
    """What overlapping training sets add to the variance, as a share of it, and the words that say so.

    It comes from pairs of scored rows, so it is less where not every row is held out, or only one class is scored.
    """
    held = evidence.held
    if not evidence.several_fits:
        return 0.0, ""
    tested = min(1.0, np.count_nonzero(np.bincount(held.rows)) / evidence.splits.n_rows)
    tested /= 2 if len(evidence.counted) == 1 else 1
    if not held.paired:
        if (own := stability_of(evidence)) is not None:
            return own.share * tested, ", allowing for overlapping training sets"
        if rounds is not None and (found := stability_of(with_rounds(evidence, rounds))) is not None:
            return found.share * tested, f", allowing for overlapping training sets by {len(rounds.folds)} more fits"
    share = assumed_share(_all_units(evidence)) * tested
    return share, f", with {share:.0%} added to the variance for overlapping training sets"


def share_of_difference(a: ScoredFolds, b: ScoredFolds, rounds: tuple[HeldOut, HeldOut], se: float) -> float | None:
    """The same share for the difference of two models' scores in one round, whose plain standard error is ``se``.

    What the models share cancels in the difference, and the overlap does not. ``None`` if the rounds do not show it.
    """
    if not se > 0:
        return 0.0
    first, second = with_rounds(a, rounds[0]), with_rounds(b, rounds[1])
    of_first, of_second = row_losses(first), row_losses(second)
    if of_first is None or of_second is None or not np.array_equal(first.held.rows, second.held.rows):
        return None
    if (found := stability_of(first, of_first - of_second)) is None:
        return None
    return found.share_of_difference + ((drift_of(a, rounds[0]) - drift_of(b, rounds[1])) / se) ** 2


def drift_of(evidence: ScoredFolds, rounds: HeldOut | None) -> float:
    """How far the mean loss moves from leave-one-out to the further rounds of k-fold.

    A model at the brink of two fits, as a shallow tree often is, tips against each row that is left out. That moves
    all the losses at once, which no spread among them shows.
    """
    if rounds is None or evidence.splits.kind != "loo" or evidence.losses is None:
        return 0.0
    losses, shares = replace(evidence, held=rounds).losses, evidence.shares()
    assert losses is not None
    weights = np.bincount(evidence.held.rows, shares, evidence.splits.n_rows)[rounds.rows]
    drift = float(losses @ weights / weights.sum() - evidence.losses @ shares / shares.sum())
    return drift if np.isfinite(drift) else 0.0


def pessimism(evidence: ScoredFolds, rounds: HeldOut | None = None) -> float:
    """By how many standard errors the score would improve if each fit had all the rows; 0 if that is not known.

    A smooth model's fit on all the rows is close to the mean of its fits on parts of them, so this is what averaging a
    row's predictions over the partitions gains. For a loss of probabilities that gain overshoots where it is large, so
    it levels off. Any other score is taken to move as far as the squared error; a classifier's half as far.
    """
    if evidence.splits.kind not in ("kfold", "holdout"):
        return 0.0
    held, classifying = evidence.held, evidence.held.classes is not None
    twice = evidence if rounds is None else with_rounds(evidence, rounds)
    rows, times = twice.held.rows, np.bincount(twice.held.rows)
    predicted, target = twice.held.responses.get("probability" if classifying else "label"), held.target
    if times.max() < 2 or predicted is None or target is None:
        return 0.0
    truth = target[rows, None] == held.classes if classifying and target.ndim == 1 else target[rows]
    if truth.shape != predicted.shape or predicted.dtype.kind != "f" or truth.dtype.kind not in "fiub":
        return 0.0
    columns, shares, times = predicted.reshape(len(rows), -1).T, twice.shares(), times[rows]
    if _jumps(rows, columns[0]):
        return 0.0
    averaged = np.column_stack([np.bincount(rows, column)[rows] / times for column in columns]).reshape(truth.shape)
    if own := evidence.measure.response == "probability" and twice.losses is not None:
        responses = {**twice.held.responses, "probability": averaged}
        before, after = np.array([twice.losses, replace(twice, held=replace(twice.held, responses=responses)).losses])
    else:
        before, after = (((each - truth) ** 2).reshape(len(rows), -1).sum(axis=1) for each in (predicted, averaged))
    with np.errstate(all="ignore"):
        se = clustered(np.bincount(twice.units(), shares * before), np.bincount(twice.units(), shares)).se
        gain = shares @ (before - after) / (shares @ (1 - 1 / times)) / se
    if not 0 < (gain := gain * min(held.sizes.mean() / twice.held.sizes.mean(), 1)) < np.inf:
        return 0.0
    return float(_MOST_PESSIMISM * np.tanh(gain / 1.2) if own else gain / (1 + classifying))


def with_rounds(evidence: ScoredFolds, rounds: HeldOut) -> ScoredFolds:
    """Two rounds of k-fold: the further ones, or the result's own and one more."""
    held = evidence.held
    if len(rounds.rows) <= evidence.splits.n_rows:
        shared = held.responses.keys() & rounds.responses.keys()
        responses = {name: np.concatenate([held.responses[name], rounds.responses[name]]) for name in shared}
        sizes, rows = np.concatenate([held.sizes, rounds.sizes]), np.concatenate([held.rows, rounds.rows])
        rounds = replace(rounds, folds=np.arange(len(sizes)), sizes=sizes, rows=rows, responses=responses)
    return replace(evidence, held=rounds, aggregate="pooled")


def row_losses(evidence: ScoredFolds) -> Array | None:
    """Each prediction's loss. For a metric that has none, squared errors or misclassifications stand in."""
    if evidence.losses is not None:
        return evidence.losses
    response = evidence.measure.response
    if response not in ("label", "probability", "decision") or evidence.held.target is None:
        return None
    rows = evidence.held.scored(evidence.measure)
    y, found = rows.y, rows.prediction
    if rows.classes is not None and response != "label":
        found = rows.classes[found.argmax(axis=1) if found.ndim > 1 else (found > 0).astype(np.intp)]
    if y.shape != found.shape or (rows.classes is None and not {y.dtype.kind, found.dtype.kind} <= set("fiu")):
        return None
    return squared_errors(rows) if rows.classes is None else misses(rows._replace(prediction=found))


def stability_of(evidence: ScoredFolds, losses: Array | None = None) -> Stability | None:
    """The stability of the predictions' losses, or of the given ones, if rows were held out more than once."""
    held = evidence.held
    if np.bincount(held.rows).max() < 2 or (losses := row_losses(evidence) if losses is None else losses) is None:
        return None
    units, weights, jumps = evidence.units(), evidence.shares(), _jumps(held.rows, losses)
    if held.groups is not None:
        n_folds = len(held.folds)
        found, cells = np.unique(units * n_folds + np.repeat(np.arange(n_folds), held.sizes), return_inverse=True)
        totals, weights, units = np.bincount(cells, weights * losses), np.bincount(cells, weights), found // n_folds
        losses = totals / np.where(weights > 0, weights, 1)
    left_out = (len(units) / len(held.folds) - 1) / max(_all_units(evidence) - 1, 1)
    measured = stability(units, losses, weights, left_out)
    return measured and measured._replace(jumps=jumps, of_classifier=held.classes is not None)


def _all_units(evidence: ScoredFolds) -> int:
    """The rows or groups of the data, held out or not."""
    groups = evidence.held.groups
    return evidence.splits.n_rows if groups is None else int(groups.max()) + 1


def _jumps(rows: Array, losses: Array) -> bool:
    one_each = np.zeros(rows.max() + 1)
    one_each[rows] = losses
    distinct = np.count_nonzero(np.bincount(rows))
    return bool(np.count_nonzero(losses == one_each[rows]) - distinct > _UNMOVED * (len(rows) - distinct))
