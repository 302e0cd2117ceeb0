"""Finished draws on disk. ``docs/checkpoints.md`` gives the format; reading it runs no code."""

from __future__ import annotations

import errno
import json
import os
import re
import sys
import uuid
import zipfile
from bisect import bisect
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from daskresample.core.errors import Failure
from daskresample.core.plan import Plan
from daskresample.engine.checkpoints.key import key_of
from daskresample.engine.checkpoints.plain_values import decode, encode
from daskresample.engine.graph.agreement import agree
from daskresample.engine.graph.nodes import Outcome
from daskresample.engine.runtime.captured_warnings import CapturedWarning
from daskresample.stored import older_checkpoints

FORMAT = 1
_KEY_VERSION = 3
_FULL = (errno.ENOSPC, errno.EDQUOT)
_NAME = re.compile(r"(\d+)-(\d+)\.npz")


class Checkpoint:
    """The stored draws of one plan: a folder named by its key, with a file per finished bundle."""

    def __init__(self, folder: str | os.PathLike[str], plan: Plan) -> None:
        outline, key = key_of(plan)
        self.plan, self.least_key_version = plan, 1
        self.folder, self.outline = Path(folder, key).absolute(), Path(folder, outline).absolute()
        self._unwritten: dict[range, Outcome] = {}
        self._error: OSError | None = None
        try:
            with self._temporary() as probe:
                probe.write_bytes(b"room")
        except OSError as error:
            self._error = error
        self.writable = self._error is None

    def require_writable(self) -> None:
        """Refuse to compute draws that could not be stored."""
        if self._error is not None:
            remedy = "Free some space there" if self._error.errno in _FULL else "Copy it to a writable place"
            raise ValueError(
                f"checkpoint must be a folder that can be written to, since it lacks some of this call's draws. Got "
                f"{str(self.folder.parent)!r}: {self._error.strerror}. {remedy}, or name another folder."
            ) from self._error

    def migrate(self, recompute: Callable[[range, bool], Outcome]) -> None:
        """Take over the draws that an earlier release stored for this call."""
        older_checkpoints.migrate(self, recompute, agree)

    def of_version(self, folder: Path, key_version: int) -> Iterator[Outcome]:
        """The outcomes of one key version in a folder, the shortest first."""
        return filter(None, (_read(folder, span, [key_version]) for span in sorted(_spans(folder), key=len)))

    def adopt(self, outcome: Outcome) -> None:
        """Store a migrated outcome, or keep it for this run if the folder is read-only."""
        if self.writable:
            self.save(outcome)
        else:
            self._unwritten[range(outcome.start, outcome.stop)] = outcome

    def load(self, with_failures: bool, wanted: Sequence[range]) -> Iterator[Outcome]:
        """The stored outcomes within these sorted ranges, in order of their first draw. Damaged ones are left out."""
        versions = range(self.least_key_version, sys.maxsize)
        for span in sorted({*_spans(self.folder), *self._unwritten}, key=lambda span: (span.start, -span.stop)):
            around = wanted[bisect(wanted, span.start, key=lambda each: each.start) - 1]
            if span.start < around.start or span.stop > around.stop:
                continue
            outcome = self._unwritten.get(span) or _read(self.folder, span, versions)
            if outcome is not None and (with_failures or not outcome.failures):
                yield outcome

    def save(self, outcome: Outcome) -> None:
        """Store an outcome. The file appears under its name only when it is whole."""
        arrays: dict[str, Any] = {}
        header = {
            "format": FORMAT,
            "key": self.folder.name,
            "key_version": _KEY_VERSION,
            "start": outcome.start,
            "stop": outcome.stop,
            "partial": encode(outcome.partial, arrays),
            "failures": [[f.draw, f"{type(f.error).__name__}: {f.error}", f.traceback] for f in outcome.failures],
            "warnings": [warning[:3] for warning in outcome.captured],
            "warned_draws": [warning.draws for warning in outcome.captured],
        }
        try:
            with self._temporary() as temporary:
                with temporary.open("wb") as file:
                    np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
                temporary.replace(self.folder / f"{outcome.start}-{outcome.stop}.npz")
        except OSError as error:
            raise OSError(
                error.errno,
                f"The checkpoint could not be written in {self.folder.parent}: {error.strerror}. The draws "
                "stored so far are intact. Free some space there and repeat the call to resume.",
            ) from error

    @contextmanager
    def _temporary(self) -> Iterator[Path]:
        """A name to write under. The user may delete the folder at any time."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{uuid.uuid4().hex}.tmp"
        try:
            with suppress(FileNotFoundError):
                yield path
        finally:
            path.unlink(missing_ok=True)


def _spans(folder: Path) -> list[range]:
    names = os.listdir(folder) if folder.is_dir() else []
    return [range(int(m[1]), int(m[2])) for name in names if (m := _NAME.fullmatch(name))]


def _read(folder: Path, span: range, key_versions: Container[int]) -> Outcome | None:
    """The outcome in a file; ``None`` if that is damaged, or has another key version."""
    path = folder / f"{span.start}-{span.stop}.npz"
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:
                return None
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        header = json.loads(arrays["header"].tobytes())
        partial = decode(header["partial"], arrays) if header["format"] == FORMAT else None
    except Exception:  # Damage can surface as almost any error, and the remedy is always to recompute.
        return None
    if partial is None:
        raise ValueError(
            f"This release reads checkpoint format {FORMAT}. Got format {header['format']} in {path}. "
            "Upgrade daskresample, or name another checkpoint folder."
        )
    if (header["key"], header["start"], header["stop"]) != (folder.name, span.start, span.stop):
        return None
    if header.get("key_version", 1) not in key_versions:
        return None
    failures = tuple(Failure(draw, RuntimeError(error), trace) for draw, error, trace in header["failures"])
    warned = zip_longest(header["warnings"], header.get("warned_draws", ()), fillvalue=())
    captured = tuple(CapturedWarning._make([*warning, tuple(draws)]) for warning, draws in warned)
    return Outcome(span.start, span.stop, partial, failures, captured)
