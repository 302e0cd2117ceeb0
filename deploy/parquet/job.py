"""Choose a ridge penalty on a Parquet table of any size, and write the held-out predictions back as Parquet."""

import argparse
import os
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import daskresample as dr


def write_example(folder: str, files: int) -> None:
    """Made-up orders, 250,000 a file, in which each customer has several."""
    Path(folder).mkdir(parents=True)
    for i in range(files):
        rng, n = np.random.default_rng(i), 250_000
        orders = pd.DataFrame({"customer": rng.integers(50_000 * files, size=n), "items": 1 + rng.poisson(2, n)})
        orders["channel"], orders["distance"] = rng.choice(["app", "phone", "shop"], n), rng.exponential(20, n)
        orders["spent"] = 9 * orders["items"] + 4 * (orders["channel"] == "shop") + rng.normal(0, 5, n)
        orders.to_parquet(Path(folder, f"{i:05}.parquet"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="a Parquet file or folder that every worker can read")
    parser.add_argument("predictions", help="a new folder that every worker can write to")
    parser.add_argument("--target", default="spent", help="the column to predict")
    parser.add_argument("--groups", help="a column whose rows stay in one fold")
    parser.add_argument("--example", type=int, metavar="FILES", help="first write made-up orders to TABLE")
    parser.add_argument("--scheduler", default=os.environ.get("DASK_SCHEDULER_ADDRESS"), help="its address")
    options = parser.parse_args()
    if options.example:
        write_example(options.table, options.example)

    local = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB", "dashboard_address": "127.0.0.1:0"}
    with Client(options.scheduler) if options.scheduler else Client(**local):
        table = dd.read_parquet(options.table)
        X, y = table.drop(columns=options.target), table[options.target]
        columns = make_column_transformer(
            (StandardScaler(), make_column_selector(dtype_include="number")),
            (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        )
        candidates = dr.grid(make_pipeline(columns, Ridge()), ridge__alpha=np.logspace(6, -1, 8))
        choice = dr.select(candidates, X, y, groups=options.groups)
        print(choice)
        result = dr.cross_validate(candidates[choice.best], X, y, groups=options.groups, metric=["rmse", "r2"])
        print(result)
        result.to_frame().to_parquet(options.predictions, write_index=False)


if __name__ == "__main__":
    main()
