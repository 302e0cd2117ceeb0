"""Reads what a fitted model has learned, by feature name."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.rows import Array
from daskresample.evaluators.model_parts import logistic_penalty, parts_of
from daskresample.evaluators.statsmodels.estimators import StatsmodelsRegressor

INTERCEPT = "intercept"
Names = Sequence[Hashable] | None


class Parameters(NamedTuple):
    """A model's coefficients, or else its importances.

    Attributes:
        names: A feature's name for each value, or ``(output, feature)`` where there are several outputs.
        size: The nodes of its trees, or else its non-zero coefficients.
        nameless: The widths of the tables on the way whose columns go by position, for want of names.
    """

    names: list[Hashable]
    values: Array
    size: int
    nameless: tuple[int, ...] = ()


def read_parameters(fitted: Any, columns: Names, width: int | None = None) -> Parameters | None:
    """The parameters of the last step of a model fitted on these columns, or ``None`` if it shows none by feature.

    Args:
        width: How many columns there were, for a model that does not record it.
    """
    steps, last = unwrap(fitted)
    if (coefficients := getattr(last, "coef_", None)) is not None:
        table = np.atleast_2d(coefficients.toarray() if sparse.issparse(coefficients) else coefficients).astype(float)
        if (laid_out := _by_feature(table, last, getattr(last, "n_features_in_", None if steps else width))) is None:
            return None
        table = laid_out
        size, intercept = int(np.count_nonzero(table)), getattr(last, "intercept_", None)
    elif (importances := _importances(last)) is not None:
        table, intercept = np.array([importances], dtype=float), None
        size = _nodes(last) or int(np.count_nonzero(table))
    else:
        return None
    own_names, nameless = isinstance(last, StatsmodelsRegressor), list[int]()
    names: list[Hashable] = last.terms_ if own_names else _feature_names(steps, columns, table.shape[1], nameless)
    if intercept is not None and getattr(last, "fit_intercept", True) is not False:
        names, table = [INTERCEPT, *names], np.column_stack([np.broadcast_to(intercept, len(table)), table])
    if len(table) > 1:
        names = [(output, name) for output in _outputs(last, len(table)) for name in names]
    return Parameters(names, table.ravel(), size, tuple(nameless))


def feature_of(name: Hashable) -> Hashable:
    """The feature in a parameter's name."""
    return name[-1] if isinstance(name, tuple) else name


def _importances(model: Any) -> Any:
    with suppress(NotImplementedError):  # As scikit-survival's forests raise.
        return getattr(model, "feature_importances_", None)
    return None


def _by_feature(table: Array, model: Any, width: int | None) -> Array | None:
    """Coefficients with a row per output and a column per feature, or ``None`` if their layout is not clear."""
    if any(kind.__module__.startswith("sklearn.") and "fit" in vars(kind) for kind in type(model).__mro__):
        return table
    if table.ndim != 2 or 1 < len(table) == table.shape[1]:
        return None
    return table if width in (None, table.shape[1]) else table.T if width == len(table) else None


def features_left_out(fitted: Any) -> int:
    """How many features the selectors in a fitted model dropped."""
    steps, last = unwrap(fitted)
    branches = [getattr(step, "transformers_", getattr(step, "transformer_list", ())) for step in (*steps, last)]
    inside = sum(features_left_out(entry[1]) for entries in branches for entry in entries)
    selectors = [step for step in (*steps, last) if hasattr(step, "get_support")]
    return inside + sum(int(np.count_nonzero(~step.get_support())) for step in selectors)


def is_unpenalised(model: Any) -> bool:
    """Whether a linear model is known to have no penalty."""
    kinds = {kind.__name__ for kind in type(model).__mro__}
    if "LogisticRegression" in kinds:
        return not logistic_penalty(model)
    alpha = getattr(model, "alpha", None)
    return "LinearRegression" in kinds or (isinstance(alpha, int | float) and not alpha)


