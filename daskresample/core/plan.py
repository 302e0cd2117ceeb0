"""The plan: data, a scheme, an evaluator and a reducer. Every procedure builds one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from daskresample.core.rows import Array

T = TypeVar("T")

# What some draws yielded: named arrays. A batch in which every draw failed yields {}.
Partial = dict[str, Array]


class Split(NamedTuple):
    """The positions of the rows that one draw fits on, and of those it is tested on."""

    train: Array
    test: Array


class Scheme(Protocol):
    """Says which rows each draw uses, as a pure function of the draw's number.

    The engine needs only the count. Evaluators ask for more, usually ``split(i)``.
    """

    @property
    def n_draws(self) -> int: ...


class Count(NamedTuple):
    """The scheme of draws that need only their numbers."""

    n_draws: int


class Piece(NamedTuple):
    """One partition of row-aligned Dask collections, as the data of its draw.

    Attributes:
        tables: That partition of each collection, by name.
        sample: Which of several independent samples it belongs to.
        first_row: The position of its first row in that sample, if positions were asked for.
    """

    tables: dict[str, Any]
    n_rows: int
    sample: int
    first_row: int


@dataclass
class Batch:
    """Consecutive draws that one graph node evaluates.

    Attributes:
        draws: Their numbers.
        on_failure: Told of each draw that raises. It raises ``DrawError`` unless the run skips failures.
    """

    draws: range
    on_failure: Callable[[int, Exception], None]

    def map(self, function: Callable[[int], T], draws: Iterable[int] | None = None) -> Iterator[tuple[int, T]]:
        """Yield ``(i, function(i))`` for each draw (all by default) that does not fail."""
        for i in self.draws if draws is None else draws:
            try:
                value = function(int(i))
            except Exception as error:
                self.on_failure(int(i), error)
            else:
                yield int(i), value


class Evaluator:
    """Turns a batch of draws into a partial result. It never changes the data.

    Attributes:
        threaded: True if it releases the GIL and runs none of the user's code, so local threads suit it.
        refits: True if its draws are real fits, which a timeout applies to even where threads suit them.
        seconds: A rough cost of one draw, if one is known without timing.
        max_batch: The most draws that one node should take, where memory grows with the batch.
        stride: How many consecutive draws share their work, so that batches are best cut at its multiples.
    """

    @property
    def threaded(self) -> bool:
        return False

    @property
    def refits(self) -> bool:
        return False

    @property
    def stride(self) -> int:
        return 1

    @property
    def seconds(self) -> float | None:
        return None

    @property
    def max_batch(self) -> int | None:
        return None

    def evaluate(self, data: Any, scheme: Any, batch: Batch) -> Partial:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Reducer:
    """Merges neighbouring partial results, given in draw order.

    Attributes:
        merge: Associative up to rounding. It never changes its inputs.
        compact: True if a merged partial is no larger than one of its parts, so merging early saves memory.
    """

    merge: Callable[[Sequence[Partial]], Partial]
    compact: bool = False


@dataclass(frozen=True)
class Plan:
    """Everything needed to evaluate any draw on any worker.

    Attributes:
        identity: All that the draws' values depend on besides the seed: data, the user's model or
            function, options. It keys checkpoints, so it holds users' objects, public classes and plain
            values, never private classes, and is the same with shortcuts on or off.
        accelerate: Returns this plan with a faster evaluator and ``shortcut`` set, or raises ``Decline``.
            It may fit. The engine calls it once, before the draws, unless shortcuts are off.
        shortcut: The name of the shortcut in use.
        declined: Why none is.
    """

    data: Any
    scheme: Scheme
    evaluator: Evaluator
    reducer: Reducer
    seed: int
    identity: Mapping[str, Any] = field(default_factory=dict)
    accelerate: Callable[[Plan], Plan] | None = None
    shortcut: str | None = None
    declined: str | None = None
