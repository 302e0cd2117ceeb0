"""Finds the shortcut for a bootstrap or jackknife plan."""

from __future__ import annotations

from daskresample.core.errors import Decline
from daskresample.core.plan import Plan


def accelerate(plan: Plan) -> Plan:
    """Return the plan with a faster evaluator, or raise ``Decline``."""
    raise Decline("no kernel is known for this statistic")
