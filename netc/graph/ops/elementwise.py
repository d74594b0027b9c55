"""Primitives that work on each element alone. Their operands broadcast as NumPy's do."""

from collections.abc import Callable
from typing import Any

import numpy as np

from netc.errors import Error
from netc.graph.dim import Dim
from netc.graph.trace import Size
from netc.graph.value import Array, Primitive, Shape, Value

ELEMENTWISE: set[Primitive[...]] = set()


def broadcast_shape(*shapes: Shape) -> Shape:
    """Of equal sizes, a dynamic or a traced one is kept."""
    sizes = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(sizes) - len(shape)):
            known = sizes[axis]
            # The first two cases do not look at a traced size, and so hold whatever it is.
            if size is known or (type(size) is int and size == 1):
                continue
            if type(known) is int and known == 1 and type(size) is Size:
                sizes[axis] = size
            elif size == known:
                sizes[axis] = max(known, size, key=lambda n: isinstance(n, Dim | Size))
            elif known == 1:
                sizes[axis] = size
            elif size != 1:
                raise Error(f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not match")
    return tuple(sizes)


def _elementwise(name: str, meaning: Callable[..., Any]) -> Primitive[...]:
    def shape_rule(*inputs: Value, **_: float) -> Shape:
        return broadcast_shape(*[x.shape for x in inputs])

    shape_rule.__name__ = name
    primitive = Primitive(shape_rule)
    primitive.means(meaning)
    ELEMENTWISE.add(primitive)
    return primitive


def _softplus(x: Array) -> Array:
    return np.asarray(np.logaddexp(x, 0))


def _nearest_byte(x: Array, *, scale: float, zero_point: int) -> Array:
    """The nearest of the numbers (byte - zero_point) * scale: ONNX's QuantizeLinear and DequantizeLinear."""
    return np.asarray(np.clip(np.rint(x / scale), -zero_point, 255 - zero_point) * scale)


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
fake_quantize = _elementwise("fake_quantize", _nearest_byte)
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
