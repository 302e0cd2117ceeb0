"""The progress bar."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    setting: bool | str, total: int, done: int = 0, unit: str = "draw"
) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar on stderr, or does nothing where no bar is wanted."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if setting == "auto" else setting):
        yield lambda _: None
        return
    from tqdm import tqdm

    automatic = setting == "auto"
    with tqdm(total=total, initial=done, unit=unit, delay=int(automatic), leave=not automatic, miniters=0) as bar:
        yield bar.update
