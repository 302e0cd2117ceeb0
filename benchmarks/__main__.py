"""Prints the benchmark tables: ``python -m benchmarks [suite ...]``."""

import importlib
import platform
import subprocess
import sys
from importlib.metadata import version

import psutil

from benchmarks.timing import CORES

SUITES = (
    "wild",
    "quick_fits",
    "everyday",
    "specialists",
    "formulas",
    "growth",
    "ordinary",
    "cross_validation",
    "bootstrap",
    "shortcuts",
    "choosing",
    "whole_job",
    "cluster",
    "jobs",
    "efficiency",
    "larger_than_memory",
)


def main(names: list[str]) -> None:
    """Run the suites, all by default. Each gets a fresh process, so that none warms or crowds another."""
    if unknown := set(names) - set(SUITES):
        sys.exit(f"The suites are {', '.join(SUITES)}. Got {', '.join(sorted(unknown))}.")
    if len(names) != 1:
        for name in names or SUITES:
            subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
        return
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn", "dask"))
    print(
        f"\n## {names[0]}\n\n"
        f"{CORES} cores, load {psutil.getloadavg()[0]:.1f}, Python {platform.python_version()}, {packages}\n"
    )
    print("| work | measured | target | |\n|---|---|---|---|")
    for row in importlib.import_module(f"benchmarks.{names[0]}").rows():
        print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
