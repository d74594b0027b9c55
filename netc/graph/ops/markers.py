"""Primitives that only steer autodiff. Simplifying a graph removes them."""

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


stop_gradient.means(lambda x: x)
with_gradient.means(lambda x, surrogate: x)
