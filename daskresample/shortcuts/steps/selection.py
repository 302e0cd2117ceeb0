"""Univariate selection: scores from each draw's sums, and a table for each set of columns that is chosen."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_selection import f_classif, f_regression

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.moments import Moments
from daskresample.shortcuts.steps.step import Place, Step
from daskresample.shortcuts.table import Table

_TIE = 1e-9


class _Selector(Step):
    takes_sparse = True

    def _chosen(self, features: Features) -> tuple[Array, Array]:
        """Each draw's mask of columns, and whether rounding could not change it."""
        raise NotImplementedError

    def under(self, features: Features) -> Iterator[Features]:
        masks, clear = self._chosen(features)
        if features.draws.strict and not clear.all():
            raise Decline(f"rounding decides which columns {self.name} keeps; drop any that repeat or are constant")
        clear &= masks.any(axis=1)
        for state, group in features.take(clear).by_state(np.packbits(masks[clear], axis=1)):
            source, columns = features.table, np.flatnonzero(np.unpackbits(state))
            yield group.select(self.table(source, state.tobytes(), partial(_narrowed, source, columns)), columns)


def _narrowed(source: Table, columns: Array) -> Table:
    values = source.finite.take(np.r_[columns, source.width : source.finite.shape[1]], axis=1)
    stored = None if source.stored is None else int(np.count_nonzero(values))
    return Table(values, [source.names[at] for at in columns], stored)


class Variance(_Selector):
    """``VarianceThreshold``."""

    def __init__(self, selector: Any, place: Place) -> None:
        super().__init__(selector, place)
        self._threshold = selector.threshold

    def _chosen(self, features: Features) -> tuple[Array, Array]:
        squares = (moments := Moments(features)).squares()
        if not self._threshold:
            constant, clear = moments.constant(squares)
            return ~constant, clear
        excess = squares / moments.total[:, None] - self._threshold
        return excess > 0, np.asarray((np.abs(excess) > _TIE * self._threshold).all(axis=1))


class Best(_Selector):
    """``SelectKBest`` and ``SelectPercentile``. Both F scores rise with the share of a column's variance that the
    target explains, so that ranks the columns. Candidates share the ranking.
    """

    supervised = True

    def __init__(self, selector: Any, place: Place) -> None:
        super().__init__(selector, place)
        self._k: Any = getattr(selector, "k", None)
        self._percent = getattr(selector, "percentile", None)
        self._by_class = selector.score_func is f_classif
        if not (self._by_class or selector.score_func is f_regression):
            raise Decline(f"no shortcut is known for {self.name} with other scores than f_classif and f_regression")

    def _count(self, width: int) -> int:
        if self._percent is None:
            if self._k != "all" and self._k > width:
                raise Decline("k is more than the number of columns")
            return width if self._k == "all" else int(self._k)
        threshold = np.percentile(np.arange(width), 100 - self._percent)
        above = width - 1 - int(np.floor(threshold))
        if 0 < abs(threshold - round(threshold)) < 1e-9:
            raise Decline("the percentile falls on a column, where rounding decides")
        return above + (threshold % 1 == 0 and int(width * self._percent / 100) > above)

    def _chosen(self, features: Features) -> tuple[Array, Array]:
        if (Best, self._by_class) not in features.memo:
            features.memo[Best, self._by_class] = self._ranking(features)
        shares, ordered, margins = features.memo[Best, self._by_class]
        if (count := self._count(shares.shape[1])) in (0, shares.shape[1]):
            return np.full(shares.shape, count > 0), np.ones(len(shares), dtype=bool)
        return shares >= ordered[:, -count, None], ordered[:, -count] - ordered[:, -count - 1] > margins

    def _ranking(self, features: Features) -> tuple[Array, Array, Array]:
        """The shares, the same sorted, and how far a refit's rounding can move them."""
        target, moments = features.draws.target, Moments(features)
        if self._by_class != bool(target.n_classes) or (not self._by_class and target.values.shape[2] > 1):
            raise Decline(f"{self.name}'s score does not suit the model's kind of target")
        means, spreads, sums = moments.against(target)
        squares, centres = moments.squares(), moments.mean()
        constant, clear = moments.constant(squares)
        squares = np.where(constant, np.inf, squares)
        sizes = means * moments.total[:, None] if self._by_class else spreads
        shares = np.einsum("bkj,bkj,bk->bj", sums, sums, 1 / sizes) / squares
        # The real scores come from raw sums: a constant that is no whole number gets one from rounding alone.
        clear &= ~(constant & (np.abs(centres - centres.round()) > 1e-12)).any(axis=1) & (shares.max(axis=1) < 1 - _TIE)
        margins = _TIE + 1e-14 * (centres**2 / squares).max(axis=1) * moments.total
        return shares, np.sort(shares, axis=1), np.where(clear, margins, np.inf)
