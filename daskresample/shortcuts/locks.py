"""The lock under which threads call scikit-learn."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from daskresample.engine.runtime.current_draw import count_refit

# Its input checks swap the warning filters of the whole process, so threads take turns.
SKLEARN = threading.RLock()


@contextmanager
def refitting() -> Iterator[None]:
    """The block in which a draw that a solver cannot answer is refitted. The run counts those."""
    count_refit()
    with SKLEARN:
        yield
