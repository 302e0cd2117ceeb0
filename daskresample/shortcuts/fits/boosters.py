"""Quick fits of boosters. One of fewer rounds is the first rounds of one with more, so that is fitted once."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.sklearn_adapter import rebound
from daskresample.shortcuts.fits.shared import Shared, settings_of

# LightGBM's other names for its rounds and its booster, and what stops a booster early.
_ALIASES = ("num_iter", "n_iter", "num_tree", "num_round", "nrounds", "num_boost", "max_iter", "early_stop", "boost")


def by_rounds(
    parameter: str,
    shorten: Callable[[Any, int], None],
    model: Any,
    shared: Shared,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    fit: Callable[..., Any] | None = None,
) -> None:
    """Fit the model, or ``shorten`` the last candidate if it had the same settings and at least as many rounds.

    Args:
        fit: In place of the class's own.
    """
    rounds, settings = getattr(model, parameter), settings_of(model, parameter)
    seed, weights = settings.get("random_state"), {} if sample_weight is None else {"sample_weight": sample_weight}
    seeded = isinstance(seed, numbers.Integral) or (seed is None and not type(model).__module__.startswith("sklearn"))
    longest: dict[str, Any] = {}
    if shared.candidates > 1 and seeded and isinstance(rounds, numbers.Integral) and int(rounds) >= 1:
        key = (type(model), np.asarray(y), *map(np.asarray, weights.values()), *settings, *settings.values())
        longest = shared.get(X, "rounds", key, dict)
    if longest and longest[parameter] >= rounds:
        vars(model).update({name: value for name, value in longest.items() if name not in (parameter, "_other_params")})
        shorten(model, int(rounds))
    else:
        (fit or type(model).fit)(model, X, y, **weights)
        longest.update(settings_of(model))


def suits_threads(model: Any, fits: int, X: Any) -> bool:
    """Otherwise the library starts threads of its own."""
    return bool(model.n_jobs == 1)


def _refuse_aliases(model: Any) -> None:
    others = {**settings_of(model), **getattr(model, "kwargs", {})}
    if any(name.startswith(_ALIASES) and others[name] for name in others.keys() - {"boosting_type", "booster"}):
        raise Decline("the booster's rounds, kind or stopping are set under another name")


def _shorten_xgboost(model: Any, rounds: int) -> None:
    if model.enable_categorical:  # A slice of a booster forgets the categories by which it recodes new rows.
        model._get_iteration_range = lambda given: (0, rounds)
    else:
        model._Booster = model._Booster[:rounds]


def _shorten_lightgbm(model: Any, rounds: int) -> None:
    if model._Booster.current_iteration() != model._Booster.params.get("num_iterations"):
        raise Decline("some rounds grew no tree, so the first trees are not the first rounds")
    model._Booster = _FirstRounds(model._Booster, rounds)


class _FirstRounds:
    """Predicts as a LightGBM booster of fewer rounds would. A real one would be written and read as text."""

    def __init__(self, whole: Any, rounds: int) -> None:
        self._whole, self._rounds = whole, rounds

    def predict(self, *arguments: Any, **keywords: Any) -> Any:
        return self._whole.predict(*arguments, **keywords | {"num_iteration": self._rounds})


def _fit_lightgbm(model: Any, shared: Shared, X: Any, y: Any, sample_weight: Any = None) -> None:
    _refuse_aliases(model)
    if not shared.only_predicts:
        raise Decline("the model is kept, so it is to be the library's")
    rounded_in_text = model.importance_type != "split" or "sigmoid" in model._other_params
    fit = None if rounded_in_text else _without_text
    by_rounds("n_estimators", _shorten_lightgbm, model, shared, X, y, sample_weight, fit)


def _without_text(model: Any, *arguments: Any, **keywords: Any) -> None:
    """LightGBM's fit, which would end by writing the booster as text and reading it back, to free its memory."""
    import lightgbm

    def train(**given: Any) -> Any:
        booster: Any = lightgbm.train(**given, keep_training_booster=True)
        booster.table_in_use = given["train_set"]  # The library would free it under the booster.
        return booster

    parent = SimpleNamespace(fit=partial(rebound(lightgbm.LGBMModel.fit, train=train), model))
    rebound(type(model).fit, super=lambda: parent)(model, *arguments, **keywords)


def _fit_xgboost(model: Any, shared: Shared, X: Any, y: Any, sample_weight: Any = None) -> None:
    _refuse_aliases(model)
    if model.enable_categorical and not shared.only_predicts:
        raise Decline("the model is kept, so it is to be the library's")
    fit = _unwatched(model.__class__.fit, shared.only_predicts)
    by_rounds("n_estimators", _shorten_xgboost, model, shared, X, y, sample_weight, fit)


@cache
def _unwatched(fit: Any, only_predicts: bool) -> Any:
    """XGBoost's fit for no evaluation set. The library scores none, and checks the columns' names, in every round.

    At the end it copies the booster to free its caches, which one that is soon dropped can do without.
    """
    import xgboost

    class Callbacks(xgboost.callback.CallbackContainer):
        def after_iteration(self, model: Any, *_: Any) -> bool:
            model._assign_dmatrix_features = lambda table: None
            return False

        def after_training(self, model: Any) -> Any:
            vars(model).pop("_assign_dmatrix_features", None)
            if only_predicts:
                model.reset = partial(_once_itself, model)
            return super().after_training(model)

    return rebound(fit, train=rebound(xgboost.train, CallbackContainer=Callbacks))


def _once_itself(booster: Any) -> Any:
    del booster.reset
    return booster


def _binned_table(model: Any, shared: Shared, ref: Any, **given: Any) -> Any:
    """XGBoost's table of binned features, made once for all candidates."""
    others = [
        value if np.isscalar(value) or value is None else np.asarray(value)
        for name, value in given.items()
        if name != "data"
    ]
    if ref is not None or model.tree_method not in (None, "auto", "hist"):
        raise Decline("the table is not the binned training rows")
    key = (model.max_bin, model.device, *others)
    return shared.get(given["data"], "binned", key, lambda: type(model)._create_dmatrix(model, ref, **given))


XGBOOST = {"fit": _fit_xgboost, "_create_dmatrix": _binned_table}
LIGHTGBM = {"fit": _fit_lightgbm}
