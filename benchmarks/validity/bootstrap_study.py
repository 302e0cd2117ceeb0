"""How often the bootstrap's default 95% intervals cover, and its 5% tests reject, where the truth is known.

    python -m benchmarks.validity.bootstrap_study                       # writes docs/data/validity-bootstrap.csv
    python -m benchmarks.validity.bootstrap_study scores --data-sets 200    # one family, printed only

The oracle's width is the central 95% range of the estimate's own errors over the data sets.
"""

from __future__ import annotations

import argparse
import warnings
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.validity import band_cells, bootstrap_cells
from benchmarks.validity.bootstrap_cells import ENGINE, Cell, Outcome
from daskresample.shortcuts.kernels.totals import compiled

TABLE = Path(__file__).parents[2] / "docs" / "data" / "validity-bootstrap.csv"
DATA_SETS = 2_000
_FEWER = dict.fromkeys(("survival", "bands", "parametric"), 1_000)
_REPORTING = ("real", "bands", "parametric")


def cells() -> Iterator[Cell]:
    return chain(bootstrap_cells.cells(), band_cells.cells())


def trials(cell: Cell) -> Iterator[list[Outcome]]:
    """The outcomes on one data set after another."""
    rng = np.random.default_rng(zlib.crc32(f"{cell.problem} {cell.units}".encode()))
    for seed in count():
        with warnings.catch_warnings(action="ignore"):
            outcomes = list(cell.trial(rng, cell.units, {"seed": seed, "engine": ENGINE}))
        yield outcomes


def tabulate(cell: Cell, found: Iterable[list[Outcome]]) -> pd.DataFrame:
    """A row for each interval or test."""
    outcomes, rows = pd.DataFrame(list(chain.from_iterable(found))), []
    # Elsewhere the method is the library's choice, which may differ between data sets.
    chosen = outcomes["method"].where(outcomes["procedure"] == "bootstrap_validate", "")
    for (procedure, measure, _), own in outcomes.groupby(["procedure", "measure", chosen], sort=False):
        rows.append(
            {
                "family": cell.family,
                "half": "reporting" if cell.family in _REPORTING else "setting",
                "procedure": procedure,
                "method": own["method"].mode()[0],
                "problem": cell.problem,
                "units": cell.units,
                "data_sets": len(own),
                "measure": measure,
                "value": own["hit"].mean(),
                "width": own["width"].mean(),
                "oracle_width": np.ptp(np.quantile(own["error"], [0.025, 0.975])),
            }
        )
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", help="run only these, and replace only their rows")
    parser.add_argument("--data-sets", type=int, help="run so many, and leave the file as it is")
    arguments = parser.parse_args()
    families = list(dict.fromkeys(cell.family for cell in cells()))
    if unknown := set(arguments.families) - set(families):
        parser.error(f"The families are {', '.join(families)}. Got {', '.join(unknown)}.")
    compiled()  # Once Numba is loaded, small jobs use its kernels too.
    for family in arguments.families or families:
        tables, data_sets = [], arguments.data_sets or _FEWER.get(family, DATA_SETS)
        for cell in (cell for cell in cells() if cell.family == family):
            tables.append(tabulate(cell, islice(trials(cell), data_sets)))
            print(tables[-1].to_csv(index=False, header=False, float_format="%.4g"), end="", flush=True)
        if not arguments.data_sets:
            kept = [pd.read_csv(TABLE).query("family != @family")] if TABLE.exists() else []
            table = pd.concat([*kept, *tables]).sort_values(
                "family", key=lambda own: own.map(families.index), kind="stable"
            )
            TABLE.parent.mkdir(exist_ok=True)
            table.to_csv(TABLE, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
