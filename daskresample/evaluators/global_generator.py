"""Seeds NumPy's global generator for the models that may draw from it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from daskresample.core.rows import library_of

_SEEDED_LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "daskresample")
_NOT_RANDOM = ("f_classif", "f_regression", "r_regression", "chi2")


def may_draw_globally(part: Any) -> bool:
    """Whether an estimator runs code that no ``random_state`` reaches: the user's own, or a function that it holds."""
    held = (value for value in getattr(part, "__dict__", {}).values() if isinstance(value, FunctionType | partial))
    return library_of(part) not in _SEEDED_LIBRARIES or any(getattr(f, "__name__", "") not in _NOT_RANDOM for f in held)


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Within this block the global generator starts from this seed. It is then put back as it was."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)
