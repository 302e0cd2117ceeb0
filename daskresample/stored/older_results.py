"""Reads results of formats 0 and 1, which named the package's classes and functions and stored their attributes.

Each old name is turned into a kind, and the old attributes into today's fields. Only ``kinds.py`` knows where the
classes are now.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

from daskresample.stored import kinds
from daskresample.stored.values import Reader, build

Fields = dict[str, Any]

# An old name in snake case is its kind, except for these.
_KINDS = {
    "bytecode.read_code": "code",
    "form.Form": "output_shape",
    "measure._Mean": "mean_loss_of_rows",
    "optimism.Uncertainty": "validation_uncertainty",
    "refit.Refitted": "model_statistic",
    "standings.Standings": "candidate_scores",
    "subjects.Called": "function_statistic",
    "subjects.Computed": "builtin_statistic",
    "subjects.Summed": "sums_statistic",
}

# Kinds that no longer exist. Each opens as a namespace of its old fields, for its owner's upgrade to read or drop.
_GONE = {"mean_square", "noise", "uncertainty", "validation_uncertainty"}

# The old named tuples, which stored their values without names.
_TUPLES = {
    "assessment": "method result choices",
    "components": "step attribute rows",
    "described": "interval label doubts",
    "expansion": "freedom inflation acceleration",
    "first_fit": "parameters value output_shape predictions components",
    "fit_params": "by_row whole",
    "intervals": "ends fallbacks constant",
    "left_out": "values sizes",
    "mention": "text argument value",
    "noise": "error expansion rate squares",
    "parameters": "names values size",
    "rate": "value trials freedom",
    "scored": "y prediction weights classes",
    "subject": "model data",
    "validation_uncertainty": "own test test_score",
}

# By kind: each old field's new name, or None if it is dropped.
_RENAMED: dict[str, dict[str, str | None]] = {
    "builtin_statistic": {"form": "output_shape"},
    "ComparisonResult": {"_standings": "_scores"},
    "CrossValidationResult": {"_rounds": None, "_adjusted": None, "_defaults": None},
    "deletions": {"lots": "blocks"},
    "measure": {"trial": None},
    "replication": {"subject": "bound_statistic", "_lots": "_jackknife_blocks"},
    "resampled": {"form": "output_shape"},
    "scores": {"form": "output_shape"},
    "SelectionResult": {"_standings": "_scores", "_figures": None},
    "wild_test": {"draws": None},
}

# By kind: the fields that an old object may lack, and the value that each then takes.
_ADDED: dict[str, Fields] = {
    "ComparisonResult": {"_k_fold": {}, "_others": ()},
    "JackknifeResult": {"_expansion": None},
    "PermutationResult": {"best": None, "_measures": ()},
    "ScoreBootstrapResult": {"_design": None, "_paired_test": None},
    "ValidationResult": {"_groups": 0},
    "CrossValidationResult": {"_index": None, "_group_names": None, "_k_fold": {}},
    "Run": {"refitted": 0, "pending": 0},
    "SelectionResult": {"_settings": ()},
    "fitter": {"_relabels": False, "_stopping": (), "_draws_globally": False, "_regroups": False},
    "PerformanceResult": {"_doubts": {}},
}


def read(python: str | None, state: bytes, kind: type | None = None) -> Any:
    """Open a result of format 1, or of format 0, which stored its class apart from its fields."""
    reader = _OlderReader(python, state)
    result = build(kind, reader.load()) if kind else build(*reader.load())
    # An object is memoised before its parts, so in reverse the parts are upgraded first.
    for each in [*reversed(reader.memo.copy().values()), result]:
        if not isinstance(each, tuple | type):
            for own in filter(None, map(kinds.kind_of, type(each).__mro__)):
                _upgrade(own, vars(each))
    return result


class _OlderReader(Reader):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "daskresample":
            found = super().find_class(module, name)
            if module.startswith("cloudpickle") and name == "_builtin_type":  # How format 0 stored bytecode.
                return lambda kind: partial(self.read_code, None) if kind == "CodeType" else found(kind)
            return found
        if name in ("load", "_restore"):  # One result within another.
            return super().find_class(module, name)
        snake_case = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\.", "_", name).lower().strip("_")
        kind = name if name in kinds.PUBLIC else _KINDS.get(f"{module.rpartition('.')[2]}.{name}", snake_case)
        if kind in _TUPLES:
            return type(kind, (), {"__new__": lambda _, *values: _from_tuple(kind, values)})
        return type(kind, (SimpleNamespace,), {}) if kind in _GONE else self.persistent_load(kind)


def _from_tuple(kind: str, values: tuple[Any, ...]) -> Any:
    fields = dict(zip(_TUPLES[kind].split(), values, strict=False))
    if kind in _GONE:
        return SimpleNamespace(**fields)
    _upgrade(kind, fields)
    return build(kinds.find(kind), fields)


def _upgrade(kind: str, fields: Fields) -> None:
    """Bring one object's fields up to date, in place. Fields that are up to date are left as they are."""
    for old, new in _RENAMED.get(kind, {}).items():
        if old in fields:
            value = fields.pop(old)
            if new:
                fields[new] = value
    for name, default in _ADDED.get(kind, {}).items():
        fields.setdefault(name, default)
    if kind in _TRANSLATIONS:
        _TRANSLATIONS[kind](fields)


