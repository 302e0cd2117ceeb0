"""What scalers and one-hot encoders make of the columns, when they are fitted on rows with a given summary."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from daskresample.collections.rows import Columns
from daskresample.collections.summaries import Summary
from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.models.solver import EPSILON
from daskresample.shortcuts.registry import STEPS, recognise, steps_of

SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler")
_ABSENT = -1


class Feature(NamedTuple):
    """``(x - shift) * scale + offset``, where x is an input column or the indicator of one of its levels.

    Attributes:
        source: The input column's position.
        level: The level's place among that column's; ``None`` for the column itself, and -1 if no row has it.
        scaler: The class of the step that last set the scale.
        sparse: Whether it comes from an encoder with sparse output.
    """

    source: int
    level: int | None = None
    shift: float = 0.0
    scale: float = 1.0
    offset: float = 0.0
    scaler: str = ""
    sparse: bool = False


class FitFeatures:
    """One fit's features, as ``(table[index] - shift) * scale + offset`` for the table of ``Columns``."""

    def __init__(self, features: Sequence[Feature], columns: Columns) -> None:
        self.each, self._width = list(features), columns.width
        self.index = np.array([_place(feature, columns) for feature in features], dtype=np.intp)
        self.shift, scale, self.offset = np.array([feature[2:5] for feature in features]).reshape(-1, 3).T
        self.scale = np.where(self.index == _ABSENT, 0, scale)

    def of(self, values: Array) -> Array:
        """The features of rows whose last axis has the table's columns."""
        return np.asarray((values[..., self.index] - self.shift) * self.scale + self.offset)

    def matrix(self) -> Array:
        """The linear part, with a line per feature and a column for each of the table's."""
        matrix = np.zeros((len(self.index), self._width))
        matrix[np.arange(len(self.index)), self.index] = self.scale
        return matrix


class EncodedColumn(NamedTuple):
    """An input column that an encoder reads.

    Attributes:
        listed: The encoder's categories for it, if the user gave them.
        strict: Whether any other level than the encoder's own is an error.
        drops: Whether a level is dropped. Which one may then depend on the rows.
    """

    source: int
    listed: pd.Index | None
    strict: bool
    drops: bool

    def check_listed(self, levels: pd.Index, columns: Columns) -> None:
        """Refuse these levels if the encoder would, for not being in its list."""
        if self.strict and self.listed is not None and len(others := levels[self.listed.get_indexer(levels) < 0]):
            raise ValueError(
                f"Column {columns.names[self.source]!r} has the level {others[0]!r}, which is not in OneHotEncoder's "
                "categories. Add it there, or give the encoder handle_unknown='ignore'."
            )


