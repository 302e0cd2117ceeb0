"""Plots of a statistic's replicates and intervals."""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.results.plots.lettering import brief, caption, in_words, legend, name_columns
from daskresample.results.plots.marks import (
    ACCENT,
    MAIN,
    MOST_ROWS,
    MUTED,
    PALE,
    dots,
    headroom,
    histogram,
    leading,
    whiskers,
)

_UNLIKE_SCALES = 20
_NAMED_ROWS = 3


def is_one_number(result: Any) -> bool:
    """Whether the statistic is a single number."""
    return len(result.summary()) == 1


def is_several(result: Any) -> bool:
    """Whether it is not. The interval of one number says no more than its distribution."""
    return not is_one_number(result)


def distribution(result: Any, ax: Any, at: int = 0) -> None:
    """One number's replicates, its estimate and its interval."""
    ((name, row),) = result.summary().iloc[[at]].iterrows()
    estimate, ends = in_words(*row[["estimate", "low", "high"]])
    histogram(ax, result._resampled.values[:, at])
    ax.axvline(row["estimate"], color=MAIN, lw=2, label=f"estimate {estimate}")
    ax.axvline(row["low"], color=ACCENT, ls="--", label=f"95% interval {ends}")
    ax.axvline(row["high"], color=ACCENT, ls="--")
    headroom(ax)
    caption(ax, result.title, name, "resamples")
    legend(ax)


def intervals(result: Any, ax: Any) -> None:
    """Each number of the statistic with its interval."""
    table = result.summary()
    errors = table["se"].where(table["low"] < table["high"])
    reach = table[["estimate", "low", "high"]].abs().max(axis=1)
    rows = leading((table["estimate"] / errors).abs().fillna(0), reach)
    shown, errors = table.iloc[rows], errors.iloc[rows]
    # An intercept of 40 would shrink a slope of 0.1 to a dot, so unlike scales are each divided by their own error.
    scales = errors[shown["estimate"].to_numpy() != 0]
    unlike = bool(scales.max() > _UNLIKE_SCALES * scales.min())
    whiskers(ax, shown, errors.to_numpy() if unlike else 1.0)
    left, right = ax.get_xlim()
    if unlike or left < 0 < right:
        ax.axvline(0, color=MUTED, lw=1)
    which = f"the {len(shown)} of {len(table):,} furthest from zero (uncorrected)"
    caption(
        ax,
        result.title,
        "estimate and 95% interval" + (", in standard errors" if unlike else ""),
        which * (len(shown) < len(table)),
    )


def has_curve(result: Any) -> bool:
    """Whether the statistic is one line of several numbers."""
    return np.ndim(result.estimate) == 1 and len(result.estimate) > 1


def is_curve(result: Any) -> bool:
    """Whether its numbers are many and unnamed, or are named by their places on an axis."""
    names = getattr(result.estimate, "index", None)
    return has_curve(result) and (len(result.estimate) > MOST_ROWS if names is None else names.dtype.kind == "f")


def curve(result: Any, ax: Any) -> None:
    """The statistic as a curve, within its simultaneous band and its pointwise intervals."""
    table, names = result.summary(), getattr(result.estimate, "index", None)
    placed = names is not None and names.dtype.kind in "fiu"
    places = np.asarray(names if placed else range(len(table)))
    order = np.argsort(places)
    x, table, band = places[order], table.iloc[order], result._band(0.95)[order]
    ax.fill_between(x, *band.T, color=PALE, alpha=0.4, lw=0, label="95% band for the whole curve")
    ax.fill_between(x, table["low"], table["high"], color=PALE, lw=0, label="95% interval of each point")
    ax.plot(x, table["estimate"], color=MAIN, label="estimate")
    if names is not None and not placed:
        name_columns(ax, list(names))
    caption(ax, result.title, "position" if names is None else names.name or "index", result.name)
    legend(ax)


def scores(result: Any, ax: Any, metric: str | None = None) -> None:
    """The models' scores by one metric. A single model gets all its scores, or that metric's distribution."""
    table, label, names = result.summary(), "score", result._metrics
    if len(result.models) > 1:
        label = metric or result.metric
        table = table.iloc[names.index(label) :: len(names)].set_axis(result.models)
    elif metric:
        distribution(result, ax, names.index(metric))
        return
    whiskers(ax, table.head(MOST_ROWS))
    which = f"the first {MOST_ROWS} of {len(table):,}" if len(table) > MOST_ROWS else ""
    caption(ax, result.title, f"{label} and 95% interval", which)


def influence(result: Any, ax: Any) -> None:
    """The statistic without each row or group. Those that move it most are numbered."""
    ((name, row),) = result.summary().iterrows()
    values = np.ravel(result.replicates)
    positions = np.delete(np.arange(result.run.draws), [failure.draw for failure in result.run.failures])
    dots(ax, positions, values)
    ax.axhline(row["estimate"], color=ACCENT, label=f"with all the data: {brief(row['estimate'])}")
    moved = np.nan_to_num(np.abs(values - row["estimate"]), posinf=0)
    for at in np.argsort(-moved)[:_NAMED_ROWS]:
        if moved[at] > 2 * np.median(moved):
            ax.annotate(positions[at], (positions[at], values[at]), (4, 0), textcoords="offset points", va="center")
    ax.locator_params("x", integer=True)
    headroom(ax)
    caption(ax, result.title, "position of the row or group left out", name)
    legend(ax)
