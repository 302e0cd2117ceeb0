"""What a call's tasks are called, on a dashboard and in a lazy graph."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping
from types import FrameType
from typing import Any

from daskresample.evaluators.model_parts import final_step

_MOST_MODELS = 3


def call_name(subjects: Iterable[Any]) -> str:
    """A name such as ``loocv(Ridge)``: the outermost procedure on the stack, with these models or statistics."""
    procedure = "resample"
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if module.startswith("daskresample.procedures.") and not module.endswith(".jobs"):
            procedure = frame.f_code.co_name
        elif module == "daskresample.compat.library_call":
            procedure = getattr(frame.f_locals.get("self"), "name", procedure)
        frame = frame.f_back
    names = list(dict.fromkeys(map(_name, subjects)))
    listed = ",".join(names[:_MOST_MODELS]) + (",..." if len(names) > _MOST_MODELS else "")
    return f"{procedure}({listed})" if listed else procedure


def subjects_of(identity: Mapping[str, Any]) -> list[Any]:
    """The models or the statistic in a plan's identity."""
    entries = identity.get("candidates", [identity])
    return [entry[key] for entry in entries for key in ("model", "statistic") if key in entry]


def _name(subject: Any) -> str:
    last = final_step(subject)
    given = last if isinstance(last, str) else getattr(last, "__name__", None) or getattr(last, "name", None)
    return re.sub(r"\W", "", given if isinstance(given, str) else type(last).__name__)[:40]
