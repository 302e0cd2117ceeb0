"""A real job to try a cluster with: LOOCV of a regression tree on scikit-learn's diabetes data, 442 fits."""

import argparse
import os

from sklearn.datasets import load_diabetes
from sklearn.tree import DecisionTreeRegressor

import daskresample as dr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scheduler",
        nargs="?",
        default=os.environ.get("DASK_SCHEDULER_ADDRESS"),
        help="its address (default: DASK_SCHEDULER_ADDRESS, else the active client, else this machine's cores)",
    )
    parser.add_argument("--checkpoint", metavar="FOLDER", help="keep finished fits here, and resume from them")
    parser.add_argument("--detach", metavar="NAME", help="leave it to the cluster as a job of this name, and return")
    options = parser.parse_args()

    X, y = load_diabetes(return_X_y=True)
    tree = DecisionTreeRegressor(max_depth=3, random_state=0)
    engine = dr.Engine(options.scheduler, checkpoint=options.checkpoint)
    if options.detach:
        print(dr.submit(dr.loocv, tree, X, y, engine=engine, name=options.detach))
    else:
        print(dr.loocv(tree, X, y, engine=engine))


if __name__ == "__main__":
    main()
