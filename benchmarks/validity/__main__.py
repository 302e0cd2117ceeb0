"""``python -m benchmarks.validity`` runs the cross-validation half of the study, and prints its data file."""

from __future__ import annotations

import time
from pathlib import Path

import click
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.validity.study import run_cell, summarise
from benchmarks.validity.trials import CELLS


@click.command()
@click.argument("words", nargs=-1)
@click.option("--data-sets", default=2_000, show_default=True, type=click.IntRange(2), help="Data sets in each cell.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Keep finished cells here.")
def main(words: tuple[str, ...], data_sets: int, keep: Path | None) -> None:
    """Run the study on one core; or only the cells whose names hold all these WORDS."""
    rows = []
    for cell in CELLS:
        if all(word in str(cell) for word in words):
            began = time.process_time()
            with threadpool_limits(1):
                rows += summarise(cell, run_cell(cell, data_sets, keep))
            click.echo(f"{cell}: {time.process_time() - began:.2f} s", err=True)
    click.echo(pd.DataFrame(rows).to_csv(index=False, float_format="%.4g"), nl=False)


if __name__ == "__main__":
    main()
