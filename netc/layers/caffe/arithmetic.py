"""Layers that add, multiply and sum up blobs."""

from functools import reduce

from netc.graph import Shape, Value, ops
from netc.layers.fillers import Filler
from netc.layers.layer import Layer
from netc.layers.registry import at_least, lowers


def aligned(operand: Value, x: Value, axis: int = 1) -> Value:
    """`operand`, shaped to broadcast against `x` from `axis` on. NumPy would line up the last axes."""
    if not operand.rank:
        return operand
    return operand.reshape(*operand.shape, *(1,) * (x.rank - axis - operand.rank))


def check_alike(layer: Layer, first: Value, *others: Value) -> None:
    for other in others:
        if other.shape != first.shape:
            cause = f"needs bottoms of one shape, not {list(first.shape)} and {list(other.shape)}"
            raise layer.error(
                cause, "bottom", "If the input's size was changed, choose one that all strides divide."
            )


@lowers("Eltwise", bottoms=at_least(2))
def eltwise(layer: Layer, *bottoms: Value) -> Value:
    """The sum with coefficients, product or maximum of blobs of one shape. Has Synopsys's DIV and MIN."""
    param = layer.proto.eltwise_param
    check_alike(layer, *bottoms)
    if len(param.coeff) not in (0, len(bottoms)) or (param.coeff and param.operation == param.PROD):
        raise layer.error("takes one coeff for each bottom, and only for a SUM", "eltwise_param.coeff")
    if param.operation == param.PROD:
        return reduce(ops.mul, bottoms)
    if param.operation == param.MIN:
        return reduce(ops.minimum, bottoms)
    if param.operation == param.DIV:
        if len(bottoms) != 2:
            raise layer.error("takes two bottoms for a DIV", "bottom")
        return ops.div(*bottoms)
    if param.operation == param.MAX:
        # In a tie Caffe gives the gradient to the second bottom over the first, and otherwise to the earlier.
        return reduce(ops.maximum, (bottoms[1], bottoms[0], *bottoms[2:]))
    terms = [x * coeff for x, coeff in zip(bottoms, param.coeff, strict=False)]
    return reduce(ops.add, terms or bottoms)


_BROADCASTING = {
    "Add": ops.add,
    "Div": ops.div,
    "Maximum": ops.maximum,
    "Minimum": ops.minimum,
    "Mul": ops.mul,
    "Sub": ops.sub,
}


@lowers(*_BROADCASTING)
def broadcasting(layer: Layer, a: Value, b: Value) -> Value:
    """That operation on two blobs, which broadcast as NumPy's do (Synopsys)."""
    layer.check_size(ops.broadcast_shape(a.shape, b.shape))
    return _BROADCASTING[layer.proto.type](a, b)


def _operand(layer: Layer, field: str, x: Value, given: Value | None, filler: Filler) -> tuple[Value, int]:
    """The second bottom of Scale or Bias, or else its blob, and the axis of `x` at which it starts."""
    count: int = getattr(layer.proto, field).num_axes if given is None else given.rank
    axis = layer.axis(f"{field}.axis", x) if count else 0
    spanned: Shape = x.shape[axis:] if count == -1 else x.shape[axis : axis + count]
    if given is not None and given.shape != spanned:
        cause = f"has a second bottom of {list(given.shape)}, which is not {list(x.shape)} from axis {axis}"
        raise layer.error(cause, f"{field}.axis")
    if count not in (-1, len(spanned)):
        raise layer.error(
            f"cannot span {count} axes of {list(x.shape)} from axis {axis}", f"{field}.num_axes"
        )
    return layer.blob(spanned, filler) if given is None else given, axis


@lowers("Scale")
def scale(layer: Layer, x: Value, factors: Value | None = None) -> Value:
    """Multiplies by a blob or by a second bottom, and may add a bias."""
    param = layer.proto.scale_param
    factors, axis = _operand(
        layer, "scale_param", x, factors, param.filler if param.HasField("filler") else 1.0
    )
    y = x * aligned(factors, x, axis)
    return y + aligned(layer.blob(factors.shape, param.bias_filler), x, axis) if param.bias_term else y


@lowers("Bias")
def bias(layer: Layer, x: Value, terms: Value | None = None) -> Value:
    """Adds a blob or a second bottom."""
    terms, axis = _operand(layer, "bias_param", x, terms, layer.proto.bias_param.filler)
    return x + aligned(terms, x, axis)


@lowers("Axpy")
def axpy(layer: Layer, a: Value, x: Value, y: Value) -> Value:
    """a x + y, with one a for each item and channel (SENet)."""
    layer.check_rank(x, 2)
    check_alike(layer, x, y)
    return x * aligned(a.reshape(*x.shape[:2]), x, 0) + y


@lowers("ChannelScale")
def channel_scale(layer: Layer, x: Value, factors: Value) -> Value:
    """Multiplies all channels by a second bottom that has one (caffe-windows)."""
    layer.check_rank(x, 2)
    return x * factors.reshape(*ops.with_size(x.shape, 1, 1))


@lowers("Reduction")
def reduction(layer: Layer, x: Value) -> Value:
    """The sum, mean, sum of magnitudes or sum of squares over all axes from `axis` on."""
    param = layer.proto.reduction_param
    axis = layer.axis("reduction_param.axis", x)
    terms = {param.ASUM: ops.abs(x), param.SUMSQ: x * x}.get(param.operation, x)
    combine = ops.reduce_mean if param.operation == param.MEAN else ops.reduce_sum
    return combine(terms, axes=tuple(range(axis, x.rank))).reshape(*x.shape[:axis]) * param.coeff
