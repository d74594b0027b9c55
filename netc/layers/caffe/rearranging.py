"""The forks' layers that reorder, pad or regroup a blob's values."""

from netc.graph import Shape, Value, ops
from netc.layers.layer import Layer
from netc.layers.registry import lowers


def flipped(x: Value, axis: int) -> Value:
    """`x` backwards along an axis."""
    return ops.take(x, ops.as_value(x.shape[axis] - 1) - ops.iota(length=x.shape[axis]), axis=axis)


@lowers("Permute")
def permute(layer: Layer, x: Value) -> Value:
    """Reorders the axes. Those not listed follow in their order (SSD)."""
    order = layer.proto.permute_param.order
    return x.transpose(*order, *(axis for axis in range(x.rank) if axis not in order))


@lowers("Transpose")
def transpose(layer: Layer, x: Value) -> Value:
    """Reorders the axes, all of which are listed (CTPN)."""
    return x.transpose(*layer.proto.transpose_param.dim)


@lowers("Reverse")
def reverse(layer: Layer, x: Value) -> Value:
    """Turns an axis round, as the backward half of a bidirectional LSTM needs (CTPN)."""
    return flipped(x, layer.axis("reverse_param.axis", x))


@lowers("Flip")
def flip(layer: Layer, x: Value) -> Value:
    """Mirrors a map from left to right, from top to bottom, or both (caffe-windows)."""
    layer.check_rank(x, 4, 4)
    x = flipped(x, 2) if layer.proto.flip_param.flip_height else x
    return flipped(x, 3) if layer.proto.flip_param.flip_width else x


@lowers("Squeeze")
def squeeze(layer: Layer, x: Value) -> Value:
    """Removes the listed axes of size 1, or else all of them (Synopsys)."""
    listed = layer.proto.squeeze_param.axis
    if not all(-x.rank <= axis < x.rank and x.shape[axis] == 1 for axis in listed):
        raise layer.error(f"cannot remove the axes {list(listed)} of {list(x.shape)}", "squeeze_param.axis")
    removed = {axis % x.rank for axis in listed} or {axis for axis, n in enumerate(x.shape) if n == 1}
    layer.static(*([x.shape[axis] for axis in listed] or x.shape))
    return x.reshape(*(size for axis, size in enumerate(x.shape) if axis not in removed))


@lowers("Pad")
def pad(layer: Layer, x: Value) -> Value:
    """A constant border, with two widths for each axis (Synopsys)."""
    param = layer.proto.pad_param
    widths = tuple(param.paddings)
    if len(widths) != 2 * x.rank:
        raise layer.error(f"needs two paddings for each axis of {list(x.shape)}", "pad_param.paddings")
    layer.check_size(tuple(map(sum, zip(x.shape, widths[::2], widths[1::2], strict=True))))
    return ops.padded(x, widths[::2], widths[1::2], param.constant_values)


@lowers("ShuffleChannel")
def shuffle_channel(layer: Layer, x: Value) -> Value:
    """Deals out the channels of each group in turn (ShuffleNet)."""
    layer.check_rank(x, 2)
    groups, (batch, channels, *spatial) = layer.positive("shuffle_channel_param.group"), x.shape
    if channels % groups:
        raise layer.error(
            f"cannot split {channels} channels into {groups} groups", "shuffle_channel_param.group"
        )
    grouped = x.reshape(batch, groups, channels // groups, *spatial)
    return grouped.transpose(0, 2, 1, *range(3, grouped.rank)).reshape(*x.shape)


def pixel_shuffled(layer: Layer, x: Value, field: str, *, channel_major: bool) -> Value:
    """Each cell as a square block of cells, made of neighbouring channels if `channel_major`.

    `field` gives the block's side. These are ONNX's orders CRD and DCR.
    """
    layer.check_rank(x, 4, 4)
    side, (batch, channels, height, width) = layer.positive(field), x.shape
    depth, rest = divmod(channels, side**2)
    if rest:
        raise layer.error(f"cannot make blocks of {side} x {side} of {channels} channels", field)
    if channel_major:
        blocks = x.reshape(batch, depth, side, side, height, width).transpose(0, 1, 4, 2, 5, 3)
    else:
        blocks = x.reshape(batch, side, side, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    return blocks.reshape(batch, depth, height * side, width * side)


@lowers("DepthToSpace")
def depth_to_space(layer: Layer, x: Value) -> Value:
    """Trades channels for rows and columns, in TensorFlow's or ONNX's order (Synopsys)."""
    layer.check_rank(x, 4, 4)
    order = layer.choice("depth_to_space_param.data_format", "NHWC", "NCHW", "DCR", "CRD")
    maps = x.transpose(0, 3, 1, 2) if order == "NHWC" else x
    y = pixel_shuffled(layer, maps, "depth_to_space_param.block_size", channel_major=order == "CRD")
    return y.transpose(0, 2, 3, 1) if order == "NHWC" else y


def _blocks(layer: Layer, x: Value, field: str, margins: str) -> tuple[Shape, Shape, Shape]:
    """A block's size on each axis after the batch, and the margins before and after those axes."""
    param = getattr(layer.proto, field)
    block, widths = tuple(param.block_shape), tuple(getattr(param, margins))
    if not 0 < len(block) < x.rank or len(widths) != 2 * len(block) or 0 in block:
        cause = (
            f"needs a positive block_shape and two {margins} for some axes of {list(x.shape)} after the first"
        )
        raise layer.error(cause, field)
    rest = x.rank - 1 - len(block)
    return block + (1,) * rest, widths[::2] + (0,) * rest, widths[1::2] + (0,) * rest


@lowers("SpaceToBatchND")
def space_to_batch(layer: Layer, x: Value) -> Value:
    """Pads, and makes items of the cells that lie whole blocks apart, as in TensorFlow (Synopsys)."""
    block, before, after = _blocks(layer, x, "space_to_batch_nd_param", "paddings")
    layer.check_size((x.shape[0], *map(sum, zip(x.shape[1:], before, after, strict=True))))
    x = ops.padded(x, before, after)
    # The last axis goes first, so that the first one's place in its block ends up outermost.
    for axis, side in reversed([(axis, side) for axis, side in enumerate(block, 1) if side > 1]):
        shape = ops.with_size(x.shape, axis, x.shape[axis] // side)
        split = x.reshape(*ops.with_size(x.shape, axis, shape[axis], side))
        others = (other for other in range(split.rank) if other != axis + 1)
        x = split.transpose(axis + 1, *others).reshape(side * shape[0], *shape[1:])
    return x


@lowers("BatchToSpaceND")
def batch_to_space(layer: Layer, x: Value) -> Value:
    """Undoes SpaceToBatchND, and crops (Synopsys)."""
    block, before, after = _blocks(layer, x, "batch_to_space_nd_param", "crops")
    for axis, (side, start, end) in enumerate(zip(block, before, after, strict=True), 1):
        if side > 1:
            split = x.reshape(side, x.shape[0] // side, *x.shape[1:])
            joined = split.transpose(*range(1, axis + 2), 0, *range(axis + 2, split.rank))
            x = joined.reshape(*ops.with_size(split.shape[1:], axis, x.shape[axis] * side))
        if start or end:
            x = ops.slice(x, axis=axis, start=start, length=x.shape[axis] - start - end)
    return x
