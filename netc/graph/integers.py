"""Arithmetic on sizes."""

from typing import Any, TypeVar

Integers = TypeVar("Integers", bound=Any)


def ceil_div(a: Integers, b: int) -> Integers:
    """a / b rounded up, exactly, for an int, a `Dim` or an array of them: ceil_div(7, 2) == 4."""
    quotient: Integers = -(-a // b)
    return quotient


def round_up(a: int, multiple: int) -> int:
    """round_up(33, 16) == 48."""
    return ceil_div(a, multiple) * multiple
