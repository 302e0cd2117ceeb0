"""A job in a temporary file that every local worker maps into memory."""

from __future__ import annotations

import mmap
import os
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass

from daskresample.engine.backends.loky_adapter import remove_if_killed
from daskresample.engine.graph.nodes import Job
from daskresample.engine.runtime.caller_state import CallerState, pack_job, unpack_job

_ALIGNMENT = 64


@dataclass(frozen=True)
class MappedJob:
    """Where a job's frames lie, and where the caller finds its modules and files."""

    path: str
    spans: tuple[tuple[int, int], ...]
    module_path: tuple[str, ...]
    folder: str

    @classmethod
    def write(cls, job: Job) -> tuple[MappedJob, CallerState]:
        """Write the job to a file that only this user can read. Also returns the state that went with it."""
        (frames, state), spans = pack_job(job, same_machine=True), []
        descriptor, path = tempfile.mkstemp(prefix="daskresample-")
        remove_if_killed(path)
        try:
            with open(descriptor, "wb") as file:
                for frame in frames:
                    start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
                    spans.append((start, start + file.write(frame)))
        except BaseException as error:
            _remove(path)
            error.add_note(f"Workers read the data from a file in {os.path.dirname(path)}; TMPDIR moves it.")
            raise
        return cls(path, tuple(spans), tuple(sys.path), os.getcwd()), state

    def map(self) -> mmap.mmap:
        """Map the file copy-on-write: workers share its pages, and a write in place harms no other."""
        with open(self.path, "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)

    def read(self, mapping: mmap.mmap) -> Job:
        """The job in the mapped file, loaded with the caller's module path and in its folder."""
        sys.path[:] = self.module_path
        os.chdir(self.folder)
        view = memoryview(mapping)
        job = unpack_job([view[start:stop] for start, stop in self.spans])
        job.state.adopt()
        return job

    def remove(self) -> None:
        """Delete the file."""
        _remove(self.path)


def _remove(path: str) -> None:
    with suppress(PermissionError):  # On Windows a worker that is still starting may have it open.
        with suppress(FileNotFoundError):
            os.remove(path)
        remove_if_killed(path, wanted=False)