def _measure(fields: Fields) -> None:
    """Give a measure the traits of the built-in metric whose function it holds."""
    if "kind" in fields:
        return
    score: Any = fields["score"]
    of_cells = hasattr(score, "tally")
    score = score.tally.measure.score if of_cells else score
    score = getattr(score, "function", score)  # Of one class.
    sign = -1 if getattr(score, "func", None) is kinds.find("negated") else 1
    for record in import_module("daskresample.metrics.table").METRICS.values():
        if record.score == (score if sign > 0 else score.args[0]):
            traits = ("kind", "sums", "ideal", "task", "within_classes", "of_positives", "divides_by_y")
            fields.update({name: getattr(record, name) for name in traits}, sign=sign)
            fields["limits"] = tuple(sorted(sign * end for end in record.limits))
    if of_cells:
        fields["sums"] = None


def _origins(fields: Fields) -> None:
    if "_origins" in fields:
        origins, gap, horizon = np.array(fields.pop("_origins")), fields.pop("_gap"), fields.pop("_horizon")
        starts = np.maximum(origins - (fields.pop("_window", None) or origins), 0)
        fields["bounds"] = np.column_stack([starts, origins, origins + gap, origins + gap + horizon])
        fields.update(_periods=fields.get("_periods"), _dates=None, dated=False)


def _resampled(fields: Fields) -> None:
    fields["acceleration"] = _without_lambda(fields["acceleration"], "acceleration")
    fields["errors"] = _without_lambda(fields["errors"], "standard_errors")
    if tests := fields.get("tests"):
        fields["tests"] = {at: _of_squares(t) if isinstance(t, SimpleNamespace) else t for at, t in tests.items()}


def _of_squares(old: SimpleNamespace, error: float | None = None) -> Any:
    """The shape of an old mean square, whose value and error were those of the square even for its root."""
    root = old.power != 1
    value = old.value**old.power
    if error is None:
        error = old.error / (2 * value) if root else old.error
    return kinds.find("skewed_t")(value, error, old.freedom, old.skewness, 0.0, old.dispersion, root)


def _validation(fields: Fields) -> None:
    def shape(noise: Any, value: float) -> Any:
        if noise is None:
            return None
        if noise.rate:
            return noise.rate.around(value)
        if getattr(noise, "squares", None):
            return _of_squares(noise.squares, noise.error).around(value)
        return kinds.find("abc")(value, noise.error, noise.expansion.freedom, noise.expansion.acceleration or 0.0)

    both, old = kinds.find("validation_shapes"), fields.pop("_uncertainty", {})
    shapes = {name: both(shape(each.own, 0.0), shape(each.test, each.test_score)) for name, each in old.items()}
    fields.setdefault("_shapes", shapes)


def _performance(fields: Fields) -> None:
    shapes = fields.setdefault("_shapes", {})
    for name, old in fields.pop("_uncertainties", {}).items():
        value = fields["estimates"][name]
        if old.trials is None:
            shapes[name] = kinds.find("skewed_t")(value, old.se, old.df, old.skewness, 0.0 if old.sure else np.inf)
        else:
            trials = value * (1 - value) / old.se**2 if old.se and 0 < value < 1 else old.trials
            shapes[name] = kinds.find("rate")(value, trials, old.df)


def _comparison(fields: Fields) -> None:
    """The tables are kept as they were. The note on overlap needs the share, where one was assumed for all pairs."""
    old = {name: fields.pop(name, None) for name in ("_assumed", "_overlap_added", "_overlap_measured", "_unstable")}
    fields.setdefault("_added", old["_assumed"] if old["_overlap_added"] and not old["_overlap_measured"] else 0.0)


def _without_lambda(function: Any, method: str) -> Any:
    """Format 0 held lambdas that gave a known array, or called a replication. Only their variables are read."""
    if isinstance(function, partial):
        return partial(_without_lambda(function.func, method), *function.args)
    if not getattr(function, "__closure__", None):
        return function
    held = dict(zip(function.__code__.co_freevars, (cell.cell_contents for cell in function.__closure__), strict=True))
    if "known" in held:
        return partial(np.asarray, held["known"])
    return partial(getattr(held["self"], method), held["partial"])


# By kind: the changes that the tables above cannot express.
_TRANSLATIONS: dict[str, Callable[[Fields], None]] = {
    "ComparisonResult": _comparison,
    "measure": _measure,
    "origins": _origins,
    "PerformanceResult": _performance,
    "resampled": _resampled,
    "ValidationResult": _validation,
}
