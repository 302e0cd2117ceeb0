"""A sample as solvers read it, with the steps that the models on it share."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.statsmodels.design import Design
from daskresample.shortcuts.draws import Draws, Target
from daskresample.shortcuts.grouping import key_of, off_its_path
from daskresample.shortcuts.registry import STEPS, recognise, steps_of
from daskresample.shortcuts.steps.step import Chain, Place, Step
from daskresample.shortcuts.table import Table


class Data:
    """The rows of a sample, and below them those of its test set, which no draw fits on.

    Args:
        fitter: That of any of the models, which all have the same classes and get the same weights.

    Attributes:
        weights: The weights that reach the fit.
    """

    def __init__(self, sample: Sample, fitter: Fitter) -> None:
        self.sample, self.classes, self._classifying = sample, fitter.classes, fitter.classifying
        self._parts = [sample] if sample.test is None else [sample, sample.test]
        self.weights = sample.weights if fitter.weight_keyword else None
        if self.weights is not None and sample.test is not None:
            self.weights = np.append(self.weights, np.ones(sample.test.n_rows))
        self._steps: dict[Hashable, Step] = {}
        self._paths: dict[Hashable, list[Step]] = {}

    @cached_property
    def table(self) -> Table:
        return Table.read(*(part.X for part in self._parts))

    def of_design(self, design: Design) -> Data:
        """The same rows, as a model of statsmodels sees them: its design matrix, then each offset and weight."""
        twin, source = copy.copy(self), np.column_stack([design.exog, design.offset, design.weights])
        twin.table = Table(source[np.asarray(self.sample.X)], design.names)
        return twin

    @cached_property
    def target(self) -> Target:
        """Declines a target that refits treat specially."""
        sample = self.sample
        if sample.y is None or sparse.issparse(sample.y):
            raise Decline("the target is not a dense array")
        values = sample.target if sample.test is None else np.concatenate([part.target for part in self._parts])
        if not self._classifying:
            if values.dtype.kind not in "biuf" or values.ndim > 2:
                raise Decline("the target is not a dense array of numbers")
            return Target(np.asarray(values, dtype=float).reshape(1, len(values), -1))
        if self.classes is None or len(self.classes) < 2:
            raise Decline("the target is not one column with at least two classes")
        if getattr(sample.y, "dtype", None) == np.dtype(object) and not isinstance(self.classes[0], str):
            raise Decline("the labels are objects other than text")
        if values.dtype == object:  # Hashing text is faster than searching it.
            found, distinct = pd.factorize(values)
            return Target(np.searchsorted(self.classes, distinct)[found][None], len(self.classes))
        return Target(np.searchsorted(self.classes, values)[None], len(self.classes))

    def all_rows(self, tested: Array | None = None) -> Draws:
        """One strict draw that has every row of the sample once."""
        return Draws.of_counts(
            self.target, np.arange(self.table.n_rows)[None] < self.sample.n_rows, tested, strict=True
        )

    def as_predicted(self, response: str, values: Array, labels_as_text: bool = False) -> Array:
        """A solver's predictions in the model's own form. ``labels_as_text`` is as for ``Traits``."""
        if response != "label":
            return values
        if self.classes is not None:
            as_text = labels_as_text and self.classes.dtype.kind in "OU"
            return (np.array(self.classes.tolist(), str) if as_text else self.classes).take(values)
        return values if self.sample.target.ndim > 1 else values[..., 0]

    def steps(self, transformers: Sequence[Any], signs_matter: bool) -> list[Step]:
        """The steps of a pipeline. Models that begin alike get the same objects, and so share their work."""
        steps: list[Step] = []
        prefix: tuple[Hashable, ...] = ()
        for at, transformer in enumerate(transformers):
            place = Place(build_step, None if at else self.sample.X, signs_matter or at + 1 < len(transformers))
            known = recognise(transformer, STEPS, _UNKNOWN)
            key = *prefix, key_of(transformer), place.signs_matter
            if key in self._steps:
                self._steps[key].shared = True
            else:
                step = self._steps[key] = build_step(transformer, place)
                if known.path:
                    step.path = self._paths.setdefault((*prefix, key_of(off_its_path(transformer, known.path))), [])
                    step.path.append(transformer)
            steps.append(self._steps[key])
            prefix = key
        return steps

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_steps": {}, "_paths": {}}


_UNKNOWN = "no shortcut is known behind {}, which is refitted in each fold"


def build_step(transformer: Any, place: Place) -> Step:
    """The step for a transformer or a pipeline of them."""
    if type(transformer).__name__ != "Pipeline":
        return recognise(transformer, STEPS, _UNKNOWN).load()(transformer, place)
    parts = steps_of(transformer)
    return Chain(
        [build_step(part, place._replace(signs_matter=place.signs_matter or part is not parts[-1])) for part in parts]
    )
