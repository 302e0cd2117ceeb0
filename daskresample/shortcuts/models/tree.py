"""Leave-one-out for a decision tree: only each held-out row's own branch is grown, and rows share their nodes.

After Blockeel and Struyf (2002), "Efficient algorithms for decision tree cross-validation". The estimator breaks ties
between splits at random, so every tied split is followed, and a row whose leaves disagree is refitted.
"""

from __future__ import annotations

import math
import numbers
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import xlogy

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Target
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.class_weights import ClassWeights
from daskresample.shortcuts.models.solver import Solver, Task, Traits
from daskresample.shortcuts.predictions import Predictions
from daskresample.shortcuts.table import Table

_TIE = 1e-10
_ROUNDING = 8 * np.finfo(float).eps
# The estimator does not split between values closer than 1e-7. Gaps up to this are left to it.
_NARROW = 4e-7
_MOST_BRANCHES = 12
_MOST_VALUES = 1 << 17
_MANY_ALIKE = 8


class Tree(Solver):
    """A scaler keeps each column's order, so it matters only to a row that lies on a threshold."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        model = estimators[0]
        self.depth, self.entropy = model.max_depth or np.inf, model.criterion in ("entropy", "log_loss")
        self._all: tuple[Table, Target, tuple[Array, Array]] | None = None
        self.least = model.min_samples_split, model.min_samples_leaf
        self._class_weights = None if task.classes is None else ClassWeights(model.class_weight, task)
        if (self._class_weights and self._class_weights.balanced) or (
            task.weights is not None and not task.weights.all()
        ):
            raise Decline("balanced classes, and rows of no weight, change every split in every fold")

    def assess(self, table: Table, one_out: bool) -> Traits:
        if not one_out:
            raise Decline("trees share nodes only in LOOCV, and only behind steps that keep each column's order")
        return Traits(1e-6, 8, often_needs_refit=True, most_refits=0.4)

    def fit(self, features: Features) -> Predictions:
        raise Decline("trees share nodes only where each fold lacks one row")

    def set_up(self, features: Features) -> None:
        """Find every row's leaf now, since the rows share most nodes. The leaves are sent to the workers."""
        self._all = features.table, features.draws.target, self._leaves(features, np.arange(features.table.n_rows))

    def _leaves(self, features: Features, rows: Array) -> tuple[Array, Array]:
        target = features.draws.target
        weights = self._class_weights.of_rows(target) if self._class_weights else self.task.weights
        return _Growth(self, features.table.features, target.columns[0], weights, features.fixed).leaves(rows)

    def leave_one_out(self, features: Features) -> Predictions:
        target, rows = features.draws.target, features.draws.left_out
        assert rows is not None
        known = self._all and self._all[0] is features.table and self._all[1] is target
        values, valid = self._all[2] if self._all and known else self._leaves(features, np.unique(rows))
        values, valid = values[rows][None], valid[rows][None]
        if not target.n_classes:
            return Predictions({"label": values}, valid)
        if self.task.weights is not None or not (self._class_weights and self._class_weights.plain):
            valid &= np.diff(np.sort(values, axis=-1)[..., -2:])[..., 0] > _TIE
        return Predictions({"label": values.argmax(axis=-1), "probability": values}, valid)


