"""Functions that cloudpickle stored as bytecode, which can crash any Python but the one that compiled it."""

from __future__ import annotations

import opcode
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

# Positions among the arguments of CodeType, from Python 3.11 on.
_BYTECODE, _NAME, _FREE_VARIABLES = 6, 11, 16

_STAND_IN = """
def enclosing({free}):
    def stored(*_arguments, **_keywords):
        [{free}]
        raise RuntimeError({message!r})
"""


def code_reader(python: str | None) -> Callable[..., CodeType]:
    """What takes the place of ``CodeType`` in a pickle from this version of Python, or from an unknown one."""

    def read(*arguments: Any) -> CodeType:
        runs = _decodes(arguments[_BYTECODE]) if python is None else python == sys.implementation.cache_tag
        return CodeType(*arguments) if runs else _stand_in(arguments[_NAME], arguments[_FREE_VARIABLES])

    return read


def _decodes(code: bytes) -> bool:
    """Whether bytecode starts as this Python's does, and pads each instruction with this Python's cache entries."""
    caches = opcode._inline_cache_entries  # type: ignore[attr-defined]
    caches = caches if isinstance(caches, dict) else dict(zip(opcode.opname, caches, strict=False))
    operations, laid_out = code[::2], bytearray()
    for operation in operations.replace(b"\0", b""):
        laid_out += bytes([operation]) + bytes(caches.get(opcode.opname[operation], 0))
    names = [opcode.opname[operation] for operation in operations]
    return laid_out == operations and "RESUME" in names and not any(name.startswith("<") for name in names)


def _stand_in(name: str, free: tuple[str, ...]) -> CodeType:
    """Code that closes over the same variables, and raises when it is called."""
    message = (
        f"This needs your function {name}, which was stored as bytecode by another version of Python. Open the result "
        "with that version. A function that is imported from a module is stored by name, and works in any."
    )
    code = compile(_STAND_IN.format(free=", ".join(free), message=message), "<stored function>", "exec")
    for _ in range(2):
        code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code
