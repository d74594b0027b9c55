"""Operations in terms of simpler primitives, for the layers, gradients and back ends that share them."""

from typing import Any

from netc.graph import ops
from netc.graph.value import Primitive, Value
from netc.graph.window import Window


def conv_of_vectors(primitive: Primitive[...], x: Value, w: Value, **attrs: Any) -> Value:
    """A convolution, or its transpose, of [batch, channels]: it is given one spatial axis of one cell."""
    y = primitive(x.reshape(*x.shape, 1), w.reshape(*w.shape, 1), **{**attrs, "window": Window.of([1])})
    return y.reshape(*y.shape[:2])


def channel_window_sum(x: Value, size: int) -> Value:
    """The sum over the `size` channels around each, as in local response normalization (LRN)."""
    padded = ops.extended(x, 1, size // 2, size // 2)
    first, *rest = (ops.slice(padded, axis=1, start=i, length=x.shape[1]) for i in range(size))
    return sum(rest, first)
