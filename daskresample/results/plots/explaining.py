"""Plots of importances, learning curves and prediction intervals."""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.results.plots.lettering import caption, legend, main_label
from daskresample.results.plots.marks import MAIN, MOST_ROWS, MUTED, PALE, dots, headroom, whiskers

_MOST_INTERVALS = 1_000


def importances(result: Any, ax: Any) -> None:
    """The most important features, with their intervals."""
    table = result.summary().rename(columns={"importance": "estimate"})
    ax.axvline(0, color=MUTED, lw=1)
    whiskers(ax, table.head(MOST_ROWS))
    which = f"the first {MOST_ROWS} of {len(table):,} features" if len(table) > MOST_ROWS else ""
    caption(ax, result.title, f"worsening of {main_label(result)} without the feature", which)


def learning(result: Any, ax: Any) -> None:
    """Training and validation scores against the number of training rows."""
    table = result.table
    ax.plot(table.index, table["training"], "o--", ms=4, color=MUTED, label="training")
    ax.plot(table.index, table["validation"], "o-", ms=4, color=MAIN, label="validation")
    if table["low"].notna().any():
        ax.fill_between(table.index, table["low"], table["high"], color=MAIN, alpha=0.15, lw=0, label="95% interval")
    headroom(ax)
    caption(ax, result.title, "training rows", main_label(result))
    legend(ax)


def prediction_intervals(result: Any, ax: Any) -> None:
    """The new rows in the order of their predictions; of very many, evenly spaced ones."""
    places = np.arange(0, len(result.prediction), -(-len(result.prediction) // _MOST_INTERVALS))
    rows = np.argsort(result.prediction)[places]
    ax.vlines(places + 1, result.low[rows], result.high[rows], color=PALE, label="interval")
    dots(ax, places + 1, result.prediction[rows], label="prediction")
    ax.locator_params("x", integer=True)
    caption(ax, result.title, "new rows, from the lowest prediction up", "target")
    legend(ax)
