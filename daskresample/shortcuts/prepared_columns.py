"""A ``ColumnTransformer``'s output to the last bit, for a model that has no solver, at a fraction of its cost.

The table is read once. Encoders' columns are made once per state, and the other blocks' real steps get bare arrays.
"""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin

from daskresample.core.errors import Decline
from daskresample.core.rows import Array, take
from daskresample.core.sample import Sample
from daskresample.core.sklearn_adapter import output_container
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import parts_of
from daskresample.shortcuts.data import build_step
from daskresample.shortcuts.draws import Draws, Target
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.grouping import key_of
from daskresample.shortcuts.problem import declining
from daskresample.shortcuts.registry import steps_of
from daskresample.shortcuts.steps.columns import Block, ColumnBlocks
from daskresample.shortcuts.steps.step import Place, through
from daskresample.shortcuts.table import Table

NAME = "prepared columns"
# Checking the output costs about one real fit of the steps.
_FEWEST_FITS = 4
_MOST_CELLS = 1_000_000


class _Source:
    """What every copy of the stand-in shares.

    Attributes:
        order: The memory layout in which the real blocks meet their numbers, which decides how their sums round.
        like: The real output for a few rows.
    """

    def __init__(self, transformer: Any, sample: Sample) -> None:
        table = Table.read(sample.X, *([] if sample.test is None else [sample.test.X]))
        if sparse.issparse(table.source):
            raise Decline("the features are sparse")
        step = build_step(transformer, Place(build_step, sample.X))
        assert isinstance(step, ColumnBlocks)
        self.step, self.inputs, self.n_rows = step, [(b, own) for b, _, own in step.inputs(table)], table.n_rows
        self.target, self.order = Target(np.zeros((1, table.n_rows, 0))), "F"
        self.like: Any = None

    def __deepcopy__(self, memo: Any) -> _Source:
        return self


class PreparedColumns(TransformerMixin, BaseEstimator):
    """Stands in for a ``ColumnTransformer``. It is given the numbers of rows, in place of their features."""

    def __init__(self, source: _Source) -> None:
        self.source = source

    def fit(self, rows: Array, y: Any = None) -> PreparedColumns:
        self.fit_transform(rows, y)
        return self

    def fit_transform(self, rows: Array, y: Any = None) -> Any:
        self.train_, self.real_, self.names_ = rows, {}, {}  # type: ignore[var-annotated]
        outputs = [self._block(at, rows, y, fitting=True) for at in range(len(self.source.inputs))]
        stored = sum(np.count_nonzero(values) if is_sparse else values.size for values, is_sparse in outputs)
        cells = sum(values.size for values, _ in outputs)
        self.sparse_ = any(is_sparse for _, is_sparse in outputs) and stored / cells < self.source.step.threshold
        return self._joined(outputs)

    def transform(self, rows: Array) -> Any:
        return self._joined([self._block(at, rows, None, fitting=False) for at in range(len(self.source.inputs))])

    def get_feature_names_out(self, input_features: Any = None) -> list[str]:
        names = []
        for at, (block, table) in enumerate(self.source.inputs):
            own = self.real_[at].get_feature_names_out(table.names) if at in self.real_ else self.names_[at]
            names += self.source.step.names(block, own)
        return names

    def _block(self, at: int, rows: Array, y: Any, fitting: bool) -> tuple[Array, bool]:
        """A block's output, and whether the real one is sparse."""
        block, table = self.source.inputs[at]
        if at not in self.real_ and (found := self._discrete(block, table, rows)) is not None:
            self.names_[at] = found.names
            return found.values.take(rows, axis=0), found.stored is not None
        with config_context(skip_parameter_validation=True):
            if fitting or at not in self.real_:
                self.real_[at] = copy.deepcopy(block.transformer)
                output = self.real_[at].fit_transform(self._input(block, table, self.train_), y)
            if not fitting:
                output = self.real_[at].transform(self._input(block, table, rows))
        return (output.toarray(), True) if sparse.issparse(output) else (np.asarray(output), False)

    def _discrete(self, block: Block, table: Table, rows: Array) -> Table | None:
        if not (block.step and block.step.discrete):
            return None
        counts = np.bincount(self.train_, minlength=self.source.n_rows)[None]
        found = next(
            through(block.step, [Features(table, Draws.of_counts(self.source.target, counts, rows[None]))]), None
        )
        return None if found is None else found.table

    def _input(self, block: Block, table: Table, rows: Array) -> Any:
        if not table.numeric or not all(isinstance(dtype, np.dtype) for dtype in table.dtypes):
            return take(table.source, rows)
        values = table.cached("as given", lambda: np.ascontiguousarray(table.source))
        return np.asarray(values.take(rows, axis=0), order=self.source.order)  # type: ignore[call-overload]

    def _joined(self, outputs: Sequence[tuple[Array, bool]]) -> Any:
        joined, like = np.hstack([values for values, _ in outputs]), self.source.like
        if self.sparse_:
            return (type(like) if sparse.issparse(like) else sparse.csr_matrix)(joined)
        return np.asarray(joined, order="F" if isinstance(like, np.ndarray) and np.isfortran(like) else "C")


