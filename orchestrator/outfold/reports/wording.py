"""Numbers and tables as people read them."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class TextTable:
    header: list[str]
    rows: list[list[str]]


def amount(value: float, digits: int = 6) -> str:
    """So many significant digits, and never fewer than the whole part has."""
    if not 1e-9 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def signed(value: float, digits: int = 3) -> str:
    return f"+{amount(value, digits)}" if value > 0 else amount(value, digits)


def signed_percent(share: float) -> str:
    """With enough decimals that a small share does not read as 0."""
    return f"{share:+,.{2 if abs(share) < 0.01 else 1}%}"


def span(ends: tuple[float, float] | None, digits: int = 3) -> str:
    return " to ".join(amount(end, digits) for end in ends or ())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
