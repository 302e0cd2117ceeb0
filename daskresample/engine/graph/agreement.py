"""Whether two evaluations of the same draws gave the same values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

_TOLERANCE = 1e-6
_INCIDENTAL = ("fit_time", "score_time", "fit_error")


def agree(first: Any, second: Any) -> bool:
    """Compare partials, or their parts, up to rounding. Timings, tracebacks and fitted models are left out."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(agree(first[k], second[k]) for k in first if k not in _INCIDENTAL)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(agree, first, second))
    if not isinstance(first, np.ndarray | np.generic | pd.Series | pd.DataFrame | int | float | complex | str):
        return True
    left, right = np.asarray(first), np.asarray(second)
    if left.shape != right.shape:
        return False
    if left.dtype.hasobject or right.dtype.hasobject:
        return left.ndim > 0 and agree(left.ravel().tolist(), right.ravel().tolist())
    if left.dtype.kind not in "fc" or right.dtype.kind not in "fc":
        return bool(np.array_equal(left, right))
    precision = max(_TOLERANCE, 1000 * float(np.finfo(left.dtype).eps))
    scale = float(np.abs(left[np.isfinite(left)]).max(initial=0))
    return bool(np.allclose(left, right, rtol=precision, atol=precision * scale / 1000, equal_nan=True))
