"""Layers that enlarge or shrink a map."""

from itertools import product
from math import prod

from netc.graph import Shape, Value, Window, ops
from netc.graph.integers import ceil_div
from netc.layers.caffe.arithmetic import aligned, check_alike
from netc.layers.caffe.linear import rows
from netc.layers.caffe.shaping import cropped, shifted
from netc.layers.layer import Layer
from netc.layers.registry import lowers


def _interpolated(x: Value, axis: int, size: int) -> Value:
    """Linear resampling of one axis, with its first and last cells kept in place."""
    last = ops.as_value(x.shape[axis] - 1)
    places = ops.iota(length=size) * (last / ops.maximum(size - 1, 1))
    below = ops.floor(places)
    low, high = (ops.take(x, index, axis=axis) for index in (below, ops.minimum(below + 1, last)))
    return low + (high - low) * aligned(places - below, x, axis)


def _interp_sizes(layer: Layer, sizes: Shape) -> Shape:
    param = layer.proto.interp_param
    factors = param.HasField("shrink_factor") + param.HasField("zoom_factor")
    if factors != 1 and param.HasField("height") and param.HasField("width"):
        return layer.positive("interp_param.height"), layer.positive("interp_param.width")
    if not factors:
        raise layer.error("needs a zoom_factor, a shrink_factor, or a height and a width", "interp_param")
    shrink, zoom = layer.positive("interp_param.shrink_factor"), layer.positive("interp_param.zoom_factor")
    return tuple((size - 1) // shrink * zoom + 1 for size in sizes)


@lowers("Interp")
def interp(layer: Layer, x: Value, reference: Value | None = None) -> Value:
    """Bilinear resizing with aligned corners: by factors, to a size, or to a second bottom's (PSPNet)."""
    param = layer.proto.interp_param
    for bottom in layer.bottoms:
        layer.check_rank(bottom, 4, 4)
    if max(param.pad_beg, param.pad_end) > 0 or min(x.shape[2:]) + param.pad_beg + param.pad_end < 1:
        raise layer.error("can only crop, with pads of 0 or less that leave some of the map", "interp_param")
    if param.pad_beg or param.pad_end:
        for axis in 2, 3:
            x = cropped(x, axis, -param.pad_beg, x.shape[axis] + param.pad_beg + param.pad_end)
    height, width = _interp_sizes(layer, x.shape[2:]) if reference is None else reference.shape[2:]
    layer.check_size((*x.shape[:2], height, width))
    # Gathering single cells is the slow part, so it comes while the map still has few rows.
    return _interpolated(_interpolated(x, 3, width), 2, height)


def _unpooled(x: Value, mask: Value, window: Window, sizes: Shape) -> Value:
    """A map of `sizes` in which each cell takes the value of the last window that it won."""
    cells = ops.iota(length=sizes[0] * sizes[1]).reshape(*sizes)
    enlarged = [ops.upsample(each, factors=(1, 1, *window.stride)) for each in (x, mask)]
    y = ops.as_value(0)
    for lags in product(*(range(0, k, s)[::-1] for k, s in zip(window.kernel, window.stride, strict=True))):
        values, winners = enlarged
        for axis, lag, pad, size, kernel in zip(
            (2, 3), lags, window.before, sizes, window.kernel, strict=True
        ):
            values, winners = (shifted(each, axis, pad - lag, size, kernel, -1) for each in (values, winners))
        y = ops.where(ops.equal(winners, cells), values, y)
    return y


@lowers("Upsample")
def upsample(layer: Layer, x: Value, mask: Value | None = None) -> Value:
    """Puts values back where a pooling's mask says (SegNet). With no mask, repeats each (YOLO forks)."""
    param = layer.proto.upsample_param
    layer.check_rank(x, 4, 4)
    fields = ("scale_h", "scale_w") if param.HasField("scale_h") else ("scale", "scale")
    down, across = (layer.positive(f"upsample_param.{field}") for field in fields)
    if mask is None:
        layer.check_size((*x.shape, down, across))
        return ops.upsample(x, factors=(1, 1, down, across))

    check_alike(layer, x, mask)
    sizes = x.shape[2] * down - param.pad_out_h, x.shape[3] * across - param.pad_out_w
    if param.HasField("upsample_h") or param.HasField("upsample_w"):
        layer.static(*x.shape[2:])
        sizes = layer.positive("upsample_param.upsample_h"), layer.positive("upsample_param.upsample_w")
    area = sizes[0] * sizes[1]
    layer.check_size((*x.shape[:2], area))
    y = ops.scatter_add(rows(x, 2), rows(mask, 2), axis=1, length=area)
    if mask.op is ops.max_pool_indices:
        # Many runtimes lack a scatter, and it adds where windows overlap. Known windows need none.
        (pooled,), window = mask.inputs, mask.attrs["window"]
        overlapping = prod(ceil_div(k, s) for k, s in zip(window.kernel, window.stride, strict=True))
        layer.check_unrolled(overlapping, "windows of its pooling over one cell")
        if pooled.shape[2:] != sizes:
            cause = f"gives a map of {list(sizes)}, but its mask was made on one of {list(pooled.shape[2:])}"
            layer.warn(cause, "upsample_param", "Set upsample_h and upsample_w, or change the input's size.")
        planes = rows(_unpooled(x, mask, window, pooled.shape[2:]), 2)
        y = ops.with_gradient(shifted(planes, 1, 0, area, margin=area), y)
    return y.reshape(*x.shape[:2], *sizes)
