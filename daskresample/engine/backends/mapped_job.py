"""A job in a temporary file that every local worker maps into memory."""

from __future__ import annotations

import mmap
import os
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass

from daskresample.engine.graph.nodes import Job
from daskresample.engine.runtime.serialization import pack, unpack

_ALIGNMENT = 64


@dataclass(frozen=True)
class MappedJob:
    """Where a job's frames lie, and where the caller finds its modules and files."""

    path: str
    spans: tuple[tuple[int, int], ...]
    module_path: tuple[str, ...]
    folder: str

    @classmethod
    def write(cls, job: Job) -> MappedJob:
        """Write the job to a file that only this user can read."""
        from loky.backend import resource_tracker

        frames, spans = pack(job), []
        descriptor, path = tempfile.mkstemp(prefix="daskresample-")
        resource_tracker.register(path, "file")  # loky's tracker outlives a killed caller, and removes it then.
        try:
            with open(descriptor, "wb") as file:
                for frame in frames:
                    start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
                    spans.append((start, start + file.write(frame)))
        except BaseException as error:
            _remove(path)
            error.add_note(f"Workers read the data from a file in {os.path.dirname(path)}; TMPDIR moves it.")
            raise
        return cls(path, tuple(spans), tuple(sys.path), os.getcwd())

    def read(self) -> Job:
        """Map the job copy-on-write: workers share its pages, and a write in place harms no other."""
        sys.path[:] = self.module_path
        os.chdir(self.folder)
        with open(self.path, "rb") as file:
            view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        job: Job = unpack([view[start:stop] for start, stop in self.spans])
        return job

    def remove(self) -> None:
        """Delete the file."""
        _remove(self.path)


def _remove(path: str) -> None:
    from loky.backend import resource_tracker

    with suppress(FileNotFoundError):
        os.remove(path)
    resource_tracker.unregister(path, "file")
