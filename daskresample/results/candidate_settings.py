"""The parameters in which candidates differ."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

_NAMED = re.compile(r"(?:^|, )([A-Za-z_]\w*)=")
_ABSENT = object()


def settings_of(names: Sequence[Any], models: Sequence[Any]) -> list[dict[str, Any]]:
    """Each candidate's value of the parameters in its name, as a grid writes them.

    Where the names are not a grid's, the parameters are those that differ among models of one class.
    """
    found = [_from_name(name, model) for name, model in zip(names, models, strict=True)]
    if all(found) or len(set(map(type, models))) > 1 or not hasattr(models[0], "get_params"):
        return found
    every = [{key: value for key, value in model.get_params().items() if _is_plain(value)} for model in models]
    keys = [key for key in every[0] if all(key in own for own in every) and len({repr(own[key]) for own in every}) > 1]
    return [{key: own[key] for key in keys} for own in every]


def _from_name(name: Any, model: Any) -> dict[str, Any]:
    """Brackets are skipped, as they hold the arguments of a value."""
    text, count = name if isinstance(name, str) else "", 1
    while count:
        text, count = re.subn(r"\([^()]*\)", "", text)
    values = {key: _value_of(model, key) for key in _NAMED.findall(text)}
    return {} if any(value is _ABSENT for value in values.values()) else values


def _value_of(model: Any, key: str) -> Any:
    if key in getattr(model, "__dict__", ()):
        return vars(model)[key]
    step, _, rest = key.partition("__")
    if rest and isinstance(steps := getattr(model, "steps", None), list) and step in dict(steps):
        return _value_of(dict(steps)[step], rest)
    return model.get_params().get(key, _ABSENT) if hasattr(model, "get_params") else _ABSENT


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return not hasattr(value, "get_params") and " at 0x" not in repr(value)