class Steps:
    """The steps in front of a model. Building it declines any that cannot be fitted from sums.

    Args:
        empty: The input without rows.

    Attributes:
        numeric: The input's positions that the steps read as numbers.
        encoded: The columns that they read as levels.
        scalers: The classes of its scalers.
    """

    def __init__(self, steps: Sequence[Any], empty: Any) -> None:
        self._steps, self._empty = list(steps), empty
        self._inputs = [Feature(at) for at in range(empty.shape[1])]
        self._picked: dict[str, list[int]] = {}
        self.encoded: list[EncodedColumn] = []
        self.scalers: set[str] = set()
        features = self._chain(self._steps, self._inputs, None, None, "")
        if not features:
            raise Decline("the steps leave no column")
        self.numeric = {feature.source for feature in features if feature.level is None}

    def under(self, columns: Columns, summary: Summary, fitted: Sequence[Any] | None = None) -> FitFeatures:
        """The features of a fit on these rows. ``fitted`` are real steps, whose scalers are set to match."""
        return FitFeatures(self._chain(self._steps, self._inputs, (columns, summary), fitted, ""), columns)

    def is_sparse(self, features: FitFeatures, summary: Summary) -> bool:
        """Whether the real steps give a sparse matrix on these rows. Some models then fit in another way."""
        marked = np.array([feature.sparse for feature in features.each])
        stored = np.where(marked, summary.plain_mean[features.index] * (features.index != _ABSENT), 1)
        return bool(marked.any() and stored.mean() < getattr(self._steps[0], "sparse_threshold", np.inf))

    def real(self, columns: Columns, summary: Summary, steps: Sequence[Any] | None = None) -> Any:
        """Fit real steps, by default copies, on made-up rows with a summary's levels, and return their output.

        The library thus refuses whatever it would on the real rows.
        """
        table = _made_up(self._empty, columns, summary) if self._steps else self._empty
        with warnings.catch_warnings(action="ignore"):
            for step in steps or copy.deepcopy(self._steps):
                rows, table = table, step.fit_transform(table)
                if hasattr(step, "sparse_output_"):  # That rests on how common the levels are among the real rows.
                    step.sparse_output_ = self.is_sparse(self.under(columns, summary), summary)
                    table = step.transform(rows)
        return table

    def _chain(self, steps: Sequence[Any], features: list[Feature], rows: Any, fitted: Any, path: str) -> list[Feature]:
        for at, step in enumerate(steps):
            name, twin = type(step).__name__, fitted and fitted[at]
            if rows is None:
                recognise(step, STEPS, "{} cannot be fitted from sums")
            if name == "ColumnTransformer" and features is self._inputs:
                features = self._side_by_side(step, rows, twin, f"{path}/{at}")
            elif name == "OneHotEncoder" and all(feature == Feature(feature.source) for feature in features):
                features = self._one_hot(step, features, rows)
            elif name in SCALERS and not getattr(step, "clip", False):
                self.scalers.add(name)
                features = features if rows is None else _scaled(step, features, rows[0], rows[1], twin)
            else:
                known = name in (*SCALERS, "ColumnTransformer", "OneHotEncoder")
                where = " with clip=True" if name in SCALERS else " behind another step"
                raise Decline(f"{name}{where if known else ''} cannot be fitted from sums")
        return features

    def _side_by_side(self, step: Any, rows: Any, fitted: Any, path: str) -> list[Feature]:
        features, left = [], set(range(len(self._inputs)))
        for name, part, wanted in [*step.transformers, ("remainder", step.remainder, None)]:
            own = f"{path}/{name}"
            if own not in self._picked:
                self._picked[own] = sorted(left) if wanted is None else _positions(wanted, self._empty)
            left -= set(self._picked[own])
            if part != "drop" and self._picked[own]:
                steps = [] if part == "passthrough" else steps_of(part)
                twins = steps_of(fitted.named_transformers_[name]) if fitted and steps else None
                features += self._chain(steps, [Feature(at) for at in self._picked[own]], rows, twins, own)
        return features

    def _one_hot(self, step: Any, features: list[Feature], rows: Any) -> list[Feature]:
        if step.min_frequency is not None or step.max_categories is not None:
            raise Decline("OneHotEncoder with min_frequency or max_categories cannot be fitted from sums")
        if rows is None:
            for at, (source, *_) in enumerate(features):
                listed = None
                if not isinstance(step.categories, str) and len(step.categories) == len(features):
                    listed = self._as_levels(step.categories[at], source).unique()
                self.encoded.append(
                    EncodedColumn(source, listed, step.handle_unknown == "error", step.drop is not None)
                )
            return [Feature(feature.source, 0) for feature in features]
        (columns, summary), encoded = rows, []
        for at, (source, *_) in enumerate(features):
            known = columns.levels[which := columns.encoded.index(source)]
            levels = np.flatnonzero(summary.plain_mean[columns.starts[which] : columns.starts[which + 1]]).tolist()
            names = known[levels]
            if not isinstance(step.categories, str):
                levels = known.get_indexer(names := self._as_levels(step.categories[at], source)).tolist()
            if not isinstance(step.drop, str | None):
                del levels[names.get_loc(self._as_levels([step.drop[at]], source)[0])]
            elif step.drop == "first" or (step.drop == "if_binary" and len(levels) == 2):
                del levels[0]
            encoded += [Feature(source, level, sparse=step.sparse_output) for level in levels]
        return encoded

    def _as_levels(self, given: Any, source: int) -> pd.Index:
        """Categories that the user gave. The encoder converts them to the type of a column of numbers."""
        kind = np.asarray(_safe_indexing(self._empty, source, axis=1)).dtype
        with suppress(TypeError, ValueError):
            given = np.array(given, kind) if kind.kind in "biuf" else given
        return pd.Index(given, dtype=object)


