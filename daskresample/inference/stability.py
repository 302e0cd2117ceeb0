"""The stability of feature selection (Nogueira, Sechidis and Brown 2018)."""

from __future__ import annotations

from daskresample.core.rows import Array


def stability_index(used: Array, n_features: int = 0) -> float:
    """1 where every refit (row) uses the same features (columns), and near 0 where they choose at random.

    ``n_features`` also counts the features that no refit used, which need not have a column.
    """
    n_features = max(n_features, used.shape[1])
    share = used.sum() / (len(used) * n_features) if n_features else 0
    if share in (0, 1):
        return 1.0
    return float(1 - used.var(axis=0, ddof=1).sum() / n_features / (share * (1 - share)))
