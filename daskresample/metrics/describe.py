"""What a result must say of its metrics: which way is better, the positive class, and whether rows are weighted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from daskresample.core.rows import Array
from daskresample.metrics.direction import looks_like_a_score
from daskresample.metrics.labels import positive_class
from daskresample.metrics.measure import Measure
from daskresample.metrics.table import ideal_of


def metric_notes(measures: Sequence[Measure], ranked: bool = False) -> list[str]:
    """Sentences for a result's notes. ``ranked`` says that the result acted on each measure's ``best``."""
    if not measures:
        return []
    ways, classes = defaultdict(list), defaultdict(list)
    for measure in measures:
        ways[_better(measure, ranked)].append(measure.name)
        if measure.positive is not None:
            classes[_positive_class(measure)].append(measure.name)
    better = "; ".join(f"{way} is better for {', '.join(names)}" for way, names in ways.items())
    notes = [f"{better[0].upper()}{better[1:]}."]
    notes += [f"The positive class of {', '.join(names)} is {label}." for label, names in classes.items()]
    return notes + ["The scores are weighted."] * measures[0].has_weights


def metric_fields(measures: Sequence[Measure], ranked: bool = False) -> dict[str, Any]:
    """The same for ``to_dict``: the main metric's entries, and every metric's under ``"metrics"``."""
    if not measures:
        return {}
    each = {m.name: {"better": _better(m, ranked), "positive": m.positive, "threshold": m.threshold} for m in measures}
    return {**each[measures[0].name], "weighted": measures[0].has_weights, "metrics": each}


def metric_label(measure: Measure) -> str:
    """A metric's name for an axis, such as ``weighted recall of 'bad'``."""
    name = "weighted " * measure.has_weights + measure.name
    name += "" if measure.positive is None else f" of {measure.positive!r}"
    return name if measure.threshold is None else f"{name} at {measure.threshold:g}"


def positive_of(measures: Sequence[Measure], classes: Array | None) -> Any:
    """The positive class that the user first named, or else a measure's; else, of two classes, the usual one."""
    usual = classes.tolist()[positive_class(classes)] if classes is not None and len(classes) == 2 else None
    named = [measure for measure in measures if getattr(measure.source, "positive", None) is not None]
    return next((measure.positive for measure in [*named, *measures] if measure.positive is not None), usual)


def _positive_class(measure: Measure) -> str:
    cut = "" if measure.threshold is None else f", predicted at a probability of {measure.threshold:g} or more"
    return f"{measure.positive!r}{cut}"


def _better(measure: Measure, ranked: bool) -> str:
    if (ideal := ideal_of(measure)) is not None:
        return f"nearer {ideal:g}"
    return "higher" if measure.best == "high" or (not ranked and looks_like_a_score(measure)) else "lower"
