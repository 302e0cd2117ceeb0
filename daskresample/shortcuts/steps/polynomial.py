"""``PolynomialFeatures``. Behind a scaler, the binomial theorem gives each draw's powers from the table's."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.base import clone

from daskresample.core.errors import Decline
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.locks import SKLEARN
from daskresample.shortcuts.steps.row_wise import RowWise, by_the_real_step
from daskresample.shortcuts.table import Table


class _Expansion:
    """Each column is ``scale * x + offset``, so a monomial expands into a term for each monomial that divides it.

    Attributes:
        table: The powers, with each of those divisors as an extra column.
        divisors: Each term's divisor. ``outputs`` has its feature, and ``ways`` its binomial coefficient.
        factors: For each term, its factors among the scales, the offsets and a final 1.
    """

    def __init__(self, powers: np.ndarray, source: Table, output: Table) -> None:
        width, degree = source.width, int(powers.sum(axis=1).max())
        places: dict[tuple[int, ...], int] = {}
        terms = []
        for feature, line in enumerate(powers):
            counts = Counter(np.repeat(np.arange(width), line).tolist())
            for kept in itertools.product(*(range(count + 1) for count in counts.values())):
                own = Counter(dict(zip(counts, kept, strict=True)))
                factors = [*own.elements(), *(width + column for column in (counts - own).elements())]
                place = places.setdefault(tuple(own.elements()), len(places))
                ways = math.prod(map(math.comb, counts.values(), kept))
                terms.append((place, feature, ways, own == counts, factors + [2 * width] * (degree - len(factors))))
        self.divisors, self.outputs, self.ways, self.whole, self.factors = map(np.array, zip(*terms, strict=True))
        extra = [source.finite[:, list(monomial)].prod(axis=1) for monomial in places]
        self.table = Table(np.column_stack([output.values, *extra]), output.names)


class Powers(RowWise):
    """Past as many powers as rows, or behind an imputer, each draw gets a table of its own."""

    def under(self, features: Features) -> Iterator[Features]:
        source = features.table
        expansion = None
        if not features.fixed and features.mixing is None:
            expansion = source.cached(self.key, partial(self._expand, source))
        if expansion is None:
            yield from super().under(features)
            return
        count, table = len(features.draws), expansion.table
        scale = np.ones((count, source.width)) if features.scale is None else features.scale
        offset = np.zeros((count, source.width)) if features.offset is None else features.offset
        values = np.hstack([scale, offset, np.ones((count, 1))])
        terms = np.asarray(math.prod((values[:, factor] for factor in expansion.factors.T), start=expansion.ways))
        mixing, lower = np.zeros((count, table.source.shape[1] - table.width, table.width)), ~expansion.whole
        mixing[:, expansion.divisors[lower], expansion.outputs[lower]] = terms[:, lower]
        yield Features(table, features.draws, terms[:, expansion.whole], mixing)

    def _expand(self, source: Table) -> _Expansion | None:
        if not np.ptp(source.finite, axis=0).all():
            raise Decline("a scaler leaves only rounding of a constant column, which its powers would magnify")
        output = by_the_real_step(self._transformer, source)
        if output.width > source.n_rows:
            return None
        with SKLEARN:
            powers = clone(self._transformer).fit(source.finite[:1]).powers_
        return _Expansion(powers, source, output) if powers.any() else None
