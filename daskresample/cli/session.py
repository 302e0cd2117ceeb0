"""The two ends of every command: the engine that its options ask for, and the showing of its result."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

from daskresample.cli.odds import odds_ratios
from daskresample.cli.terminal import in_options, say
from daskresample.engine.settings import Engine
from daskresample.results.base import Result, json_ready
from daskresample.results.numbers import format_number
from daskresample.results.subject import Subject

_ADDRESS = re.compile(r"((tcp|tls|ws|wss|ucx)://)?[^/\s]+:[0-9]{1,5}")


def start(options: SimpleNamespace) -> dict[str, Any]:
    """Check the options of the run before any file is read, and return its ``engine`` and ``seed``."""
    for name in ("report", "checkpoint"):
        if (output := getattr(options, name)) and hasattr(options, "file") and _spoils(output, options.file):
            raise ValueError(
                f"The {name} must not replace the data or lie among its parts. Got {str(output)!r}. "
                f"Name another --{name}."
            )
    if options.report and options.checkpoint and options.checkpoint.resolve().is_relative_to(options.report.resolve()):
        raise ValueError(
            f"The report and the checkpoint each need a name of their own. Got {str(options.report)!r} in both. "
            "Name another --report."
        )
    if getattr(options, "detach", None) is not None and (options.scheduler is None or options.report):
        got = "--report" if options.report else "no --scheduler"
        raise ValueError(
            f"--detach leaves the work to a cluster, and gives no result yet. Got {got}. "
            "Pass --scheduler ADDRESS, and ask `daskresample jobs` for any report."
        )
    on_error = "skip" if options.skip_failures else "raise"
    engine = engine_of(options, shortcuts=not options.no_shortcuts, on_error=on_error, timeout=options.timeout)
    return {"engine": engine, "seed": options.seed}


def _spoils(output: Path, data: Path) -> bool:
    """Whether it is the data, or would be read as a part of them. PyArrow passes over names that start with . or _."""
    output, data = output.resolve(), data.resolve()
    if data.is_dir() and output.is_relative_to(data):
        return not any(name.startswith((".", "_")) for name in output.relative_to(data).parts)
    return output.exists() and output.samefile(data)


def engine_of(options: SimpleNamespace, **settings: Any) -> Engine:
    """The engine that ``--workers``, ``--scheduler`` and ``--checkpoint`` ask for."""
    if options.scheduler is not None and not _ADDRESS.fullmatch(options.scheduler):
        raise ValueError(
            f"--scheduler needs a host and a port. Got {options.scheduler!r}. Write tcp://HOST:8786 or tls://HOST:8786."
        )
    if options.scheduler is not None and options.workers is not None:
        raise ValueError("--workers counts local cores, so it cannot go with --scheduler. Got both. Drop one.")
    return Engine(options.scheduler, workers=options.workers, checkpoint=options.checkpoint, **settings)


def show(
    result: Result, options: SimpleNamespace, stdout: TextIO, data: Sequence[str], model: str = "", **gaps: Any
) -> None:
    """Print the result below the lines on its data and model, or only as JSON, and write its report.

    ``gaps`` correct its ``Subject``.
    """
    odds = odds_ratios(result)
    if options.json:
        ratios = {"odds_ratios": json_ready(*odds.values())} if odds else {}
        say(json.dumps(result.to_dict() | ratios), stdout)
    else:
        more = [
            f"\n{title}\n{table.to_string(float_format=format_number, na_rep='-')}" for title, table in odds.items()
        ]
        heading = [*data, f"Model: {model}"] if model else data
        say("\n".join([*heading, "", _printed(result), *more]), stdout)
    result._subject = result._subject and result._subject._replace(**gaps)
    write_report(result, options, stdout, Subject(model, ". ".join(data)) if hasattr(options, "file") else None)


def _printed(result: Result) -> str:
    text = repr(result)
    for note in result.notes():
        text = text.replace(note, in_options(note))
    return text


def write_report(result: Result, options: SimpleNamespace, stdout: TextIO, subject: Subject | None = None) -> None:
    """Write the report, if one was asked for. ``subject`` describes the model and data in the command's own words."""
    if options.report:
        from daskresample.results import report

        report.write_report(result, options.report, subject or result._subject, odds_ratios(result))
        if not options.json:
            say(f"Report: {options.report}", stdout)
