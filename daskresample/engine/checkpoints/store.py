"""Finished draws on disk. ``docs/checkpoints.md`` gives the format; reading it runs no code."""

from __future__ import annotations

import json
import os
import re
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from daskresample.core.errors import Failure
from daskresample.core.plan import Plan
from daskresample.engine.checkpoints.fingerprint import fingerprint
from daskresample.engine.checkpoints.plain_values import decode, encode
from daskresample.engine.graph.nodes import Outcome
from daskresample.engine.runtime.captured_warnings import CapturedWarning

FORMAT = 1
_NAME = re.compile(r"(\d+)-(\d+)\.npz")


class Checkpoint:
    """The stored draws of one plan: a folder named by its key, with a file per finished bundle."""

    def __init__(self, folder: str | os.PathLike[str], plan: Plan) -> None:
        import sklearn

        self._key = fingerprint({**plan.identity, "seed": plan.seed, "scikit-learn": sklearn.__version__})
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

    def load(self, with_failures: bool) -> Iterator[Outcome]:
        """The stored outcomes in order of their first draw. A damaged file is passed over."""
        spans = [(int(m[1]), int(m[2])) for name in os.listdir(self._folder) if (m := _NAME.fullmatch(name))]
        for start, stop in sorted(spans, key=lambda span: (span[0], -span[1])):
            outcome = self._read(start, stop)
            if outcome is not None and (with_failures or not outcome.failures):
                yield outcome

    def save(self, outcome: Outcome) -> None:
        """Store an outcome. The file appears under its name only when it is whole."""
        arrays: dict[str, Any] = {}
        header = {
            "format": FORMAT,
            "key": self._key,
            "start": outcome.start,
            "stop": outcome.stop,
            "partial": encode(outcome.partial, arrays),
            "failures": [[f.draw, f"{type(f.error).__name__}: {f.error}", f.traceback] for f in outcome.failures],
            "warnings": outcome.captured,
        }
        temporary = self._temporary()
        try:
            with temporary.open("wb") as file:
                np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
            temporary.replace(self._path(outcome.start, outcome.stop))
        except OSError as error:
            raise OSError(
                error.errno,
                f"The checkpoint could not be written in {self._folder.parent}: {error.strerror}. The draws "
                "stored so far are intact. Free some space there and repeat the call to resume.",
            ) from error
        finally:
            temporary.unlink(missing_ok=True)

    def _read(self, start: int, stop: int) -> Outcome | None:
        path = self._path(start, stop)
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
        if (header["key"], header["start"], header["stop"]) != (self._key, start, stop):
            return None
        failures = tuple(Failure(draw, RuntimeError(error), trace) for draw, error, trace in header["failures"])
        return Outcome(
            start, stop, partial, failures, tuple(CapturedWarning(*warning) for warning in header["warnings"])
        )

    def _path(self, start: int, stop: int) -> Path:
        return self._folder / f"{start}-{stop}.npz"

    def _temporary(self) -> Path:
        return self._folder / f"{uuid.uuid4().hex}.tmp"
