"""Pictures of results. A new one is a function ``(result, ax)`` and a line in ``table.PLOTS``."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes

from daskresample.core.arguments import check_choice
from daskresample.results.plots.table import kinds_of, plots_of

FIGURE: dict[str, Any] = {"figsize": (7.5, 4.5), "layout": "constrained"}


def plot(result: object, ax: Any = None, kind: str | None = None) -> Any:
    """Draw one of the result's plots, the main one by default, on ``ax`` or on new axes, and return the axes."""
    plots = plots_of(result)
    if isinstance(kind, str) and kind not in plots and (needs := getattr(kinds_of(result).get(kind), "needs", "")):
        raise ValueError(f"The {kind} plot needs {needs}. This result lacks that. Pick a kind from {list(plots)}.")
    if kind is None:
        kind = next((name for name, each in plots.items() if each.reported(result)), next(iter(plots)))
    chosen = plots[check_choice("kind", kind, plots)]
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(**FIGURE).add_subplot()
    elif not isinstance(ax, Axes):
        raise TypeError(
            f"ax must be one Matplotlib Axes. Got {type(ax).__name__}. To choose a plot, write kind=, "
            f"one of {list(plots)}."
        )
    chosen.draw(result, ax)
    return ax
