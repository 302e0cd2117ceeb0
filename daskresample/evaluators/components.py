"""Components and clusters, which a fit determines only up to their sign or order."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.parameters import unwrap

# The attribute that holds a row per component, and whether the rows' signs are arbitrary as well as their order.
_LEADING = {"cluster_centers_": False, "components_": True, "x_rotations_": True, "scalings_": True, "means_": False}
_BY_COLUMN = ("mixing_", "scalings_", *(f"{s}_{kind}_" for s in "xy" for kind in ("weights", "loadings", "rotations")))
_OF_MIXTURES = ("weights_", "covariances_", "precisions_", "precisions_cholesky_")


class Components(NamedTuple):
    """The components of one step of a fitted model, a row each."""

    step: int
    attribute: str
    rows: Array


def read_components(fitted: Any) -> Components | None:
    """Those of the last step that has any."""
    steps, last = unwrap(fitted)
    for at, step in reversed(list(enumerate([*steps, last]))):
        for attribute in _LEADING:
            rows = getattr(step, "__dict__", {}).get(attribute)
            of_classes = attribute == "means_" and hasattr(step, "classes_")
            if isinstance(rows, np.ndarray) and rows.ndim == 2 and not of_classes:
                return Components(at, attribute, rows.T if attribute in _BY_COLUMN else rows)
    return None


def align(fitted: Any, first: Components) -> bool:
    """Give a fitted model's components the signs and order of ``first``, in place, and say whether any changed.

    Coefficients on the components follow them. A model that reads them in any other way is left alone.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    own, (steps, last) = read_components(fitted), unwrap(fitted)
    if own is None or own[:2] != first[:2] or own.rows.shape != first.rows.shape:
        return False
    distances = cdist(first.rows, own.rows, "sqeuclidean")
    flipped = cdist(first.rows, -own.rows, "sqeuclidean") if _LEADING[own.attribute] else distances
    places, order = linear_sum_assignment(np.nan_to_num(np.minimum(distances, flipped)))
    signs = np.where(flipped[places, order] < distances[places, order], -1, 1)
    if (order == places).all() and (signs > 0).all():
        return False
    if own.step < len(steps):
        between = steps[own.step + 1 :]
        if np.shape(vars(last).get("coef_"))[-1:] != order.shape or any(not hasattr(s, "with_std") for s in between):
            return False
        last.coef_ = last.coef_[..., order] * signs
        for scaler in between:
            scaler.mean_ = None if scaler.mean_ is None else scaler.mean_[order] * signs
            scaler.scale_ = None if scaler.scale_ is None else scaler.scale_[order]
    _permute(vars([*steps, last][own.step]), own.attribute, order, signs)
    return True


def _permute(state: dict[str, Any], leading: str, order: Array, signs: Array) -> None:
    if leading not in _BY_COLUMN:
        state[leading] = state[leading][order] * signs[:, None]
    for name in _BY_COLUMN:
        if np.shape(state.get(name, ()))[1:] == order.shape:
            state[name] = state[name][:, order] * signs
    if leading == "means_":
        for name in _OF_MIXTURES[:1] if state.get("covariance_type") == "tied" else _OF_MIXTURES:
            if np.shape(state.get(name, ()))[:1] == order.shape:
                state[name] = state[name][order]
    if leading == "cluster_centers_" and "labels_" in state:
        state["labels_"] = np.where(state["labels_"] < 0, -1, np.argsort(order)[state["labels_"]])
