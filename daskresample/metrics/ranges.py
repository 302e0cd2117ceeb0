"""The values that metrics can take, which bound their intervals."""

from __future__ import annotations

import math

from daskresample.core.interval import Interval
from daskresample.metrics.custom import Metric
from daskresample.metrics.measure import Measure

_OF_LABELS = ("error_rate", "accuracy", "balanced_accuracy", "precision", "recall", "f1", "npv")
_SHARES = (*_OF_LABELS, "sensitivity", "specificity", "auc", "roc_auc", "average_precision", "c_index")
_RANGES = {
    **dict.fromkeys(_SHARES, (0.0, 1.0)),
    **dict.fromkeys(("mse", "rmse", "mae", "mape", "log_loss", "brier"), (0.0, math.inf)),
    "mcc": (-1.0, 1.0),
    "r2": (-math.inf, 1.0),
}


def range_of(measure: Measure) -> tuple[float, float]:
    """The least and greatest value of a metric that was asked for by name. Any other has no bounds."""
    name = _asked_for(measure)
    return _RANGES.get(name, (-math.inf, 0.0 if name.startswith("neg_") else math.inf))


def is_share(measure: Measure) -> bool:
    """Whether a metric's name says that it is a share of rows or of pairs, as that of ``"f1_macro"`` does."""
    return _asked_for(measure).startswith((*_SHARES, "jaccard", "top_k_accuracy"))


def within_range(measure: Measure, low: float, high: float) -> Interval:
    """An interval, cut to the values that the metric can take if it was asked for by name."""
    least, most = range_of(measure)
    return Interval(min(max(float(low), least), most), max(min(float(high), most), least))


def _asked_for(measure: Measure) -> str:
    spec = measure.source.function if isinstance(measure.source, Metric) else measure.source
    return spec if isinstance(spec, str) else ""
