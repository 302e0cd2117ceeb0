"""The stability of feature selection (Nogueira, Sechidis and Brown 2018)."""

from __future__ import annotations

from daskresample.core.rows import Array


def stability_index(used: Array) -> float:
    """1 where every refit (row) uses the same features (columns), and near 0 where they choose at random."""
    share = used.mean()
    if share in (0, 1):
        return 1.0
    return float(1 - used.var(axis=0, ddof=1).mean() / (share * (1 - share)))
