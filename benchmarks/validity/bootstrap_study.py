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

from benchmarks.validity.bootstrap_cells import ENGINE, Cell, Outcome, cells
from daskresample.shortcuts.kernels.totals import compiled

TABLE = Path(__file__).parents[2] / "docs" / "data" / "validity-bootstrap.csv"
DATA_SETS = 2_000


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
                "half": "reporting" if cell.family == "real" else "setting",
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
    parser.add_argument("--data-sets", type=int, default=DATA_SETS, help="any other number leaves the file as it is")
    arguments = parser.parse_args()
    families = list(dict.fromkeys(cell.family for cell in cells()))
    if unknown := set(arguments.families) - set(families):
        parser.error(f"The families are {', '.join(families)}. Got {', '.join(unknown)}.")
    compiled()  # Once Numba is loaded, small jobs use its kernels too.
    for family in arguments.families or families:
        tables = []
        for cell in (cell for cell in cells() if cell.family == family):
            tables.append(tabulate(cell, islice(trials(cell), arguments.data_sets)))
            print(tables[-1].to_csv(index=False, header=False, float_format="%.4g"), end="", flush=True)
        if arguments.data_sets == DATA_SETS:
            kept = [pd.read_csv(TABLE).query("family != @family")] if TABLE.exists() else []
            table = pd.concat([*kept, *tables]).sort_values(
                "family", key=lambda own: own.map(families.index), kind="stable"
            )
            TABLE.parent.mkdir(exist_ok=True)
            table.to_csv(TABLE, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
