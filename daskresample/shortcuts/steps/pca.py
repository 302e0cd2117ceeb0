"""``PCA``: each draw's own components, by subspace iteration from those of all the rows where that is quick."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.spectrum import Spectrum
from daskresample.shortcuts.moments import Centred, Moments
from daskresample.shortcuts.steps.step import Place, Step
from daskresample.shortcuts.table import Table

# Components whose variances differ by less than this share of the largest are mixed by rounding.
_LEAST_GAP = 1e-10
_ACCURACY = 1e-9
_MOST_VALUES = 1 << 21


class Components(Step):
    """Its table holds the scores on all the rows, and the input as extra columns, by which each draw's differ."""

    def __init__(self, pca: Any, place: Place) -> None:
        super().__init__(pca, place)
        self.wanted, self._whitens, self._solver = pca.n_components, pca.whiten, pca.svd_solver
        self._signs_matter = place.signs_matter
        if isinstance(self.wanted, str) or self.wanted == 0:
            raise Decline(f"no shortcut is known for PCA with n_components={self.wanted!r}")

    def under(self, features: Features) -> Iterator[Features]:
        source, sizes, count = features.table, features.draws.sizes, _count(self.wanted, features.table.width)
        tall = (source.width <= 1000) & (sizes >= 10 * source.width)
        exact = (self._solver != "auto") | tall
        exact |= (np.maximum(sizes, source.width) <= 500) | (count >= 0.8 * np.minimum(sizes, source.width))
        if not exact.all():
            raise Decline("PCA picks its randomised solver for data of this size; set svd_solver='full'")
        fraction = isinstance(self.wanted, float)
        if not fraction and count > min(source.width, sizes.min() - 1):
            raise Decline("n_components is more than the data allow")
        most = max([count, *(_count(pca.n_components, source.width) for pca in self.path or ())])
        most = min(most, source.width, source.n_rows - 1)
        if (Components, most) not in features.memo:
            features.memo[Components, most] = _decompose(features, most)
        variances, vectors, shift = features.memo[Components, most]
        # The covariance solver takes the means out of the cross-products, so it rounds at the size of their squares.
        uncentred = tall if self._solver == "auto" else self._solver == "covariance_eigh"
        means = features.at(Centred.of(source).centre + shift)
        least_gaps = _LEAST_GAP * (variances[:, 0] + uncentred * sizes * np.vecdot(means, means))
        counts, clear = np.full(len(sizes), count), np.ones(len(sizes), dtype=bool)
        if fraction:
            totals = Moments(features).squares().sum(axis=1, keepdims=True)
            excess = np.cumsum(variances, axis=1) / totals - self.wanted
            counts, clear = np.minimum((excess <= 0).sum(axis=1) + 1, most), np.abs(excess).min(axis=1) > 1e-9
        for count in np.unique(counts).tolist():
            gaps = -np.diff(variances[:, : count + 1], axis=1)
            kept = clear & (counts == count) & (gaps.min(axis=1) > least_gaps)
            if self._signs_matter and source.width > 1:
                largest = np.sort(np.abs(vectors[:, :count]), axis=2)[..., -2:]
                kept &= (largest[..., 1] - largest[..., 0]).min(axis=1) > 1e-7
            own = vectors[kept, :count]
            if self._whitens:
                own = own / np.sqrt(variances[kept, :count] / (sizes[kept, None] - 1))[..., None]
            yield self._scores(features.take(kept), own, shift[kept])

    def _scores(self, features: Features, vectors: Array, shift: Array) -> Features:
        source, count = features.table, vectors.shape[1]
        centred = Centred.of(source)
        spectrum = Spectrum.of(source, centred)
        if count > spectrum.rank:
            raise Decline("PCA keeps components that have no variance")
        usual = _signed(spectrum.vectors.T[:count])
        usual = usual / spectrum.values[:count, None] * np.sqrt(source.n_rows - 1) if self._whitens else usual
        table = self.table(source, count, partial(_table, centred, usual))
        lines = features.to_table(vectors)
        offset = -np.vecdot(lines, shift[:, None])
        lines = lines - np.pad(usual, ((0, 0), (0, lines.shape[2] - source.width)))
        return Features(table, features.draws, None, lines.transpose(0, 2, 1), offset)


def _count(wanted: Any, width: int) -> int:
    return int(wanted) if isinstance(wanted, numbers.Integral) else width


