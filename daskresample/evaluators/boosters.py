"""How each library's booster is told of the rows to stop on."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from daskresample.metrics.custom import parameters_of

_PATIENCE = 10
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


def _xgboost(booster: Any, fitted: Side, held: Side, own: Mapping[str, Any], aside: Mapping[str, Any]) -> int:
    booster.set_params(early_stopping_rounds=booster.early_stopping_rounds or _PATIENCE)
    rows = _listed(eval_set=(*held[:2],), sample_weight_eval_set=held[2], base_margin_eval_set=aside.get("base_margin"))
    booster.fit(*fitted[:2], sample_weight=fitted[2], **{"verbose": False, **own}, **rows)
    return int(booster.best_iteration) + 1


def _lightgbm(booster: Any, fitted: Side, held: Side, own: Mapping[str, Any], aside: Mapping[str, Any]) -> int:
    if not any(map(booster.get_params().get, _LIGHTGBM_PATIENCE)):
        booster.set_params(early_stopping_round=_PATIENCE)
    rows = _listed(eval_sample_weight=held[2], eval_init_score=aside.get("init_score"))
    with warnings.catch_warnings():  # LightGBM 4.7 prefers eval_y, but does not encode a classifier's labels there.
        warnings.filterwarnings("ignore", ".*eval_set.*deprecated")
        booster.fit(*fitted[:2], sample_weight=fitted[2], eval_set=[(*held[:2],)], **own, **rows)
    return int(booster.best_iteration_ or booster.n_iter_)


def _histogram(booster: Any, fitted: Side, held: Side, own: Mapping[str, Any], aside: Mapping[str, Any]) -> int:
    booster.set_params(early_stopping=True)
    booster.fit(*fitted, X_val=held[0], y_val=held[1], sample_weight_val=held[2], **own)
    return int(booster.n_iter_)


_FITS: dict[str, BoosterFit] = {"XGBModel": _xgboost, "LGBMModel": _lightgbm, "BaseHistGradientBoosting": _histogram}
