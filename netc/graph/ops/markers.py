"""Primitives that only steer autodiff or quantization. Simplifying a graph removes them."""

from netc.graph.value import Primitive, Shape, Value


@Primitive
def stop_gradient(x: Value) -> Shape:
    return x.shape


@Primitive
def with_gradient(x: Value, surrogate: Value) -> Shape:
    """The contents of `x`, whose gradient goes to `surrogate` instead.

    This is how a layer passes back something other than its derivative, as YOLO's heads do.
    """
    assert x.shape == surrogate.shape
    return x.shape


@Primitive
def within(x: Value, *, low: float, high: float) -> Shape:
    """`x`, which calibration has found in this range. An infinite one keeps its reader out of 8 bits."""
    return x.shape


MARKERS = stop_gradient, with_gradient, within

within.means(lambda x, low, high: x)
stop_gradient.means(lambda x: x)
with_gradient.means(lambda x, surrogate: x)
