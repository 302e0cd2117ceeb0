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

from daskresample.core.errors import DrawError

BAD_INPUT, FAILED, INTERRUPTED = 2, 1, 130

# Control characters but the line feed, and the marks that reorder text or break lines.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

# The library's messages name its arguments. These are the options that stand for them.
_OPTIONS = {
    r'Engine\(on_error="skip"\)': "--skip-failures",
    r"Engine\(checkpoint=\.\.\.\)": "--checkpoint",
    r"engine=Engine\(workers=1\)": "--workers 1",
    r"; see run\.failures": "",
    r"(cv=)?LeavePairOut\(\)": "--cv pairs",
    r"\baggregate='(\w+)'": r"--aggregate \1",
    r"\btest=\(X, y\), or outer=": "--outer",
    r"\b(cv|resamples|seed|workers|outer)=(?=-?\d)": r"--\1 ",
    r"\bstrata=\w*": "--strata",
    r"(?<=Got a model that is not one\. )Use": "If the target's numbers are classes, pass it to --categorical. Or use",
    r", or define it in the script or notebook.*": ".",
    r"Pass extract=.*": "Use a linear model, a tree or a forest.",
    r"resort to lbfgs instead\.": r"\g<0> If the features separate the classes, add a penalty: --param C=1.",
}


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
        stop(FAILED, f"{type(error).__name__}: {error} (--traceback shows where)")
    finally:
        logging.disable(logging.NOTSET)


def _tell(kind: str, message: Any) -> None:
    text = re.sub(r"\s*\n\s*", " ", str(message).strip())
    for argument, option in _OPTIONS.items():
        text = re.sub(argument, option, text)
    say(f"{kind}: {text}", sys.stderr)
