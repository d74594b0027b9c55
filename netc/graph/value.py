"""Values, and the primitives that make them.

Every value is a float32 tensor, as every blob of Caffe and Darknet is. A comparison gives 0 or 1,
and an index is a whole number.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from inspect import signature
from math import prod
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netc.graph.dim import dims
from netc.graph.trace import is_traced

Array = NDArray[Any]
Shape = tuple[int, ...]
P = ParamSpec("P")
Rule = TypeVar("Rule", bound=Callable[..., Any])

_origin = ContextVar("origin", default="")


class originating:
    """Credit the values made in this block to a layer, for names in exports and profiles."""

    # Rewrites enter a block for each value, and a generator's would cost three times as much.
    def __init__(self, layer: str) -> None:
        self._layer = layer

    def __enter__(self) -> None:
        self._token = _origin.set(self._layer)

    def __exit__(self, *_: object) -> None:
        _origin.reset(self._token)


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Value:
    """One node of an immutable DAG. Values compare and hash by identity."""

    op: Primitive[...]
    inputs: tuple[Value, ...]
    attrs: Mapping[str, Any]
    shape: Shape
    origin: str = field(default_factory=_origin.get)

    __array_ufunc__ = None  # So that `array * value` reaches __rmul__.

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def array(self) -> Array:
        """The contents of a constant or a variable."""
        array: Array = self.attrs["array"]
        return array

    def with_inputs(self, *inputs: Value) -> Value:
        """The same operation on other inputs."""
        if inputs == self.inputs:
            return self
        with originating(self.origin):
            return self.op(*inputs, **self.attrs)

    def reshape(self, *shape: int) -> Value:
        """The same elements in another shape, of which one size may be -1."""
        if -1 in shape:
            rest = prod(size for size in shape if size != -1)
            shape = tuple(self.size // max(rest, 1) if size == -1 else size for size in shape)
        if self.op is ops.reshape:
            return self.inputs[0].reshape(*shape)
        return self if shape == self.shape else ops.reshape(self, shape=shape)

    def transpose(self, *order: int) -> Value:
        return self if order == tuple(range(self.rank)) else ops.transpose(self, order=order)

    def __add__(self, other: Operand) -> Value:
        return ops.add(self, other)

    def __radd__(self, other: Operand) -> Value:
        return ops.add(self, other)

    def __sub__(self, other: Operand) -> Value:
        return ops.sub(self, other)

    def __rsub__(self, other: Operand) -> Value:
        return ops.sub(other, self)

    def __mul__(self, other: Operand) -> Value:
        return ops.mul(self, other)

    def __rmul__(self, other: Operand) -> Value:
        return ops.mul(self, other)

    def __truediv__(self, other: Operand) -> Value:
        return ops.div(self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return ops.div(other, self)

    def __neg__(self) -> Value:
        return ops.mul(self, -1)

    def __lt__(self, other: Operand) -> Value:
        return ops.less(self, other)

    def __gt__(self, other: Operand) -> Value:
        return ops.less(other, self)

    def __matmul__(self, other: Value) -> Value:
        return ops.matmul(self, other)

    def __bool__(self) -> bool:
        raise TypeError("a Value has no truth until it runs: use ops.where")

    def __repr__(self) -> str:
        return f"<{self.op.name} {list(self.shape)} of {self.origin!r}>"


Operand = Value | ArrayLike


class Primitive(Generic[P]):
    """An operation, declared by decorating its shape rule.

    Inputs are positional and attributes are keywords. `meaning` is the operation in NumPy:
    it folds constants, and it is the reference for every back end. If a primitive `counts`, the data decides
    a size of its result, and its attribute `count` is the `Dim` that stands for that size.
    """

    def __init__(self, shape_rule: Callable[P, Shape]) -> None:
        self.name, self.__doc__ = shape_rule.__name__, shape_rule.__doc__
        self.shape_rule: Callable[..., Shape] = shape_rule
        self.counts = "count" in signature(shape_rule).parameters
        self.meaning: Callable[..., ArrayLike] | None = None

    def means(self, meaning: Rule) -> Rule:
        self.meaning = meaning
        return meaning

    def __call__(self, *operands: P.args, **attrs: P.kwargs) -> Value:
        inputs = tuple(map(ops.as_value, operands))  # type: ignore[arg-type]
        shape = self.shape_rule(*inputs, **attrs)
        arrays = [x.attrs["array"] for x in inputs if x.op is ops.constant]
        foldable = len(arrays) == len(inputs) and self is not ops.host
        if foldable and self.meaning and not (dims(sizes := (shape, *attrs.values())) or is_traced(sizes)):
            with np.errstate(all="ignore"):
                return ops.as_value(self.meaning(*arrays, **attrs))
        return Value(self, inputs, attrs, shape)

    def __repr__(self) -> str:
        return self.name


class Rules(dict[Primitive[...], Callable[..., Any]]):
    """A table with a rule for each primitive. `@table(ops.add, ops.sub)` adds one."""

    def __call__(self, *primitives: Primitive[...]) -> Callable[[Rule], Rule]:
        def add(rule: Rule) -> Rule:
            self.update(dict.fromkeys(primitives, rule))
            return rule

        return add


from netc.graph import ops  # noqa: E402  (the operators above are spelt with primitives)
