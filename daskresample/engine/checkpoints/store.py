"""Finished draws on disk. ``docs/checkpoints.md`` gives the format; reading it runs no code."""

from __future__ import annotations

import json
import os
import re
import time
import uuid
import zipfile
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from daskresample.core.errors import Failure, warn
from daskresample.core.plan import Plan
from daskresample.engine.checkpoints.key import key_of
from daskresample.engine.checkpoints.plain_values import decode, encode
from daskresample.engine.checkpoints.rescoring import Recompute, has_doubtful_scores, has_doubtful_summaries, rescored
from daskresample.engine.graph.agreement import agree
from daskresample.engine.graph.nodes import Outcome
from daskresample.engine.runtime.captured_warnings import CapturedWarning

FORMAT = 1
_KEY_VERSION = 2
_VERIFYING_SECONDS = 1.0
_NAME = re.compile(r"(\d+)-(\d+)\.npz")


class Checkpoint:
    """The stored draws of one plan: a folder named by its key, with a file per finished bundle."""

    def __init__(self, folder: str | os.PathLike[str], plan: Plan) -> None:
        self._plan, self._outdated = plan, False
        self._outline, self._key = key_of(plan)
        self._folder = Path(folder).expanduser() / self._key
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            probe = self._temporary()
            probe.write_bytes(b"room")
            probe.unlink()
        except OSError as error:
            raise ValueError(
                f"checkpoint must be a folder that can be written to. Got {os.fspath(folder)!r}: "
                f"{error.strerror}. Free some space there, or name another folder."
            ) from error

    def migrate(self, recompute: Recompute) -> None:
        """Take over the draws that release 0.1.0 stored under this call's outline, if they are this call's.

        Where other calls have that outline too, the shortest files are recomputed first, with shortcuts or without.
        """
        source = self._folder.with_name(self._outline)
        if source == self._folder:
            if has_doubtful_summaries(self._plan):
                self._outdated = not self._proves_own(source, recompute)
            elif has_doubtful_scores(self._plan):
                for stored in _released(source):
                    if (mended := rescored(self._plan, stored, recompute)) is not stored:
                        self.save(mended)
        elif source.is_dir() and not (self._folder / "migrated").exists() and self._proves_own(source, recompute):
            for stored in _released(source):
                self.save(rescored(self._plan, stored, recompute))
            (self._folder / "migrated").touch()

    def _proves_own(self, source: Path, recompute: Recompute) -> bool:
        deadline, verified = time.monotonic() + _VERIFYING_SECONDS, False
        for stored in _released(source):
            if verified and time.monotonic() > deadline:
                break
            draws, partial = range(stored.start, stored.stop), rescored(self._plan, stored, recompute).partial
            if not any(agree(partial, (fresh := recompute(draws, fast)).partial) for fast in (True, False)):
                if agree(fresh.partial, recompute(draws, False).partial):
                    return False
                warn(
                    f"The draws in {source} are random, so it cannot be checked that they are this call's. They were "
                    "reused. If the call has changed since they were stored, use a fresh checkpoint folder."
                )
                break
            verified = True
        return True

    def load(self, with_failures: bool, wanted: Sequence[range]) -> Iterator[Outcome]:
        """The stored outcomes within these sorted ranges, in order of their first draw. Damaged ones are left out."""
        for span in sorted(_spans(self._folder), key=lambda span: (span.start, -span.stop)):
            around = wanted[bisect(wanted, span.start, key=lambda each: each.start) - 1]
            if span.start < around.start or span.stop > around.stop:
                continue
            outcome = _read(self._folder, span, _KEY_VERSION if self._outdated else None)
            if outcome is not None and (with_failures or not outcome.failures):
                yield outcome

    def save(self, outcome: Outcome) -> None:
        """Store an outcome. The file appears under its name only when it is whole."""
        arrays: dict[str, Any] = {}
        header = {
            "format": FORMAT,
            "key": self._key,
            "key_version": _KEY_VERSION,
            "start": outcome.start,
            "stop": outcome.stop,
            "partial": encode(outcome.partial, arrays),
            "failures": [[f.draw, f"{type(f.error).__name__}: {f.error}", f.traceback] for f in outcome.failures],
            "warnings": [warning[:3] for warning in outcome.captured],
            "warned_draws": [warning.draws for warning in outcome.captured],
        }
        temporary = self._temporary()
        try:
            with temporary.open("wb") as file:
                np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
            temporary.replace(self._folder / f"{outcome.start}-{outcome.stop}.npz")
        except OSError as error:
            raise OSError(
                error.errno,
                f"The checkpoint could not be written in {self._folder.parent}: {error.strerror}. The draws "
                "stored so far are intact. Free some space there and repeat the call to resume.",
            ) from error
        finally:
            temporary.unlink(missing_ok=True)

    def _temporary(self) -> Path:
        return self._folder / f"{uuid.uuid4().hex}.tmp"


def _spans(folder: Path) -> list[range]:
    return [range(int(m[1]), int(m[2])) for name in os.listdir(folder) if (m := _NAME.fullmatch(name))]


def _released(folder: Path) -> Iterator[Outcome]:
    """The outcomes that release 0.1.0 stored in a folder, the shortest first."""
    return filter(None, (_read(folder, span, key_version=1) for span in sorted(_spans(folder), key=len)))


def _read(folder: Path, span: range, key_version: int | None = None) -> Outcome | None:
    """The outcome in a file; ``None`` if that is damaged, or is not of the ``key_version`` asked for."""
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
    if key_version not in (None, header.get("key_version", 1)):
        return None
    failures = tuple(Failure(draw, RuntimeError(error), trace) for draw, error, trace in header["failures"])
    warned = zip_longest(header["warnings"], header.get("warned_draws", ()), fillvalue=())
    captured = tuple(CapturedWarning._make([*warning, tuple(draws)]) for warning, draws in warned)
    return Outcome(span.start, span.stop, partial, failures, captured)
