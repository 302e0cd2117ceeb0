"""``python -m benchmarks.validity`` prints the tables of docs/validity.md."""

from __future__ import annotations

import time
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from benchmarks.validity.study import run_cell, tables
from benchmarks.validity.trials import CELLS


@click.command()
@click.argument("families", nargs=-1, type=click.Choice([simulate.__name__ for simulate in CELLS]))
@click.option("--data-sets", default=500, show_default=True, type=click.IntRange(2), help="Data sets in each cell.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Keep finished cells here.")
def main(families: tuple[str, ...], data_sets: int, keep: Path | None) -> None:
    """Run the validity study, or some families of its cells, on one core."""
    cells, by_name = [], {simulate.__name__: simulate for simulate in CELLS}
    for simulate in map(by_name.get, families or by_name):
        for problem in CELLS[simulate]:
            began = time.process_time()
            with threadpool_limits(1):
                cells.append(run_cell(simulate, problem, data_sets, keep))
            click.echo(f"{simulate.__name__}, {problem}: {time.process_time() - began:.1f} s", err=True)
    click.echo("\n".join(tables(cells)))


if __name__ == "__main__":
    main()
