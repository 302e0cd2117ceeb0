"""Reads ``--metric``, ``--positive`` and ``--threshold``."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import pandas as pd

import daskresample as dr
from daskresample.cli.values import literal
from daskresample.metrics.resolve import read_metric


def scores_classes(options: SimpleNamespace) -> bool | None:
    """Whether these options say that the target holds labels, or numbers; ``None`` if they leave it open."""
    if options.positive is not None or options.threshold is not None:
        return True
    return False if any(read_metric(name).task == "regression" for name in _names(options)) else None


def read_metrics(options: SimpleNamespace, y: pd.Series, scheme: Any = None) -> Any:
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


def _names(options: SimpleNamespace) -> list[str]:
    return list(dict.fromkeys(name.strip() for given in options.metric for name in given.split(",")))
