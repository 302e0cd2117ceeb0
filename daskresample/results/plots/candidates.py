"""Plots of candidates' scores."""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.results.plots.lettering import brief, caption, legend, literal, main_label, name_columns
from daskresample.results.plots.marks import ACCENT, MAIN, MUTED, headroom

_MOST_CURVES = 30
_MARKED_CANDIDATES = 40
_LOG_RANGE = 50


def has_splits(result: Any) -> bool:
    """Whether there are several splits, and few enough to follow each."""
    return 1 < len(result.scores) <= _MOST_CURVES and bool(result.scores.notna().any(axis=None))


def curve(result: Any, ax: Any) -> None:
    """Training and validation scores by candidate, with a band of one standard error and the choice."""
    table = result.summary()
    at, score, marker = np.arange(len(table)), table["validation"], _marker(len(table))
    ax.plot(at, table["training"], color=MUTED, ls="--", label="training", **marker)
    ax.plot(at, score, color=MAIN, label="validation ± 1 standard error", **marker)
    ax.fill_between(at, score - table["se"], score + table["se"], color=MAIN, alpha=0.15, lw=0)
    label = f"chosen: {literal(result.best)} ({brief(result.naive)})"
    ax.plot(list(table.index).index(result.best), result.naive, "o", ms=11, mfc="none", mew=2, c=ACCENT, label=label)
    _finish(result, ax, table[["training", "validation"]].to_numpy(float))


def splits(result: Any, ax: Any) -> None:
    """One validation curve per fold or repeated holdout, and their mean."""
    scores = result.scores.to_numpy(float)
    at = np.arange(scores.shape[1])
    lines = ax.plot(at, scores.T, color=MAIN, alpha=0.45, lw=1, marker="." if len(at) == 1 else "")
    lines[0].set_label(f"each of {len(scores)} splits")
    ax.plot(at, result.summary()["validation"], color=ACCENT, lw=2, label="all splits", **_marker(len(at)))
    _finish(result, ax, scores)


def _marker(count: int) -> dict[str, Any]:
    return {"marker": "o", "ms": 4} if count <= _MARKED_CANDIDATES else {}


def _finish(result: Any, ax: Any, scores: Any) -> None:
    scores = scores[np.isfinite(scores)]
    # One candidate that blows up would flatten the others into a line.
    if scores.min() > 0 and scores.max() > _LOG_RANGE * np.median(scores):
        ax.set_yscale("log")
    else:
        headroom(ax)
    parameter, names = _split_names([str(name) for name in result.summary().index])
    name_columns(ax, names)
    caption(ax, result.title, parameter, main_label(result))
    legend(ax)


def _split_names(names: list[str]) -> tuple[str, list[str]]:
    """A grid over one parameter has that parameter as the axis, and its values as the ticks."""
    parameter = names[0].partition("=")[0]
    if all(name.startswith(f"{parameter}=") and name.count("=") == 1 for name in names):
        return parameter, [name.partition("=")[2] for name in names]
    return "candidate", names
