"""What a result must say of its metrics: which way is better, the positive class, and whether rows are weighted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from daskresample.core.rows import Array
from daskresample.metrics.labels import positive_class
from daskresample.metrics.measure import Measure


def metric_notes(measures: Sequence[Measure]) -> list[str]:
    """Sentences for a result's notes."""
    if not measures:
        return []
    ways, classes = defaultdict(list), defaultdict(list)
    for measure in measures:
        if measure.directed:
            ways[_better(measure)].append(measure.name)
        if measure.positive is not None:
            classes[_positive_class(measure)].append(measure.name)
    better = "; ".join(f"{way} is better for {', '.join(names)}" for way, names in ways.items())
    notes = [f"{better[0].upper()}{better[1:]}."] if better else []
    notes += [f"The positive class of {', '.join(names)} is {label}." for label, names in classes.items()]
    return [*notes, "The scores are weighted."] if measures[0].has_weights else notes


def metric_fields(measures: Sequence[Measure]) -> dict[str, Any]:
    """The same for ``to_dict``: the main metric's entries, and every metric's under ``"metrics"``."""
    if not measures:
        return {}
    each = {m.name: {"better": _better(m), "positive": m.positive, "threshold": m.threshold} for m in measures}
    return {**each[measures[0].name], "weighted": measures[0].has_weights, "metrics": each}


def metric_label(measure: Measure) -> str:
    """A metric's name for an axis, such as ``weighted recall of 'bad'``."""
    name = f"weighted {measure.name}" if measure.has_weights else measure.name
    name += "" if measure.positive is None else f" of {measure.positive!r}"
    return name if measure.threshold is None else f"{name} at {measure.threshold:g}"


def positive_of(measures: Sequence[Measure], classes: Array | None) -> Any:
    """The positive class that the user first named, or else a measure's; else, of two classes, the usual one."""
    usual = classes.tolist()[positive_class(classes)] if classes is not None and len(classes) == 2 else None
    named = [measure for measure in measures if named_class(measure) is not None]
    return next((measure.positive for measure in [*named, *measures] if measure.positive is not None), usual)


def named_class(measure: Measure) -> Any:
    """The positive class that the user named, by ``Metric(positive=)`` or by a function's ``pos_label``."""
    function = getattr(measure.source, "function", measure.source)
    positive = getattr(measure.source, "positive", None)
    return getattr(function, "keywords", {}).get("pos_label") if positive is None else positive


def _positive_class(measure: Measure) -> str:
    cut = "" if measure.threshold is None else f", predicted at a probability of {measure.threshold:g} or more"
    return f"{measure.positive!r}{cut}"


def _better(measure: Measure) -> str | None:
    if measure.ideal is not None:
        return f"nearer {measure.ideal:g}"
    return f"{measure.best}er" if measure.directed else None
