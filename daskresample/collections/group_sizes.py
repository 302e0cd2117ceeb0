"""Counts groups and their rows in one pass over partitions, and notices if nearly every group is one row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskresample.collections.totals import PartitionTotals
from daskresample.core.errors import warn
from daskresample.core.plan import Batch, Partial, Piece
from daskresample.core.rows import Array
from daskresample.core.stream import mix_in_place
from daskresample.evaluators.cells import MAX_UNITS
from daskresample.schemes.poisson import in_sample, label_ids


class GroupSizes(NamedTuple):
    """The groups' ids in order of first appearance, and their rows, for up to one more group than ``MAX_UNITS``.

    Of more, those with the least hashes are kept. They are a random sample, and the same one in every partition, so
    their sizes add up exactly. How low those hashes are tells how many groups there are, to about 0.5%.
    """

    ids: Array
    sizes: Array

    @classmethod
    def of(cls, ids: Array, sizes: Array | None = None) -> GroupSizes:
        """From ids that may repeat. Each stands for so many rows, by default one."""
        codes, ids = pd.factorize(ids)
        sizes = np.bincount(codes, sizes).astype(int)
        if len(ids) <= MAX_UNITS:
            return cls(ids, sizes)
        kept = np.sort(np.argpartition(mix_in_place(ids.copy()), MAX_UNITS)[: MAX_UNITS + 1])
        return cls(ids[kept], sizes[kept])

    @classmethod
    def joined(cls, parts: Sequence[Any]) -> GroupSizes:
        """Those of several partitions together."""
        return cls.of(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def n_groups(self) -> int:
        if len(self.ids) <= MAX_UNITS:
            return len(self.ids)
        return round(MAX_UNITS * 2.0**64 / float(mix_in_place(self.ids.copy()).max()))

    def check_resamplable(self, n_rows: int) -> None:
        """Refuse a single group. Warn as for data in memory if nine rows in ten are a group by themselves."""
        if self.n_groups < 2:
            raise ValueError(
                "A bootstrap needs at least 2 rows, in at least 2 groups. Got a single group. Pass more data."
            )
        share = np.mean(self.sizes == 1)
        if n_rows >= 10 and share * self.n_groups >= 0.9 * n_rows:
            warn(
                f"About {share:.0%} of the groups are one row, so this is much the same as no groups. Pass the one "
                "label that dependent rows share, as several columns make one label between them, or leave groups out "
                "if rows are independent."
            )


class WithGroupSizes(PartitionTotals):
    """Its partials also have the ``groups``."""

    def evaluate(self, data: Piece, scheme: Any, batch: Batch) -> Partial:
        groups: Any = GroupSizes.of(in_sample(label_ids(data.tables["groups"]), data.sample, of_labels=True))
        return {**super().evaluate(data, scheme, batch), "groups": groups}

    def merge(self, partials: Sequence[Partial]) -> Partial:
        if not (parts := [part["groups"] for part in partials if part]):
            return {}
        groups: Any = GroupSizes.joined(parts)
        return {**super().merge(partials), "groups": groups}
