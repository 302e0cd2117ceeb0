"""Kernels for test-set metrics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.evaluators.fixed_scores import Scores
from daskresample.evaluators.replicate import Replicate
from daskresample.metrics import labels, regression
from daskresample.metrics.measure import Measure, Scored
from daskresample.metrics.one_class import recoded
from daskresample.metrics.reweighted import Ranking, ReweightedAUC
from daskresample.schemes.resamples import Resamples
from daskresample.shortcuts.kernels.evaluator import Fast
from daskresample.shortcuts.kernels.totals import Effort, Kernel, compiled, counts_kernel, totals_kernel

_Formula = Callable[..., Array]


class CompiledAUC(ReweightedAUC):
    """The same areas, by Numba."""

    def area(self, counts: Array, ranking: Ranking) -> Array:
        return compiled().areas(counts, *ranking)


def for_scores(bound_statistic: Scores, scheme: Resamples, plain: Replicate) -> tuple[str, Fast]:
    """The shortcut's name and evaluator."""
    effort, kernels = Effort.of(scheme, passes=3 * len(bound_statistic.pairs)), []
    for measure, rows in (recoded(*pair) for pair in bound_statistic.pairs):
        build = _mean_loss if measure.losses else _BUILDERS.get(measure.sums) if rows.y.ndim == 1 else None
        if build is None:
            raise Decline(f"{measure.name} has no kernel")
        kernels.append(build(measure, rows, scheme, effort.compiling))
    width = max(3 * len(rows.classes) if rows.classes is not None else 1 for _, rows in bound_statistic.pairs)
    return "scores from counts", Fast(plain, partial(_side_by_side, kernels), effort.seconds, width)


def _side_by_side(kernels: Sequence[Kernel], draws: range) -> Array:
    return np.column_stack([kernel(draws) for kernel in kernels])


def _of_means(function: _Formula, terms: list[Array], rows: Scored, scheme: Resamples, compiling: bool) -> Kernel:
    """The kernel of a function of the weighted means of some terms."""
    columns = np.column_stack([np.ones(len(rows.y)), *terms]) * rows.weights_or_ones[:, None]
    totals_of = totals_kernel(scheme, columns, compiling)

    def kernel(draws: range) -> Array:
        totals = totals_of(draws)
        return function(*totals.T[1:] / totals[:, 0])

    return kernel


def _mean_loss(measure: Measure, rows: Scored, scheme: Resamples, compiling: bool) -> Kernel:
    assert measure.losses is not None
    return _of_means(np.asarray, [measure.losses(rows)], rows, scheme, compiling)


def _of_moments(measure: Measure, rows: Scored, scheme: Resamples, compiling: bool) -> Kernel:
    formula, errors = measure.formula, regression.squared_errors(rows)
    if not np.isnan(formula(1.0, np.nan)):  # The variance has no part in it, so two sums are saved.
        return _of_means(lambda error: formula(error, np.nan), [errors], rows, scheme, compiling)

    def scores(error: Array, first: Array, second: Array) -> Array:
        return np.asarray(formula(error, np.where(second - first**2 > 1e-5 * second, second - first**2, np.nan)))

    y = rows.y.astype(float) - np.median(rows.y.astype(float))
    return _of_means(scores, [errors, y, y**2], rows, scheme, compiling)


def _of_class_totals(measure: Measure, rows: Scored, scheme: Resamples, compiling: bool) -> Kernel:
    """From each class's hits, misses and false alarms, so that a draw costs its rows plus its classes."""
    assert rows.classes is not None
    n, k, true, predicted = len(rows.y), len(rows.classes), rows.codes(rows.y), rows.codes(rows.prediction)
    wrong = np.flatnonzero(true != predicted)
    entries = np.append(np.arange(n), wrong), np.append(true + k * (true != predicted), predicted[wrong] + 2 * k)
    columns = sparse.csr_array((rows.weights_or_ones[entries[0]], entries), (n, 3 * k))
    totals_of = totals_kernel(scheme, columns.toarray() if 3 * k <= 16 else columns, compiling)
    formula, positive = measure.formula, labels.positive_class(rows.classes)

    def kernel(draws: range) -> Array:
        hits, misses, alarms = np.hsplit(totals_of(draws), 3)
        true = hits + misses
        scores = formula(labels.ClassTotals(hits, true, hits + alarms, positive))
        return np.where(np.count_nonzero(true, axis=1) > 1, scores, np.nan)

    return kernel


def _auc(measure: Measure, rows: Scored, scheme: Resamples, compiling: bool) -> Kernel:
    """The scores are sorted once. A draw's AUC is then one pass over its counts."""
    auc = (CompiledAUC if compiling else ReweightedAUC).of(rows, scheme.units.spread(None))
    return counts_kernel(auc, scheme, compiling, 1 << 18)


def _of_ranking(measure: Measure, rows: Scored, scheme: Resamples, compiling: bool) -> Kernel:
    """Likewise. A draw of one class is left to the plain evaluator."""
    of_row, ranked = scheme.units.spread(None), measure.formula(rows)
    others = rows.y != rows.y[0]

    def scores(table: Array) -> Array:
        weights = table.take(of_row, axis=1) * rows.weights_or_ones
        return np.where((weights @ others > 0) & (weights @ ~others > 0), ranked(weights), np.nan)

    return counts_kernel(scores, scheme, compiling, 1 << 16)


_BUILDERS: dict[str | None, Callable[..., Kernel]] = {
    "moments": _of_moments,
    "class totals": _of_class_totals,
    "pairs": _auc,
    "ranking": _of_ranking,
}
