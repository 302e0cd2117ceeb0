"""The values that metrics can take, which bound their intervals."""

from __future__ import annotations

import math

from daskresample.core.interval import Interval
from daskresample.metrics.custom import Metric
from daskresample.metrics.measure import Measure

_SHARES = ("error_rate", "accuracy", "balanced_accuracy", "precision", "recall", "f1", "auc", "roc_auc")
_RANGES = {
    **dict.fromkeys(_SHARES, (0.0, 1.0)),
    **dict.fromkeys(("mse", "rmse", "mae", "log_loss", "brier"), (0.0, math.inf)),
    "r2": (-math.inf, 1.0),
}


def within_range(measure: Measure, low: float, high: float) -> Interval:
    """An interval, cut to the values that the metric can take if it was asked for by name."""
    spec = measure.source.function if isinstance(measure.source, Metric) else measure.source
    name = spec if isinstance(spec, str) else ""
    least, most = _RANGES.get(name, (-math.inf, 0.0 if name.startswith("neg_") else math.inf))
    return Interval(min(max(float(low), least), most), max(min(float(high), most), least))
