"""One decomposition of a weighted, centred design, which serves least squares and every ridge penalty."""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.solver import EPSILON

# The cross-products are factorised directly while that loses fewer than about four digits.
_GRAM_CONDITION = 1e4


class Spectrum:
    """The singular values and right singular vectors of the design.

    Attributes:
        centred: The features, less their weighted mean if there is an intercept. Constant columns are zero.
        target: The target likewise, a column per output. ``offset`` is its mean.
        share: The intercept's leverage per unit of weight, or 0.
        values: The singular values, largest first. ``vectors`` has a column for each.
        products: The weighted cross-products of features and target.
        rounding: The relative error that forming the decomposition added to each direction.
        gram_condition: The condition number of the cross-products once the columns have one length.
    """

    def __init__(self, features: Array, target: Array, weights: Array | None, intercept: bool) -> None:
        self.weights = np.ones(len(features)) if weights is None else weights
        self.intercept, self.share = bool(intercept), intercept / self.weights.sum()
        outputs = target.reshape(len(target), -1)
        self.offset = self.share * (self.weights @ outputs)
        self.target = outputs - self.offset
        self.centred = features
        if intercept:
            # Measured from a row, a constant column is exactly zero and a distant one loses no digits.
            self.centred = features - features[self.weights.argmax()]
            self.centred -= self.share * (self.weights @ self.centred)
        design = self.centred if weights is None else self.centred * np.sqrt(weights)[:, None]
        self.products = self.centred.T @ (self.target * self.weights[:, None])
        self.rounding, self.gram_condition = EPSILON, np.inf
        root, used = self._root(design)
        _, self.values, right = np.linalg.svd(root, full_matrices=False)
        self.vectors = np.zeros((design.shape[1], len(self.values)))
        self.vectors[used] = right.T

    @property
    def rank(self) -> int:
        """How many singular values are more than rounding."""
        return int((self.values > self.values[:1] * EPSILON * max(self.centred.shape)).sum())

    @property
    def saturated(self) -> bool:
        """Whether an unpenalised fit passes through every row."""
        return self.rank >= len(self.centred) - self.intercept

    def _root(self, design: Array) -> tuple[Array, Array]:
        """A small matrix with the cross-products of the columns that are not zero, and which those are."""
        if design.shape[1] >= len(design):
            return design, np.ones(design.shape[1], dtype=bool)
        gram = design.T @ design
        used = gram.diagonal() > 0
        lengths = np.sqrt(gram.diagonal()[used])
        values, vectors = np.linalg.eigh(gram[used][:, used] / lengths / lengths[:, None])
        if used.any() and values[0] > 0:
            self.gram_condition = values[-1] / values[0]
        if self.gram_condition > _GRAM_CONDITION:
            return np.asarray(np.linalg.qr(design if used.all() else design[:, used], mode="r")), used
        self.rounding = EPSILON * self.gram_condition
        return np.sqrt(values)[:, None] * vectors.T * lengths, used
