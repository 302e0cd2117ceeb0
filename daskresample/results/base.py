"""What every result can do."""

from __future__ import annotations

import html
import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from daskresample import stored
from daskresample.core.run import Run
from daskresample.metrics.describe import metric_fields
from daskresample.metrics.measure import Measure
from daskresample.results.numbers import format_label, format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from daskresample.results.subject import Subject

PRINTED_ROWS = 30
_LAYOUT: dict[str, Any] = {"float_format": format_number, "max_rows": PRINTED_ROWS, "na_rep": "-"}


class Result:
    """The answer of a procedure.

    Attributes:
        run: What happened: seed, backend, time, shortcut and failures.
    """

    run: Run
    _subject: Subject | None = None
    _not_stored: tuple[str, ...] = ()
    _exported: tuple[str, ...] = ()  # The attributes that ``to_dict`` holds under their own names.

    @property
    def title(self) -> str:
        """What was computed, in one line."""
        raise NotImplementedError

    def summary(self) -> pd.DataFrame:
        """The main figures as a short table. It raises no warning.

        Returns:
            The table that printing the result shows.
        """
        raise NotImplementedError

    def notes(self) -> list[str]:
        """Sentences on how the table's figures were computed.

        Returns:
            The lines that are printed under the table.
        """
        return []

    def to_dict(self) -> dict[str, Any]:
        """The result in JSON-ready values. NaN and infinities become ``None``.

        Returns:
            ``"title"``, ``"estimate"``, ``"run"``, and the figures of this kind of result.
        """
        fields = self._fields() | metric_fields(self._scored_by)
        return dict(json_ready({"title": self.title, **fields, "run": self.run.to_dict()}))

    def methods(self) -> str:
        """A paragraph for a paper on how this result was computed, with its references.

        It gives the data, the design, the default interval, the seed and the versions of the run, and says which
        methods are the package's own.

        Returns:
            The paragraph, an empty line, and the references, one a line.

        Examples:
            >>> import daskresample as dr
            >>> print(dr.jackknife([3, 5, 7, 18, 43, 85], "mean").methods().partition(".")[0])
            The data were 6 rows
        """
        from daskresample.results.methods import paragraph
        from daskresample.results.references import cited_in

        text = paragraph(self)
        return "\n".join([text, "", *cited_in(text)]).rstrip()

    def plot(self, ax: Axes | None = None, kind: str | None = None) -> Axes:
        """Draw the result on Matplotlib axes.

        Args:
            ax: The axes to draw on. By default, new ones.
            kind: Which of its plots, such as ``"confusion"``. By default, the main one.

        Returns:
            The axes.

        Raises:
            TypeError: If ``ax`` is not one Matplotlib ``Axes``.
            ValueError: If this result has no plot of that kind. The message lists those that it has.
        """
        from daskresample.results.plots import plot

        return plot(self, ax, kind)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write one self-contained HTML page with the tables and plots, which ends with ``methods()``.

        Args:
            path: The file to write. One that exists is replaced.

        Returns:
            The file's path.

        Raises:
            TypeError: If ``path`` is neither text nor a path.
            ValueError: If it is a folder, or its folder does not exist.
        """
        from daskresample.results.report import write_report

        return write_report(self, path, self._subject)

    @property
    def _scored_by(self) -> list[Measure]:
        """The result's metrics, main one first, if it has any."""
        return list(getattr(self, "_measures", ()))

    def _subject_notes(self) -> list[str]:
        return self._subject.notes() if self._subject else []

    def _fields(self) -> dict[str, Any]:
        """The entries of ``to_dict``, as any arrays or tables, besides those that describe the metrics."""
        return {name: getattr(self, name) for name in self._exported}

    def _printed(self) -> list[pd.DataFrame]:
        return [self.summary()]

    def __repr__(self) -> str:
        tables = "\n\n".join(table.to_string(**_LAYOUT) for table in self._printed())
        return "\n".join([self.title, tables, *self.notes(), str(self.run)])

    def _repr_html_(self) -> str:
        tables = "".join(table.to_html(**_LAYOUT) for table in self._printed())
        notes = "<br>".join(html.escape(line) for line in [*self.notes(), str(self.run)])
        return f"<div><b>{html.escape(self.title)}</b>{tables}<small>{notes}</small></div>"

    def __reduce__(self) -> tuple[Any, ...]:
        return stored.reduce(self)


_restore = stored.load_unversioned  # Results stored in format 0 call it by this name.


def json_ready(value: Any) -> Any:
    """Plain lists, dicts, text and finite numbers. A frame becomes a dict of its rows."""
    if isinstance(value, pd.DataFrame):
        rows, columns = value.astype(object).to_numpy().tolist(), _keys(value.columns)
        value = {key: dict(zip(columns, row, strict=True)) for key, row in zip(_keys(value.index), rows, strict=True)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, np.ndarray | np.generic | pd.Index):
        value = value.tolist()
    if isinstance(value, Mapping | pd.Series):
        return {key: json_ready(item) for key, (_, item) in zip(_keys(value.keys()), value.items(), strict=True)}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, bool | int | str | None) else str(value)


def _keys(labels: Iterable[Any]) -> list[str]:
    """Labels as distinct texts. One that repeats an earlier text is numbered, as in ``"a (2)"``."""
    texts = [format_label(label) for label in labels]
    taken, times, keys = set(texts), Counter[str](), []
    for text in texts:
        key = text
        while times[text] and key in taken:
            times[text] += 1
            key = f"{text} ({times[text]})"
        times[text] = times[text] or 1
        taken.add(key)
        keys.append(key)
    return keys
