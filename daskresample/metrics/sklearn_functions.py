"""The traits of scikit-learn's metric functions, and of users' functions that call them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from math import inf
from typing import Any

from daskresample.metrics.measure import SHARE, UNBOUNDED
from daskresample.metrics.table import METRICS

# The built-in metric that each function equals at its default settings.
EQUAL_TO = {
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
    "r2_score": "r2",
    "zero_one_loss": "error_rate",
    "accuracy_score": "accuracy",
    "balanced_accuracy_score": "balanced_accuracy",
    "precision_score": "precision",
    "recall_score": "recall",
    "f1_score": "f1",
    "matthews_corrcoef": "mcc",
    "average_precision_score": "average_precision",
    "roc_auc_score": "auc",
    "log_loss": "log_loss",
    "brier_score_loss": "brier",
}
_SCORES = ("probability", "decision")
_TRAITS: dict[str, dict[str, Any]] = {
    **{
        name: {trait: getattr(METRICS[own], trait) for trait in ("responses", "limits")}
        for name, own in EQUAL_TO.items()
    },
    "average_precision_score": {"responses": _SCORES, "limits": SHARE},
    "fbeta_score": {"limits": SHARE, "per_class": True},
    "jaccard_score": {"limits": SHARE},
    "hamming_loss": {"limits": SHARE},
    "cohen_kappa_score": {"limits": (-1.0, 1.0)},
    "top_k_accuracy_score": {"responses": _SCORES, "limits": SHARE},
    "hinge_loss": {"responses": ("decision",)},
    **{
        name: {"responses": ("probability",), "limits": (-inf, 1.0)} for name in ("d2_brier_score", "d2_log_loss_score")
    },
    **{
        name: {"limits": (-inf, 1.0)}
        for name in ("explained_variance_score", "d2_absolute_error_score", "d2_pinball_score", "d2_tweedie_score")
    },
    **{
        name: {"responses": _SCORES}
        for name in (
            "coverage_error",
            "dcg_score",
            "ndcg_score",
            "label_ranking_loss",
            "label_ranking_average_precision_score",
        )
    },
}
_RESCALING = {"normalize", "adjusted"}  # These settings change a function's range.
_RANKING = re.compile(r"(?i)(^|_)(auc|auroc|average_precision|concordance)(_|$)")
_PER_CLASS = ("f1", "fbeta", "precision", "recall", "balanced", "matthews")
_BY_PREDICTED = re.compile(r"precision(_score)?$|matthews_corrcoef$")


def is_from_sklearn(function: Any) -> bool:
    """Whether this is a function of ``sklearn.metrics``, or a ``partial`` that gives one some keywords."""
    module = getattr(getattr(function, "func", function), "__module__", "")
    return str(module).startswith("sklearn.metrics") and not getattr(function, "args", ())


def traits_of(function: Any, on_scores: bool = False, keywords: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Fields for the measure that calls a function, on labels or ``on_scores``, with these keywords.

    A user's function is judged by its name and by the names of the functions that it calls.
    """
    name, *_ = names = _names_in(function)
    ranks = on_scores and any(map(_RANKING.search, names))
    traits = {"limits": UNBOUNDED, "ranks": ranks, "per_class": ranks or name.startswith(_PER_CLASS)}
    traits["within_classes"] = ranks and not any("precision" in each for each in names)
    if is_from_sklearn(function):
        if name.endswith(("_error", "_loss", "_deviance")):
            traits["limits"] = 0.0, inf
        traits |= _TRAITS.get(name, {})
        if _RESCALING & {*(keywords or {}), *getattr(function, "keywords", {})}:
            traits["limits"] = UNBOUNDED
    return traits | {"by_predicted": not on_scores and any(map(_BY_PREDICTED.match, names))}


def responses_called(function: Any) -> tuple[str, ...]:
    """The responses that suit every scikit-learn metric that a user's function calls. Empty if it calls none."""
    needs = [_TRAITS[name].get("responses", ("label",)) for name in _names_in(function)[1:] if name in _TRAITS]
    if not needs:
        return ()
    return tuple(response for response in needs[0] if all(response in each for each in needs)) or ("label",)


def calls(function: Any, name: str) -> bool:
    """Whether a user's function uses this name."""
    return name in _names_in(function)[1:]


def names_another_positive(function: Any, label: Any) -> bool:
    """Whether a user's function passes ``pos_label`` to something, and this label is not written in it."""
    written = getattr(getattr(getattr(function, "func", function), "__code__", None), "co_consts", ())
    return any(isinstance(each, tuple) and "pos_label" in each for each in written) and label not in written


def _names_in(function: Any) -> list[str]:
    function = getattr(function, "func", function)
    name = getattr(function, "__name__", type(function).__name__)
    return [name, *([] if is_from_sklearn(function) else getattr(getattr(function, "__code__", None), "co_names", ()))]
