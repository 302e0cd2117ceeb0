"""Reads ``--metric``, ``--positive`` and ``--threshold``."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import pandas as pd

import daskresample as dr
from daskresample.cli.values import literal
from daskresample.metrics.resolve import read_metric


def _names(options: SimpleNamespace) -> list[str]:
    return [name.strip() for given in getattr(options, "metric", ()) for name in given.split(",")]


def names_regression_metric(options: SimpleNamespace) -> bool:
    """Whether some ``--metric`` scores numbers."""
    return any(read_metric(name).task == "regression" for name in _names(options))


def read_metrics(options: SimpleNamespace, scheme: Any, y: pd.Series) -> Any:
    """The ``metric`` argument. A threshold goes to the metrics of labels, and leaves those of probabilities alone."""
    names = _names(options)
    default = "auc" if isinstance(scheme, dr.LeavePairOut) else None
    if options.positive is None and options.threshold is None:
        return names or default
    if options.positive is None and (count := y.nunique()) > 2:
        raise ValueError(f"--threshold is for one class. Got {count:,} in {y.name!r}. Name one with --positive.")
    names = names or [default or "error_rate"]
    positive = options.positive if options.positive is None or y.dtype == object else literal(options.positive)
    cut = [name for name in names if read_metric(name).response == "label"] or names
    return [dr.Metric(name, positive=positive, threshold=options.threshold if name in cut else None) for name in names]
