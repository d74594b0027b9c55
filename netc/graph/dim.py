"""Sizes that are known only at run time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

Arithmetic = Callable[[int, int], int]


class Dim(int):
    """A run-time size: a named symbol, or arithmetic on other sizes.

    As an int it is an example of that size, so that shape rules and messages work on real
    numbers and need not know about it. Only + - * // and % carry the formula along.
    """

    name: str
    formula: tuple[Arithmetic, int, int] | None

    def __new__(cls, example: int, name: str = "", formula: tuple[Arithmetic, int, int] | None = None) -> Dim:
        dim = super().__new__(cls, example)
        dim.name, dim.formula = name, formula
        return dim

    def __add__(self, other: int) -> int:
        return self if _is(other, 0) else _derive(operator.add, self, other)

    def __sub__(self, other: int) -> int:
        return self if _is(other, 0) else _derive(operator.sub, self, other)

    def __mul__(self, other: int) -> int:
        return self if _is(other, 1) else _derive(operator.mul, self, other)

    def __floordiv__(self, other: int) -> int:
        return self if _is(other, 1) else _derive(operator.floordiv, self, other)

    def __mod__(self, other: int) -> int:
        return self - self // other * other

    def __neg__(self) -> int:
        return self * -1

    def __rsub__(self, other: int) -> int:
        return _derive(operator.sub, other, self)

    def __rfloordiv__(self, other: int) -> int:
        return _derive(operator.floordiv, other, self)

    def __rmod__(self, other: int) -> int:
        return other - other // self * self

    __radd__, __rmul__ = __add__, __mul__


def _is(size: int, number: int) -> bool:
    return not isinstance(size, Dim) and size == number


def _derive(arithmetic: Arithmetic, a: object, b: object) -> int:
    if not (isinstance(a, int) and isinstance(b, int)):
        return cast(int, NotImplemented)
    return Dim(arithmetic(int(a), int(b)), formula=(arithmetic, a, b))


def dims(item: object) -> Iterator[Dim]:
    """The Dims in a size, a shape or an attribute."""
    if isinstance(item, Dim):
        yield item
    elif isinstance(item, tuple):
        for part in item:
            yield from dims(part)


def symbols(item: object) -> set[str]:
    """The names of the symbols that a size, a shape or an attribute depends on."""
    names, seen, pending = set(), set(), list(dims(item))
    while pending:
        dim = pending.pop()
        if dim.formula is None:
            names.add(dim.name)
        elif id(dim) not in seen:
            seen.add(id(dim))
            pending.extend(dims(dim.formula))
    return names


def resolve(item: Any, sizes: Mapping[str, int]) -> Any:
    """A size, a shape or an attribute, with each Dim worked out from the `sizes` of the symbols."""
    match item:
        case Dim(formula=(arithmetic, a, b)):
            return arithmetic(resolve(a, sizes), resolve(b, sizes))
        case Dim():
            return sizes.get(item.name, int(item))
        case tuple():
            return tuple(resolve(part, sizes) for part in item)
    return item
