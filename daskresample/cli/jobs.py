"""``--detach``, and the command that finds those jobs again."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TextIO

import daskresample as dr
from daskresample.cli.session import engine_of, show
from daskresample.cli.terminal import say


def detaching(procedure: Callable[..., Any], options: SimpleNamespace, stdout: TextIO) -> Callable[..., Any]:
    """The procedure; or under ``--detach``, a function that submits it and ends the command."""

    def submit(*arguments: Any, **keywords: Any) -> None:
        job = dr.submit(procedure, *arguments, name=options.detach, **keywords)
        fetch = shlex.join(["daskresample", "jobs", "--scheduler", options.scheduler, "--", job.name])
        say(json.dumps(_fields(job)) if options.json else f"Submitted {job.call}. For its result: {fetch}", stdout)
        sys.exit(0)

    return procedure if getattr(options, "detach", None) is None else submit


def _fields(job: dr.DetachedJob) -> dict[str, Any]:
    return {"name": job.name, "call": job.call, "status": job.status, "progress": job.progress}


def jobs(options: SimpleNamespace, stdout: TextIO) -> None:
    """List the jobs, or show, cancel or forget one."""
    address = engine_of(SimpleNamespace(scheduler=options.scheduler, workers=None, checkpoint=None)).client
    if options.name is None:
        if options.cancel or options.forget or options.report:
            raise ValueError("--cancel, --forget and --report are for one job. Got no NAME. Add the job's name.")
        found = dr.jobs(address)
        shown = found.assign(progress=[f"{done:,} of {total:,}" for done, total in found["progress"]])
        listing = shown.to_string(index=False) if len(found) else "The scheduler has no jobs."
        say(found.to_json(orient="records", date_format="iso") if options.json else listing, stdout)
        return
    try:
        job = dr.attach(options.name, address)
    except LookupError as error:
        raise ValueError(str(error)) from None
    if options.cancel:
        job.cancel()
    if (options.cancel or options.forget) and not (options.report or options.json):
        say(repr(job), stdout)
    elif job.status == "cancelled":
        say(json.dumps(_fields(job)) if options.json else repr(job), stdout)
    else:
        show(job.result(), options, stdout, [repr(job)], missing=None)  # The file's gaps are not known here.
    if options.forget:
        job.forget()
