"""Plots of candidates' scores."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from daskresample.results.plots.lettering import (
    annotate_rows,
    brief,
    caption,
    legend,
    literal,
    main_label,
    name_columns,
    name_rows,
)
from daskresample.results.plots.marks import ACCENT, MAIN, MOST_ROWS, MUTED, PALE, headroom

_MOST_CURVES = 30
_MARKED_CANDIDATES = 40
_LOG_RANGE = 50
_NAMED_CANDIDATES = 15
_LONGEST_NAME = 50


def has_splits(result: Any) -> bool:
    """Whether there are several splits, and few enough to follow each."""
    return 1 < len(result.scores) <= _MOST_CURVES and bool(result.scores.notna().any(axis=None))


def is_search(result: Any) -> bool:
    """Whether the candidates lie along no one curve: they were raced, or are many and in no order."""
    varied = _varied(result)
    places = _places(varied.iloc[:, 0])[0] if varied.shape[1] == 1 else None
    in_order = places is not None and (places.is_monotonic_increasing or places.is_monotonic_decreasing)
    return "folds" in result.summary() or (len(varied) > _NAMED_CANDIDATES and not (in_order or varied.empty))


def is_curve(result: Any) -> bool:
    """Whether the candidates are few or in order, so that a line through them can be read."""
    return len(result.summary()) <= _NAMED_CANDIDATES or not is_search(result)


def has_parameters(result: Any) -> bool:
    """Whether there is a search, over parameters that are known."""
    return is_search(result) and not _varied(result).empty


def ranking(result: Any, ax: Any) -> None:
    """Every candidate's score, best first, and the choice."""
    table = result.summary().iloc[result._best_first()].dropna(subset="validation")
    at, score = np.arange(1, len(table) + 1), table["validation"].to_numpy()
    dropped = (table["folds"] < table["folds"].max()).to_numpy() if "folds" in table else at < 0
    ax.vlines(at, score - table["se"], score + table["se"], color=PALE)
    ax.plot(at[~dropped], score[~dropped], "o", ms=4, color=MAIN, label="validation ± 1 standard error")
    if dropped.any():
        ax.plot(at[dropped], score[dropped], "x", ms=4, color=MUTED, label="dropped: the score on its few folds")
    name = f": {literal(result.best, _LONGEST_NAME)}" if len(str(result.best)) <= _LONGEST_NAME else ""
    label = f"chosen{name} ({brief(result.naive)})"
    _ring(ax, at[list(table.index).index(result.best)], result.naive, label)
    _scale(ax, score)
    ax.locator_params("x", integer=True)
    caption(ax, result.title, "candidates, best first", main_label(result))
    legend(ax)


def parameters(result: Any, ax: Any) -> None:
    """A row per parameter, along which each candidate lies at its value, the darker the better."""
    order = result._best_first()[::-1]
    varied = _varied(result).iloc[order, :MOST_ROWS]
    chosen = list(varied.index).index(result.best)
    shades = LinearSegmentedColormap.from_list("rank", ["0.9", PALE, "navy"])
    merit, scatter, ranges = np.linspace(0, 1, len(order)) ** 3, (order * 0.618 % 1 - 0.5) * 0.5, []
    for row, (_, values) in enumerate(varied.items()):
        places, words = _places(values)
        ax.scatter(places, row + scatter, s=18, c=merit, cmap=shades, rasterized=len(order) > 2_000)
        _ring(ax, places.iloc[chosen], row + scatter[chosen], None if row else "chosen")
        ranges.append(literal(words))
    name_rows(ax, list(varied))
    annotate_rows(ax, ranges)
    ax.set_xticks([0, 1], ["first or least", "last or most"])
    caption(ax, result.title, "value of the parameter; darker candidates are better")
    legend(ax)


def _varied(result: Any) -> pd.DataFrame:
    table: pd.DataFrame = result._parameters
    return table[[name for name, values in table.items() if len(set(map(repr, values))) > 1]]


def _places(values: pd.Series) -> tuple[pd.Series, str]:
    """Where each value lies from 0 to 1, and that range in words."""
    if values.dtype.kind not in "if" or not np.isfinite(values).all():
        codes, levels = pd.factorize(values.map(str), sort=True)
        return pd.Series(codes / max(len(levels) - 1, 1)), ", ".join(levels)
    logged = values.min() > 0 and values.max() > 20 * values.min()
    places = np.log(values) if logged else values
    words = f"{brief(values.min())} to {brief(values.max())}" + (", log scale" if logged else "")
    return (places - places.min()) / np.ptp(places), words


def curve(result: Any, ax: Any) -> None:
    """Training and validation scores by candidate, with a band of one standard error and the choice."""
    table = result.summary()
    at, score, marker = np.arange(len(table)), table["validation"], _marker(len(table))
    if table["training"].notna().any():
        ax.plot(at, table["training"], color=MUTED, ls="--", label="training", **marker)
    ax.plot(at, score, color=MAIN, label="validation ± 1 standard error", **marker)
    ax.fill_between(at, score - table["se"], score + table["se"], color=MAIN, alpha=0.15, lw=0)
    label = f"chosen: {literal(result.best)} ({brief(result.naive)})"
    _ring(ax, list(table.index).index(result.best), result.naive, label)
    _finish(result, ax, table[["training", "validation"]].to_numpy(float))


def splits(result: Any, ax: Any) -> None:
    """One validation curve per fold or repeated holdout, and their mean."""
    scores = result.scores.to_numpy(float)
    at = np.arange(scores.shape[1])
    lines = ax.plot(at, scores.T, color=MAIN, alpha=0.45, lw=1, marker="." if len(at) == 1 else "")
    lines[0].set_label(f"each of {len(scores)} splits")
    ax.plot(at, result.summary()["validation"], color=ACCENT, lw=2, label="all splits", **_marker(len(at)))
    _finish(result, ax, scores)


def _ring(ax: Any, x: float, y: float, label: str | None) -> None:
    ax.plot(x, y, "o", ms=11, mfc="none", mew=2, c=ACCENT, label=label)


def _marker(count: int) -> dict[str, Any]:
    return {"marker": "o", "ms": 4} if count <= _MARKED_CANDIDATES else {}


def _scale(ax: Any, scores: Any) -> None:
    scores = scores[np.isfinite(scores)]
    # One candidate that blows up would flatten the others into a line.
    if scores.min() > 0 and scores.max() > _LOG_RANGE * np.median(scores):
        ax.set_yscale("log")
    else:
        headroom(ax)


def _finish(result: Any, ax: Any, scores: Any) -> None:
    _scale(ax, scores)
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
