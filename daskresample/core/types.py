"""The types of the public functions' arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from numpy.typing import ArrayLike


class Estimator(Protocol):
    """A model in the manner of scikit-learn's."""

    @property
    def fit(self) -> Callable[..., Any]: ...


class Shaped(Protocol):
    """An array, a pandas or Polars frame or series, or a sparse matrix."""

    @property
    def shape(self) -> tuple[int, ...]: ...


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


Rows: TypeAlias = Shaped | Sequence[Any]
CV: TypeAlias = int | str | Splitting | Iterable[tuple[ArrayLike, ArrayLike]]
OneMetric: TypeAlias = str | Callable[..., float] | Scoring
Metrics: TypeAlias = OneMetric | Sequence[OneMetric] | Mapping[str, OneMetric]
