"""What reaches the terminal: text that cannot steer it, warnings as plain lines, and exit statuses."""

from __future__ import annotations

import logging
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NoReturn, TextIO

from daskresample.core.errors import DrawError, Mention, Message

BAD_INPUT, FAILED, INTERRUPTED = 2, 1, 130

# Control characters but the line feed, and the marks that reorder text or break lines.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

# The options that set the library's arguments of the same name, and take a value.
_SAME_NAME = (
    "aggregate",
    "cv",
    "groups",
    "method",
    "outer",
    "positive",
    "repeats",
    "resamples",
    "rule",
    "seed",
    "strata",
    "test_size",
    "threshold",
    "timeout",
    "workers",
)
# What stands for the other mentions, by argument and value.
_WORDING = {
    ("on_error", "skip"): "--skip-failures",
    ("race", True): "--race",
    ("checkpoint", None): "--checkpoint",
    ("model", "classifier"): "If the target's numbers are classes, pass it to --categorical. Or use",
    ("strata", "y"): "the target's column as --strata",
    ("extract", None): "Use a linear model, a tree or a forest",
    ("python", None): "",  # Advice that only a program can follow.
}
# Advice to add to a warning of scikit-learn's that holds these words.
_ADVICE = {"resort to lbfgs instead": " If the features separate the classes, add a penalty: --param C=1."}


def in_options(message: str | BaseException) -> str:
    """A message of the library, with the command line's options in the place of the arguments that it mentions."""
    parts = Message(message).parts
    text = "".join(part if isinstance(part, str) else _option(part) for part in parts)
    subject, space, rest = text.partition(" ")  # A rule starts with the name of the argument that broke it.
    if any(isinstance(part, Mention) and part.argument == subject for part in parts):
        subject = _option(Mention(subject, subject))
    return subject + space + rest


def _option(mention: Mention) -> str:
    if mention.argument == "candidate":
        return f"the candidate {mention.value!r}"
    for (argument, value), wording in _WORDING.items():
        if (mention.argument, mention.value) == (argument, value):
            return wording
    if mention.argument in _SAME_NAME:
        return f"--{mention.argument.replace('_', '-')}" + ("" if mention.value is None else f" {mention.value}")
    return mention.text


def say(text: str, stream: TextIO | None = None) -> None:
    """Print text, with escapes for whatever the terminal would obey or cannot show."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    text = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


@contextmanager
def command(show_traceback: bool = False) -> Iterator[TextIO]:
    """Run a command's work and yield stdout. Anything else that is printed meanwhile goes to stderr."""
    stdout, told = sys.stdout, set()

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in told:
            told.add(str(message))
            _tell("warning", message)

    def stop(status: int, message: Any) -> NoReturn:
        if show_traceback:
            say(traceback.format_exc(), sys.stderr)
        _tell("error", message)
        sys.exit(status)

    if not show_traceback:  # Dask logs a traceback for faults that the error names in a line.
        logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(), redirect_stdout(sys.stderr):
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show_warning
            yield stdout
    except KeyboardInterrupt:
        stop(INTERRUPTED, "Interrupted.")
    except BrokenPipeError:
        raise  # The reader has seen enough, and Click leaves quietly.
    except (ValueError, TypeError) as error:
        stop(BAD_INPUT, error)
    except (DrawError, OSError) as error:
        stop(FAILED, error)
    except Exception as error:
        stop(FAILED, Message(f"{type(error).__name__}: ", error, " (--traceback shows where)"))
    finally:
        logging.disable(logging.NOTSET)


def _tell(kind: str, message: Any) -> None:
    text = " ".join(filter(None, map(str.strip, in_options(message).split("\n"))))
    say(f"{kind}: {text}" + "".join(advice for words, advice in _ADVICE.items() if words in text), sys.stderr)
