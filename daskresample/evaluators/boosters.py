"""How each library's booster is told of the rows to stop on."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from daskresample.core.sklearn_adapter import keep_first_rounds
from daskresample.metrics.custom import parameters_of

_PATIENCE = 10
_LIGHTGBM_BALANCING = ("is_unbalance", "unbalance", "unbalanced_sets")
_LIGHTGBM_PATIENCE = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")

# Features, target and weights.
Side = Sequence[Any]
# Takes the booster, the rows to fit and to stop on, and the keywords of each. Returns the rounds that it keeps.
BoosterFit = Callable[[Any, Side, Side, Mapping[str, Any], Mapping[str, Any]], int]


def booster_fit(booster: Any) -> BoosterFit:
    """The function that fits this booster with early stopping."""
    for base in type(booster).__mro__:
        if base.__name__ == "BaseHistGradientBoosting" and "X_val" not in parameters_of(booster.fit):
            raise TypeError(
                "EarlyStopping of histogram boosting needs scikit-learn 1.7. Got an earlier release. Upgrade it."
            )
        if base.__name__ in _FITS:
            return _FITS[base.__name__]
    raise TypeError(
        "EarlyStopping needs a model of XGBoost or LightGBM, or scikit-learn's histogram boosting, alone or at the "
        f"end of a pipeline. Got {type(booster).__name__}. Pass one of those, or leave EarlyStopping out."
    )


def _listed(**values: Any) -> dict[str, list[Any]]:
    return {name: [value] for name, value in values.items() if value is not None}


def with_class_weights(class_weight: Any, fitted: Side, held: Side) -> Any:
    """The stopping rows' weights, times those that the fit gives their classes. No library does this itself."""
    if class_weight is None:
        return held[2]
    classes, counts = np.unique(fitted[1], return_counts=True)
    if isinstance(class_weight, str):
        class_weight = dict(zip(classes.tolist(), counts.mean() / counts, strict=True))
    factors = np.array([class_weight.get(label, 1.0) for label in np.ravel(held[1]).tolist()], dtype=float)
    return factors if held[2] is None else factors * held[2]


def _with_positive_weight(scale: float | None, fitted: Side, held: Side) -> Any:
    """The same for a weight on the later of two classes."""
    if scale in (None, 1) or np.ndim(fitted[1]) > 1 or len(classes := np.unique(fitted[1]).tolist()) != 2:
        return held[2]
    return with_class_weights({classes[1]: scale}, fitted, held)


def _xgboost(booster: Any, fitted: Side, held: Side, own: Mapping[str, Any], aside: Mapping[str, Any]) -> int:
    booster.set_params(early_stopping_rounds=booster.early_stopping_rounds or _PATIENCE)
    weights = _with_positive_weight(booster.get_params().get("scale_pos_weight"), fitted, held)
    rows = _listed(eval_set=(*held[:2],), sample_weight_eval_set=weights, base_margin_eval_set=aside.get("base_margin"))
    booster.fit(*fitted[:2], sample_weight=fitted[2], **{"verbose": False, **own}, **rows)
    return int(booster.best_iteration) + 1


def _lightgbm(booster: Any, fitted: Side, held: Side, own: Mapping[str, Any], aside: Mapping[str, Any]) -> int:
    if not any(map(booster.get_params().get, _LIGHTGBM_PATIENCE)):
        booster.set_params(early_stopping_round=_PATIENCE)
    settings = booster.get_params()
    scale = settings.get("scale_pos_weight")
    if any(map(settings.get, _LIGHTGBM_BALANCING)) and len(counts := np.unique(fitted[1], return_counts=True)[1]) == 2:
        scale = counts[0] / counts[1]
    weights = with_class_weights(settings.get("class_weight"), fitted, held)
    weights = _with_positive_weight(scale, fitted, [*held[:2], weights])
    rows = _listed(eval_sample_weight=weights, eval_init_score=aside.get("init_score"))
    with warnings.catch_warnings():  # LightGBM 4.7 prefers eval_y, but does not encode a classifier's labels there.
        warnings.filterwarnings("ignore", ".*eval_set.*deprecated")
        booster.fit(*fitted[:2], sample_weight=fitted[2], eval_set=[(*held[:2],)], **own, **rows)
    return int(booster.best_iteration_ or booster.n_iter_)


def _histogram(booster: Any, fitted: Side, held: Side, own: Mapping[str, Any], aside: Mapping[str, Any]) -> int:
    booster.set_params(early_stopping=True)
    weights = with_class_weights(getattr(booster, "class_weight", None), fitted, held)
    booster.fit(*fitted, X_val=held[0], y_val=held[1], sample_weight_val=weights, **own)
    keep_first_rounds(booster, max(1, int(np.argmax(booster.validation_score_))))
    return int(booster.n_iter_)


_FITS: dict[str, BoosterFit] = {"XGBModel": _xgboost, "LGBMModel": _lightgbm, "BaseHistGradientBoosting": _histogram}
