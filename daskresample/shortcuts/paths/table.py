"""The models whose candidates can share one search or decomposition."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.solver import Answer, Solver
from daskresample.shortcuts.paths.neighbours import NeighbourFit, NeighbourRows
from daskresample.shortcuts.paths.ridge import RidgeFit, RidgeRows


class RowPath(Protocol):
    """Leave-one-out predictions for a family.

    Attributes:
        solvers: A solver for each member that it can serve. The first is one that also works alone.
    """

    solvers: dict[int, Solver]
    seconds: float
    width: int

    def without_each(self, rows: Array) -> Iterator[Answer]:
        """Each solver's answer in turn."""


class FoldPath(Protocol):
    """A family's fits on one training set."""

    def prepare(self, features: Array) -> Any:
        """The work on some rows to be predicted that all the members share."""

    def answer(self, prepared: Any, value: Any) -> Answer:
        """One member's predictions for those rows. It may raise ``Decline``."""


class Path(NamedTuple):
    """How to serve many values of one parameter. Both builders take the values by member, and may decline."""

    name: str
    parameter: str
    by_row: Callable[[Case, Mapping[int, Any]], RowPath]
    by_fold: Callable[[Case, Mapping[int, Any]], FoldPath]


_NEIGHBOURS = Path("nearest neighbours path", "n_neighbors", NeighbourRows, NeighbourFit)

PATHS = {
    "Ridge": Path("ridge path", "alpha", RidgeRows, RidgeFit),
    "KNeighborsClassifier": _NEIGHBOURS,
    "KNeighborsRegressor": _NEIGHBOURS,
}
