"""Layers whose data decides which values go on."""

from netc.graph import Value, ops
from netc.layers.caffe.arithmetic import aligned
from netc.layers.caffe.linear import rows
from netc.layers.caffe.rearranging import flipped
from netc.layers.layer import Layer
from netc.layers.registry import at_least, lowers


def positions(x: Value, axis: int) -> Value:
    """0, 1, 2, ... along an axis, shaped to broadcast against `x`."""
    return aligned(ops.iota(length=x.shape[axis]), x, axis)


def first_largest(x: Value, axis: int) -> Value:
    """The index of the first maximum along an axis, which stays, with size 1."""
    length = ops.as_value(x.shape[axis])
    is_best = ops.equal(x, ops.reduce_max(x, axes=(axis,)))
    return length - ops.reduce_max(is_best * (length - positions(x, axis)), axes=(axis,))


def _largest(x: Value, axis: int, count: int) -> tuple[Value, Value]:
    """The indices and values of the `count` largest, best first. In Caffe, ties go to the higher index."""
    if count == 1:
        best = ops.reduce_max(x, axes=(axis,))
        return ops.reduce_max(ops.equal(x, best) * positions(x, axis), axes=(axis,)), best
    indices = ops.as_value(x.shape[axis] - 1) - ops.top_k(flipped(x, axis), axis=axis, k=count)
    return indices, ops.take_along(x, indices, axis=axis)


@lowers("ArgMax")
def argmax(layer: Layer, x: Value) -> Value:
    """The indices or values of the `top_k` largest, along an axis or in each item."""
    param, count = layer.proto.argmax_param, layer.positive("argmax_param.top_k")
    x = ops.stop_gradient(x)
    if param.HasField("axis"):
        return _largest(x, layer.axis("argmax_param.axis", x), count)[param.out_max_val]
    layer.check_rank(x, 1)
    results = _largest(rows(x, 1), 1, count)[: 1 + param.out_max_val]
    return ops.concat(*results, axis=1).reshape(x.shape[0], len(results), count, *(1,) * (x.rank - 3))


@lowers("BatchReindex")
def batch_reindex(layer: Layer, x: Value, indices: Value) -> Value:
    """The items of the first bottom that the second lists."""
    layer.check_rank(x, 1)
    layer.check_rank(indices, 1, 1)
    return ops.take(x, indices, axis=0)


@lowers("Filter", bottoms=at_least(2))
def filter_items(layer: Layer, *bottoms: Value) -> list[Value]:
    """The items of each bottom for which the last bottom is not 0."""
    *blobs, selector = bottoms
    if any(x.shape[:1] != (selector.size,) for x in bottoms):
        raise layer.error("needs a last bottom with one value for each item of the others", "bottom")
    chosen = ops.nonzero(selector.reshape(selector.size), count=layer.count("items", selector.size))
    return [ops.take(x, chosen, axis=0) for x in blobs]
