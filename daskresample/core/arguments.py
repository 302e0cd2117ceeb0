"""Checks of plain arguments. Each message gives the rule, the value and the remedy."""

from __future__ import annotations

import difflib
import inspect
import numbers
import secrets
import sys
from collections.abc import Iterable
from typing import Any

from daskresample.core.errors import Mention, Message

MAX_DRAWS = 100_000_000
_ALWAYS_FITS = 100_000_000  # Bytes.


def signature_of(function: Any) -> inspect.Signature:
    """A function's signature. Its annotations are not evaluated, since they may name what does not exist."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.STRING)
    return inspect.signature(function)


def check_count(name: str, value: Any, least: int = 1, most: int = MAX_DRAWS) -> int:
    """Return a whole number from ``least`` to ``most``."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number. Got {name}={value!r}. Pass an int.")
    if int(value) < least:
        got = Mention(f"{name}={value}", name, value)
        raise ValueError(Message(f"{name} must be at least {least}. Got ", got, ". Raise it."))
    if int(value) > most:
        got = Mention(f"{name}={int(value):,}", name, value)
        raise ValueError(Message(f"{name} can be at most {most:,}. Got ", got, ". Lower it."))
    return int(value)


def check_result_size(numbers: float, what: str, remedy: str) -> None:
    """Refuse a result that would take over half of this machine's memory, since merging it makes a copy."""
    if (size := 8 * numbers) > _ALWAYS_FITS:
        import psutil

        if size > (memory := psutil.virtual_memory().total) / 2:
            raise ValueError(
                f"{what} would take {size / 1e9:,.0f} GB. A result can take at most half of this machine's "
                f"{memory / 1e9:,.0f} GB. {remedy}."
            )


def check_share(name: str, value: Any, example: float = 0.95) -> float:
    """Return a number strictly between 0 and 1."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number. Got {name}={value!r}. Pass one such as {example}.")
    if not 0 < float(value) < 1:
        got = Mention(f"{name}={value}", name, value)
        raise ValueError(Message(f"{name} must lie between 0 and 1. Got ", got, f". Pass a share such as {example}."))
    return float(value)


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> Any:
    """Return ``value`` if it is one of ``choices``."""
    choices = list(choices)
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, choices))}. Got {name}={value!r}."
            + (did_you_mean(value, choices) or " Pick one of those.")
        )
    return value


def check_extract(extract: Any) -> None:
    """Refuse an ``extract`` that is no function."""
    if not (extract is None or callable(extract)):
        raise TypeError(f"extract must be a function of the fitted model. Got {extract!r}. Try lambda m: m.coef_.")


def did_you_mean(value: Any, names: Iterable[Any]) -> str:
    """A sentence that offers the names nearest to a mistyped one, or nothing."""
    by_spelling = {str(name).casefold(): name for name in names}
    near = difflib.get_close_matches(str(value).casefold(), by_spelling)
    return f" Did you mean {' or '.join(repr(by_spelling[name]) for name in near)}?" if near else ""


def check_seed(seed: Any) -> int:
    """Return the seed, or a fresh one for ``None``."""
    return secrets.randbits(48) if seed is None else check_count("seed", seed, 0, 2**64 - 1)
