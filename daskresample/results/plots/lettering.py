"""Titles, labels and legends, in which users' text stays text."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np

from daskresample.metrics.describe import metric_label
from daskresample.results.numbers import format_label

_NAME_WIDTH = 36
_TITLE_WIDTH = 72


def shorten(text: object, width: int) -> str:
    """One printable line. A long one loses its middle, as names often differ at the end."""
    line = "".join(letter if letter.isprintable() else " " for letter in format_label(text))
    return line if len(line) <= width else f"{line[: width // 2]}…{line[1 - width // 2 :]}"


def literal(text: object, width: int = _NAME_WIDTH) -> str:
    """A short line that Matplotlib draws as it is, and never as a formula."""
    line = shorten(text, width)
    return line.replace("$", r"\$") if matplotlib.rcParams["text.parse_math"] else line


def brief(value: float) -> str:
    """A number to read at a glance."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}" if abs(value) < 1 else f"{value:.4g}"


def in_words(estimate: float, low: float, high: float) -> tuple[str, str]:
    """An estimate and its interval, with as many digits as tell the interval's ends apart."""
    if not 0 < high - low < np.inf:
        return brief(estimate), "" if np.isnan(low) else f"{brief(low)} to {brief(high)}"
    last = math.floor(math.log10((high - low) / 2)) - 1
    first = math.floor(math.log10(max(abs(low), abs(high))))
    form = f",.{max(-last, 0)}f" if -5 < first < 9 else f".{first - last}e"
    return f"{estimate:{form}}", f"{low:{form}} to {high:{form}}"


def caption(ax: Any, title: str, x: object = "", y: object = "") -> None:
    """Set the title and the labels of the axes."""
    lines = textwrap.wrap(title, _TITLE_WIDTH, max_lines=3, break_on_hyphens=False)
    ax.set_title("\n".join(literal(line, _TITLE_WIDTH) for line in lines), fontsize="medium")
    ax.set_xlabel(literal(x, _TITLE_WIDTH))
    ax.set_ylabel(literal(y, _TITLE_WIDTH))


def legend(ax: Any) -> None:
    """Add the legend. Matplotlib hides a label that starts with an underscore, so none starts with users' text."""
    ax.legend(loc="best", fontsize="small", framealpha=0.85, edgecolor="0.85")


def name_rows(ax: Any, names: Sequence[object]) -> None:
    """Label the rows at 0, 1, ..., from the top down."""
    ax.set_yticks(range(len(names)), [literal(name) for name in names], fontsize="small")
    ax.set_ylim(len(names) - 0.4, -0.6)


def annotate_rows(ax: Any, words: Sequence[str]) -> None:
    """Write beside the rows, in the right margin."""
    margin = ax.secondary_yaxis("right")
    margin.set_yticks(range(len(words)), words, fontsize="small")
    margin.tick_params(length=0)


def name_columns(ax: Any, names: Sequence[object], most: int = 15) -> None:
    """Label the positions 0, 1, ..., or evenly spaced ones among them."""
    shown = range(0, len(names), math.ceil(len(names) / most))
    labels = [literal(names[at], 24) for at in shown]
    crowded = len(labels) * (max(map(len, labels)) + 1) > 70
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(shown, labels, fontsize="small", **slant)


def metric_labels(result: Any) -> dict[str, str]:
    """Each metric's name for an axis, with its positive class and whether it is weighted."""
    return {result.metric: result.metric} | {measure.name: metric_label(measure) for measure in result._scored_by}


def main_label(result: Any) -> str:
    """That of the main metric."""
    return metric_labels(result)[result.metric]