def _table(centred: Centred, vectors: Array) -> Table:
    scores = centred.values[:, : vectors.shape[1]] @ vectors.T
    return Table(np.hstack([scores, centred.values]), [f"pca{at}" for at in range(len(vectors))])


def _signed(vectors: Array) -> Array:
    """Each line with its largest entry positive, as scikit-learn has it."""
    return np.asarray(vectors * np.sign(np.take_along_axis(vectors, np.abs(vectors).argmax(axis=-1)[..., None], -1)))


def _decompose(features: Features, count: int) -> tuple[Array, Array, Array]:
    """Each draw's first eigenvalues and the next one, their eigenvectors, a line each, and its mean's shift."""
    moments, table = Moments(features), features.table
    spectrum, size = Spectrum.of(table, moments.centred), len(features.draws)
    values, vectors = np.full((size, count + 1), np.nan), np.zeros((size, count, table.width))
    width, steps = _schedule(spectrum.values**2, count, table)
    if steps:
        values, vectors = _iterate(moments, spectrum.vectors.T[:width], count, steps)
    left = np.flatnonzero(np.isnan(values[:, 0]))
    step = max(1, _MOST_VALUES // table.source.shape[1] ** 2) if table.width <= table.n_rows else 1
    for some in (left[at : at + step] for at in range(0, len(left), step)):
        values[some], vectors[some] = _directly(Moments(features.take(some)), count)
    return values, _signed(vectors), moments.shift


def _schedule(values: Array, count: int, table: Table) -> tuple[int, int]:
    """The cheapest width of subspace and number of steps; no steps where a full decomposition is cheaper."""
    size, widths = min(table.n_rows, table.width), np.arange(count + 1, len(values) // 2)
    if not widths.size or not values[count - 1] > 0:
        return 0, 0
    rates = np.clip(1.2 * values[widths] / values[count - 1], 1e-12, 1 - 1e-9)
    steps = np.ceil(np.log(10 * _ACCURACY) / np.log(rates))
    costs = steps * widths * table.width * (min(table.n_rows, 3 * table.width) + 30 * widths) + 300 * widths**3
    best = costs.argmin()
    return (int(widths[best]), int(steps[best])) if costs[best] < 15 * size**3 + size**2 * table.width else (0, 0)


def _iterate(moments: Moments, start: Array, count: int, steps: int) -> tuple[Array, Array]:
    """Orthogonal iteration, then Rayleigh-Ritz. A draw whose residuals are not small against its gaps gets NaN."""
    basis = np.broadcast_to(start, (len(moments.total), *start.shape))
    image = moments.times(basis)
    for _ in range(3):
        for _ in range(steps):
            basis = np.linalg.qr(image.transpose(0, 2, 1))[0].transpose(0, 2, 1)
            image = moments.times(basis)
        values, turns = np.linalg.eigh(basis @ image.transpose(0, 2, 1))
        values, turns = values[:, : -count - 2 : -1].copy(), turns.transpose(0, 2, 1)[:, : -count - 1 : -1].copy()
        vectors = turns @ basis
        residuals = turns @ image - values[:, :count, None] * vectors
        residuals -= residuals @ basis.transpose(0, 2, 1) @ basis  # What lies inside the subspace is rounding.
        settled = (np.linalg.norm(residuals, axis=2) <= _ACCURACY * (values[:, :count] - values[:, count:])).all(axis=1)
        if settled.mean() > 0.9:
            break
        steps = max(1, steps // 3)
    values[~settled] = np.nan
    return values, vectors


def _directly(moments: Moments, count: int) -> tuple[Array, Array]:
    """From the Gram matrices, or for one draw with more columns than rows, from its kernel."""
    features = moments.features
    if features.table.width <= features.table.n_rows:
        values, vectors = np.linalg.eigh(moments.gram())
        vectors = vectors.transpose(0, 2, 1)[:, ::-1][:, :count]
    else:
        X = features.from_table((moments.centred.values - moments.shift)[None])[0] * np.sqrt(moments.counts).T
        values, left = np.linalg.eigh((X @ X.T)[None])
        vectors = left.transpose(0, 2, 1)[:, ::-1][:, :count] @ X
        vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    return np.c_[values[:, ::-1], np.zeros(len(values))][:, : count + 1], vectors