class _PreparedFitter(Fitter):
    """Hands its model the numbers of rows. Those of a test set follow the sample's."""

    n_rows: int
    test_set: Any

    def features(self, sample: Sample, rows: Array, train: Array) -> Array:
        return rows + self.n_rows if sample.X is self.test_set else rows.copy()


class ColumnPreparer:
    """Prepares the models on one sample. Those that begin alike share the work, and its check."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._sources: dict[Hashable, _Source | Decline] = {}

    def prepare(self, fitter: Fitter, fits: int) -> Fitter:
        """A fitter that gives the same fits, or ``Decline``."""
        if fitter.splits_inside:
            raise Decline("the model makes folds of its own")
        sample, prepared = self._sample, object.__new__(_PreparedFitter)
        vars(prepared).update(vars(fitter), n_rows=sample.n_rows, test_set=sample.test and sample.test.X)
        prepared.template = self.on_row_numbers(fitter.template, fits)
        return prepared

    def on_row_numbers(self, model: Any, fits: int) -> Any:
        """The same pipeline, which is given the numbers of rows in place of their features; or ``Decline``."""
        sample = self._sample
        first = model.steps[0][1] if type(model).__name__ == "Pipeline" and len(steps_of(model)) > 1 else None
        if type(first).__name__ != "ColumnTransformer" or fits < _FEWEST_FITS:
            raise Decline("no step is worth preparing")
        if sample.test is not None and sample.test.X is sample.X:
            raise Decline("the test set is the training set")
        if (key := key_of(first)) not in self._sources:
            try:
                self._sources[key] = _checked_source(first, sample)
            except Decline as reason:
                self._sources[key] = reason
        if isinstance(source := self._sources[key], Decline):
            raise source
        prepared = copy.copy(model)
        prepared.steps = [(model.steps[0][0], PreparedColumns(source)), *model.steps[1:]]
        return prepared


def _checked_source(transformer: Any, sample: Sample) -> _Source:
    parts = [part for part, _ in parts_of(transformer)]
    framed = any(output_container(part) != "default" for part in parts)
    if framed or any(hasattr(part, "random_state") for part in parts):
        raise Decline("the steps give frames, or draw random numbers")
    with declining():
        source = _Source(transformer, sample)
    rows = np.arange(sample.n_rows)
    y = None if sample.y is None else take(sample.y, rows)
    try:
        with capture_warnings():
            real = (fitted := copy.deepcopy(transformer)).fit_transform(take(sample.X, rows), y)
            if sparse.issparse(real) and np.prod(real.shape) > _MOST_CELLS + 10 * real.nnz:
                raise Decline("the columns are too sparse to be laid out")
            source.like = real[:2].copy() if sparse.issparse(real) else np.array(real[:2], order="K")
            for source.order in "FC":
                own = PreparedColumns(source)
                if _identical(own.fit_transform(rows, y), real) and _names(own) == _names(fitted):
                    return source
    except (TypeError, ValueError) as error:
        raise Decline(f"the steps refused the data: {error}") from None
    raise Decline("the steps' output cannot be matched to the last bit")


def _names(fitted: Any) -> list[str] | None:
    try:
        return list(fitted.get_feature_names_out())
    except (AttributeError, ValueError):
        return None


def _identical(own: Any, real: Any) -> bool:
    if type(own) is not type(real) or own.dtype != real.dtype or own.shape != real.shape:
        return False
    if sparse.issparse(own) and own.nnz != real.nnz:  # To XGBoost a stored zero is a value, and any other is missing.
        return False
    own, real = (X.toarray() if sparse.issparse(X) else X for X in (own, real))
    return own.dtype != object and np.array_equal(own, real, equal_nan=True)
