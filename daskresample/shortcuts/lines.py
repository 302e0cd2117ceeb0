"""Linear models behind scalers, whose every fit is a line through the columns of one table."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.problem import Answers, Problem
from daskresample.shortcuts.registry import steps_of

_LINEAR = ("Ridge", "LinearRegression", "LogisticRegression")
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")


def is_linear(model: Any) -> bool:
    """Whether a model is such a one, so that its table has a column for each of the user's."""
    *steps, last = steps_of(model) or [None]
    scalers = all(type(step).__name__ in _SCALERS and not getattr(step, "clip", False) for step in steps)
    return scalers and type(last).__name__ in _LINEAR


class Lines(NamedTuple):
    """Draw ``b`` has the linear predictors ``slopes[b] @ row + levels[b]`` for a row of ``table``, if it is valid."""

    table: Array
    slopes: Array
    levels: Array
    valid: Array

    @classmethod
    def of(cls, problem: Answers, draws: Draws) -> Lines:
        """From a problem that was asked for parameters."""
        assert isinstance(problem, Problem)
        table, classes = problem.reference.table, draws.target.n_classes
        outputs = draws.target.values.shape[2] if not classes else classes if classes > 2 else 1
        slopes, levels = np.zeros((len(draws), outputs, table.width)), np.zeros((len(draws), outputs))
        valid = np.zeros(len(draws), dtype=bool)
        with np.errstate(all="ignore"):
            for features, found in problem.solved(draws):
                if features.table is table:
                    own, at = found.responses["parameters"][0], features.draws.index
                    slopes[at], valid[at] = features.to_table(own[..., 1:]), found.valid[0].all(axis=1)
                    levels[at] = own[..., 0] + np.vecdot(own[..., 1:], features.at(np.zeros(table.width))[:, None])
        slopes[~valid], levels[~valid] = 0, 0
        return cls(table.finite, slopes, levels, valid)