def _made_up(empty: Any, columns: Columns, summary: Summary) -> Any:
    """A few rows of the input's types, with the levels that a summary has."""
    spans = zip(columns.encoded, columns.levels, columns.starts, strict=False)
    levels = {at: known[summary.plain_mean[start : start + len(known)] != 0] for at, known, start in spans}
    size = max([2, *map(len, levels.values())])
    table = np.ones((size, empty.shape[1]), object if hasattr(empty, "iloc") else empty.dtype)
    for at, present in levels.items():
        table[:, at] = np.resize(present, size)
    if not hasattr(empty, "iloc"):
        return table
    made = empty.reset_index(drop=True).reindex(range(size))
    for at in (*columns.numeric, *levels):
        kind, values = empty.dtypes.iloc[at], pd.Series(table[:, at])
        if not (isinstance(kind, pd.StringDtype) and values.hasnans):  # Encoders refuse the NA of Dask's strings.
            values = values.astype("category" if kind == "category" else kind)
        made.isetitem(at, values)
    return made


def _positions(wanted: Any, empty: Any) -> list[int]:
    """The columns that a ``ColumnTransformer`` picks."""
    if callable(wanted) and hasattr(empty, "columns"):
        _check_selector(wanted, empty)
    places = np.arange(empty.shape[1])[None]
    table = pd.DataFrame(places, columns=empty.columns) if hasattr(empty, "columns") else places
    try:
        picked = _safe_indexing(table, wanted(empty) if callable(wanted) else wanted, axis=1)
    except (KeyError, IndexError, ValueError) as error:
        raise ValueError(
            f"A ColumnTransformer can only pick columns of X. Got {wanted!r}: {error} Correct that entry."
        ) from None
    return np.asarray(picked, dtype=np.intp).ravel().tolist()


def _check_selector(selector: Any, empty: pd.DataFrame) -> None:
    """Dask changes text from ``object`` to ``string``, so a selector of objects would silently lose it."""
    as_objects = empty.astype({name: object for name, kind in empty.dtypes.items() if isinstance(kind, pd.StringDtype)})
    with warnings.catch_warnings(action="ignore"):
        lost = [name for name in selector(as_objects) if name not in list(selector(empty))]
    if lost:
        raise ValueError(
            f"Dask stores text as strings and not as objects, so the column selector misses {lost[0]!r}. Use "
            "make_column_selector(dtype_exclude='number'), or list the columns."
        )


def _place(feature: Feature, columns: Columns) -> int:
    if feature.level is None:
        return columns.numeric.index(feature.source)
    return (
        _ABSENT if feature.level == _ABSENT else columns.starts[columns.encoded.index(feature.source)] + feature.level
    )


def _scaled(step: Any, features: list[Feature], columns: Columns, summary: Summary, fitted: Any) -> list[Feature]:
    """The scaler's own formulas, on the moments or extremes of the features before it."""
    now, name, count = FitFeatures(features, columns), type(step).__name__, summary.count
    shift, offset, scale = now.shift, now.offset, np.ones(len(features))
    if name == "StandardScaler":
        mean, variance = now.of(summary.plain_mean), summary.plain_squares[now.index] / count * now.scale**2
        spread = np.where(variance > count * EPSILON * variance + (count * mean * EPSILON) ** 2, np.sqrt(variance), 1)
        scale = 1 / spread if step.with_std else scale
        shift, offset = (summary.plain_mean[now.index], 0 * mean) if step.with_mean else (shift, offset * scale)
        learnt = {"mean_": mean, "var_": variance, "scale_": spread}
    else:
        low, high = now.of(summary.low), now.of(summary.high)
        extent = high - low if name == "MinMaxScaler" else np.maximum(np.abs(low), np.abs(high))
        scale = 1 / np.where(extent < 10 * EPSILON, 1, extent)
        offset, learnt = offset * scale, {"max_abs_": extent, "scale_": 1 / scale}
        if name == "MinMaxScaler":
            bottom, top = step.feature_range
            scale, shift, offset = scale * (top - bottom), summary.low[now.index], np.full(len(low), float(bottom))
            learnt = {"data_min_": low, "data_max_": high, "data_range_": extent}
            learnt |= {"scale_": scale, "min_": bottom - low * scale}
    if fitted is not None:
        vars(fitted).update(
            {k: v for k, v in learnt.items() if vars(fitted)[k] is not None}, n_samples_seen_=int(count)
        )
    sets = getattr(step, "with_std", True)
    changed = zip(features, shift, now.scale * scale, offset, strict=True)
    return [Feature(old.source, old.level, *new, name if sets else old.scaler, old.sparse) for old, *new in changed]  # type: ignore[call-arg]
