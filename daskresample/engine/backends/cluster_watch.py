"""Asks a cluster's workers what they are doing, without ever waiting for one that does not answer."""

from __future__ import annotations

import time
from collections.abc import Iterable
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

from daskresample.engine.backends.base import SILENT_SECONDS
from daskresample.engine.backends.connection import in_background
from daskresample.engine.runtime.current_draw import Running

_QUESTIONS_PER_SECOND = 50


class Status(NamedTuple):
    """One worker's answer.

    Attributes:
        idle: Its threads that have no task.
        running: What it is evaluating of the job.
        memory: The bytes that its process holds, and ``limit`` those that it may, or 0.
    """

    threads: int
    idle: int
    running: list[Running]
    memory: int
    limit: int


class ClusterWatch:
    """Keeps the latest answer of each worker, and the age of each open question."""

    def __init__(self, client: Any, token: str) -> None:
        self._client, self._token, self._next = client, token, 0.0
        self._open: dict[str, tuple[float, Future[Any]]] = {}
        self._answers: dict[str, Status] = {}

    def ask(self, addresses: Iterable[str], patience: float = 0.0) -> dict[str, Status]:
        """Ask again, unless that was only just done, and return the answers of those that are not silent."""

        def report(dask_worker: Any, token: str) -> tuple[Any, ...]:
            # Nested, so it travels by value and runs where this package is missing.
            import sys

            draws = sys.modules.get("daskresample.engine.runtime.current_draw")
            running = [tuple(each) for each in draws.running(token).values()] if hasattr(draws, "running") else []  # type: ignore[union-attr]
            state, memory = dask_worker.state, dask_worker.monitor.get_process_memory()
            idle = state.nthreads - state.executing_count
            return state.nthreads, idle, running, memory, dask_worker.memory_manager.memory_limit or 0

        async def question(address: str) -> Status:
            answers = await self._client.run(report, token=self._token, workers=[address])
            status = Status(*answers[address])
            return status._replace(running=[Running(*each) for each in status.running])

        addresses, now = set(addresses), time.monotonic()
        self._take_answers(addresses)
        if patience or now > self._next:
            self._next = now + len(addresses) / _QUESTIONS_PER_SECOND
            for address in addresses - self._open.keys():
                self._open[address] = now, in_background(self._client, question(address))
        wait([asked for _, asked in self._open.values()], patience or 0.1)
        self._take_answers(addresses)
        silent = self.silent()
        return {address: status for address, status in self._answers.items() if address not in silent}

    def silent(self, seconds: float = SILENT_SECONDS) -> list[str]:
        """The workers that have owed an answer for so long."""
        now = time.monotonic()
        return [address for address, (since, asked) in self._open.items() if now - since > seconds and not asked.done()]

    def close(self) -> None:
        """Drop the open questions."""
        while self._open:
            self._open.popitem()[1][1].cancel()

    def _take_answers(self, present: set[str]) -> None:
        self._answers = {address: status for address, status in self._answers.items() if address in present}
        for address, (_, asked) in list(self._open.items()):
            if asked.done() or address not in present:
                del self._open[address]
                if not asked.cancel() and asked.exception() is None and address in present:
                    self._answers[address] = asked.result()
