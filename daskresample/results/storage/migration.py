"""Every private name that has changed since a release stored it. A move to another module needs no entry."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

_BOUND = "daskresample.evaluators.bound_statistics"

# Classes and functions, as (module, name).
RENAMED = {
    ("daskresample.evaluators.refit", "Refitted"): ("daskresample.evaluators.refit", "ModelStatistic"),
    ("daskresample.evaluators.subjects", "Called"): (_BOUND, "FunctionStatistic"),
    ("daskresample.evaluators.subjects", "Computed"): (_BOUND, "BuiltinStatistic"),
    ("daskresample.evaluators.subjects", "Summed"): (_BOUND, "SumsStatistic"),
    ("daskresample.results.standings", "Standings"): ("daskresample.results.candidate_scores", "CandidateScores"),
    ("daskresample.statistics.form", "Form"): ("daskresample.statistics.output_shape", "OutputShape"),
}

# The attributes of format 0, by today's name of their class.
_ATTRIBUTES = {
    "BuiltinStatistic": {"form": "output_shape"},
    "ComparisonResult": {"_standings": "_scores"},
    "Deletions": {"lots": "blocks"},
    "Replication": {"subject": "bound_statistic", "_lots": "_jackknife_blocks"},
    "Resampled": {"form": "output_shape"},
    "Scores": {"form": "output_shape"},
    "SelectionResult": {"_standings": "_scores"},
}


def from_format_0(objects: Iterable[Any]) -> None:
    """Bring the package's objects, among all those of one pickle, up to date in place."""
    for each in objects:
        ours = [base.__name__ for base in type(each).__mro__ if str(base.__module__).startswith("daskresample.")]
        for name in ours:
            for old, new in _ATTRIBUTES.get(name, {}).items():
                if old in vars(each):
                    vars(each)[new] = vars(each).pop(old)
        if "Resampled" in ours:
            state = vars(each)
            state["acceleration"] = _without_lambda(state["acceleration"], "acceleration")
            state["errors"] = _without_lambda(state["errors"], "standard_errors")


def _without_lambda(function: Any, method: str) -> Any:
    """Format 0 held lambdas that gave a known array, or called a ``Replication``. Only their variables are read."""
    if function is None:
        return None
    if isinstance(function, partial):
        return partial(_without_lambda(function.func, method), *function.args)
    held = dict(zip(function.__code__.co_freevars, (cell.cell_contents for cell in function.__closure__), strict=True))
    if "known" in held:
        return partial(np.asarray, held["known"])
    return partial(getattr(held["self"], method), held["partial"])
