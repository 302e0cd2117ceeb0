"""The options that several commands share."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

MAX_DEGREE = 20
MAX_RESAMPLES = 10_000_000

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    """One decorator that adds these options, in this order."""

    def add(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return add


def _separator(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    value = {"tab": "\t", "\\t": "\t", "space": " "}.get(value or "", value)
    if value is not None and (len(value) != 1 or value in '"\r\n'):
        raise click.BadParameter(f"{value!r} is not one character, 'tab' or 'space'.")
    return value


def _report(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"A report's name must end in .html. Got {str(path)!r}.")
    if path is not None and not (os.path.isdir(path.resolve().parent) and os.access(path.resolve().parent, os.W_OK)):
        raise click.BadParameter(f"The folder {str(path.parent)!r} is missing or read-only. Name another.")
    return path


def _checkpoint(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    return path and Path(os.path.expanduser(path))


def _names(name: str, help: str) -> Decorator:
    return click.option(name, multiple=True, metavar="A,B", help=help)


MODEL = together(
    click.option("--target", metavar="COLUMN", help="The column to predict. Text means classification."),
    _names("--features", "The columns to predict it from. Default: all others but identifiers."),
    _names("--exclude", "Columns to leave out of the features."),
    click.option(
        "--model",
        metavar="NAME",
        help="linear, ridge, lasso, elastic-net, pls, logistic, lda, qda, naive-bayes, knn, svm, tree, forest, "
        "boosting, or module:name. Default: linear, or logistic for classes.",
    ),
    click.option("--param", "params", multiple=True, metavar="K=V", help="A parameter of the model. Repeatable."),
    click.option("--degree", type=click.IntRange(1, MAX_DEGREE), help="Add powers and products of the numbers."),
    click.option("--impute", is_flag=True, help="Fill the features' gaps: each fold's median, or a level for text."),
)

METRICS = together(
    _names("--metric", "Such as mse, rmse, r2, accuracy or auc. Default: mse, or error_rate for classes."),
    click.option("--positive", metavar="LABEL", help="The class that recall and the like are of, against the rest."),
    click.option("--threshold", type=float, metavar="P", help="Predict the positive class from this probability up."),
)

STRATA = click.option("--strata", metavar="COLUMN", help="Each value here keeps its number of rows.")

FOLDS = together(
    click.option(
        "--cv",
        default="10",
        show_default=True,
        metavar="SCHEME",
        help="A number of folds, loo (leave one out), holdout, or pairs (leave a pair out, for AUC).",
    ),
    click.option("--repeats", type=click.IntRange(1), help="Repeat the folds or the holdout, shuffled afresh."),
    click.option("--test-size", type=float, metavar="SHARE", help="The share that a holdout tests on. Default: 0.5."),
    METRICS,
)

FILE = together(
    click.argument("file", type=click.Path(exists=True, path_type=Path)),
    click.option("--groups", metavar="COLUMN", help="Rows with the same value here stay together."),
    _names("--categorical", "Columns to take as labels, whatever they look like."),
    click.option("--drop-missing", is_flag=True, help="Leave out rows that lack a value in a column in use."),
    click.option("--na", multiple=True, metavar="WORD", help="Another word for a missing value. Repeatable."),
    click.option("--not-na", multiple=True, metavar="WORD", help="A word, such as NA, that is a real label."),
    click.option(
        "--similar-labels",
        type=click.Choice(["merge", "keep"]),
        help="What to do with labels that differ only in case, width, accents or punctuation.",
    ),
    click.option("--sep", callback=_separator, metavar="CHAR", help="What separates fields. Default: sniffed."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where it is ambiguous."),
    click.option("--encoding", metavar="NAME", help="Such as cp1252. Default: UTF-8, or UTF-16 if it is marked."),
    click.option(
        "--quotes/--no-quotes", default=None, help="Whether double quotes enclose values. By default they do."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of an Excel workbook."),
    click.option("--skip-rows", type=click.IntRange(0), metavar="N", help="Lines above the header."),
    click.option("--skip-units", is_flag=True, help="Leave out the row below the header."),
    click.option("--skip-footer", type=click.IntRange(0), metavar="N", help="Rows to leave out at the end."),
)

WHERE = together(
    click.option("--workers", type=int, metavar="N", help="Local cores to use. Default: all."),
    click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler: tcp://host:8786 or tls://host:8786."),
    click.option(
        "--checkpoint",
        type=click.Path(file_okay=False, writable=True, path_type=Path),
        callback=_checkpoint,
        metavar="DIR",
        help="Keep finished draws here; the same command resumes.",
    ),
)

OUTPUT = together(
    click.option(
        "--report",
        type=click.Path(dir_okay=False, writable=True, path_type=Path),
        callback=_report,
        metavar="FILE.html",
        help="Write a page with the tables and plots.",
    ),
    click.option("--json", is_flag=True, help="Print only the result, as JSON."),
    click.option("--traceback", is_flag=True, help="Show where an error arose."),
)

DETACH = click.option("--detach", metavar="NAME", help="Leave the work to the --scheduler as a job of this name.")

RUN = together(
    click.option("--seed", type=int, default=0, show_default=True, help="Fixes every random choice."),
    WHERE,
    click.option("--no-shortcuts", is_flag=True, help="Refit every fold, even where a formula is exact."),
    click.option("--timeout", type=float, metavar="SECONDS", help="The time that one draw may take before it fails."),
    click.option("--skip-failures", is_flag=True, help="Leave out draws that fail, and count them."),
    OUTPUT,
)
