"""What jackknife+ and CV+ need of the model, the design and the number of rows."""

from __future__ import annotations

from typing import Any

from daskresample.inference.conformal import fewest_rows, tail_rank
from daskresample.planning.model_task import ModelTask
from daskresample.schemes.splits import Splits

MAX_PREDICTIONS = 100_000_000


def check_regression(task: ModelTask) -> None:
    fitter, sample = task.fitter, task.sample
    target: Any = None if sample.y is None else sample.target
    if fitter.classifying or "label" not in fitter.responses:
        got = "a classifier" if fitter.classifying else "a model without predict()"
        raise ValueError(f"Prediction intervals need a regressor. Got {got}. Pass one such as Ridge().")
    if target is None or target.ndim != 1 or target.dtype.kind not in "iuf":
        got = "y=None" if target is None else f"{target.dtype} of shape {target.shape}"
        raise ValueError(f"Prediction intervals need y to be one column of numbers. Got {got}. Pass one.")


def check_design(splits: Splits, new_rows: int) -> None:
    if not (splits.partitions and splits.complement) or splits.test_sizes().sum() != splits.n_rows:
        caveat = ", though a drift in time then makes the intervals too narrow" if splits.time_ordered else ""
        raise ValueError(
            f"Jackknife+ and CV+ need each row held out once, from a fit on all the others. Got {splits.label}. "
            f"Use cv='loo' or cv=10{caveat}."
        )
    if splits.n_draws * new_rows > MAX_PREDICTIONS:
        raise ValueError(
            f"Folds times new rows can be at most {MAX_PREDICTIONS:,}. Got {splits.n_draws:,} folds and "
            f"{new_rows:,} new rows. Use cv=10, or pass X_new in parts."
        )


def check_enough(n_rows: int, level: float) -> None:
    if not tail_rank(n_rows, level):
        raise ValueError(
            f"An interval at level={level} needs at least {fewest_rows(level):,} held-out rows. Got {n_rows:,}. "
            "Lower the level, or pass more data."
        )
