"""Tracing of sizes: what was worked out for one input shape, in a form that can be redone for another.

A `Size` acts as an int. Its arithmetic is recorded as formulas, and every other use as a guard: a comparison
must come out the same again, and whatever takes the bare number pins it. So whoever passes the guards at
another shape would have made all the same decisions there, and only the formulas need to be replayed.

Unlike a `Dim`, a size is no subclass of int, so not even C can read it unnoticed. To choose between ways that
are all right, as a cost model does, read its `nominal`, which leaves no guard.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Mapping
from copy import copy
from itertools import count
from numbers import Number
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from netc.graph.window import Window

if TYPE_CHECKING:
    from netc.graph.family import Family

T = TypeVar("T")
Formula = Callable[..., int]
Slot = tuple[int]  # Names a size among the operands of a formula, where an int stands for itself.
Numbers = dict[Hashable, int]

_slots = count()  # Of all traces, so that one's numbers never pass for another's.


class Trace:
    """All that has been done with the sizes of some `inputs`."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self.inputs: dict[str, tuple[int, ...]] = {}
        self.numbers: Numbers = {}
        # By a formula and its operands: the size that it gave, or a guard's outcome.
        self._steps: dict[tuple[Any, ...], Any] = {}

    def new_size(self, number: int, nominal: int) -> Any:
        size = Size(self, (next(_slots),), number, nominal)
        self.numbers[size.slot] = number
        return size

    def _operands(self, sizes: tuple[int, ...]) -> list[Any]:
        return [x.slot if type(x) is Size and x.trace is self else int(x) for x in sizes]

    def derive(self, formula: Formula, *sizes: int) -> Any:
        step = formula, *self._operands(sizes)
        if step not in self._steps:
            number = int(formula(*(self.numbers.get(x, x) for x in step[1:])))
            try:
                usual = int(formula(*(x.nominal if type(x) is Size else x for x in sizes)))
            except ZeroDivisionError:  # The nominal sizes need not pass the guards.
                usual = number
            self._steps[step] = self.new_size(number, usual)
        return self._steps[step]

    def guard(self, comparison: Formula, *sizes: int) -> bool:
        step = comparison, *self._operands(sizes)
        if step not in self._steps:
            self._steps[step] = comparison(*(self.numbers.get(x, x) for x in step[1:]))
        return bool(self._steps[step])

    def so_far(self) -> Trace:
        """A copy that later uses of the sizes leave alone."""
        copied = copy(self)
        copied._steps = dict(self._steps)
        return copied

    def replay(self, shapes: Mapping[str, tuple[int, ...]]) -> Numbers | None:
        """The number of every size if the inputs have these shapes, or None if a guard fails there."""
        numbers: Numbers = {}
        for name, traced in self.inputs.items():
            if len(traced) != len(shapes[name]):
                return None
            for size, number in zip(traced, shapes[name], strict=True):
                if type(size) is Size:
                    numbers[size.slot] = number
                elif size != number:
                    return None
        for (formula, *operands), outcome in self._steps.items():
            result = formula(*map(numbers.get, operands, operands))
            if type(outcome) is Size:
                numbers[outcome.slot] = int(result)
            elif result != outcome:
                return None
        return numbers


def _pinning(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(size: Size, other: Any) -> Any:
        if not isinstance(other, Number):
            return NotImplemented
        return function(other, int(size)) if reflected else function(int(size), other)

    return method


def _arithmetic(function: Formula, neutral: int | None, reflected: bool = False) -> Callable[..., Any]:
    otherwise = _pinning(function, reflected)

    def method(size: Size, other: Any) -> Any:
        if type(other) in (int, bool):
            if other == neutral:
                return size
            if other == 0 and function is operator.mul:
                return 0
        elif type(other) is not Size:
            return otherwise(size, other)
        return derived(function, other, size) if reflected else derived(function, size, other)

    return method


def _comparison(function: Formula) -> Callable[..., Any]:
    otherwise = _pinning(function)

    def method(size: Size, other: Any) -> Any:
        if type(other) in (int, Size):
            return size.trace.guard(function, size, other)
        return otherwise(size, other)

    return method


class Size(int if TYPE_CHECKING else object):  # type: ignore[misc]
    """A traced `number`. Its `nominal` is what the same formula gives at the family's nominal shapes."""

    __slots__ = "nominal", "number", "slot", "trace"

    def __init__(self, trace: Trace, slot: Slot, number: int, nominal: int) -> None:
        self.trace, self.slot, self.number, self.nominal = trace, slot, number, nominal

    def __index__(self) -> int:
        self.trace.guard(operator.eq, self, self.number)
        return self.number

    __add__ = __radd__ = _arithmetic(operator.add, 0)
    __mul__ = __rmul__ = _arithmetic(operator.mul, 1)
    __sub__, __rsub__ = _arithmetic(operator.sub, 0), _arithmetic(operator.sub, None, True)
    __floordiv__ = _arithmetic(operator.floordiv, 1)
    __rfloordiv__ = _arithmetic(operator.floordiv, None, True)
    __mod__, __rmod__ = _arithmetic(operator.mod, None), _arithmetic(operator.mod, None, True)
    __truediv__, __rtruediv__ = _pinning(operator.truediv), _pinning(operator.truediv, True)
    __pow__, __rpow__ = _pinning(operator.pow), _pinning(operator.pow, True)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __divmod__(self, other: int) -> tuple[int, int]:
        return self // other, self % other

    def __neg__(self) -> int:
        return derived(operator.neg, self)

    def __abs__(self) -> int:
        return derived(abs, self)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return repr(int(self))

    def __format__(self, spec: str) -> str:
        return format(int(self), spec)

    def __array__(self, dtype: Any = None, **_: Any) -> Any:
        return np.array(int(self), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        """As an int, and not as an array, it leaves float32 arithmetic in float32."""
        return getattr(ufunc, method)(*(int(x) if type(x) is Size else x for x in operands), **options)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """It passes for an int in `isinstance`."""
        return int


def is_traced(item: object) -> bool:
    """Whether this is a `Size`, or a tuple or a window that has one."""
    if type(item) is Window:
        item = tuple(vars(item).values())
    return type(item) is Size or (type(item) is tuple and any(map(is_traced, item)))


def derived(formula: Formula, *sizes: int) -> int:
    """`formula(*sizes)` with no guard, whatever it does: derived(max, a, b) is right whichever is larger."""
    for size in sizes:
        if type(size) is Size:
            result: int = size.trace.derive(formula, *sizes)
            return result
    return formula(*map(int, sizes))


def map_sizes(item: Any, change: Callable[[Size], Any]) -> Any:
    """A size, a shape or an attribute, with each `Size` changed."""
    if type(item) is tuple:
        return tuple([map_sizes(part, change) for part in item])
    if type(item) is Window:
        return Window(*map_sizes(tuple(vars(item).values()), change))
    return change(item) if type(item) is Size else item


def nominal(item: T) -> T:
    """As it is at the nominal input. That may guide only choices that are all right."""
    return cast(T, map_sizes(item, lambda size: max(size.nominal, 1)))


def pinned(item: T) -> T:
    """In plain ints, which every replay must then have too."""
    return cast(T, map_sizes(item, int))


def resolved(item: T, numbers: Numbers) -> T:
    """In plain ints, as it is in a replay."""
    return cast(T, map_sizes(item, lambda size: numbers[size.slot]))
