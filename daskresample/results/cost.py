"""The result of ``estimate_cost``."""

from __future__ import annotations

from typing import Any

import pandas as pd

from daskresample.core.run import Run
from daskresample.results.base import Result
from daskresample.results.subject import Subject


class CostEstimate(Result):
    """What cross-validation is expected to cost. ``run`` describes the pilot that measured it.

    Attributes:
        design: The name of the splits that were asked about.
        fits: Their number of folds, each of which is a fit unless a shortcut applies.
        seconds: Their time on the clock, on the given engine. ``estimate`` is the same number.
        memory: Their peak in bytes, over the caller and all workers, beyond idle interpreters.
        shortcut: The name of the shortcut that they would use, or ``None``.
        declined: Why none applies, or ``None``.
        workers: How many workers the engine has.
        designs: A row per design, with its ``fits``, ``seconds``, ``memory`` and ``shortcut`` on this engine,
            and its ``refit_seconds`` without a shortcut.
        table: Seconds, with a row per design and a column per number of workers.
    """

    def __init__(
        self, design: str, designs: pd.DataFrame, table: pd.DataFrame, workers: int, run: Run, subject: Subject
    ) -> None:
        self._subject = subject
        self.design, self.designs, self.table, self.workers, self.run = design, designs, table, workers, run
        self.fits, self.memory = int(designs.at[design, "fits"]), int(designs.at[design, "memory"])
        self.seconds = self.estimate = float(designs.at[design, "seconds"])
        self.shortcut, self.declined = run.shortcut, run.declined

    @property
    def title(self) -> str:
        where = f"{self.workers} worker{'s' if self.workers != 1 else ''}"
        return f"Estimated cost of {self.design}: {_duration(self.seconds)} on {where}"

    def summary(self) -> pd.DataFrame:
        designs = self.designs
        figures = pd.DataFrame({"fits": designs["fits"], "shortcut": designs["shortcut"].fillna("-")})
        figures["MB"] = designs["memory"] / 1e6
        shown = [count for count in self.table if count in (1, self.workers) or count in (8, 64)]
        figures = figures.join(self.table[shown].add_prefix("seconds on "))
        return figures.apply(lambda column: column.map(_rounded) if column.dtype.kind == "f" else column)

    def notes(self) -> list[str]:
        refits = _duration(self.designs.at[self.design, "refit_seconds"])
        return [
            f"The {self.shortcut} shortcut applies; refits would take {refits}."
            if self.shortcut
            else f"No shortcut applies: {self.declined}.",
            "Other numbers of workers are taken to be as fast as these. The pilot:",
        ]

    def _fields(self) -> dict[str, Any]:
        names = "estimate design fits seconds memory shortcut declined workers designs table"
        return {name: getattr(self, name) for name in names.split()}


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _duration(seconds: float) -> str:
    units = (("days", 86_400), ("hours", 3_600), ("minutes", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), ("s", 1))
    return f"{_rounded(seconds / size):g} {unit}"
