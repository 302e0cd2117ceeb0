"""Fitted models as the scoring pass needs them. They predict blocks of the table, measured from its centre."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from daskresample.collections.steps import FitFeatures
from daskresample.core.rows import Array
from daskresample.shortcuts.predictions import from_decisions

Responses = dict[str, Array]
Link = Literal["identity", "log", "classes"]


class Fit:
    """One model, fitted on one draw's rows.

    Attributes:
        estimator: Its last step as scikit-learn would have fitted it, where that is kept.
    """

    features: FitFeatures
    estimator: Any

    def respond(self, block: Array, weights: Array | None, kinds: Collection[str]) -> Responses:
        """These kinds of prediction for a centred block. Labels are positions among the classes."""
        raise NotImplementedError


@dataclass(eq=False)
class LinearFit(Fit):
    """Its predictors are ``lines @ block + levels``, a line per output."""

    features: FitFeatures
    estimator: Any
    lines: Array
    levels: Array
    link: Link

    def respond(self, block: Array, weights: Array | None, kinds: Collection[str]) -> Responses:
        return respond_all([self], block, weights, [kinds])[0]

    def from_predictors(self, eta: Array, kinds: Collection[str]) -> Responses:
        if self.link == "classes":
            with np.errstate(over="ignore"):
                return from_decisions(eta, probabilities="probability" in kinds).responses
        return as_labels(np.exp(eta) if self.link == "log" else eta)


@dataclass(eq=False)
class DensityFit(Fit):
    """A classifier that is not linear, whose estimator does the predicting."""

    features: FitFeatures
    estimator: Any
    centre: Array

    def respond(self, block: Array, weights: Array | None, kinds: Collection[str]) -> Responses:
        X = self.features.of(block[: len(self.centre)].T + self.centre)
        probabilities = self.estimator.predict_proba(X)
        found = {"label": probabilities.argmax(axis=1), "probability": probabilities}
        return found | ({"decision": self.estimator.decision_function(X)} if "decision" in kinds else {})


def as_labels(values: Array) -> Responses:
    """A regressor's responses, from a line per output."""
    return {"label": values[0] if len(values) == 1 else values.T}


def respond_all(
    fits: Sequence[Fit],
    block: Array,
    weights: Array | None,
    kinds: Sequence[Collection[str]],
    space: Callable[[int, int], Array] | None = None,
) -> list[Responses]:
    """Each fit's responses. One product serves all that are linear, and is written in ``space`` if that is given."""
    linear = [fit for fit in fits if isinstance(fit, LinearFit)]
    if linear:
        lines = np.vstack([fit.lines for fit in linear])
        eta = np.matmul(lines, block[: lines.shape[1]], out=space(len(lines), block.shape[1]) if space else None)
        eta += np.concatenate([fit.levels for fit in linear])[:, None]
    found, start = [], 0
    for fit, wanted in zip(fits, kinds, strict=True):
        if isinstance(fit, LinearFit):
            found.append(fit.from_predictors(eta[start : (start := start + len(fit.lines))], wanted))
        else:
            found.append(fit.respond(block, weights, wanted))
    return found
