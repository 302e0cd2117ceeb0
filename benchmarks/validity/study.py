"""Runs the cells of the study, and turns them into Markdown tables."""

from __future__ import annotations

import hashlib
import inspect
import warnings
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import daskresample as dr
from benchmarks.validity.problems import Problem
from benchmarks.validity.trials import Covers, Trial

COVERAGE = (0.92, 0.98)
FALSE_POSITIVES = 0.07
BIAS_REMOVED = 0.8
LEAST_ROWS = 100

Simulate = Callable[[Problem, np.random.Generator, int], Trial]


def run_cell(simulate: Simulate, problem: Problem, data_sets: int, folder: Path | None = None) -> pd.DataFrame:
    """A row per data set and finding. A cell kept in ``folder`` is reused until its trial's source changes."""
    key = hashlib.sha256(f"{inspect.getsource(simulate)}{data_sets}".encode()).hexdigest()[:8]
    path = folder and folder / f"{simulate.__name__}-{problem.task}-{problem.rows}-{problem.group_size}-{key}.csv"
    if path and path.exists():
        return pd.read_csv(path)
    records = []
    with warnings.catch_warnings(action="ignore", category=dr.ResamplingWarning):
        for seed in range(data_sets):
            rng = np.random.default_rng([zlib.crc32(f"{simulate.__name__} {problem}".encode()), seed])
            records += [_record(finding) for finding in simulate(problem, rng, seed)]
    cell = pd.DataFrame(records).assign(problem=str(problem), rows=problem.rows)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        cell.to_csv(path, index=False)
    return cell


def _record(finding: Any) -> dict[str, Any]:
    record = {"kind": type(finding).__name__, **finding._asdict()}
    if isinstance(finding, Covers):
        record["low"], record["high"] = record.pop("interval")()
    return {name: float(value) if isinstance(value, bool | np.bool_) else value for name, value in record.items()}


def _verdict(judged: bool, met: bool) -> str:
    return "" if not judged else "met" if met else "**missed**"


def _coverage(found: pd.DataFrame) -> dict[str, str]:
    first = found.iloc[0]
    truth = found["truth"].mean() if first["quantity"] == "mean error" else found["truth"]
    coverage = ((found["low"] <= truth) & (truth <= found["high"])).mean()
    judged = first["default"] and first["rows"] >= LEAST_ROWS
    return {
        "interval": first["name"],
        "for": first["quantity"],
        "problem": first["problem"],
        "coverage": f"{coverage:.1%}",
        "width": f"{(found['high'] - found['low']).mean():.3f}",
        "target": _verdict(judged, COVERAGE[0] <= coverage <= COVERAGE[1]),
    }


def _rejections(found: pd.DataFrame) -> dict[str, str]:
    first, false = found.iloc[0], found["false"].mean()
    return {
        "test": first["name"],
        "problem": first["problem"],
        "false positives": f"{false:.1%}",
        "power": f"{found['true'].mean():.0%}",
        "target": _verdict(first["default"], false <= FALSE_POSITIVES),
    }


def _bias(found: pd.DataFrame) -> dict[str, str]:
    naive, estimate = found["naive"], found["estimate"]
    removed = 1 - abs(estimate.mean() / naive.mean())
    return {
        "`select`": found["name"].iloc[0],
        "problem": found["problem"].iloc[0],
        "bias of `.naive`": f"{naive.mean():+.4f} ± {naive.sem():.4f}",
        "bias of `.estimate`": f"{estimate.mean():+.4f} ± {estimate.sem():.4f}",
        "removed": f"{removed:.0%}",
        "target": _verdict(True, removed >= BIAS_REMOVED),
    }


_TABLES = {"Covers": ("Intervals", _coverage), "Rejects": ("Tests", _rejections), "Errs": ("Bias of choosing", _bias)}


def tables(cells: list[pd.DataFrame]) -> Iterator[str]:
    """The lines of the study's tables."""
    findings = pd.concat(cells, ignore_index=True).reindex(columns=sorted({"quantity"}.union(*cells)))
    for kind, of_kind in findings.groupby("kind"):
        title, describe = _TABLES[kind]
        rows = [
            describe(found)
            for _, by_name in of_kind.groupby(["name", "quantity"], sort=False, dropna=False)
            for _, found in by_name.groupby("problem", sort=False)
        ]
        yield from (f"### {title}", "")
        for line in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
            yield f"| {' | '.join(line)} |"
        yield ""
