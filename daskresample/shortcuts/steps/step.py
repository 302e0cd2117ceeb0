"""What every step has in common, and steps in a row."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from daskresample.core.cache import Cache
from daskresample.core.errors import Decline
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.table import Table

# A step keeps this many tables of its output, so draws that fall into so few states build each once.
FEW_STATES = 4
# The most values, in the tables of one block of draws, that a shared step keeps.
_MOST_REMEMBERED = 1 << 24


class Place(NamedTuple):
    """Where a transformer stands in its model.

    Attributes:
        build: Makes the step of a transformer inside it.
        container: The user's own features, if they reach it as they are.
        signs_matter: Whether the model could tell a column from its negative.
    """

    build: Callable[[Any, Place], Step]
    container: Any = None
    signs_matter: bool = True


class Step:
    """A transformer, as each draw would fit it. Building one may raise ``Decline``, and reads every parameter.

    Attributes:
        supervised: Whether it reads the target.
        discrete: Whether its output is the real step's to the last bit.
        takes_sparse: Whether the real step gives the same for a sparse input, and keeps it sparse.
        shared: Whether several candidates have it, so that its output for a block of draws is kept.
        path: For a step whose parameter makes a path, the transformers of all the candidates along it.
    """

    supervised = False
    discrete = False
    takes_sparse = False
    shared = False
    path: list[Any] | None = None

    def __init__(self, transformer: Any, place: Place) -> None:
        self.name, self._tables = type(transformer).__name__, Cache(FEW_STATES)
        self.key = object()  # Stands for it in a table's cache. It holds its tables, so they must not hold it.

    def under(self, features: Features) -> Iterable[Features]:
        """Its output, for sets of draws that share a table. A draw that is in none is refitted."""
        raise NotImplementedError

    def table(self, source: Table, state: Hashable, make: Callable[[], Table]) -> Table:
        """Its output's table for an input and a state, which is made once while it is in use."""
        return self._tables.get((source, state), make)


class Chain(Step):
    """The steps of a ``Pipeline``."""

    takes_sparse = True

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.supervised = any(step.supervised for step in steps)
        self.discrete = all(step.discrete for step in steps)

    def under(self, features: Features) -> Iterable[Features]:
        groups: Iterable[Features] = [features]
        for step in self.steps:
            groups = through(step, groups)
        return groups


def through(step: Step, groups: Iterable[Features]) -> Iterator[Features]:
    """The step's output for each input. Draws that it declines are left out."""
    for group in groups:
        try:
            if group.table.stored is not None and not step.takes_sparse:
                raise Decline(f"{step.name} gets a sparse matrix; ask the step before it for a dense one")
            outputs = _remembered(step, group) if step.shared else step.under(group)
            yield from (output for output in outputs if len(output.draws))
        except Decline:
            if group.draws.strict:
                raise


def _remembered(step: Step, features: Features) -> Iterator[Features]:
    if step in features.memo:
        yield from features.memo[step]
        return
    outputs, size = [], 0
    for output in step.under(features):
        size += output.table.source.size
        if size <= _MOST_REMEMBERED:
            outputs.append(output)
        yield output
    if size <= _MOST_REMEMBERED:
        features.memo[step] = [replace(features) if output is features else output for output in outputs]
