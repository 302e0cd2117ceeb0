"""Reads the values of options: parameters, grids, schemes, statistics and ``module:name``."""

from __future__ import annotations

import ast
import itertools
import math
import os
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import daskresample as dr
from daskresample.core.arguments import did_you_mean
from daskresample.statistics.table import STATISTICS

MAX_CANDIDATES = 10_000

_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}
_RANGE = re.compile(r"(-?\d{1,15}):(-?\d{1,15})(?::(-?[1-9]\d{0,14}))?")
_OUTER_COMMA = re.compile(r",(?![^(\[{]*[)\]}])")


def literal(text: str) -> Any:
    """A number, truth value, ``None`` or other Python literal; anything else stays text."""
    text = text.strip()
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def read_params(given: Iterable[str]) -> dict[str, Any]:
    """The values of ``--param``, by name."""
    return {name: literal(text) for name, text in _assignments("--param", given, "max_depth=3").items()}


def read_grid(given: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Each combination of the values of ``--grid``; the last name changes fastest."""
    axes = {name: _axis(name, text) for name, text in _assignments("--grid", given, "n_neighbors=1:25").items()}
    if (count := math.prod(map(len, axes.values()))) > MAX_CANDIDATES:
        raise ValueError(f"--grid can make at most {MAX_CANDIDATES:,} candidates. Got {count:,}. Use fewer values.")
    return (dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values()))


def read_scheme(cv: str, repeats: int | None = None, test_size: float | None = None) -> Any:
    """The scheme that ``--cv``, ``--repeats`` and ``--test-size`` describe."""
    cv = cv.strip().lower()
    unrepeated = {"loo": dr.LeaveOneOut, "loocv": dr.LeaveOneOut, "pairs": dr.LeavePairOut}
    if test_size is not None and cv != "holdout":
        raise ValueError(f"--test-size is for --cv holdout. Got --cv {cv}. Drop one of them.")
    if cv == "holdout":
        return dr.Holdout(0.5 if test_size is None else test_size, repeats=repeats or 1)
    if cv.isdecimal() and int(cv) > 1:
        return dr.KFold(int(cv), repeats=repeats or 1)
    if cv not in unrepeated:
        raise ValueError(f"--cv must be 2 or more folds, loo, holdout or pairs. Got {cv!r}. Try --cv 10.")
    if repeats is not None:
        raise ValueError(f"--repeats is for folds and holdouts. Got --cv {cv}. Drop one of them.")
    return unrepeated[cv]()


def read_statistic(text: str, n_columns: int) -> Any:
    """What ``--statistic`` names: a built-in one, or the user's function."""
    name, _, share = text.partition("=")
    if name == "quantile":
        try:
            return dr.quantile(literal(share))
        except (TypeError, ValueError):
            raise ValueError(
                f"A quantile needs its share, from 0 to 1. Got {text!r}. Write --statistic quantile=0.9."
            ) from None
    if ":" in text and callable(function := load("--statistic", text)):
        return function
    if text not in STATISTICS:
        raise ValueError(
            f"--statistic must be one of {', '.join(STATISTICS)}, quantile=0.9 or module:function. Got {text!r}."
            + (did_you_mean(text, [*STATISTICS, "quantile"]) or " Pick one of those.")
        )
    if STATISTICS[text].of_pairs and n_columns != 2:
        raise ValueError(f"--statistic {text} needs two columns. Got {n_columns}. Write --column A,B.")
    return text


def load(option: str, reference: str) -> Any:
    """What ``module:name`` refers to. Installed modules come before those in the current folder."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(reference)
    except Exception as error:  # Importing runs the user's code.
        raise ValueError(
            f"{option} must name something that can be imported. Got {reference!r}: {type(error).__name__}: {error}. "
            "Write module:name, as in sklearn.svm:SVC."
        ) from error


def _assignments(option: str, given: Iterable[str], example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in given:
        name, _, text = (part.strip() for part in item.partition("="))
        if not (name and text) or name in found:
            raise ValueError(f"{option} takes name=value, each name once. Got {item!r}. Write {option} {example}.")
        found[name] = text
    return found


def _axis(name: str, text: str) -> Sequence[Any]:
    if span := _RANGE.fullmatch(text):
        first, last = int(span[1]), int(span[2])
        step = int(span[3] or (1 if first <= last else -1))
        values: Sequence[Any] = range(first, last + (1 if step > 0 else -1), step)
    else:
        values = [] if re.match(r"[-\d.e]+:", text) else [literal(part) for part in _OUTER_COMMA.split(text)]
    if not values:
        raise ValueError(
            f"--grid takes a list, or a range of whole numbers. Got {name}={text}. Write 0.1,1,10 or 1:25 or 25:1:-2."
        )
    return values