def input_names(columns: Names, width: int) -> list[Hashable]:
    """Names for a table's columns. A column called ``"intercept"`` makes way for the model's own."""
    if columns is None or len(columns) != width or len(set(columns)) < width:
        return [f"x{at}" for at in range(width)]
    names = [", ".join(map(str, name)) if isinstance(name, tuple) else name for name in columns]
    return [f"{INTERCEPT} (feature)" if name == INTERCEPT else name for name in names]


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The transformers that features pass through, and the estimator that they reach."""
    if isinstance(getattr(model, "steps", None), list):
        later, last = unwrap(model.steps[-1][1])
        return [*(step for _, step in model.steps[:-1] if step not in (None, "passthrough")), *later], last
    if isinstance(model, StatsmodelsRegressor):  # It turns row numbers into its own design matrix.
        return [model], model
    for attribute in ("best_estimator_", "regressor_"):
        if hasattr(model, attribute):
            return unwrap(getattr(model, attribute))
    if hasattr(model, "estimator_") and hasattr(model, "get_support"):  # Recursive feature elimination.
        later, last = unwrap(model.estimator_)
        return [model, *later], last
    return [], model


def has_nameless_step(model: Any) -> bool:
    """Whether a transformer in the model gives no names for its columns."""
    steps = (part for part, _ in parts_of(model) if hasattr(part, "transform") and not hasattr(part, "predict"))
    return not all(hasattr(step, "get_feature_names_out") for step in steps)


def _feature_names(steps: Sequence[Any], columns: Names, width: int, nameless: list[int]) -> list[Hashable]:
    """The names of the steps' output. ``nameless`` gains the width of each table whose columns go by position."""
    names = _followed(steps, columns, nameless)
    if names is None or len(set(names)) != width:
        nameless.append(width)
    return input_names(names, width)


def _followed(steps: Sequence[Any], names: Names, nameless: list[int]) -> Names:
    """Follow the names through the steps. A step that gives none is taken to keep its columns in place."""
    for step in steps:
        count = 0 if step is steps[0] else getattr(step, "n_features_in_", 0)
        if count and (names is None or len(names) != count):
            nameless.append(count)
        if hasattr(step, "get_support") and names is not None and len(names) == len(step.get_support()):
            names = [names[at] for at in step.get_support(indices=True)]
        elif hasattr(step, "get_feature_names_out"):
            try:
                given = None if names is None or hasattr(step, "feature_names_in_") else [str(name) for name in names]
                names = list(step.get_feature_names_out(given))
            except (AttributeError, ValueError):  # A part of it gives no names, or an earlier step changed the width.
                names = _part_by_part(step, names, nameless)
    return names


def _part_by_part(step: Any, names: Names, nameless: list[int]) -> Names:
    """The names that come out of a pipeline or a ``ColumnTransformer``."""
    from sklearn.utils import _safe_indexing

    if hasattr(step, "steps"):
        return _followed([part for _, part in step.steps], names, nameless)
    if not hasattr(step, "output_indices_"):
        return None
    inputs = list(getattr(step, "feature_names_in_", input_names(names, step.n_features_in_)))
    header, found = pd.DataFrame([inputs], columns=inputs), []
    for block, part, columns in step.transformers_:
        if width := (span := step.output_indices_[block]).stop - span.start:
            own = np.ravel(_safe_indexing(header, columns, axis=1)).tolist()
            found += [f"{block}__{name}" for name in _feature_names([part], own, width, nameless)]
    return found


def _outputs(model: Any, count: int) -> list[Hashable]:
    classes = getattr(model, "classes_", ())
    by_pair = type(model).__name__ in ("SVC", "NuSVC")
    return np.asarray(classes).tolist() if len(classes) == count and not by_pair else list(range(count))


def _nodes(model: Any) -> int:
    if hasattr(model, "tree_"):
        return int(model.tree_.node_count)
    members = getattr(model, "estimators_", ())
    return sum(map(_nodes, members.ravel() if isinstance(members, np.ndarray) else members))
