"""The progress bar."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Progress:
    """Advances a tqdm bar, if there is one."""

    def __init__(self, bar: Any = None) -> None:
        self._bar, self._note = bar, ""

    def __call__(self, done: int, note: str = "") -> None:
        """Count finished work. ``note`` says what the run is waiting for."""
        if self._bar is not None:
            if note != self._note:
                self._note = note
                self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(done)


@contextmanager
def progress_bar(setting: bool | str, total: int, done: int = 0, unit: str = "draw") -> Iterator[Progress]:
    """Yield a function that advances a bar on stderr, or does nothing where no bar is wanted."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if setting == "auto" else setting):
        yield Progress()
        return
    from tqdm import tqdm

    automatic = setting == "auto"
    with tqdm(total=total, initial=done, unit=unit, delay=int(automatic), leave=not automatic, miniters=0) as bar:
        yield Progress(bar)
