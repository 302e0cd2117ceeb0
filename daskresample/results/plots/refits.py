"""Plots of a model's refits on bootstrap resamples."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from daskresample.results.plots.lettering import caption, metric_labels, name_rows
from daskresample.results.plots.marks import ACCENT, MAIN, MOST_ROWS, MUTED, histogram, whiskers


def has_stability(result: Any) -> bool:
    """Whether it is known which features the refits use."""
    return hasattr(result, "stability")


def selects(result: Any) -> bool:
    """Whether some refits use a feature that others do not."""
    return bool(result.stability.features.between(0, 1, "neither").any())


def varies_in_size(result: Any) -> bool:
    """Whether the refits differ in their number of nodes or terms."""
    return has_stability(result) and bool(np.ptp(result.stability.sizes))


def shares(result: Any) -> pd.DataFrame:
    """The share of refits that use each feature, the most used first."""
    return result.stability.features.sort_values(ascending=False, kind="stable").to_frame("share of refits")


def stability(result: Any, ax: Any) -> None:
    """How often the refits use each feature."""
    used = shares(result).iloc[:, 0]
    shown = used.head(MOST_ROWS)
    bars = ax.barh(range(len(shown)), shown, 0.7, color=MAIN)
    ax.bar_label(bars, fmt="{:.0%}", padding=3, fontsize="small")
    name_rows(ax, list(shown.index))
    ax.set(xlim=(0, 1.1), xticks=np.linspace(0, 1, 5))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    title = f"Stability index {result.stability.index:.2f}: {(used > 0).sum():,} of {len(used):,} features ever used"
    caption(ax, title, "refits that use the feature", f"the {len(shown)} most used" if len(shown) < len(used) else "")


def sizes(result: Any, ax: Any) -> None:
    """How large the refits are."""
    histogram(ax, result.stability.sizes)
    ax.locator_params(integer=True)
    caption(ax, result.title, "tree nodes, or coefficients that are not zero", "refits")


def methods(result: Any, ax: Any, metric: str | None = None) -> None:
    """A metric by every method, and the chosen one's interval."""
    metric = metric or result.metric
    table = result.table[metric].to_frame("estimate")
    table.loc[result.method, ["low", "high"]] = result.summary().loc[metric, ["low", "high"]]
    whiskers(ax, table, color=np.where(table.index == result.method, ACCENT, MUTED))
    caption(ax, result.title, f"{metric_labels(result)[metric]}; orange: the estimate and its 95% interval", "method")
