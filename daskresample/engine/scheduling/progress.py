"""The progress bar."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from daskresample.engine.runtime.current_draw import running
from daskresample.engine.scheduling.stalls import name_oldest


class Progress:
    """Advances a tqdm bar, if there is one."""

    def __init__(self, bar: Any = None) -> None:
        self._bar, self._note = bar, ""

    def __call__(self, done: int, note: str = "") -> None:
        """Count finished work. ``note`` says what the run is waiting for."""
        if self._bar is not None:
            with self._bar.get_lock():
                if note != self._note:
                    self._note = note
                    self._bar.set_postfix_str(note, refresh=False)
                self._bar.update(done)

    def skip(self, done: int) -> None:
        """Count work that was done before, and so says nothing of the rate."""
        if self._bar is not None and done:
            self._bar.initial += done
            self._bar.n = self._bar.last_print_n = self._bar.n + done


@contextmanager
def progress_bar(
    setting: bool | str, total: int, token: str, unit: str = "draw", title: str | None = None
) -> Iterator[Progress]:
    """Yield a function that advances a bar on stderr, or does nothing where no bar is wanted.

    Args:
        token: That of the job. The bar names a draw of it that holds up this very thread.
    """
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if setting == "auto" else setting):
        yield Progress()
        return
    from tqdm import tqdm

    automatic, closed, caller = setting == "auto", threading.Event(), threading.get_ident()
    with tqdm(desc=title, total=total, unit=unit, delay=int(automatic), leave=not automatic, miniters=0) as bar:
        advance = Progress(bar)

        def watch() -> None:
            while not closed.wait(1):
                if (own := running(token).get(caller)) and (note := name_oldest([own], unit)):
                    advance(0, note)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield advance
        finally:
            closed.set()
            watcher.join()
