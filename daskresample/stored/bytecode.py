"""Users' functions that cloudpickle stores as bytecode, which can crash any Python but the one that compiled it.

Their source is stored too, where it can be found, and another Python compiles that.
"""

from __future__ import annotations

import ast
import linecache
import opcode
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

# Positions among the arguments of CodeType, from Python 3.11 on.
_BYTECODE, _NAME, _QUALIFIED_NAME, _FREE_VARIABLES = 6, 11, 12, 16


def read_code(source: str | None, *arguments: Any, python: str | None = None) -> CodeType:
    """``CodeType(*arguments)``, if this Python wrote them. ``python`` is the version that did, if that is known."""
    if _decodes(arguments[_BYTECODE]) if python is None else python == sys.implementation.cache_tag:
        return CodeType(*arguments)
    free = arguments[_FREE_VARIABLES]
    with suppress(SyntaxError):
        if source and (code := _compile(ast.parse(source).body[0], free)).co_freevars == free:
            return code
    return _stand_in(arguments[_NAME], free).replace(co_qualname=arguments[_QUALIFIED_NAME])


def source_of(code: CodeType) -> str | None:
    """A function's source, if its file or notebook cell still holds text that compiles to this very code."""
    imports, functions = _parse("".join(linecache.getlines(code.co_filename)))
    for function in functions.get(code.co_firstlineno, ()):
        for header in (imports, ""):  # A call compiles differently where its module is imported in the same text.
            with suppress(SyntaxError):
                if _essence(_compile(function, code.co_freevars, header)) == _essence(code):
                    return ast.unparse(function)
    return None


@lru_cache(4)
def _parse(text: str) -> tuple[str, dict[int, list[ast.AST]]]:
    """A text's own imports, and its functions by first line."""
    try:
        tree = ast.parse(text)
    except SyntaxError:
        return "", {}
    functions: dict[int, list[ast.AST]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda | ast.FunctionDef):
            first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
            functions.setdefault(first, []).append(node)
    return "\n".join(ast.unparse(n) for n in tree.body if isinstance(n, ast.Import | ast.ImportFrom)), functions


def _compile(function: ast.AST, free: tuple[str, ...], header: str = "") -> CodeType:
    """The code of a function that closes over these variables. Nothing is run."""
    tree: Any = ast.parse(f"{header}\ndef enclosing({', '.join(free)}): pass")
    tree.body[-1].body = [
        ast.copy_location(ast.Expr(function), function) if isinstance(function, ast.expr) else function
    ]
    if isinstance(function, ast.FunctionDef) and function.name not in free:  # As at the top of a script.
        tree.body[-1].body[:0] = ast.parse(f"global {function.name}").body
    code = compile(tree, "<stored function>", "exec", dont_inherit=True)
    for _ in range(3 if getattr(function, "type_params", None) else 2):
        code = [constant for constant in code.co_consts if isinstance(constant, CodeType)][-1]
    return code


def _essence(code: CodeType) -> tuple[Any, ...]:
    constants = [_essence(each) if isinstance(each, CodeType) else (type(each), each) for each in code.co_consts]
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, constants


def _decodes(code: bytes) -> bool:
    """Whether bytecode starts as this Python's does, and pads each instruction with this Python's cache entries."""
    caches = opcode._inline_cache_entries  # type: ignore[attr-defined]
    caches = caches if isinstance(caches, Mapping) else dict(zip(opcode.opname, caches, strict=False))
    operations, laid_out = code[::2], bytearray()
    for operation in operations.replace(b"\0", b""):
        laid_out += bytes([operation]) + bytes(caches.get(opcode.opname[operation], 0))
    names = [opcode.opname[operation] for operation in operations]
    return laid_out == operations and "RESUME" in names and not any(name.startswith("<") for name in names)


def _stand_in(name: str, free: tuple[str, ...]) -> CodeType:
    """Code that closes over the same variables, and raises when it is called."""
    message = (
        f"This needs your function {name}, which another version of Python stored without its source. Open the "
        "result with that version. A function that is imported from a module is stored by name, and works in any."
    )
    source = f"def stored(*_all, **_named):\n [{', '.join(free)}]\n raise RuntimeError({message!r})"
    return _compile(ast.parse(source).body[0], free)
