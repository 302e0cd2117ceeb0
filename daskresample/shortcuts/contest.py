"""Finds the shortcuts for a contest of many candidates."""

from __future__ import annotations

from daskresample.core.errors import Decline
from daskresample.core.plan import Plan


def accelerate(plan: Plan) -> Plan:
    """Return the plan with faster teams, or raise ``Decline``."""
    raise Decline("no shortcut is known for these candidates")
