"""Plots of tests: could it be chance?"""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.results.plots.lettering import brief, caption, legend, literal, main_label, name_columns, shorten
from daskresample.results.plots.marks import (
    ACCENT,
    MAIN,
    MOST_ROWS,
    MUTED,
    dots,
    headroom,
    histogram,
    leading,
    whiskers,
)

_NAMED_DISCOVERIES = 3


def null(result: Any, ax: Any) -> None:
    """The score against those on shuffled targets."""
    _against(ax, result.null, "shuffles of the target", result.estimate, result.pvalue)
    caption(ax, result.title, main_label(result), "shuffles")


def arrangements(result: Any, ax: Any) -> None:
    """The statistic against its values on other arrangements. Of several numbers, the one with the least p-value."""
    table = result.summary()
    at = int(table["pvalue"].argmin())
    values = np.asarray(result.null).reshape(-1, len(table))[:, at]
    _against(ax, values, "arrangements", *table.iloc[at][["estimate", "pvalue"]])
    caption(ax, result.title, table.index[at], "arrangements")


def _against(ax: Any, null: Any, draws: str, estimate: float, pvalue: float) -> None:
    histogram(ax, null, f"{len(null):,} {draws}")
    ax.axvline(estimate, color=ACCENT, lw=2, label=f"the data: {brief(estimate)}, p = {pvalue:.2g}")
    headroom(ax)
    legend(ax)


def differences(result: Any, ax: Any) -> None:
    """Each pair's difference and interval, in colour where its p-value is significant."""
    table = result.table.iloc[leading(-result.table["pvalue"])].rename(columns={"difference": "estimate"})
    table.index = [f"{shorten(a, 16)} − {shorten(b, 16)}" for a, b in table.index]
    alpha = 1 - result.level
    whiskers(ax, table, color=np.where(table["pvalue"] <= alpha, ACCENT, MUTED))
    ax.axvline(0, color=MUTED, lw=1)
    which = f"the clearest {len(table)} of {len(result.table):,} pairs" if len(table) < len(result.table) else ""
    caption(
        ax,
        result.title,
        f"{main_label(result)}: difference, {100 * result.level:g}% interval; orange: p ≤ {alpha:.3g}",
        which,
    )


def features(result: Any, ax: Any) -> None:
    """Each feature's statistic, coloured by whether it is significant alone and after correction."""
    table = result.table
    values = table["statistic"].to_numpy()
    # A feature that determines the target has an infinite statistic, and is drawn above all others.
    edge = 1.2 * np.abs(values[np.isfinite(values)]).max(initial=1)
    values = np.clip(values, -edge, edge)
    found = table.index.isin(result.discoveries)
    alone = (table["pvalue"] <= result.alpha).to_numpy() & ~found
    for chosen, color, words in (
        (~found & ~alone, "0.7", f"p > {result.alpha:g}"),
        (alone, MAIN, f"p ≤ {result.alpha:g} only before correction"),
        (found, ACCENT, "discovered"),
    ):
        dots(ax, np.flatnonzero(chosen), values[chosen], color, f"{words}: {chosen.sum():,}")
    ax.axhline(0, color=MUTED, lw=0.8)
    if few := len(table) <= MOST_ROWS:
        name_columns(ax, list(table.index), MOST_ROWS)
        ax.set_xlim(-0.5, len(table) - 0.5)
    else:
        for at in np.flatnonzero(table.index.isin(result.discoveries[:_NAMED_DISCOVERIES])):
            name = literal(table.index[at])
            ax.annotate(name, (at, values[at]), (5, 0), textcoords="offset points", va="center", size="small")
    headroom(ax)
    caption(ax, result.title, "feature" if few else "position of the feature", f"{result.statistic} statistic")
    legend(ax)
