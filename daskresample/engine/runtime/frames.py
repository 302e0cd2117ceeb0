"""A packed job in one block of memory, which Dask moves without copying it."""

from __future__ import annotations

from functools import cache
from typing import Any


@cache
def frames_class() -> Any:
    """A list of frames, which it copies into one buffer.

    Dask receives a large message's first buffer whole, but joins each further one from pieces, which doubles it. The
    class is local, so it travels by value: a worker without this package can receive a job and then say so.
    """
    import ctypes
    import pickle
    from collections import UserList

    import numpy as np

    line = 64

    class Frames(UserList[Any]):
        def __init__(self, frames: Any) -> None:
            sizes = [memoryview(frame).nbytes for frame in frames]
            block = np.empty(sum(size + -size % line for size in sizes) + line, np.uint8)
            self.__setstate__((block, -block.ctypes.data % line, sizes))
            for own, frame in zip(self.data, frames, strict=True):
                own[:] = np.frombuffer(frame, np.uint8)

        def __reduce_ex__(self, protocol: Any) -> Any:
            block, *layout = self._state
            return object.__new__, (type(self),), (pickle.PickleBuffer(block.data) if protocol >= 5 else block, *layout)

        def __setstate__(self, state: Any) -> None:
            """It arrives at any address, and NumPy copies an array that is not aligned, so it is moved in place."""
            (buffer, old, sizes), self.data = state, []
            block = np.frombuffer(buffer, np.uint8)
            block = block if block.flags.writeable else block.copy()
            address = block.ctypes.data
            if (start := -address % line) != old:
                ctypes.memmove(address + start, address + old, len(block) - line)
            self._state = block, start, sizes
            for size in sizes:
                self.data.append(block[start : start + size])
                start += size + -size % line

        def __sizeof__(self) -> int:
            return len(self._state[0])

    Frames.__module__ = "__main__"
    return Frames
