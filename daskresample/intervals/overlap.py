"""What the overlap of training sets, and the rows that each fit lacks, do to a cross-validated score.

Two held-out losses are correlated because each row trains the model that scores the other. Bayle, Bayle, Janson and
Mackey (2020) show that this is negligible for a stable model. The held-out predictions show how unstable a model is.
"""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array
from daskresample.intervals import constants
from daskresample.intervals.evidence import ScoredFolds
from daskresample.intervals.spread import clustered


def overlap_share(evidence: ScoredFolds) -> float:
    """What overlapping training sets add to the variance of independent losses, as a share of it.

    It comes from pairs of scored rows, so it is less where only some rows, or only one class, are scored.
    """
    if not evidence.several_fits:
        return 0.0
    share = constants.OVERLAP
    if (terms := _noise_and_errors(evidence)) is not None:
        noise, errors = terms @ evidence.shares()
        share = float(np.clip(abs(noise) / errors, share, constants.MOST_OVERLAP))
        if evidence.losses is not None and evidence.response == "probability":
            # A sample that flatters such a model also makes it overconfident. The variance can at most double.
            share = max(share, float(errors**2 / max((errors - noise) ** 2, errors**2 / 2)) - 1)
    if evidence.measure.ranks and not evidence.grouped and evidence.trials < constants.RARE_CLASS:
        share = constants.MOST_OVERLAP  # The few rows of a rare class decide both the fit and its ranking.
    tested = min(1.0, evidence.n_tested / evidence.splits.n_rows)
    return max(share, _lost_to_averaging(evidence)) * tested / (2 if len(evidence.counted) == 1 else 1)


def pessimism(evidence: ScoredFolds, estimate: float) -> float:
    """By how many standard errors the score would improve if each fit had all the rows.

    The noise in a fit's predictions falls as one over its rows. Any metric is taken to move as the squared error does,
    except the calibration slope, which measures that noise itself.
    """
    if evidence.several_fits and evidence.measure.kind == "calibration_slope":
        tested = evidence.fold_size / evidence.splits.n_rows
        return float(np.clip(1 - estimate, 0, 1) * (1 + constants.SLOPE_PESSIMISM * tested))
    if not evidence.several_fits or (terms := _noise_and_errors(evidence)) is None:
        return 0.0
    units, shares, (noise, errors) = evidence.units, evidence.shares(), terms
    if abs(noise @ shares) <= constants.OVERLAP * (errors @ shares):
        return 0.0
    error = clustered(np.bincount(units, shares * errors), np.bincount(units, shares)).se
    gain = abs(np.average(noise, weights=shares)) * _lacking(evidence)
    return float(np.clip(gain / error, 0, constants.MOST_PESSIMISM)) if error else 0.0


def unseen_pessimism(evidence: ScoredFolds) -> float:
    """The same as a guess, for a classifier whose noise cannot be seen since it has no probabilities."""
    unseen = evidence.several_fits and evidence.held.classes is not None and evidence.noise_and_errors is None
    return constants.MOST_PESSIMISM * _lacking(evidence) if unseen else 0.0


def _lacking(evidence: ScoredFolds) -> float:
    """The rows that a fit lacks over those that it has, up to 1."""
    return evidence.fold_size / max(evidence.splits.n_rows - evidence.fold_size, evidence.fold_size)


def _noise_and_errors(evidence: ScoredFolds) -> Array | None:
    """The evidence's terms of noise and of squared error, unless it has none or they show nothing."""
    if (terms := evidence.noise_and_errors) is None:
        return None
    noise, total = terms @ evidence.shares()
    return terms if total > 0 and np.isfinite(noise + total) else None


def _lost_to_averaging(evidence: ScoredFolds) -> float:
    """How much more the units' losses vary in one round than their means over several rounds do, as a share.

    Repeats bring no new rows, so the variance that they average away is put back.
    """
    held, losses = evidence.held, evidence.losses
    if losses is None or len(held.rows) == evidence.n_tested:
        return 0.0
    n_folds, shares = len(held.folds), evidence.shares()
    found, cells = np.unique(evidence.units * n_folds + np.repeat(np.arange(n_folds), held.sizes), return_inverse=True)
    units, deviations = found // n_folds, np.bincount(cells, shares * (losses - np.average(losses, weights=shares)))
    averaged = np.sum(np.bincount(units, deviations) ** 2)
    return float(min(np.bincount(units)[units] @ deviations**2 / averaged - 1, 1)) if averaged > 0 else 0.0
