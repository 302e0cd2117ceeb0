"""The settings that say where and how draws run."""

from __future__ import annotations

import numbers
import os
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol

from daskresample.core.arguments import check_choice, check_count
from daskresample.core.errors import Message, mention

MAX_WORKERS = 1024
MAX_TIMEOUT = 4_000_000


class Client(Protocol):
    """A ``distributed.Client``."""

    @property
    def scheduler_info(self) -> object: ...


class Cluster(Protocol):
    """A cluster object, such as a ``LocalCluster`` or a ``SLURMCluster``."""

    @property
    def scheduler_address(self) -> object: ...


@dataclass(frozen=True)
class Engine:
    """Where and how draws run. No setting changes the answer.

    Args:
        client: A ``distributed.Client``, a cluster object or a scheduler address. ``None`` means the
            active client if there is one, else this machine's cores.
        workers: Local cores to use, all by default. ``1`` runs in the calling process. A larger number
            puts your code in worker processes however short the job, so a crash cannot reach the caller.
        batch_size: Draws per graph node. ``"auto"`` gives a costly draw its own node and fuses cheap ones.
        shortcuts: ``False`` forces plain refits and plain calls of the statistic.
        progress: Whether to show a bar on stderr. ``"auto"``: on a terminal or in a notebook, after a second.
        on_error: ``"raise"`` stops at a failed draw. ``"skip"`` leaves it out, warns, and lists it in
            ``run.failures``.
        checkpoint: A folder that keeps finished draws, so that the same call resumes.
        timeout: The seconds that one draw of your code may take. Past them it fails, as ``on_error`` says.

    Raises:
        TypeError: If a setting is of the wrong kind.
        ValueError: If a setting is out of range, or ``workers`` comes with a client.

    Examples:
        >>> import daskresample as dr
        >>> engine = dr.Engine(workers=1, timeout=60, on_error="skip")
        >>> dr.bootstrap([1.0, 2.0, 6.0], "mean", resamples=100, engine=engine).run.backend
        'serial'
    """

    client: Client | Cluster | str | None = None
    _: KW_ONLY
    workers: int | None = None
    batch_size: int | Literal["auto"] = "auto"
    shortcuts: bool = True
    progress: bool | Literal["auto"] = "auto"
    on_error: Literal["raise", "skip"] = "raise"
    checkpoint: str | os.PathLike[str] | None = None
    timeout: float | None = None

    def __sklearn_clone__(self) -> Engine:
        """A search's clones share its engine, whose client cannot be copied."""
        return self

    def __post_init__(self) -> None:
        is_client = hasattr(self.client, "scheduler_info") or hasattr(self.client, "scheduler_address")
        if not (self.client is None or isinstance(self.client, str) or is_client):
            raise TypeError(
                "client must be a distributed.Client, a cluster or a scheduler address. "
                f"Got client={self.client!r}. For a number of local cores, write Engine(workers=...)."
            )
        if self.workers is not None:
            check_count("workers", self.workers, most=MAX_WORKERS)
            if self.client is not None:
                raise ValueError(
                    f"workers counts local cores, so it cannot go with a client. Got workers={self.workers}. "
                    "Leave it out and scale the cluster instead."
                )
        if self.batch_size != "auto":
            check_count("batch_size", self.batch_size)
        check_choice("shortcuts", self.shortcuts, (True, False))
        check_choice("progress", self.progress, (True, False, "auto"))
        check_choice("on_error", self.on_error, ("raise", "skip"))
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise TypeError(f"checkpoint must be a folder. Got checkpoint={self.checkpoint!r}. Pass a path.")
        if self.checkpoint and os.fspath(self.checkpoint).startswith("~"):
            object.__setattr__(self, "checkpoint", os.path.expanduser(self.checkpoint))
        if self.timeout is not None:
            if isinstance(self.timeout, bool) or not isinstance(self.timeout, numbers.Real):
                raise TypeError(f"timeout must be a number of seconds. Got timeout={self.timeout!r}. Try timeout=60.")
            if not 0 < self.timeout <= MAX_TIMEOUT:
                rule = f"timeout must be above 0 and at most {MAX_TIMEOUT:,} seconds. Got "
                raise ValueError(Message(rule, mention("timeout", self.timeout), ". For no limit, leave it out."))


def check_engine(engine: Any) -> Engine:
    """Return the engine, or the default one for ``None``."""
    if engine is None:
        return Engine()
    if not isinstance(engine, Engine):
        raise TypeError(
            f"engine must be an Engine. Got {type(engine).__name__}. "
            "Write engine=Engine(client) or engine=Engine(workers=4)."
        )
    return engine
