"""A result as one HTML page that needs no other file."""

from __future__ import annotations

import base64
import io
import os
import platform
import warnings
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from daskresample.core.version import __version__
from daskresample.metrics.describe import positive_of
from daskresample.results.numbers import format_label, format_number
from daskresample.results.plots import FIGURE
from daskresample.results.plots.table import Plot, plots_of
from daskresample.results.subject import Subject

_MOST_ROWS = 1_000
_MOST_PANELS, _PANEL_INCHES = 12, 2.4
_LIBRARIES = ("dask", "distributed", "numpy", "pandas", "scikit-learn", "scipy", "numba")
_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("daskresample.results", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(
    result: Any, path: str | os.PathLike[str], subject: Subject | None, more: Mapping[str, pd.DataFrame] | None = None
) -> Path:
    """Write the result's tables, plots and methods to ``path``, and return it. ``more`` are tables by heading."""
    target = _check_path(path)
    plots = [plot for plot in plots_of(result).values() if plot.reported(result)]
    details = {plot.heading: plot.table(result) for plot in plots if plot.table}
    page = _PAGES.get_template("report.html").render(
        result=result,
        subject=_subject(result, subject),
        summary=_cells(result.summary()),
        more={heading: _cells(table) for heading, table in (more or {}).items()},
        methods=list(filter(None, result.methods().split("\n"))),
        pictures=[(plot.heading, _picture(plot, result)) for plot in plots],
        details={heading: _cells(table) for heading, table in details.items()},
        failures=result.run.to_dict()["failures"][:_MOST_ROWS],
        versions={"daskresample": __version__, "Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    )
    target.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")
    return target


def _subject(result: Any, subject: Subject | None) -> dict[str, str]:
    """The model, the data and the positive class, as far as the result knows them."""
    facts = {name: text for name, text in (("Model", subject.model), ("Data", subject.data)) if text} if subject else {}
    positive = positive_of(result._scored_by, getattr(result, "classes", None))
    positive = getattr(result, "_positive", None) if positive is None else positive
    return facts if positive is None else {**facts, "Positive class": repr(positive)}


def _check_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"A report's path must be text or a Path. Got {path!r}. Pass a name such as 'report.html'.")
    target = Path(path).expanduser()
    if target.is_dir() or not target.parent.is_dir():
        raise ValueError(
            f"A report's path must name a file in a folder that exists. Got {str(path)!r}. "
            "Make the folder, or pass a name such as 'report.html'."
        )
    return target


def _picture(plot: Plot, result: Any) -> str:
    """An SVG as a data address. Its text is left to the browser, which has fonts for every script."""
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(**FIGURE)  # Not pyplot's, so it needs no display and leaves nothing open.
        metrics = list(getattr(result, "_metrics", None) or result.estimates) if plot.per_metric else []
        if len(metrics := metrics[:_MOST_PANELS]) < 2:
            plot.draw(result, figure.add_subplot())
        else:
            figure.set_figheight(_PANEL_INCHES * len(metrics))
            for metric, ax in zip(metrics, figure.subplots(len(metrics)), strict=True):
                plot.draw(result, ax, metric)
                ax.set_title(ax.get_title() if metric == metrics[0] else "", fontsize="medium")
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _cells(table: pd.DataFrame) -> dict[str, Any]:
    """A table's first rows as text, for the page to escape."""
    shown = table.head(_MOST_ROWS)
    return {
        "header": [", ".join(filter(None, map(_text, table.index.names))), *map(_text, table.columns)],
        "rows": [(format_label(label), list(map(_text, row))) for label, *row in shown.itertuples(name=None)],
        "total": len(table),
    }


def _text(value: Any) -> str:
    if isinstance(value, float):
        return "–" if pd.isna(value) else format_number(value)
    return "" if value is None else format_label(value)
