"""The result of screening many features."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.errors import warn
from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.evaluators.association import ScreenedFeatures
from daskresample.inference.multiplicity import benjamini_hochberg
from daskresample.results.base import Result
from daskresample.results.permutation import SHUFFLES
from daskresample.results.subject import Subject

CONTROLS = {
    "fwer": "the chance of any false one (step-down max-T)",
    "fdr": "the expected share of false ones (Benjamini-Hochberg)",
}
_SHOWN = 10


class ScreenResult(Result):
    """Which features go with the target.

    Attributes:
        table: A row per feature, in the order of ``X``: its ``statistic``, its own ``pvalue``, and the
            ``adjusted`` one. A feature that does not vary has a NaN statistic and p-values of 1.
        discoveries: The features whose adjusted p-value is at most ``alpha``, strongest first. They are column
            names, or positions for an array.
        constant: The features that do not vary, which were not tested.
        statistic: The statistic's name, ``"t"`` or ``"F"``. A positive t means that the feature rises with ``y``,
            or is higher in the later of two classes.
        control: ``"fwer"`` or ``"fdr"``.
        alpha: The bound on that rate.
        permute: What was shuffled: ``"rows"``, or groups' targets ``"between"`` or ``"within"`` them.
    """

    _exported = ("discoveries", "constant", "statistic", "control", "alpha", "permute", "table")

    def __init__(
        self,
        features: ScreenedFeatures,
        names: pd.Index,
        counts: Partial,
        control: str,
        alpha: float,
        mode: str,
        run: Run,
        subject: Subject | None = None,
    ) -> None:
        self._subject = subject
        self.control, self.alpha, self.permute, self.run = control, alpha, mode, run
        self._draws, self._order = int(counts["draws"][0]), features.ranked.positions[::-1]
        raw, stepped = ((1 + counts[name][self._order]) / (1 + self._draws) for name in ("own", "stepped"))
        adjusted = np.maximum.accumulate(stepped) if control == "fwer" else benjamini_hochberg(raw)
        self.statistic, statistics = _statistics(features)
        table = np.tile([np.nan, 1, 1], (len(names), 1))
        table[self._order] = np.column_stack([statistics[::-1], raw, adjusted])
        self.table = pd.DataFrame(table, names, ["statistic", "pvalue", "adjusted"])
        self.discoveries = names[self._order[adjusted <= alpha * (1 + 1e-12)]].tolist()
        self.constant = names[np.isnan(table[:, 0])].tolist()
        if self.constant:
            warn(f"{self._constant_note()} The first is {self.constant[0]!r}; see .constant.")
        if 1 / (1 + self._draws) > alpha:
            warn(f"With {self._draws:,} permutations no p-value can reach alpha={alpha:g}. Raise permutations.")

    @property
    def title(self) -> str:
        return f"Screening {len(self.table):,} features by {self.statistic}: {len(self.discoveries):,} discovered"

    def summary(self) -> pd.DataFrame:
        """The discoveries, or the ten strongest features if that is more.

        Returns:
            Their rows of ``table``, strongest first.
        """
        return self.table.iloc[self._order[: max(_SHOWN, len(self.discoveries))]].copy()

    def notes(self) -> list[str]:
        notes = [
            f"{self._draws:,} shuffles of y {SHUFFLES[self.permute]}. Discoveries hold {CONTROLS[self.control]} "
            f"to {self.alpha:g}."
        ]
        if self.control == "fdr" and (needed := len(self._order) / self.alpha) > 1 + self._draws:
            notes.append(f"A lone true feature needs {needed:,.0f} permutations to be found, or control='fwer'.")
        return [*notes, self._constant_note()] if self.constant else notes

    def _constant_note(self) -> str:
        where = {"within": " within groups", "between": " between groups"}.get(self.permute, "")
        return f"{len(self.constant):,} of {len(self.table):,} features are constant{where}, and were not tested."

    def _fields(self) -> dict[str, Any]:
        return {"estimate": self.table["statistic"], **super()._fields()}


def _statistics(features: ScreenedFeatures) -> tuple[str, Array]:
    """The t or F that each correlation amounts to."""
    ranked = features.ranked
    columns = ranked.basis.shape[1]
    df = len(features.blocks) - (int(features.blocks.max()) + 1) - columns
    with np.errstate(divide="ignore"):
        ratios = ranked.strengths**2 / np.maximum(1 - ranked.strengths**2, 0) * df / columns
    if features.targets.shape[1] > 1:
        return "F", ratios
    return "t", np.copysign(np.sqrt(ratios), ranked.correlations[:, 0])
