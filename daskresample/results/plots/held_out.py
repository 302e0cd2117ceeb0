"""Plots of cross-validation."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from daskresample.results.plots.lettering import (
    brief,
    caption,
    in_words,
    legend,
    main_label,
    metric_labels,
    name_columns,
    name_rows,
)
from daskresample.results.plots.marks import ACCENT, MAIN, MOST_ROWS, MUTED, dots, headroom, leading, whiskers

_NUMBERED_CLASSES = 12
_MANY_FOLDS = 30


def has_fold_scores(result: Any, metric: str | None = None) -> bool:
    """Whether the folds' scores show anything: many folds that are each right or wrong do not."""
    scores = result.scores[metric or result.metric].dropna()
    return len(scores) > 1 and not (len(scores) > _MANY_FOLDS and scores.isin([0, 0.5, 1]).all())


def has_confusion(result: Any) -> bool:
    """Whether classes were predicted."""
    return result.classes is not None and "prediction" in result.to_frame()


def has_predictions(result: Any) -> bool:
    """Whether one column of numbers was predicted."""
    return result.classes is None and {"y", "prediction"} <= set(result.to_frame().select_dtypes("number"))


def folds(result: Any, ax: Any, metric: str | None = None) -> None:
    """Each fold's score about the estimate and its interval."""
    if not has_fold_scores(result, metric := metric or result.metric):
        estimates(result, ax, metric)
        return
    scores, row = result.scores[metric], result.summary().loc[metric]
    dots(ax, scores.index, scores, label="held-out rows")
    if result.train_scores is not None:
        dots(ax, scores.index, result.train_scores[metric], MUTED, "training rows")
    estimate, ends = in_words(*row.reindex(["estimate", "low", "high"]))
    ax.axhline(row["estimate"], color=ACCENT, label=f"estimate {estimate}")
    if ends:
        ax.axhspan(row["low"], row["high"], color=ACCENT, alpha=0.12, lw=0, label=f"95% interval {ends}")
    ax.locator_params("x", integer=True)
    headroom(ax)
    caption(ax, result.title, "fold", metric_labels(result)[metric])
    legend(ax)


def confusion(result: Any, ax: Any) -> None:
    """Counts by true and predicted class, shaded by their share of the true class, so that a rare class shows."""
    table = result.confusion()
    totals = table.sum(axis=1).to_numpy()
    kept = np.sort(leading(totals))
    counts = table.to_numpy()[np.ix_(kept, kept)]
    shares = counts / np.where(totals[kept] > 0, totals[kept], 1)[:, None]
    ax.imshow(shares, cmap=LinearSegmentedColormap.from_list("share", ["white", MAIN]), vmin=0, vmax=1, aspect="auto")
    for row, column in np.ndindex(counts.shape if len(kept) <= _NUMBERED_CLASSES else (0, 0)):
        text = brief(counts[row, column]) + (f"\n{shares[row, column]:.1%}" if len(kept) <= 5 else "")
        ax.text(column, row, text, ha="center", va="center", color="white" if shares[row, column] > 0.65 else "black")
    name_rows(ax, list(table.index[kept]))
    name_columns(ax, list(table.index[kept]), MOST_ROWS)
    ax.set_ylim(len(kept) - 0.5, -0.5)
    which = f": the {len(kept)} commonest of {len(table):,}" if len(kept) < len(table) else ""
    cut = f" at threshold {result._thresholded.threshold:.3g}" if result._thresholded else ""
    caption(ax, result.title, f"predicted class{cut}, shaded by share of the true class", f"true class{which}")


def predictions(result: Any, ax: Any) -> None:
    """True values against held-out predictions."""
    frame = result.to_frame()
    dots(ax, frame["prediction"], frame["y"])
    middle = frame["y"].median()
    ax.axline((middle, middle), slope=1, color=ACCENT, label="perfect prediction")
    caption(ax, f"{result.title}: {main_label(result)} {brief(result.estimate)}", "held-out prediction", "true value")
    legend(ax)


def has_horizons(result: Any) -> bool:
    """Whether a time-ordered design predicted several periods ahead, for a metric of predictions."""
    return result._splits.time_ordered and result._measures[0].response != "model" and len(result.by_horizon()) > 1


def horizons(result: Any, ax: Any) -> None:
    """The main metric against the horizon."""
    scores = result.by_horizon()[result.metric]
    ax.plot(scores.index, scores, color=MAIN, marker="o" if len(scores) <= _MANY_FOLDS else "")
    ax.locator_params("x", integer=True)
    caption(ax, result.title, "periods ahead", main_label(result))


def estimates(result: Any, ax: Any, metric: str | None = None) -> None:
    """Each metric's estimate, or one's, with its interval if it has one."""
    table = result.summary()
    table = (table if metric is None else table.loc[[metric]]).rename(index=metric_labels(result))
    whiskers(ax, table.head(MOST_ROWS))
    caption(ax, result.title, "estimate" + (" and 95% interval" if "low" in table else ""))
