"""The types of the public functions' arguments and figures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


class Estimator(Protocol):
    """A model in the manner of scikit-learn's."""

    @property
    def fit(self) -> Callable[..., Any]: ...


class Shaped(Protocol):
    """An array, frame or series of NumPy, pandas, Polars or Dask, or a sparse matrix. Dask's lengths may be lazy."""

    @property
    def shape(self) -> tuple[object, ...]: ...


class Splitting(Protocol):
    """A scheme, or a scikit-learn splitter."""

    @property
    def split(self) -> Callable[..., Iterable[tuple[ArrayLike, ArrayLike]]]: ...


class Distribution(Protocol):
    """One of SciPy's."""

    @property
    def median(self) -> Callable[[], Any]: ...


class Scoring(Protocol):
    """A ``Metric``."""

    @property
    def function(self) -> Callable[..., float] | str: ...


# A model after its fit, with whatever methods its library gives it.
Fitted: TypeAlias = Any
Rows: TypeAlias = Shaped | Sequence[Any]
# An entry per row, or the name of a frame's column that has them.
Column: TypeAlias = Rows | str | int
CV: TypeAlias = int | str | Splitting | Iterable[tuple[ArrayLike, ArrayLike]]
OneMetric: TypeAlias = str | Callable[..., float] | Scoring
Metrics: TypeAlias = OneMetric | Sequence[OneMetric] | Mapping[str, OneMetric]
# A built-in's name, or a function. ``quantile`` and ``from_sums`` make functions.
Statistic: TypeAlias = str | Callable[..., object]
# A figure that is shaped like the statistic.
Numbers: TypeAlias = float | NDArray[np.float64] | pd.Series
