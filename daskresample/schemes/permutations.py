"""Shuffles of the target, which respect groups."""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.core.arguments import check_choice, check_count
from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, draw_keys, permutation, words_of_each


class Permutations:
    """Draw ``i`` gives row ``r`` the target of row ``order(i)[r]``.

    Args:
        mode: ``"rows"`` shuffles freely, ``"within"`` inside each group, and ``"between"`` has whole groups trade.
    """

    def __init__(self, n_draws: int, n_rows: int, groups: Array | None, mode: str, seed: int) -> None:
        self.n_draws, self.mode, self._n_rows, self._seed = check_count("permutations", n_draws), mode, n_rows, seed
        self._groups = np.zeros(0, dtype=np.intp) if groups is None else groups
        self._by_group, self._sizes = np.argsort(self._groups, kind="stable"), np.bincount(self._groups)

    def order(self, i: int) -> Array:
        key = draw_key(self._seed, Purpose.PERMUTATION, i)
        if self.mode == "rows":
            return permutation(key, self._n_rows)
        order = np.empty(self._n_rows, dtype=np.intp)
        order[self._by_group] = self._within(key) if self.mode == "within" else self._between(key)
        return order

    def orders(self, draws: range) -> Array:
        """The orders of consecutive draws, a row each."""
        if self.mode != "rows":
            return np.array([self.order(i) for i in draws])
        return np.argsort(words_of_each(draw_keys(self._seed, Purpose.PERMUTATION, draws), self._n_rows), axis=1)

    def _within(self, key: int) -> Array:
        shuffled = permutation(key, self._n_rows)
        return shuffled[np.argsort(self._groups[shuffled], kind="stable")]

    def _between(self, key: int) -> Array:
        """A group takes its donor's targets in order. Sizes differ only where each group has one target."""
        sizes = self._sizes
        starts = np.cumsum(sizes) - sizes
        donors = np.repeat(permutation(key, len(sizes)), sizes)
        return self._by_group[starts[donors] + (np.arange(self._n_rows) - np.repeat(starts, sizes)) % sizes[donors]]


def constant_by_group(target: Array, groups: Array) -> bool:
    """Whether all the rows of each group have one target."""
    return bool(np.all(target == target[np.unique(groups, return_index=True)[1]][groups]))


def read_permute(permute: Any, target: Array, groups: Array | None) -> str:
    """The mode that ``permute`` asks for, once it is seen to shuffle something."""
    check_choice("permute", permute, ("auto", "rows", "between", "within"))
    if np.all(target == target[0]):
        raise ValueError(f"Shuffling needs a y that varies. Got {target[0]} in every row. Check the target.")
    if groups is None:
        if permute not in ("auto", "rows"):
            raise ValueError(f"permute={permute!r} needs groups. Pass groups, or leave permute out.")
        return "rows"
    if permute == "rows":
        raise ValueError("permute='rows' ignores the groups. Use 'between' or 'within', or leave groups out.")
    constant = constant_by_group(target, groups)
    if constant and permute == "within":
        raise ValueError(
            "Shuffling within groups needs a y that varies inside them. Got one value in each group. "
            "Use permute='between', so that whole groups trade their targets."
        )
    sizes = np.bincount(groups)
    if permute == "between" and (len(sizes) < 2 or (not constant and np.ptp(sizes))):
        raise ValueError(
            "Groups can trade targets if there are several, each with one target or all of one size. Got "
            f"{len(sizes):,} groups of {sizes.min()} to {sizes.max()} rows, in which y varies. Use permute='within'."
        )
    return "between" if constant or permute == "between" else "within"
