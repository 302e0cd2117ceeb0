"""What a result is about, for the top of its report."""

from __future__ import annotations

from typing import Any, NamedTuple

from daskresample.core.sample import Sample
from daskresample.evaluators.model_parts import stops_early
from daskresample.metrics.custom import parameters_of

_MOST_NAMES = 5
_LONGEST_VALUE = 40


class Subject(NamedTuple):
    """The model and the data, in words. It holds neither, so that a stored result stays small."""

    model: str
    data: str
    dropped: int = 0
    rows: int = 0

    @classmethod
    def of(cls, models: list[Any], sample: Sample) -> Subject:
        """That of one model, or of several candidates."""
        names = list(dict.fromkeys(_model_name(model, settings=len(models) == 1) for model in models))
        listed = "; ".join(names[:_MOST_NAMES]) + ("; ..." if len(names) > _MOST_NAMES else "")
        return cls(
            listed if len(models) == 1 else f"{len(models):,} candidates: {listed}",
            _data_name(sample, columns=not any(hasattr(model, "described") for model in models)),
            max(getattr(model, "dropped", 0) if hasattr(model, "described") else 0 for model in models),
            sample.n_rows,
        )

    def notes(self) -> list[str]:
        """A sentence on the rows that a formula dropped, if it dropped any."""
        if not self.dropped:
            return []
        have, were = ("has", "was") if self.dropped == 1 else ("have", "were")
        return [f"{self.dropped:,} of {self.rows + self.dropped:,} rows {have} missing values, and {were} dropped."]


def _model_name(model: Any, settings: bool) -> str:
    if hasattr(model, "described"):
        return str(model.described)
    if isinstance(getattr(model, "steps", None), list):
        steps = (step for _, step in model.steps if step not in (None, "passthrough"))
        return ", then ".join(_model_name(step, settings) for step in steps)
    if stops_early(model):
        return f"{_model_name(model.model, settings)} with early stopping"
    changed = ", ".join(_changed_settings(model)) if settings else ""
    return type(model).__name__ + (f"({changed})" if changed else "")


def _changed_settings(model: Any) -> list[str]:
    """The plain arguments that are not at their defaults. An estimator's own ``repr`` takes a millisecond."""
    values, changed = getattr(model, "__dict__", {}), []
    for name, parameter in parameters_of(type(model).__init__).items():
        if isinstance(value := values.get(name), int | float | str) and repr(value) != repr(parameter.default):
            changed.append(f"{name}={value!s:.{_LONGEST_VALUE}}")
    return changed


def _data_name(sample: Sample, columns: bool) -> str:
    shape: tuple[int, ...] = getattr(sample.X, "shape", ())
    target = getattr(sample.y, "name", None)
    words = f"{sample.n_rows:,} rows"
    words += f" of {shape[1]:,} column{'s' if shape[1] != 1 else ''}" if columns and len(shape) == 2 else ""
    words += "" if sample.groups is None else f" in {sample.groups.max() + 1:,} groups"
    return words + (f", predicting {target}" if isinstance(target, str) and target else "")
