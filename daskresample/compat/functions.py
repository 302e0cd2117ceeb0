"""scikit-learn's functions of cross-validation. Each runs its own code, with our engine in place of joblib."""

from __future__ import annotations

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

from sklearn import model_selection

from daskresample.compat.global_seed import seeds_each_clone
from daskresample.compat.library_call import LibraryCall
from daskresample.engine.settings import Engine

ENGINE = Parameter("engine", Parameter.KEYWORD_ONLY, default=None)


def describe(name: str, module: str, summary: str) -> str:
    """The docstring of one of this package's versions of a name."""
    return f"""{summary}

    The arguments, results, warnings and errors are those of ``sklearn.{module}.{name}``, but for these.

    Args:
        n_jobs: Local cores to use. ``None`` means all of them, or the active Dask client; ``1`` stays in
            this process.
        engine: Where and how to run. Its ``client`` or ``workers`` take the place of ``n_jobs``.
    """


def _on_engine(name: str, summary: str) -> Callable[..., Any]:
    original = getattr(model_selection, name)
    own = signature(original)

    def function(*arguments: Any, engine: Engine | None = None, **keywords: Any) -> Any:
        if seeds_each_clone(arguments[0] if arguments else keywords.get("estimator")):
            return original(*arguments, **keywords)
        with LibraryCall(name, engine, keywords.get("n_jobs"), keywords.get("verbose", 0)) as call:
            return call.of_function(original, keywords)(*arguments, **keywords)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = describe(name, "model_selection", summary)
    vars(function).update(__signature__=own.replace(parameters=[*own.parameters.values(), ENGINE]), original=original)
    return function


cross_val_predict = _on_engine("cross_val_predict", "Each row's held-out prediction.")
cross_val_score = _on_engine("cross_val_score", "One score for each split.")
cross_validate = _on_engine("cross_validate", "Scores, times and fitted estimators for each split.")
learning_curve = _on_engine("learning_curve", "Training and test scores for each size of training set.")
permutation_test_score = _on_engine("permutation_test_score", "A score, the scores of shuffled targets, and a p-value.")
validation_curve = _on_engine("validation_curve", "Training and test scores for each value of one parameter.")
