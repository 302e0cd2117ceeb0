"""What every cross-validation scheme has in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import numpy as np

from daskresample.core.errors import Mention, Message
from daskresample.core.plan import Split
from daskresample.core.rows import Array, as_rows, label_codes, n_rows
from daskresample.core.sample import flat, survival_fields
from daskresample.core.types import Rows

if TYPE_CHECKING:
    from sklearn.utils.metadata_routing import MetadataRequest

T = TypeVar("T")
Kind = Literal["kfold", "loo", "holdout", "time", "pairs"]


@dataclass(frozen=True, eq=False)
class Layout:
    """All that a scheme may know of the data.

    A *unit* is what stays together: a group if there are groups, else a row.

    Attributes:
        groups: Each row's group, numbered from 0.
        target: The target, if there is one.
        classifying: Whether the target is to be stratified by, as that of a classifier is.
        labels: The user's own label for each row's group, where that is at hand.
        strata: Each row's stratum, which takes the place of its class.
        tables: ``X`` and ``y`` as given, for any dates in them. A bound scheme does not keep them.
    """

    n_rows: int
    groups: Array | None = None
    target: Array | None = None
    classifying: bool = False
    labels: Any = None
    strata: Array | None = None
    tables: tuple[Any, Any] = (None, None)

    @cached_property
    def n_units(self) -> int:
        return self.n_rows if self.groups is None else int(self.groups.max()) + 1

    @property
    def unit_name(self) -> str:
        return "row" if self.groups is None else "group"

    def rows_of(self, chosen: Array) -> Array:
        """The rows of the units marked true."""
        return np.flatnonzero(chosen if self.groups is None else chosen[self.groups])

    def unit_strata(self, stratify: bool | str) -> Array | None:
        """Each unit's stratum or class, or a group's commonest, if the scheme is to stratify."""
        classes = self._row_strata(stratify)
        if classes is None or self.groups is None:
            return classes
        width = int(classes.max()) + 1
        cells, counts = np.unique(self.groups * width + classes, return_counts=True)
        cells = cells[np.lexsort((-counts, cells // width))]
        return cells[np.unique(cells // width, return_index=True)[1]] % width

    def _row_strata(self, stratify: bool | str) -> Array | None:
        if self.strata is not None:
            return self.strata
        usable = self.target is not None and self.target.ndim == 1
        if stratify is False or (stratify == "auto" and not (usable and self.classifying)):
            return None
        if self.target is None or not usable or (self.target.dtype.kind == "f" and (self.target % 1).any()):
            raise ValueError(
                "Stratifying needs y to be one column of class labels. Got a y that is missing, continuous or "
                "of several columns. Pass stratify=False, and use a regressor for a continuous y."
            )
        survival = survival_fields(self.target)
        return label_codes("y", survival[0] if survival else self.target)

    def refuse_groups(self, scheme: str | Mention) -> None:
        """Raise if there are groups, which this scheme cannot keep whole."""
        if self.groups is not None:
            rule = " splits rows, so it cannot keep groups whole. Got groups. Leave them out, or use "
            folds, one_out = Mention("KFold", "cv", 10), Mention("LeaveOneOut", "cv", "loo")
            remedy = Message(folds, ", ", one_out, " or ", Mention("Holdout", "cv", "holdout"), ".")
            raise ValueError(Message(scheme, rule, remedy))


class DesignFamily:
    """What follows from the family of a design."""

    kind: Kind

    @property
    def time_ordered(self) -> bool:
        """Whether each draw trains on the past and tests on what follows."""
        return self.kind == "time"

    @property
    def paired(self) -> bool:
        """Whether each draw holds out a pair of rows, one of each class."""
        return self.kind == "pairs"

    @property
    def leaves_one_out(self) -> bool:
        """Whether each draw holds out one row or one group."""
        return self.kind == "loo"

    @property
    def nearly_whole(self) -> bool:
        """Whether each training set lacks only one row, group or pair."""
        return self.kind in ("loo", "pairs")

    @property
    def in_rounds(self) -> bool:
        """Whether the draws are rounds of k folds."""
        return self.kind == "kfold"

    @property
    def partitions(self) -> bool:
        """Whether every row is held out equally often."""
        return self.kind in ("kfold", "loo")


class Splits(DesignFamily):
    """A scheme bound to some data: ``split(i)`` is a pure function of ``i``.

    Attributes:
        kind: The family of the design, which decides the intervals that are valid for it.
        label: The design in words.
        complement: Whether each draw trains on exactly the rows that it does not test, in row order.
    """

    label: str
    n_rows: int
    n_draws: int
    complement = True
    _latest: tuple[int, Any] | None = None

    def test_rows(self, i: int) -> Array:
        """The rows that draw ``i`` holds out."""
        raise NotImplementedError

    def split(self, i: int) -> Split:
        """The rows of draw ``i``."""
        test = self.test_rows(i)
        kept = np.ones(self.n_rows, dtype=bool)
        kept[test] = False
        return Split(np.flatnonzero(kept), test)

    def test_sizes(self) -> Array:
        """How many rows each draw holds out."""
        return np.array([len(self.test_rows(i)) for i in range(self.n_draws)])

    def repeats_of(self, draws: Array) -> Array:
        """The repeat that each of these draws belongs to: its round of k folds, or its number among holdouts."""
        if self.kind != "kfold":
            return draws if self.kind == "holdout" else np.zeros_like(draws)
        sizes = self.test_sizes()
        return np.asarray((np.cumsum(sizes) - sizes)[draws] // self.n_rows)

    def periods(self) -> Array:
        """Each row's place in time, if the design is time-ordered."""
        return np.arange(self.n_rows)

    def horizons(self, draws: Array, sizes: Array, rows: Array) -> Array:
        """How many periods after its training set each row lies, of the ``sizes`` that these draws hold out."""
        periods = self.periods()
        return np.asarray(periods[rows] - np.repeat([periods[self.split(i).train].max() for i in draws], sizes))

    def _for_repeat(self, repeat: int, make: Callable[[int], T]) -> T:
        """``make(repeat)``, which is kept for the draws that follow in the same repeat."""
        latest = self._latest  # Read once, as another thread may replace it.
        if latest is None or latest[0] != repeat:
            latest = self._latest = repeat, make(repeat)
        return cast(T, latest[1])


