"""What a function reads: the names in its bytecode and in its strings, and the values that it holds."""

from __future__ import annotations

import dis
import re
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

_LONGEST_EXPRESSION = 10_000


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and classes which it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


@lru_cache(maxsize=4096)
def operands(code: CodeType, *operations: str) -> tuple[str, ...]:
    """The names or strings that these bytecode operations take."""
    steps = (step for inner in nested(code) for step in dis.get_instructions(inner))
    return tuple(step.argval for step in steps if step.opname in operations and isinstance(step.argval, str))


def closure(function: FunctionType) -> list[Any]:
    """The values that a function closes over."""
    contents = []
    for cell in function.__closure__ or ():
        try:
            contents.append(cell.cell_contents)
        except ValueError:  # The variable is not yet assigned.
            contents.append(None)
    return contents


def held_by(function: FunctionType) -> list[Any]:
    """A function's defaults and closure."""
    return [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values(), *closure(function)]


def globals_in_text(function: FunctionType) -> dict[str, bool]:
    """The globals that a function's strings can read, each with whether only a formula names it.

    They are ``@name`` in a pandas query, any word given to ``eval``, and the words of a call in a model's formula.
    """
    code, scope = function.__code__, function.__globals__
    own = operands(code, "LOAD_CONST")
    given = [*held_by(function), *map(scope.get, operands(code, "LOAD_GLOBAL", "LOAD_NAME"))]
    texts = [*own, *(text for text in given if type(text) is str and len(text) < _LONGEST_EXPRESSION)]
    formulas = texts if {"dmatrix", "model_matrix"} & set(code.co_names) else [text for text in texts if "~" in text]
    found = {name: True for formula in formulas for name in _words_in_calls(formula)}
    word = r"\w+" if {"eval", "exec", "globals"} & set(code.co_names) else r"(?<=@)\w+"
    found |= {name: False for text in texts for name in re.findall(word, text)}
    return {name: in_formula for name, in_formula in found.items() if name in scope}


def _words_in_calls(formula: str) -> Iterator[str]:
    """A word outside any call is a column."""
    depth = 0
    for token, opens in re.findall(r"([\w.]+|[()])(?=\s*(\(?))", formula):
        depth += (token == "(") - (token == ")")
        if depth > 0 or opens:
            yield token.partition(".")[0]
