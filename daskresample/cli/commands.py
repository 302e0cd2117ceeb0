"""The commands, their own options and their help."""

from __future__ import annotations

import gc
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import click

from daskresample.cli.options import DETACH, FILE, FOLDS, MAX_RESAMPLES, METRICS, MODEL, OUTPUT, RUN, STRATA, WHERE
from daskresample.cli.terminal import command
from daskresample.core.version import __version__


def _examples(*lines: str) -> str:
    return "\n".join(["\b", "Examples:", *(f"  daskresample {line}" for line in lines)])


def _load(module: str) -> ModuleType:
    """Imports make many objects and little garbage. Frozen, they are left out of later collections too."""
    gc.disable()
    try:
        return import_module(f"daskresample.cli.{module}")
    finally:
        gc.freeze()
        gc.enable()


def _run(module: str, function: str, options: dict[str, Any]) -> None:
    with command(options["traceback"]) as stdout:
        getattr(_load(module), function)(SimpleNamespace(**options), stdout)


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=_examples(
        "demo",
        "cv Auto.csv --target mpg --features horsepower --degree 2 --cv loo",
        "bootstrap Auto.csv --column mpg --statistic median",
        "select Default.csv --target default --model knn --grid n_neighbors=1:25",
        "cost Auto.csv --target mpg --model forest",
    ),
)
@click.version_option(__version__, prog_name="daskresample")
def main() -> None:
    """Cross-validation and the bootstrap of a CSV, TSV, Parquet or Excel file, on all cores or a Dask cluster."""


@main.command(epilog=_examples("demo", "demo --scheduler tcp://host:8786"))
@RUN
def demo(**options: Any) -> None:
    """See it work, on data that comes with scikit-learn."""
    _run("demo", "demo", options)


@main.command(
    epilog=_examples(
        "cv Auto.csv --target mpg --features horsepower --degree 2 --cv loo",
        "cv Default.csv --target default --model lda --metric auc,error_rate",
        "cv visits.xlsx --target outcome --model forest --groups patient",
    )
)
@MODEL
@FOLDS
@click.option(
    "--aggregate",
    type=click.Choice(["auto", "folds", "pooled"]),
    default="auto",
    help="Average the folds' scores, or score all the predictions together.",
)
@FILE
@RUN
@DETACH
def cv(**options: Any) -> None:
    """Estimate how well a model predicts new rows."""
    _run("analyses", "cv", options)


@main.command(
    epilog=_examples(
        "bootstrap Auto.csv --column mpg --statistic median",
        "bootstrap Auto.csv --column mpg,weight --statistic corr",
        "bootstrap Auto.csv --target mpg --features horsepower --model linear",
    )
)
@click.option("--column", multiple=True, metavar="A,B", help="The columns to take a statistic of.")
@click.option(
    "--statistic",
    metavar="NAME",
    help="mean (the default), median, var, std, quantile=0.9; of two columns, corr, ratio or mean_difference; "
    "or module:function.",
)
@click.option("--resamples", type=click.IntRange(2, MAX_RESAMPLES), help="Default: 10,000, or 1,000 for a model.")
@STRATA
@MODEL
@FILE
@RUN
@DETACH
def bootstrap(**options: Any) -> None:
    """Put an interval on a statistic or on a model's coefficients."""
    _run("analyses", "bootstrap", options)


@main.command(
    epilog=_examples(
        "validate Default.csv --target default --metric auc,brier,calibration_slope",
        "validate Auto.csv --target mpg --model tree --method .632+",
    )
)
@click.option(
    "--method",
    type=click.Choice(["optimism", ".632+", ".632", "oob"]),
    default="optimism",
    show_default=True,
    help="optimism suits regression models. Use .632+ for a model that can memorise its rows.",
)
@click.option("--resamples", type=click.IntRange(2, MAX_RESAMPLES), default=200, show_default=True, help="The refits.")
@STRATA
@MODEL
@METRICS
@FILE
@RUN
@DETACH
def validate(**options: Any) -> None:
    """Correct a model's own score for optimism, by the bootstrap."""
    _run("analyses", "validate", options)


@main.command(
    epilog=_examples(
        "select Default.csv --target default --model knn --grid n_neighbors=1:25",
        "select Auto.csv --target mpg --features horsepower --grid degree=1:10 --rule one_se",
        "select Auto.csv --target mpg --grid model=linear,knn,forest",
    )
)
@click.option(
    "--grid",
    multiple=True,
    required=True,
    metavar="K=VALUES",
    help="A parameter, degree or model, with its values, simplest first: 0.1,1,10 or 1:25 or 25:1:-2. Repeatable.",
)
@click.option(
    "--rule",
    type=click.Choice(["best", "one_se"]),
    default="best",
    help="one_se takes the first candidate within a standard error of the best.",
)
@click.option("--outer", type=click.IntRange(2), metavar="FOLDS", help="Judge the choosing by nested cross-validation.")
@click.option("--race", is_flag=True, help="Drop candidates that cannot win, fold by fold.")
@MODEL
@FOLDS
@FILE
@RUN
@DETACH
def select(**options: Any) -> None:
    """Choose among models, and estimate the winner's score fairly."""
    _run("analyses", "select", options)


@main.command(epilog=_examples("cost Auto.csv --target mpg --model forest"))
@MODEL
@click.option("--cv", default="loo", show_default=True, metavar="SCHEME", help="A number of folds, loo or holdout.")
@FILE
@RUN
def cost(**options: Any) -> None:
    """Predict how long cross-validation would take."""
    _run("analyses", "cost", options)


@main.command(
    context_settings={"allow_interspersed_args": False},
    epilog=_examples("run train.py --data churn.csv", "run --checkpoint saved --explain -m models.tune"),
)
@click.argument("script")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("-m", "module", is_flag=True, help="SCRIPT is the name of a module.")
@WHERE
@click.option("--explain", is_flag=True, help="End with each call's time, and its shortcut or why it had none.")
def run(**given: Any) -> None:
    """Run an unedited scikit-learn script faster, with the same numbers."""
    options, runner = SimpleNamespace(**given), _load("run")
    with command(False):
        runner.set_up(options)
    runner.run(options)


@main.command(
    epilog=_examples("jobs --scheduler tcp://host:8786", "jobs --scheduler tcp://host:8786 churn --report churn.html")
)
@click.argument("name", required=False)
@click.option("--scheduler", metavar="ADDRESS", required=True, help="The Dask scheduler that has the jobs.")
@click.option("--cancel", is_flag=True, help="Stop the job.")
@click.option("--forget", is_flag=True, help="Stop it and drop its result, after any --report or --json of that.")
@OUTPUT
def jobs(**options: Any) -> None:
    """List the jobs that --detach started, or wait for the result of the one named."""
    _run("jobs", "jobs", options)
