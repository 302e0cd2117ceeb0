"""Runs the cells of the study, and sums each up in rows of the data file."""

from __future__ import annotations

import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

import daskresample as dr
from benchmarks.validity.trials import HALVES, Cell

DATA = Path(__file__).parents[2] / "docs" / "data"
FAMILY = "cross-validation"


def run_cell(cell: Cell, data_sets: int, folder: Path | None = None) -> pd.DataFrame:
    """A row per data set and finding. A cell that is kept in ``folder`` is not run again."""
    key = zlib.crc32(str(cell).encode())
    path = folder and folder / f"{cell.trial.__name__}-{key:08x}-{data_sets}.csv"
    if path and path.exists():
        return pd.read_csv(path)
    found = []
    with (
        warnings.catch_warnings(action="ignore", category=dr.ResamplingWarning),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        for seed in range(data_sets):
            found += cell.trial(cell.problem, np.random.default_rng([key, seed]), seed, *cell.settings)
    findings = pd.DataFrame(found)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        findings.to_csv(path, index=False)
    return findings


def summarise(cell: Cell, findings: pd.DataFrame) -> list[dict[str, Any]]:
    """A row of the data file for each interval or test."""
    measures = np.where(findings["rejected"].isna(), "coverage", "rejection")
    return [
        {
            "family": FAMILY,
            "half": HALVES.get(cell),
            "procedure": procedure,
            "method": method,
            "problem": f"{cell.problem}, {detail}",
            "units": cell.problem.n_groups or cell.problem.rows,
            "data_sets": len(found),
            "measure": measure,
            **_figures(found),
            "warned": found["warned"].mean(),
        }
        for (procedure, method, detail, measure), found in findings.groupby(
            ["procedure", "method", "detail", measures], sort=False
        )
    ]


def _figures(found: pd.DataFrame) -> dict[str, float]:
    """The oracle knows the distribution of the estimate's error, and spans its middle 95%."""
    if found["rejected"].notna().all():
        return {"value": found["rejected"].mean(), "width": np.nan, "oracle_width": np.nan}
    truth = found["truth"].fillna(found["estimate"].mean())
    return {
        "value": ((found["low"] <= truth) & (truth <= found["high"])).mean(),
        "width": (found["high"] - found["low"]).mean(),
        "oracle_width": np.ptp(np.nanquantile(found["estimate"] - truth, [0.025, 0.975])),
    }
