"""The marks that several plots share."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array
from daskresample.results.plots.lettering import annotate_rows, in_words, name_rows

# Okabe and Ito's colours, which the colour-blind can tell apart.
MAIN, ACCENT, PALE, MUTED = "#0072B2", "#D55E00", "#A6CEE8", "#777777"
MOST_ROWS = 20
_BINS = 60


def histogram(ax: Any, values: Any, label: str | None = None) -> None:
    """Count the finite values, with a bar for each if they are few."""
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    if not len(values):
        return
    lowest, span = values.min(), np.ptp(values)
    if span <= 1e-12 * abs(lowest):
        reach = abs(lowest) / 10 or 1
        ax.hist(values, 21, range=(lowest - reach, lowest + reach), color=PALE, label=label)
        return
    steps, counts = np.unique(np.round((values - lowest) / span, 9), return_counts=True)
    if len(steps) > min(_BINS, len(values) / 2):
        ax.hist(values, min(_BINS, round(2 * len(values) ** (1 / 3)) + 5), color=PALE, label=label)
    else:
        width = np.clip(0.9 * np.diff(steps).min(), 0.01, 0.1)
        ax.bar(lowest + span * steps, counts, span * width, color=PALE, label=label)


def headroom(ax: Any) -> None:
    """Leave space above the marks for the legend. The limits stay free to follow what is drawn later."""
    low, high = ax.dataLim.intervaly
    ax.update_datalim([(0, high + 0.25 * (high - low))], updatex=False)
    ax.autoscale_view()


def dots(ax: Any, x: Any, y: Any, color: str = MAIN, label: str | None = None) -> None:
    """Points that shrink as they grow in number. Very many are stored as pixels, to keep files small."""
    size = float(np.clip(60 / np.sqrt(max(len(x), 1)), 2, 6))
    ax.plot(x, y, "o", ms=size, mew=0, color=color, alpha=0.4 + size / 10, label=label, rasterized=len(x) > 2_000)


def whiskers(ax: Any, table: pd.DataFrame, units: Array | float = 1.0, color: Any = MAIN) -> None:
    """A row for each ``estimate``, with a line from ``low`` to ``high`` and those figures in the margin."""
    rows, figures = np.arange(len(table)), table.reindex(columns=["estimate", "low", "high"]).to_numpy(float)
    estimate, low, high = figures.T / units
    ax.hlines(rows, low, high, color=color, lw=2)
    ax.scatter(estimate, rows, s=24, color=color, zorder=3)
    name_rows(ax, list(table.index))
    words = [f"{value}  ({ends})" if ends else value for value, ends in (in_words(*row) for row in figures)]
    annotate_rows(ax, words)
    ax.locator_params("x", nbins=5)
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)


def leading(strength: Any, tiebreak: Any = 0) -> Array:
    """The positions of as many rows as fit: all in their order, or else the strongest first."""
    if len(strength) <= MOST_ROWS:
        return np.arange(len(strength))
    return np.lexsort(-np.array(np.broadcast_arrays(tiebreak, strength), float))[:MOST_ROWS]
