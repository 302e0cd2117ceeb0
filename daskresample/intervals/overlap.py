"""What the overlap of training sets, and the rows that each fit lacks, do to a cross-validated score.

Two held-out losses are correlated because each row trains the model that scores the other. Bayle, Bayle, Janson and
Mackey (2020) show that this is negligible for a stable model. The held-out predictions show how unstable a model is.
"""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.cells import SummedHeldOut
from daskresample.intervals import constants
from daskresample.intervals.evidence import ScoredFolds
from daskresample.intervals.spread import clustered
from daskresample.metrics.at_time import known_at
from daskresample.metrics.measure import risk_at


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
    tested, n_rows = evidence.fold_size, evidence.splits.n_rows
    if evidence.several_fits and evidence.measure.kind == "calibration_slope":
        return float(np.clip(1 - estimate, 0, 1) * (1 + constants.SLOPE_PESSIMISM * tested / n_rows))
    if not evidence.several_fits or (terms := _noise_and_errors(evidence)) is None:
        return 0.0
    units, shares, (noise, errors) = evidence.units, evidence.shares(), terms
    if abs(noise @ shares) <= constants.OVERLAP * (errors @ shares):
        return 0.0
    error = clustered(np.bincount(units, shares * errors), np.bincount(units, shares)).se
    gain = abs(np.average(noise, weights=shares)) * tested / max(n_rows - tested, tested)
    return float(np.clip(gain / error, 0, constants.MOST_PESSIMISM)) if error else 0.0


def _noise_and_errors(evidence: ScoredFolds) -> Array | None:
    """Two terms for each prediction: its part in the noise of the predictions, and its squared error.

    The error of a prediction without noise is uncorrelated with that prediction. So their covariance estimates the
    noise, or if it is negative, what a penalty holds back. More rows lessen both. A classifier's predictions are its
    probabilities, and a survival model's its risks at the metric's time. ``None`` if there are no such numbers.
    """
    held, shares = evidence.held, evidence.shares()
    terms = held.noise_and_errors(shares) if isinstance(held, SummedHeldOut) else _terms_of_rows(evidence)
    if terms is None:
        return None
    noise, total = terms @ shares
    return terms if total > 0 and np.isfinite(noise + total) else None


def _terms_of_rows(evidence: ScoredFolds) -> Array | None:
    held, classes, time = evidence.held, evidence.held.classes, evidence.measure.time
    predicted = held.responses.get(risk_at(time) if time is not None else "label" if classes is None else "probability")
    if predicted is None or held.target is None:
        return None
    truth, known = held.target[held.rows], np.ones(1)
    if time is not None:
        truth, known = known_at(truth, time, evidence.shares())
    truth = truth[:, None] == classes if classes is not None and truth.ndim == 1 else truth
    if truth.shape != predicted.shape or not {truth.dtype.kind, predicted.dtype.kind} <= set("fiub"):
        return None
    predicted, truth = (each.reshape(len(each), -1).astype(float) for each in (predicted, truth))
    errors, centred = predicted - truth, predicted - np.average(predicted, axis=0, weights=evidence.shares())
    return np.array([np.einsum("ij,ij->i", centred, errors), np.einsum("ij,ij->i", errors, errors)]) * known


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
