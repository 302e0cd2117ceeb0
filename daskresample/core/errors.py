"""The package's error and warning types."""

from __future__ import annotations

import os
import sys
import warnings
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class ResamplingWarning(UserWarning):
    """The number was computed, but it may mislead."""


class Mention(NamedTuple):
    """Words of a message that name an argument, which another interface may spell differently.

    Attributes:
        text: The words for a Python programmer, such as ``cv=LeavePairOut()``.
        argument: The argument's name.
        value: What it is, or should be, set to.
    """

    text: str
    argument: str
    value: Any = None


def mention(argument: str, value: Any) -> Mention:
    """The words ``argument=value``."""
    return Mention(f"{argument}={value!r}", argument, value)


def python_only(text: str) -> Mention:
    """Advice that only a program can follow, which another interface leaves out."""
    return Mention(text, "python")


class Message(str):
    """The text of an error, warning or note, which keeps its mentions of arguments as data in ``parts``.

    It is passed to an ordinary exception, as in ``ValueError(Message("Use ", mention("cv", 10), "."))``. An
    exception among the parts stands for its own message.
    """

    parts: tuple[str | Mention, ...]

    def __new__(cls, *given: str | Mention | BaseException) -> Message:
        parts: list[str | Mention] = []
        for part in given:
            if isinstance(part, BaseException):
                part = part.args[0] if len(part.args) == 1 and isinstance(part.args[0], Message) else str(part)
            parts += part.parts if isinstance(part, Message) else [part]
        message = super().__new__(cls, "".join(part if isinstance(part, str) else part.text for part in parts))
        message.parts = tuple(parts)
        return message


@dataclass(frozen=True)
class Failure:
    """A draw that raised an error or killed its worker.

    Attributes:
        draw: The draw's number, from 0.
        error: What it raised.
        traceback: The worker's traceback, as text.
    """

    draw: int
    error: BaseException
    traceback: str = ""

    @property
    def message(self) -> Message:
        """The failure in a line, with the error's mentions of arguments."""
        return Message(f"draw {self.draw}: {type(self.error).__name__}: ", self.error)

    def __str__(self) -> str:
        return str(self.message)


class DrawError(RuntimeError):
    """A draw failed. The original error is the cause.

    Attributes:
        draw: The draw's number, from 0.
        traceback: The worker's traceback, as text.
    """

    def __init__(self, failure: Failure, remedy: str = "") -> None:
        skip = Mention('Engine(on_error="skip")', "on_error", "skip")
        remedy = remedy or Message("Fix the error above, or leave such draws out with ", skip, ".")
        cause = f"Draw {failure.draw} failed with {type(failure.error).__name__}: "
        super().__init__(Message(cause, failure.error, "\n", remedy))
        self.failure, self.remedy = failure, remedy
        self.draw, self.traceback = failure.draw, failure.traceback
        self.__cause__ = failure.error
        if failure.traceback and failure.error.__traceback__ is None:
            self.add_note(f"\nThe worker's traceback:\n{failure.traceback}")

    def __reduce__(self) -> tuple[Any, ...]:
        from daskresample.core.pickling import sealed  # The command line starts without cloudpickle.

        return sealed(DrawError, self.failure, self.remedy)


class Decline(Exception):
    """Raised by a shortcut that cannot vouch for a case. The message is the reason."""


def warn(message: str, category: type[Warning] = ResamplingWarning) -> None:
    """Warn, pointing at the first line of the stack that is outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
