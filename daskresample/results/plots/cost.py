"""The plot of a cost estimate."""

from __future__ import annotations

from typing import Any

from matplotlib.ticker import FuncFormatter, NullFormatter

from daskresample.results.plots.lettering import brief, caption, legend, literal
from daskresample.results.plots.marks import ACCENT, MAIN, MUTED

_OTHERS = [(MAIN, "o"), ("#009E73", "s"), ("#CC79A7", "^"), (MUTED, "v")]


def workers(result: Any, ax: Any) -> None:
    """Each design's time against the number of workers."""
    for at, (design, seconds) in enumerate(result.table.iterrows()):
        asked = design == result.design
        color, marker = (ACCENT, "D") if asked else _OTHERS[at % len(_OTHERS)]
        ax.plot(seconds.index, seconds, color=color, marker=marker, ms=4, lw=1 + 1.5 * asked, label=literal(design, 48))
    ax.axvline(result.workers, color=MUTED, ls=":", label="this engine")
    ax.set(xscale="log", yscale="log")
    ax.set_xticks(list(result.table), [f"{count:,}" for count in result.table])
    ax.set_xticks([], minor=True)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: brief(value)))
    ax.yaxis.set_minor_formatter(NullFormatter())
    # Room for the legend, and at least a decade, so that some tick has a label.
    ax.update_datalim([(1, ax.dataLim.y0 / 2), (1, ax.dataLim.y1 * 6)], updatex=False)
    ax.autoscale_view()
    caption(ax, result.title, "workers", "seconds")
    legend(ax)
