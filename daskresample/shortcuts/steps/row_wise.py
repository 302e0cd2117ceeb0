"""Steps that map each row on its own, and so learn nothing from a draw."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.locks import SKLEARN
from daskresample.shortcuts.steps.step import Place, Step
from daskresample.shortcuts.table import Table


def by_the_real_step(transformer: Any, table: Table, **changes: Any) -> Table:
    """What a copy of a transformer, with some parameters changed, makes of a table without extra columns."""
    fitted = copy.copy(transformer)
    vars(fitted).update(changes)
    vars(fitted).pop("_sklearn_output_config", None)
    _ = table.values  # It declines what is not in double precision.
    try:
        with SKLEARN:
            output = fitted.fit_transform(table.source.copy())
            named = hasattr(fitted, "get_feature_names_out")
            names = list(fitted.get_feature_names_out([str(name) for name in table.names])) if named else table.names
    except (TypeError, ValueError) as error:
        raise Decline(f"{type(fitted).__name__} refused the data: {error}") from None
    return Table(output.toarray(), names, output.nnz) if sparse.issparse(output) else Table(output, names)


class RowWise(Step):
    """Applied once to a fixed table. Behind a scaler, it is applied for each draw."""

    def __init__(self, transformer: Any, place: Place) -> None:
        super().__init__(transformer, place)
        self._transformer = transformer

    def under(self, features: Features) -> Iterator[Features]:
        for fixed in features.separated():
            apply = partial(by_the_real_step, self._transformer, fixed.table)
            yield Features(self.table(fixed.table, None, apply), fixed.draws)


class Function(RowWise):
    """A ``FunctionTransformer`` of a NumPy ufunc, or of nothing."""

    def __init__(self, transformer: Any, place: Place) -> None:
        super().__init__(transformer, place)
        function = transformer.func
        if not (function is None or (isinstance(function, np.ufunc) and function.signature is None)):
            raise Decline("a FunctionTransformer may look across rows, unless its function is a NumPy ufunc")


class Threshold(RowWise):
    """A ``Binarizer``. A value that a scaler puts on its threshold goes either way with rounding."""

    def under(self, features: Features) -> Iterator[Features]:
        for fixed in features.separated():
            if features.fixed or np.abs(fixed.table.values - self._transformer.threshold).min() > 1e-12:
                yield from super().under(fixed)
            elif features.draws.strict:
                raise Decline("a scaled value lies on Binarizer's threshold, where rounding decides")
