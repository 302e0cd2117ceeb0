"""Runs one of scikit-learn's own functions, with this package's engine where it would use joblib.

The function checks its arguments, makes its splits, hands its tasks to ``Parallel`` and arranges their results. Only
``Parallel`` is ours, so the rest is whatever the installed release does.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.feature_selection import RFE
from sklearn.model_selection import LeaveOneOut, check_cv

from daskresample.compat.arguments import Settings, Task
from daskresample.compat.fit_list import OTHER_ROWS
from daskresample.compat.fold_fits import run_fold_fits, splits_between_fits
from daskresample.compat.other_tasks import run_other_tasks
from daskresample.compat.report import Report
from daskresample.core.sklearn_adapter import rebound
from daskresample.engine.settings import Engine
from daskresample.shortcuts.fits.methods import quick_methods
from daskresample.shortcuts.fits.quick import Quick

_FOLD_FITS = ("_fit_and_score", "_fit_and_predict")


class LibraryCall(ExitStack):
    """Stands in for joblib's ``Parallel``, and for ``clone``, during one call."""

    def __init__(self, name: str, engine: Engine | None, n_jobs: Any, verbose: Any) -> None:
        super().__init__()
        self._given, self._report = (engine, n_jobs, verbose), self.enter_context(Report(name))
        self.name, self._listing = name, False
        self._settings: Settings | None = None
        self._splitter: Any = None

    def of_function(self, function: Callable[..., Any], keywords: Mapping[str, Any]) -> Any:
        """One of the library's functions, on this call."""
        rows_read = keywords.get("return_indices") or function.__name__ in ("learning_curve", "permutation_test_score")
        names = self._names(rows_read=bool(rows_read))
        module = function.__wrapped__.__globals__  # type: ignore[attr-defined]
        inner = module["cross_validate"]
        names["cross_validate"] = rebound(getattr(inner, "original", inner), **names)
        if function.__name__ == "permutation_test_score":
            names["_permutation_test_score"] = _FirstAlone(module["_permutation_test_score"], self)
        return rebound(function, **names)

    def of_search(self, fit: Callable[..., Any]) -> Any:
        """The ``fit`` of the library's searches, on this call."""
        return rebound(fit, **self._names(rows_read=True))

    def of_elimination(self, fit: Callable[..., Any]) -> Any:
        """The ``fit`` of ``RFECV``, on this call. For one job it would not use ``Parallel``."""

        def eliminator(estimator: Any, **keywords: Any) -> Any:
            if type(estimator).__module__ == "sklearn.ensemble._forest" and keywords.get("importance_getter") == "auto":
                keywords["importance_getter"] = _forest_importances
            return RFE(self._clone(estimator) if self._settings else estimator, **keywords)

        return rebound(fit, **self._names(rows_read=True), effective_n_jobs=lambda n_jobs: 2, RFE=eliminator)

    def _names(self, rows_read: bool) -> dict[str, Any]:
        def checked(*arguments: Any, **keywords: Any) -> Any:
            self._splitter = check_cv(*arguments, **keywords)
            return _EachRow() if type(self._splitter) is LeaveOneOut and not rows_read else self._splitter

        def delayed(function: Callable[..., Any]) -> Callable[..., Task]:
            function = getattr(function, "original", function)
            return lambda *arguments, **keywords: Task(function, arguments, keywords)

        return {
            "Parallel": lambda *_, **__: _Parallel(self.run),
            "delayed": delayed,
            "clone": self._clone,
            "check_cv": checked,
        }

    def _clone(self, model: Any, *, safe: bool = True) -> Any:
        """A task's model is cloned where it runs. One that is cloned after the tasks is a refit, and is quick too."""
        if self._listing:
            return model
        twin = clone(model, safe=safe)
        if self._settings is not None and self._settings.engine.shortcuts:
            self.enter_context(quick_methods(twin, Quick().shared(0, self._settings.threads)))
        return twin

    def run(self, tasks: Iterable[Task]) -> list[Any]:
        """What each task returns."""
        self._settings = settings = Settings.read(*self._given, self._report)
        self._listing, tasks = True, iter(tasks)
        try:
            if (first := next(tasks, None)) is None:
                return []
            tasks = itertools.chain([first], tasks)
            if first.function.__name__ in _FOLD_FITS and not splits_between_fits(first, self._splitter, settings):
                return run_fold_fits(first, tasks, settings)
            return run_other_tasks(first, tasks, settings, self._splitter)
        finally:
            self._listing = False


def _forest_importances(forest: Any) -> Any:
    """The library's own. Its task for each tree takes longer than growing a small one."""
    own = type(forest).feature_importances_.fget
    return rebound(own, Parallel=lambda **_: list, delayed=lambda function: function)(forest)


class _Parallel(ExitStack):
    """As much of joblib's interface as the library uses."""

    def __init__(self, run: Callable[[Iterable[Task]], list[Any]]) -> None:
        super().__init__()
        self._run = run

    def __call__(self, tasks: Iterable[Task]) -> list[Any]:
        return self._run(tasks)


class _FirstAlone:
    """Makes a task of the one call that the library makes outside ``Parallel``."""

    def __init__(self, original: Callable[..., Any], call: LibraryCall) -> None:
        self.original, self._call = original, call

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._call.run([Task(self.original, arguments, keywords)])[0]


class _EachRow(LeaveOneOut):
    """Leave-one-out that does not list its training rows, which would take time as the square of the rows."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        train, _ = next(LeaveOneOut().split(X, y, groups))  # For the splitter's own errors and warnings.
        return zip(itertools.repeat(OTHER_ROWS), np.arange(len(train) + 1)[:, None])