class _Growth:
    """A node is a set of rows. For each row that travels through it, the draw's own node is that set less the row.

    Args:
        outputs: The targets, or an indicator of each class. Gini's index is the variance of those.
        exact: Whether the draws see these very values, and not each a scaled version.
    """

    def __init__(self, tree: Tree, X: Array, outputs: Array, weights: Array | None, exact: bool) -> None:
        self._tree, self._exact, n = tree, exact, len(X)
        self._columns = np.ascontiguousarray(X.T, dtype=np.float32 if exact else float).astype(float, copy=False)
        self._order = np.argsort(self._columns, axis=1)
        self._outputs, self._weights = outputs, np.ones(n) if weights is None else weights
        self._kinds = np.unique(outputs, axis=0, return_inverse=True)[1].ravel()
        self._with_weights = np.unique(np.c_[self._kinds, self._weights], axis=0, return_inverse=True)[1].ravel()
        split, leaf = (size if isinstance(size, numbers.Integral) else math.ceil(size * (n - 1)) for size in tree.least)
        self._split, self._leaf = max(int(split), 2 * int(leaf), 2), int(leaf)
        self._values, self._valid = np.full(outputs.shape, np.nan), np.ones(n, dtype=bool)

    def leaves(self, rows: Array) -> tuple[Array, Array]:
        """For all the rows, of which these are worked out: the mean of its own leaf, and whether that is certain."""
        level: dict[bytes, list[Array]] = {np.ones(len(self._valid), dtype=bool).tobytes(): [rows]}
        depth = 0
        while level:
            nodes = [(np.frombuffer(key, dtype=bool), np.unique(np.concatenate(parts))) for key, parts in level.items()]
            self._valid &= (
                np.bincount(np.concatenate([own for _, own in nodes]), minlength=len(self._valid)) <= _MOST_BRANCHES
            )
            level = defaultdict(list)
            for members, travellers in nodes:
                for child, onward in self._visit(members, travellers[self._valid[travellers]], depth):
                    level[child.tobytes()].append(onward)
            depth += 1
        return self._values, self._valid

    def _visit(self, members: Array, travellers: Array, depth: int) -> Iterator[tuple[Array, Array]]:
        rows = np.flatnonzero(members)
        kinds = self._kinds[rows]
        stopping = np.ones(len(travellers), dtype=bool)
        if depth < self._tree.depth and len(rows) > self._split and travellers.size and kinds.min() < kinds.max():
            counts = np.bincount(kinds)
            pure = (counts[self._kinds[travellers]] == 1) & (np.count_nonzero(counts) == 2)
            if not pure.all():
                stopping[~pure] = yield from self._split_node(members, rows, travellers[~pure])
        if stopping.any():
            self._settle(rows, travellers[stopping])

    def _settle(self, rows: Array, travellers: Array) -> None:
        weights, own = self._weights[rows], self._weights[travellers, None]
        values = (weights @ self._outputs[rows] - own * self._outputs[travellers]) / (weights.sum() - own)
        earlier = self._values[travellers]
        self._valid[travellers] &= ~(np.abs(values - earlier) > 1e-12 * np.abs(earlier)).any(axis=1)
        self._values[travellers] = values

    def _gains(self, sums: Array, totals: Array) -> Array:
        """Minus the weighted impurity of nodes with these sums along the first axis, but for a constant."""
        if self._tree.entropy:
            return np.asarray(xlogy(sums.clip(0), sums.clip(0) / totals).sum(axis=0))
        return np.asarray(np.einsum("k...,k...->...", sums, sums) / totals)

    def _split_node(self, members: Array, rows: Array, travellers: Array) -> Any:
        """Yields each child with the rows that go on to it, and returns which rows find no split."""
        order = self._order[members[self._order]].reshape(len(self._order), -1)
        values, size = np.take_along_axis(self._columns, order, axis=1), len(rows)
        total = self._weights[rows].sum()
        centre = 0 if self._tree.entropy else self._weights[rows] @ self._outputs[rows] / total
        # Two classes' indicators mirror each other, so one serves.
        outputs = (self._outputs - centre)[
            :,
            : 1
            if self._tree.task.classes is not None and self._outputs.shape[1] == 2 and not self._tree.entropy
            else None,
        ]
        terms = np.ascontiguousarray(outputs.T * self._weights)
        sums, weights = np.cumsum(terms.take(order, axis=1), axis=2), np.cumsum(self._weights.take(order), axis=1)
        whole, sums, weights = sums[:, 0, -1:], sums[..., :-1], weights[:, :-1]
        gains = self._gains(sums, weights) + self._gains(whole[..., None] - sums, total - weights)
        gains[values[:, 1:] == values[:, :-1]] = -np.inf
        gains[:, : self._leaf - 1] = gains[:, size - self._leaf :] = -np.inf
        # Losing a row lowers a split's impurity by at most this, and never raises that of one that stays possible.
        own, heaviest = outputs[rows], self._weights[rows].max()
        drop = heaviest * (
            np.log(total / self._weights[rows].min()) + 1
            if self._tree.entropy
            else (np.ptp(own, axis=0) ** 2).sum().clip(max=np.inf if self._tree.task.classes is None else 2)
        )
        scale = total if self._tree.entropy else self._weights[rows] @ (own**2).sum(axis=1)
        # The estimator does not centre its targets, so its own rounding grows with their distance from zero.
        tie = _TIE * scale + _ROUNDING * math.sqrt(size) * (
            self._weights[rows] @ (self._outputs[rows] ** 2).sum(axis=1)
        )
        floor = gains[:, self._leaf : size - self._leaf - 1].max(initial=-np.inf) - 1.001 * drop - tie
        features, cuts = np.nonzero((gains >= floor) & (gains > -np.inf))
        stopping = np.ones(len(travellers), dtype=bool)

        def without(some: Array, left: Array, features: Array, cuts: Array) -> Array:
            """The gain of each split without each row, which is on its left or not."""
            w, t = self._weights[some, None], terms[:, some, None]
            left_sums, left_weights = sums[:, features, cuts][:, None] - t * left, weights[features, cuts] - w * left
            found = self._gains(left_sums, left_weights) + self._gains(
                whole[..., None] - t - left_sums, total - w - left_weights
            )
            found[(cuts + 1 - left < self._leaf) | (size - cuts - 2 + left < self._leaf)] = -np.inf
            return found

        for group, alike in self._alike(travellers) if len(cuts) else ():
            splits = features, cuts
            if alike:  # A split then has one of two gains. It is out if the higher is below another's lower.
                both = without(travellers[group[:1]], np.array([[True], [False]]), *splits)
                kept = both.max(axis=0) >= both.min(axis=0).max() - 2 * tie
                splits = features[kept], cuts[kept]
            for places in np.array_split(
                group, min(len(group), 1 + len(group) * len(terms) * len(splits[1]) // _MOST_VALUES)
            ):
                some = travellers[places]
                found = without(some, values[splits] >= self._columns[:, some][splits[0]].T, *splits)
                best = found.max(axis=1)
                stopping[places] = best == -np.inf
                # The estimator's own rounding decides whether it makes a split that gains nothing.
                useless = best - self._gains(whole - terms[:, some], total - self._weights[some]) < tie
                self._valid[some[(useless | (scale < 1e-12 * total)) & (best > -np.inf)]] = False
                which, chosen = np.nonzero((found >= best[:, None] - tie) & (found > -np.inf))
                yield from self._children(order, values, some[which], splits[0][chosen], splits[1][chosen])
        return stopping

    def _alike(self, rows: Array) -> Iterator[tuple[Array, bool]]:
        """The positions of large sets of rows with one target and weight; and then, marked false, of the others."""
        kinds = self._with_weights[rows]
        common = np.bincount(kinds) >= _MANY_ALIKE
        yield from ((np.flatnonzero(kinds == kind), True) for kind in np.flatnonzero(common))
        if (others := np.flatnonzero(~common[kinds])).size:
            yield others, False

    def _children(self, order: Array, values: Array, rows: Array, features: Array, cuts: Array) -> Iterator[Any]:
        """Each row follows its split, whose threshold lies midway between the nearest other rows on each side."""
        size = order.shape[1]
        below = values[features, cuts - (order[features, cuts] == rows)]
        above = values[features, cuts + 1 + (order[features, cuts + 1] == rows)]
        own, middle = self._columns[features, rows], below / 2 + above / 2
        rounding = 0 if self._exact else _NARROW * (1 + np.abs(middle))
        gaps = np.minimum(
            above - below,
            values[features, cuts + 1] - values[features, cuts] + np.where((below < own) & (own < above), np.inf, 0),
        )
        self._valid[rows[gaps < _NARROW + rounding]] = False
        left, right = own <= middle + rounding, own > middle - rounding
        rows, features, cuts = (np.concatenate([a[left], a[right]]) for a in (rows, features, cuts))
        went_left = np.arange(len(rows)) < left.sum()
        # A row can cross to the other side of its own gap, and then takes the cut with it.
        cuts = cuts + (went_left & (order[features, cuts + 1] == rows)) - (~went_left & (order[features, cuts] == rows))
        keys = (features * size + cuts) * 2 + went_left
        for key in np.unique(keys).tolist():
            feature, cut = divmod(key // 2, size)
            child = np.zeros(len(self._valid), dtype=bool)
            child[order[feature, : cut + 1] if key % 2 else order[feature, cut + 1 :]] = True
            yield child, rows[keys == key]