class Splitter:
    """A public scheme. It also works as ``cv=`` inside scikit-learn, where its seed is 0 unless it has one."""

    def bind(self, layout: Layout, seed: int) -> Splits:
        """Check the scheme against the data, and fix its draws."""
        raise NotImplementedError

    def split(self, X: Rows, y: Rows | None = None, groups: Rows | None = None) -> Iterator[Split]:
        """Split some data, as a scikit-learn splitter does.

        Args:
            X: The rows. Only their number matters, and for ``RollingOrigin`` their dates.
            y: The target, for ``stratify=True`` and ``LeavePairOut``. ``"auto"`` does not stratify here.
            groups: A label per row. A group's rows stay together.

        Returns:
            Each ``(train, test)`` pair of row positions.

        Raises:
            ValueError: If the scheme does not suit the data.
        """
        splits = self._bind_to(X, y, groups)
        return (splits.split(i) for i in range(splits.n_draws))

    def get_n_splits(self, X: Rows | None = None, y: Rows | None = None, groups: Rows | None = None) -> int:
        """Count the splits. ``KFold``, ``HashFolds`` and ``Holdout`` need no data for that.

        Args:
            X: The rows, as for ``split``.
            y: The target, as for ``split``.
            groups: A label per row, as for ``split``.

        Returns:
            How many pairs ``split`` yields.

        Raises:
            TypeError: If the count depends on the data, and there is no ``X``.
            ValueError: If it depends on data that the scheme does not suit.
        """
        return self._bind_to(X, y, groups).n_draws

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask scikit-learn's metadata routing for ``groups``.

        Returns:
            The request that ``split`` be given them.
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def _bind_to(self, X: Any, y: Any, groups: Any) -> Splits:
        target = None if y is None else flat(y)
        labels = None if groups is None else as_rows("groups", groups)
        return self.bind(
            Layout(n_rows(as_rows("X", X)), label_codes("groups", groups), target, labels=labels, tables=(X, y)), 0
        )
