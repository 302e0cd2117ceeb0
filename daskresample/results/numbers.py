"""How tables show a number or a label."""

from __future__ import annotations


def format_number(value: float) -> str:
    """Five significant digits, and every digit of a whole part."""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"


def format_label(label: object) -> str:
    """A label as text. The parts of a tuple are listed."""
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
