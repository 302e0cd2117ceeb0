"""What a solver answers, and which of it can stand in for a refit."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.rows import Array


class Predictions(NamedTuple):
    """Arrays whose first axes are the members of a path, the draws and the predicted rows.

    Attributes:
        responses: By response. A classifier's labels are positions among its classes; a regressor's have a last
            axis of outputs. Under ``"parameters"`` the last two axes are outputs, and the intercept and features.
        valid: False where a refit is needed. It has no axes but those first ones.
    """

    responses: dict[str, Array]
    valid: Array

    def where(self, valid: Any) -> Predictions:
        """The same, but valid only where this is true too."""
        return Predictions(self.responses, self.valid & valid)

    def of_one_row(self) -> Predictions:
        """Predictions by member and draw, with the axis of rows added."""
        return Predictions({name: values[:, :, None] for name, values in self.responses.items()}, self.valid[..., None])


def stack(parts: Iterable[Predictions], axis: int = 0) -> Predictions:
    """Join predictions along a new axis."""
    first, *others = parts = list(parts)

    def joined(arrays: list[Array]) -> Array:
        return np.stack(arrays, axis) if others else np.expand_dims(arrays[0], axis)

    responses = {name: joined([part.responses[name] for part in parts]) for name in first.responses}
    return Predictions(responses, joined([part.valid for part in parts]))


def from_values(values: Array) -> Predictions:
    """A regressor's predictions, whose last axis has the outputs."""
    finite = np.isfinite(values)
    return Predictions({"label": values}, finite[..., 0] if values.shape[-1] == 1 else np.asarray(finite.all(axis=-1)))


def from_decisions(decisions: Array, accuracy: float = 1e-9, probabilities: bool = True) -> Predictions:
    """A classifier's predictions, from a score for the second of two classes, or one per class, along the first axis.

    Probabilities are the scores' softmax. A row is in doubt if its two best classes are within ``accuracy``, or are
    close and have scores so large that their difference is mostly rounding.
    """
    if len(decisions) == 1:
        decision = decisions[0]
        responses = {"label": (decision > 0).astype(np.intp), "decision": decision}
        if probabilities:
            second = 1 / (1 + np.exp(-decision))
            responses["probability"] = np.stack([1 - second, second], axis=-1)
        return Predictions(responses, (np.abs(decision) > accuracy) & np.isfinite(decision))
    decisions = np.ascontiguousarray(decisions)
    top = decisions.max(axis=0)
    below = decisions - top
    best = np.zeros(top.shape, dtype=np.intp)
    for code in range(1, len(decisions)):
        best[below[code] == 0] = code
    close = below > -np.where(np.abs(top) < 1e5, accuracy * (1 + np.abs(top)), np.maximum(50, accuracy * np.abs(top)))
    responses = {"label": best, "decision": np.moveaxis(decisions, 0, -1)}
    if len(decisions) == 2:
        responses["decision"] = decisions[1] - decisions[0]
    if probabilities:
        odds = np.exp(below, out=below)
        responses["probability"] = np.moveaxis(odds / odds.sum(axis=0), 0, -1)
    return Predictions(responses, (close.sum(axis=0) == 1) & np.isfinite(decisions).all(axis=0))
