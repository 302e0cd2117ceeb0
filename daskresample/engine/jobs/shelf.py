"""What the scheduler holds of a job, as published datasets of plain values and bytes. It needs none of our code.

| dataset | holds |
|---|---|
| ``daskresample/NAME`` | the call, its start and its token. Publishing it takes the name |
| ``daskresample:TOKEN/task`` | the futures that keep the job's task and data wanted |
| ``.../progress`` | the draws done, and the draws in all |
| ``.../request``, ``.../partial`` | a wish for the result so far, and the answer |
| ``.../ending``, ``.../outcome`` | how the job ended, and its pickled result or error |
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

PREFIX = "daskresample/"


@dataclass(frozen=True)
class Shelf:
    """One job's datasets."""

    client: Any
    name: str
    token: str

    def _dataset(self, part: str) -> str:
        return f"daskresample:{self.token}/{part}"

    def parts(self) -> set[str]:
        """The parts that are there now."""
        start = self._dataset("")
        return {name.removeprefix(start) for name in map(str, self.client.list_datasets()) if name.startswith(start)}

    def get(self, part: str) -> Any:
        """A part, or ``None``."""
        return self.client.get_dataset(self._dataset(part), default=None)

    def put(self, part: str, value: Any) -> None:
        """Set a part."""
        self.client.publish_dataset(value, name=self._dataset(part), override=True)

    def remove(self, *parts: str) -> None:
        """Drop these parts, where they are there."""
        for part in parts:
            self.client.unpublish_dataset(self._dataset(part))

    def end(self, status: str) -> None:
        """Record how the job ended, unless it has, and let its task go so that nothing runs it again."""
        try:
            self.client.publish_dataset(status, name=self._dataset("ending"))
        except KeyError:
            return
        finally:
            self.remove("task", "request", "partial")

    def is_known(self) -> bool:
        """Whether the name is still this job's."""
        return bool(self.client.get_dataset(PREFIX + self.name, default={}).get("token") == self.token)
