"""The designs that Dask collections can have: each row's part follows from its own id, whatever the other rows."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskresample.core.rows import Array, library_of
from daskresample.schemes.hash_folds import HashFolds, describe, hash_folds, hash_words
from daskresample.schemes.holdout import Holdout
from daskresample.schemes.leave_one_out import LeaveOneOut
from daskresample.schemes.poisson import poisson_weights
from daskresample.schemes.splits import DesignFamily, Kind, Splits


@dataclass(frozen=True)
class HashDesign(DesignFamily):
    """Each repeat deals the rows into ``k`` parts, and holds out the first ``tested`` of them in turn.

    With one part, every row is both fitted on and tested: under leave-one-out, or in a test set of its own.

    Attributes:
        share: For a holdout, the chance that a row or group is held out.
    """

    kind: Kind
    label: str
    seed: int
    k: int = 1
    repeats: int = 1
    share: float | None = None

    @property
    def tested(self) -> int:
        return self.k if self.share is None else 1

    @property
    def n_draws(self) -> int:
        return self.repeats * self.tested

    def parts(self, ids: Array, repeat: int) -> Array:
        """The part of each id."""
        if self.share is not None:
            return (hash_words(ids, self.seed, repeat) >= round(self.share * 2**32)).astype(np.uint8)
        return hash_folds(ids, self.seed, repeat, self.k) if self.k > 1 else np.zeros(len(ids), np.uint8)

    def training(self, draw: int) -> list[int]:
        """The parts that a draw fits on, numbered on from repeat to repeat. Draw ``n_draws`` has all the rows."""
        repeat, part = divmod(draw, self.tested) if draw < self.n_draws and self.k > 1 else (0, None)
        return [repeat * self.k + each for each in range(self.k) if each != part]

    def counts(self, ids: Array) -> Array:
        """How often each draw fits on each id, with a last line for the fit on all the rows."""
        lines = np.ones((self.n_draws + 1, len(ids)))
        for repeat in range(self.repeats * (self.k > 1)):
            first = repeat * self.tested
            lines[first : first + self.tested] = self.parts(ids, repeat) != np.arange(self.tested)[:, None]
        return lines


@dataclass(frozen=True)
class PoissonDesign:
    """Resamples by Poisson weights. Each is a part of its own, and a last part has every row once."""

    seed: int
    n_draws: int

    def training(self, draw: int) -> list[int]:
        return [draw]

    def counts(self, ids: Array) -> Array:
        return np.vstack([poisson_weights(self.seed, range(self.n_draws), ids), np.ones(len(ids))])


class SummedSplits(Splits):
    """A design as a result sees it, whose rows are the cells in which scores were added up."""

    def __init__(self, design: HashDesign, n_rows: int) -> None:
        self.kind, self.label, self.n_draws, self.n_rows = design.kind, design.label, design.n_draws, n_rows
        self._tested = design.tested

    def repeats_of(self, draws: Array) -> Array:
        return np.asarray(draws // self._tested)


def hash_design(cv: Any, seed: int, grouped: bool) -> HashDesign:
    """Read the ``cv`` argument of a call on Dask collections."""
    if isinstance(cv, numbers.Integral):
        cv = HashFolds(cv)  # type: ignore[arg-type]
    if isinstance(cv, HashFolds):
        return HashDesign("kfold", describe(cv, grouped), seed if cv.seed is None else cv.seed, cv.k, cv.repeats)
    if isinstance(cv, Holdout):
        if cv.test_size >= 1 or cv.stratify is True:
            got = "stratify=True" if cv.test_size < 1 else f"test_size={cv.test_size}"
            raise ValueError(
                f"A holdout of Dask collections takes each row or group by chance. Got {got}. Give just a share, "
                "such as test_size=0.25."
            )
        label = f"hashed holdout of {100 * cv.test_size:g}% of the {'groups' if grouped else 'rows'}"
        label += f", {cv.repeats} repeats" if cv.repeats > 1 else ""
        return HashDesign("holdout", label, seed if cv.seed is None else cv.seed, 2, cv.repeats, cv.test_size)
    one_out = isinstance(cv, LeaveOneOut) or (library_of(cv), type(cv).__name__) == ("sklearn", "LeaveOneOut")
    if not (one_out or (isinstance(cv, str) and cv == "loo")):
        got = repr(cv) if isinstance(cv, str) or hasattr(cv, "get_n_splits") else type(cv).__name__
        raise ValueError(
            "On Dask collections a row's fold must follow from a hash, so cv is a number, HashFolds, Holdout or "
            f"'loo'. Got {got}. Pass cv=HashFolds(10), or call .compute() on data that fit in memory."
        )
    if grouped:
        raise ValueError(
            "On Dask collections, leave-one-out leaves out rows. Got groups. Use cross_validate(cv=10), which keeps "
            "each group whole."
        )
    return HashDesign("loo", "leave-one-out cross-validation", seed)
