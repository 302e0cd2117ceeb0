"""Random holdouts, and a fixed test set."""

from __future__ import annotations

import math
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from daskresample.core.arguments import check_choice, check_count, check_seed, check_share
from daskresample.core.errors import Message, mention
from daskresample.core.plan import Split
from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, subkey
from daskresample.core.types import Rows
from daskresample.schemes.kfold import shuffled_units
from daskresample.schemes.splits import Layout, Splits, Splitter


@dataclass(frozen=True)
class Holdout(Splitter):
    """Hold out a random part of the data.

    Args:
        test_size: The share to hold out, or a whole number of rows. With groups it counts groups.
        repeats: How many independent splits to make.
        stratify: Whether both sides get their share of each class. ``"auto"``: for classifiers.
        seed: The splits' own seed. ``None`` takes the call's.

    Raises:
        ValueError: If ``test_size`` is neither a share nor a count, or, once there are data, leaves none to train on.

    Examples:
        >>> import daskresample as dr
        >>> [len(test) for _, test in dr.Holdout(0.25, repeats=2).split(range(40))]
        [10, 10]
    """

    test_size: float | int = 0.5
    _: KW_ONLY
    repeats: int = 1
    stratify: bool | Literal["auto"] = "auto"
    seed: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.test_size, numbers.Integral):
            check_count("test_size", self.test_size)
        else:
            check_share("test_size", self.test_size, 0.25)
        check_count("repeats", self.repeats)
        check_choice("stratify", self.stratify, (True, False, "auto"))
        check_seed(self.seed)

    def get_n_splits(self, X: Rows | None = None, y: Rows | None = None, groups: Rows | None = None) -> int:
        return self.repeats

    def bind(self, layout: Layout, seed: int) -> Splits:
        share = self.test_size < 1
        size = max(1, math.ceil(round(self.test_size * layout.n_units, 9))) if share else int(self.test_size)
        if size >= layout.n_units:
            got = Message("Got ", mention("test_size", self.test_size), f" for {layout.n_units} {layout.unit_name}s.")
            rule = "A holdout must leave something to train on. "
            raise ValueError(Message(rule, got, " Lower it, or pass more data."))
        return RandomHoldouts(self, layout, size, seed if self.seed is None else self.seed)


class RandomHoldouts(Splits):
    """Draw ``i`` holds out ``size`` units, taken at even steps through the shuffled strata."""

    kind = "holdout"

    def __init__(self, scheme: Holdout, layout: Layout, size: int, seed: int) -> None:
        self._layout, self._size, self._seed = Layout(layout.n_rows, layout.groups), size, seed
        self._strata = layout.unit_strata(scheme.stratify)
        self.n_rows, self.n_draws = layout.n_rows, scheme.repeats
        self.label = (
            f"{'stratified ' if self._strata is not None else ''}holdout of {size:,} {layout.unit_name}s"
            f"{f', {scheme.repeats} repeats' if scheme.repeats > 1 else ''}"
        )

    def test_rows(self, i: int) -> Array:
        n = self._layout.n_units
        offset = subkey(draw_key(self._seed, Purpose.FOLDS, i), n) % n
        order = shuffled_units(n, self._strata, self._seed, i)
        chosen = np.zeros(n, dtype=bool)
        chosen[order[(np.arange(self._size) * n + offset) // self._size]] = True
        return self._layout.rows_of(chosen)


class FixedTest(Splits):
    """One draw, which trains on every row and is tested on every row of a separate test set."""

    kind = "holdout"
    complement = False
    n_draws = 1

    def __init__(self, n_rows: int, n_test: int) -> None:
        self.n_rows, self._n_test = n_rows, n_test
        self.label = f"a fixed test set of {n_test:,} rows"

    def test_rows(self, i: int) -> Array:
        return np.arange(self._n_test)

    def split(self, i: int) -> Split:
        return Split(np.arange(self.n_rows), self.test_rows(i))
