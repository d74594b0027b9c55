"""Primitives that work on each element alone. Their operands broadcast as NumPy's do."""

from collections.abc import Callable
from typing import Any

import numpy as np

from netc.errors import Error
from netc.graph.dim import Dim
from netc.graph.value import Array, Primitive, Shape, Value

ELEMENTWISE: set[Primitive[...]] = set()


def broadcast_shape(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    columns = list(zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True))
    if any(len(set(column) - {1}) > 1 for column in columns):
        raise Error(f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not match")
    return tuple(max(column, key=lambda size: (size != 1, isinstance(size, Dim))) for column in columns)


def _elementwise(name: str, meaning: Callable[..., Any]) -> Primitive[...]:
    def shape_rule(*inputs: Value, **_: float) -> Shape:
        return broadcast_shape(*(x.shape for x in inputs))

    shape_rule.__name__ = name
    primitive = Primitive(shape_rule)
    primitive.means(meaning)
    ELEMENTWISE.add(primitive)
    return primitive


def _softplus(x: Array) -> Array:
    return np.asarray(np.logaddexp(x, 0))


add = _elementwise("add", np.add)
sub = _elementwise("sub", np.subtract)
mul = _elementwise("mul", np.multiply)
div = _elementwise("div", np.divide)
maximum = _elementwise("maximum", np.maximum)
minimum = _elementwise("minimum", np.minimum)
less = _elementwise("less", np.less)
equal = _elementwise("equal", np.equal)
where = _elementwise("where", lambda condition, a, b: np.where(condition != 0, a, b))

abs = _elementwise("abs", np.abs)
floor = _elementwise("floor", np.floor)
sqrt = _elementwise("sqrt", np.sqrt)
exp = _elementwise("exp", np.exp)
log = _elementwise("log", np.log)
power = _elementwise("power", lambda x, *, exponent: x**exponent)

relu = _elementwise("relu", lambda x, *, slope=0.0: np.where(x > 0, x, x * slope if slope else 0))
clip = _elementwise("clip", lambda x, *, low, high: np.clip(x, low, high))
sigmoid = _elementwise("sigmoid", lambda x: np.exp(-_softplus(-x)))
tanh = _elementwise("tanh", np.tanh)
softplus = _elementwise("softplus", _softplus)
mish = _elementwise("mish", lambda x: x * np.tanh(_softplus(x)))
