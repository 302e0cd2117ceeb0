"""The splits of the conservative Z interval (Nadeau and Bengio 2003)."""

from __future__ import annotations

import numpy as np

from daskresample.core.arguments import check_count
from daskresample.core.plan import Split
from daskresample.core.rows import Array, label_codes
from daskresample.core.stream import Purpose, draw_key, permutation, subkey
from daskresample.schemes.holdout import Holdout
from daskresample.schemes.splits import Layout, Splits


class PairedHalves(Splits):
    """Random holdouts of all the rows, and then as many within each half of several random halvings.

    Every holdout tests on ``1 / folds`` of all the units. Draw ``i`` is in series ``i // holdouts``: series 0 has
    all the rows, and series ``2m + 1`` and ``2m + 2`` are the halves of halving ``m``.
    """

    kind = "holdout"
    complement = False
    holdouts = 15

    def __init__(self, layout: Layout, folds: int, halvings: int, seed: int) -> None:
        self._size = -(-layout.n_units // folds)
        if layout.n_units // 2 - self._size < 2:
            raise ValueError(
                f"Half of the {layout.unit_name}s, less a test set, must leave two to train on. Got "
                f"{layout.n_units} with folds={folds}. Raise folds, or pass more data."
            )
        self._layout, self._seed, self.n_rows = layout, seed, layout.n_rows
        self.n_draws = check_count("the number of fits", (1 + 2 * halvings) * self.holdouts)
        self.label = f"{self.holdouts} holdouts of {self._size:,} {layout.unit_name}s, and {halvings} halvings"

    def test_rows(self, i: int) -> Array:
        return self.split(i).test

    def split(self, i: int) -> Split:
        series, holdout = divmod(i, self.holdouts)
        rows, holdouts = self._for_repeat(series, self._series)
        train, test = holdouts.split(holdout)
        return Split(rows[train], rows[test])

    def _series(self, series: int) -> tuple[Array, Splits]:
        """A series' rows, and its holdouts as positions among them."""
        whole, scheme = self._layout, Holdout(self._size, repeats=self.holdouts)
        if not series:
            return np.arange(self.n_rows), scheme.bind(whole, self._seed)
        halving, side = divmod(series - 1, 2)
        key = draw_key(self._seed, Purpose.INNER, halving)
        rows = whole.rows_of(permutation(key, whole.n_units) // (whole.n_units // 2) == side)
        groups = None if whole.groups is None else label_codes("groups", whole.groups[rows])
        half = Layout(len(rows), groups, None if whole.target is None else whole.target[rows], whole.classifying)
        return rows, scheme.bind(half, subkey(key, whole.n_units + side))
