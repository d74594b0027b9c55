"""Sizes that are known only at run time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, cast

Arithmetic = Callable[[int, int], int]

# Shapes as users give them, by blob: a string names a dynamic size.
NamedShapes = Mapping[str, Sequence[int | str]]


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


def dims(item: object) -> list[Dim]:
    """The Dims in a size, a shape or an attribute."""
    found, parts = list[Dim](), list[Any]([item])
    for part in parts:
        if (kind := type(part)) is tuple:
            parts += part
        elif kind is Dim:
            found.append(part)
    return found


def formulas(item: object, known: Container[int] = ()) -> list[Dim]:
    """The Dims that `item` depends on, each after its operands, but for those whose id is `known`.

    Dims go by identity, since they hash as their examples, and on a stack, since formulas get deep.
    """
    order: dict[int, Dim] = {}
    pending = dims(item)
    while pending:
        if id(dim := pending[-1]) in known:
            pending.pop()
        elif operands := [x for x in dims(dim.formula) if id(x) not in order and id(x) not in known]:
            pending += operands
        else:
            order[id(dim)] = pending.pop()
    return list(order.values())


def symbols(item: object) -> set[str]:
    """The names of the symbols that a size, a shape or an attribute depends on."""
    return {dim.name for dim in formulas(item) if dim.formula is None}


def resolve(item: Any, sizes: Mapping[str, int]) -> Any:
    """A size, a shape or an attribute, with each Dim worked out from the `sizes` of the symbols."""
    numbers: dict[int, int] = {}

    def plain(item: Any) -> Any:
        return tuple(map(plain, item)) if isinstance(item, tuple) else numbers.get(id(item), item)

    for dim in formulas(item):
        if dim.formula:
            arithmetic, a, b = dim.formula
            numbers[id(dim)] = arithmetic(plain(a), plain(b))
        else:
            numbers[id(dim)] = sizes.get(dim.name, int(dim))
    return plain(item)
