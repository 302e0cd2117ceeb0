"""Puts quick methods in place of a model's own, for as long as a block of code runs.

They are set on the instance, so the library's pipelines, scorers and wrappers call them with no change, and clones get
them too. One that declines falls to the class's own method. When the block ends, the models are plain again.
Their copies and pickles are plain from the start.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from inspect import signature
from typing import Any
from weakref import WeakValueDictionary

from daskresample.core.errors import Decline
from daskresample.core.rows import library_of
from daskresample.core.sklearn_adapter import validate_values
from daskresample.shortcuts.fits.guard import is_trusted
from daskresample.shortcuts.fits.shared import Shared
from daskresample.shortcuts.registry import QUICK, Known, recognise

_WRAPPING = ("sklearn", "imblearn", "daskresample")  # Libraries whose estimators may hold ones with quick fits.


class _Method:
    """One quick method of one model. A copy or a pickle of it is the class's own method."""

    def __init__(self, quick: Callable[..., Any], model: Any, name: str, shared: Shared) -> None:
        self._quick, self._model, self.__name__, self._shared = quick, model, name, shared

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        model, name = self._model, self.__name__
        with suppress(Decline):
            if not _takes(self._quick, len(arguments), tuple(keywords)):
                raise Decline("the quick method does not take these arguments")
            recognise(model, QUICK)
            if name != "fit":
                return self._quick(model, self._shared, *arguments, **keywords)
            validate_values(
                model, {name: vars(model)[name] for name in _parameters(model.__class__) if name in vars(model)}
            )
            self._quick(model, self._shared, *arguments, **keywords)
            return model
        if not only_reads(model):
            arguments = tuple(copy.deepcopy(each) if self._shared.holds(each) else each for each in arguments)
        return self.__wrapped__(*arguments, **keywords)

    @property
    def __wrapped__(self) -> Any:
        """The class's own method, whose signature this one shows."""
        return _own_method(self._model, self.__name__)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._model, self.__name__)


def _plain_state(model: Any) -> dict[str, Any]:
    state = model.__class__.__getstate__(model)
    return {name: value for name, value in state.items() if type(value) is not _Method and name != "__getstate__"}


def _own_method(model: Any, name: str) -> Any:
    return next(vars(kind)[name] for kind in type(model).__mro__ if name in vars(kind)).__get__(model, type(model))


@cache
def _parameters(kind: type) -> tuple[str, ...]:
    return tuple(signature(kind).parameters)


@cache
def _takes(quick: Callable[..., Any], positional: int, keywords: tuple[str, ...]) -> bool:
    try:
        signature(quick).bind(*range(2 + positional), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def quick_parts(value: Any) -> Iterator[tuple[Any, Known]]:
    """The estimators in a model, fitted or not, that have quick fits. Those inside the user's own classes do not."""
    if type(value) in (list, tuple, dict):
        for item in value.values() if type(value) is dict else value:
            yield from quick_parts(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        try:
            yield value, recognise(value, QUICK)
            if not hasattr(value, "steps"):
                return
        except Decline:
            pass
        if library_of(value) in _WRAPPING:
            yield from quick_parts(list(vars(value).values()))


def only_reads(model: Any) -> bool:
    """Whether a model is known to leave the rows that it is given as they are."""
    return library_of(model) in ("sklearn", "xgboost", "lightgbm") and type(model).__name__ in QUICK.keys() - {
        "Pipeline"
    }


def takes_shared_rows(model: Any) -> bool:
    """Whether a model with quick methods may be given the very rows that other candidates get."""
    return any(part is model for part, _ in quick_parts(model))


def plain(model: Any) -> Any:
    """The model, or if it has quick methods now, a copy without them."""
    served = any(isinstance(vars(part).get("__sklearn_clone__"), _Method) for part, _ in quick_parts(model))
    return copy.deepcopy(model) if served else model


@contextmanager
def quick_methods(model: Any, shared: Shared, guarded: bool = True) -> Iterator[None]:
    """Within the block, the parts of this model and of its clones use their quick methods."""
    served: WeakValueDictionary[int, Any] = WeakValueDictionary()
    entries: dict[type, Known] = {}

    # These two form a reference cycle, which must not hold on to the fold's work.
    def clone(model: Any, work: Shared) -> Any:
        return serve(type(model).__sklearn_clone__(model), entries[type(model)], work)

    def serve(part: Any, known: Known, work: Shared) -> Any:
        methods = {"__sklearn_clone__": clone, **known.load()}
        if not vars(part).keys() & methods.keys():
            served[id(part)], entries[type(part)] = part, known
            names = [name for name in methods if hasattr(part, name)]
            vars(part).update({name: _Method(methods[name], part, name, work) for name in names})
            vars(part)["__getstate__"] = partial(_plain_state, part)
        return part

    for part, known in list(quick_parts(model)):
        if not guarded or is_trusted(part, known, quick_methods):
            serve(part, known, shared)
    try:
        yield
    finally:
        for part in list(served.values()):
            for name in ("__sklearn_clone__", "__getstate__", *entries[type(part)].load()):
                vars(part).pop(name, None)
