"""Notices, in one pass over partitions, that nearly every group is one row.

The groups with the least hashes are a random sample of them all, and the same one in every partition, so their
sizes add up exactly. How low those hashes are tells how many groups there are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from daskresample.collections.totals import PartitionTotals
from daskresample.core.errors import warn
from daskresample.core.plan import Batch, Partial, Piece
from daskresample.core.rows import Array
from daskresample.core.stream import MIX_1, MIX_2, mix_in_place
from daskresample.schemes.poisson import in_sample, label_ids, position_ids

_SAMPLED = 16_384  # The count of more groups than this is then good to about 1%.


class WithGroupSizes(PartitionTotals):
    """Its partials also have the ``hashes`` and ``sizes`` of some groups."""

    def evaluate(self, data: Piece, scheme: Any, batch: Batch) -> Partial:
        partial, groups = super().evaluate(data, scheme, batch), data.tables["groups"]
        hashes, sizes = np.unique(mix_in_place(in_sample(label_ids(groups), data.sample)), return_counts=True)
        return {**partial, "hashes": hashes[:_SAMPLED].copy(), "sizes": sizes[:_SAMPLED].copy()}

    def merge(self, partials: Sequence[Partial]) -> Partial:
        merged, grouped = super().merge(partials), [part for part in partials if "hashes" in part]
        if not grouped:
            return merged
        hashes, at = np.unique(np.concatenate([part["hashes"] for part in grouped]), return_inverse=True)
        sizes = np.bincount(at, np.concatenate([part["sizes"] for part in grouped]))
        return {**merged, "hashes": hashes[:_SAMPLED], "sizes": sizes[:_SAMPLED]}


def warn_of_lone_rows(merged: Partial) -> None:
    """Warn as for data in memory: if nine rows in ten are a group by themselves."""
    if "hashes" not in merged or (rows := merged["rows"].sum()) < 10:
        return
    share = np.mean(merged["sizes"] == 1)
    if share * _count(merged["hashes"]) >= 0.9 * rows:
        warn(
            f"About {share:.0%} of the groups are one row, so this is much the same as no groups. Pass the one label "
            "that dependent rows share, as several columns make one label between them, or leave groups out if rows "
            "are independent."
        )


def units_of(merged: Partial) -> tuple[int, Array, Array | None]:
    """How many rows or groups there are, the ids of them all if they are few, and the sizes of those groups."""
    if "hashes" not in merged:
        rows = merged["rows"].tolist()
        each = [in_sample(position_ids(0, min(own, _SAMPLED)), k) for k, own in enumerate(rows)]
        return sum(rows), np.concatenate(each), None
    ids = merged["hashes"].copy()
    for shift, factor in ((31, MIX_2), (27, MIX_1), (30, 1)):  # The hash, undone.
        ids ^= (ids >> np.uint64(shift)) ^ (ids >> np.uint64(2 * shift))
        ids *= np.uint64(pow(factor, -1, 2**64))
    return round(_count(merged["hashes"])), ids, merged["sizes"]


def _count(hashes: Array) -> float:
    return len(hashes) if len(hashes) < _SAMPLED else (_SAMPLED - 1) * 2.0**64 / float(hashes[-1])
