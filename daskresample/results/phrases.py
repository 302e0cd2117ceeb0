"""The words of a paper for the package's short labels of designs, metrics and intervals."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from daskresample.metrics.measure import Measure

Name = TypeVar("Name")

# In each of the first three tables, the first key that a label holds decides.
_SPLITS = {
    "leave-pair-out": "{} (Airola et al. 2011)",
    "cross-validation": "{} (Stone 1974)",
    "holdout of": "a {}",
    "rolling origin": "a {} (Tashman 2000)",
    " ": "{}",
    "": "the splits of {}",
}
_RESAMPLES = {
    "parametric": "each simulated from a model of the data (Davison and Hinkley 1997)",
    "wild": "which keep the features and give the residuals random signs (Wu 1986)",
    "residual": "which keep the features and resample the residuals{} (Davison and Hinkley 1997)",
    "crossed": "which weight a row by the product of its groups' random counts (Owen and Eckles 2012)",
    "Poisson": "in which each appears a random number of times, once on average",
    "rescaled": "drawn with replacement{} (Bickel et al. 1997)",
    "stationary": "which is the mean of their random lengths (Politis and Romano 1994)",
    "blocks": "which keep neighbouring rows together (Künsch 1989)",
    "": "drawn with replacement{}",
}
_SHAPES = {
    "Wilson": "the score interval of Wilson (1927)",
    "Tango": "the score interval of Tango (1998)",
    "Newcombe": "the score interval of Newcombe (2006)",
    "Woodruff": "the interval of Woodruff (1952)",
    "skewness": "a t interval corrected for skewness (Hall 1992)",
    "wild": "the wild bootstrap-t with the null hypothesis imposed (Cameron et al. 2008)",
    "ABC": "the ABC interval (DiCiccio and Efron 1992)",
    "BCa": "the BCa interval (Efron 1987)",
    "percentile": "the percentile interval",
    "basic": "the basic bootstrap interval (Davison and Hinkley 1997)",
    "": "Student's t interval",
}
# Those whose name is not already what a paper calls them.
_METRICS = {
    "mse": "mean squared error",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "mape": "mean absolute percentage error",
    "r2": "R²",
    "recall": "recall (sensitivity)",
    "f1": "F1 score",
    "npv": "negative predictive value",
    "mcc": "Matthews correlation coefficient",
    "auc": "area under the ROC curve",
    "brier": "Brier score",
    "c_index": "concordance index",
}
_STATISTICS = {"var": "variance", "std": "standard deviation", "corr": "correlation"}
_MOST_LISTED = 6


def listed(items: Iterable[str]) -> str:
    """As in ``a, b and c``."""
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def counted(count: int, noun: str) -> str:
    """As in ``1,000 folds``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def splits(label: str) -> str:
    """A design of splits, to follow "with"."""
    design, *details = label.split(", ")
    words = _first(_SPLITS, design).format(design)
    if design.startswith("rolling"):
        return f"{words}, at " + listed("a {} of {}".format(*detail.split(" ", 1)) for detail in details)
    for detail in details:
        count, _, noun = detail.partition(" ")
        words += f", repeated {count} times" if noun == "repeats" else f" of {detail}"
    return words


def resamples(count: int, label: str, within: str) -> str:
    """A bootstrap's resamples, and how they were drawn."""
    return f"{count:,} {label}, {_first(_RESAMPLES, label).format(within)}"


def shapes(labels: Mapping[str, str]) -> str:
    """The kinds of interval, given each number's label."""
    return by_kind({name: _first(_SHAPES, label) for name, label in labels.items()})


def by_kind(kinds: Mapping[str, str]) -> str:
    """As in ``this for a and b, and that for c``. If all the names have one kind, just that."""
    names = names_by_kind(kinds)
    if len(names) == 1:
        return next(iter(names))
    return ", and ".join(f"{kind} for {some(own)}" for kind, own in names.items())


def names_by_kind(kinds: Mapping[Name, str]) -> dict[str, list[Name]]:
    """The names that have each kind, in order of first appearance."""
    names: dict[str, list[Name]] = {}
    for name, kind in kinds.items():
        names.setdefault(kind, []).append(name)
    return names


def some(names: list[str]) -> str:
    """The names, or their number if they are many."""
    return listed(names) if len(names) <= _MOST_LISTED else f"{len(names):,} of the estimates"


def metric(measure: Measure) -> str:
    """A metric with its article, as in ``the Brier score``."""
    kind = measure.kind
    if measure.time is not None and not kind:
        kind = "auc" if measure.ranks else "brier"
    if not kind:
        return f'the metric "{measure.name}"'
    name = _METRICS.get(kind, kind.replace("_", " "))
    words = f"the negative {name}" if measure.sign < 0 else f"the {name}"
    words += "" if measure.time is None else f" at time {measure.time:g}"
    return words + ("" if measure.threshold is None else f" at a threshold of {measure.threshold:g}")


def statistic(name: str) -> str:
    """A statistic with its article. Any name but a built-in's is quoted."""
    first, *rest = words = re.split("[_ ]", name)
    if first in ("mean", "median", "ratio", *_STATISTICS) and rest in ([], ["difference"]):
        return f"the {' '.join(_STATISTICS.get(word, word) for word in words)}"
    return "the statistic" if name == "statistic" else f'the statistic "{name}"'


def _first(table: Mapping[str, str], label: str) -> str:
    return next(words for key, words in table.items() if key in label)
