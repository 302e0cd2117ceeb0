"""K-fold cross-validation."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from daskresample.core.arguments import check_choice, check_count, check_seed
from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, permutation
from daskresample.core.types import Rows
from daskresample.schemes.splits import Layout, Splits, Splitter


@dataclass(frozen=True)
class KFold(Splitter):
    """Hold out each of ``k`` folds in turn. With groups, the folds get equal numbers of whole groups.

    Args:
        k: The number of folds.
        repeats: How many times to do so, each after a fresh shuffle.
        shuffle: ``False`` makes folds of consecutive rows.
        stratify: Whether the folds get equal shares of each class. ``"auto"``: for classifiers.
        seed: The shuffle's own seed. ``None`` takes the call's.

    Raises:
        ValueError: If ``k`` is under 2, or, once there are data, over their number of rows or groups.

    Examples:
        >>> import daskresample as dr
        >>> [test.tolist() for _, test in dr.KFold(2, shuffle=False).split(range(4))]
        [[0, 1], [2, 3]]
    """

    k: int = 10
    _: KW_ONLY
    repeats: int = 1
    shuffle: bool = True
    stratify: bool | Literal["auto"] = "auto"
    seed: int | None = None

    def __post_init__(self) -> None:
        check_count("folds", self.k, least=2)
        check_count("k * repeats", self.k * check_count("repeats", self.repeats))
        check_choice("stratify", self.stratify, (True, False, "auto"))
        check_seed(self.seed)
        if not check_choice("shuffle", self.shuffle, (True, False)) and self.repeats > 1:
            raise ValueError(
                f"Repeats need a shuffle, or they are all alike. Got repeats={self.repeats} with "
                "shuffle=False. Drop one of the two."
            )

    def get_n_splits(self, X: Rows | None = None, y: Rows | None = None, groups: Rows | None = None) -> int:
        return self.k * self.repeats

    def bind(self, layout: Layout, seed: int) -> Splits:
        if self.k > layout.n_units:
            units = f"{layout.n_units} {layout.unit_name}s"
            raise ValueError(
                f"Every fold needs at least one {layout.unit_name}. Got {self.k} folds for {units}. "
                f"Ask for {layout.n_units} folds or fewer, or pass more data."
            )
        return Folds(self, layout, seed if self.seed is None else self.seed)


class Folds(Splits):
    """Draw ``i`` holds out fold ``i % k`` of repeat ``i // k``."""

    kind = "kfold"

    def __init__(self, scheme: KFold, layout: Layout, seed: int) -> None:
        self._scheme, self._seed = scheme, seed
        self._layout = Layout(layout.n_rows, layout.groups)
        self._strata = layout.unit_strata(scheme.stratify)
        self.n_rows, self.n_draws = layout.n_rows, scheme.k * scheme.repeats
        self.label = f"{'' if self._strata is None else 'stratified '}{scheme.k}-fold cross-validation"
        self.label += "" if layout.groups is None else " by group"
        self.label += f", {scheme.repeats} repeats" if scheme.repeats > 1 else ""

    def test_rows(self, i: int) -> Array:
        repeat, fold = divmod(i, self._scheme.k)
        return self._layout.rows_of(self._for_repeat(repeat, self._deal) == fold)

    def _deal(self, repeat: int) -> Array:
        """Each unit's fold. Dealing round the folds evens out their sizes, overall and in each stratum."""
        n = self._layout.n_units
        order = shuffled_units(n, self._strata, self._seed if self._scheme.shuffle else None, repeat)
        dealt = np.arange(n) % self._scheme.k
        folds = np.empty(n, dtype=np.intp)
        folds[order] = np.sort(dealt) if self._strata is None else dealt[np.lexsort((dealt, self._strata[order]))]
        return folds


def shuffled_units(n_units: int, strata: Array | None, seed: int | None, repeat: int) -> Array:
    """The units stratum by stratum, each in random order unless ``seed`` is ``None``."""
    order = np.arange(n_units) if seed is None else permutation(draw_key(seed, Purpose.FOLDS, repeat), n_units)
    return order if strata is None else order[np.argsort(strata[order], kind="stable")]
