"""The result of bootstrapping a model."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.evaluators.parameters import INTERCEPT
from daskresample.intervals.resampled import Resampled
from daskresample.results.bootstrap import BootstrapResult
from daskresample.results.subject import Subject


@dataclass(frozen=True, eq=False)
class Stability:
    """How far the refits agree.

    Attributes:
        features: The share of refits that use each feature, by giving it a non-zero coefficient or importance.
        sizes: Each refit's number of tree nodes, or else of non-zero coefficients.
        index: Nogueira's index: 1 if all refits use the same features, near 0 if they choose at random.
    """

    features: pd.Series
    sizes: Array
    index: float

    def __repr__(self) -> str:
        commonest = ", ".join(f"{name} {share:.0%}" for name, share in self.features.nlargest(5).items())
        return (
            f"Stability index {self.index:.3f}; sizes from {self.sizes.min():,} to {self.sizes.max():,}; "
            f"most used: {commonest}."
        )


def stability_index(used: Array, n_features: int = 0) -> float:
    """1 where every refit (row) uses the same features (columns), and near 0 where they choose at random.

    From Nogueira, Sechidis and Brown (2018). ``n_features`` also counts the features that no refit used, which need
    not have a column.
    """
    n_features = max(n_features, used.shape[1])
    share = used.sum() / (len(used) * n_features) if n_features else 0
    if share in (0, 1):
        return 1.0
    return float(1 - used.var(axis=0, ddof=1).sum() / n_features / (share * (1 - share)))


def stability_of(names: list[Hashable], terms: Array, sizes: Array, offered: int = 0) -> Stability:
    """From each refit's terms. With several outputs, a feature is used if any of them uses it.

    Args:
        offered: How many features there were to choose from, if some are not among the names.
    """
    used: dict[Hashable, Array] = {}
    for name, nonzero in zip(names, terms.T != 0, strict=True):
        if (feature := name[-1] if isinstance(name, tuple) else name) != INTERCEPT:
            used[feature] = nonzero | used.get(feature, False)
    table = np.array(list(used.values())).reshape(len(used), len(terms))
    return Stability(pd.Series(table.mean(axis=1), list(used)), sizes, stability_index(table.T, offered))


class ModelBootstrapResult(BootstrapResult):
    """How a model's parameters vary over refits on resamples."""

    def __init__(
        self, resampled: Resampled, stability: Stability | None, run: Run, subject: Subject | None = None
    ) -> None:
        super().__init__(resampled, run, subject)
        self._stability = stability

    @property
    def stability(self) -> Stability:
        """Whether the refits use the same features and have the same size."""
        if self._stability is None:
            raise AttributeError(
                "The model has no coef_ or feature_importances_, so it has no stability. See .replicates."
            )
        return self._stability

    def notes(self) -> list[str]:
        stability = self._stability
        varies = stability is not None and (np.ptp(stability.sizes) > 0 or (stability.features < 1).any())
        return [*super().notes(), *([repr(stability)] if varies else []), *self._subject_notes()]

    def _fields(self) -> dict[str, Any]:
        return {**super()._fields(), "stability": self._stability and vars(self._stability)}
