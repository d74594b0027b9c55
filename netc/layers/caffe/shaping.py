"""Layers that move values without changing them."""

from itertools import pairwise
from math import prod

from netc.graph import Dim, Shape, Value, ops
from netc.layers.caffe.rearranging import pixel_shuffled
from netc.layers.layer import Layer
from netc.layers.registry import at_least, lowers


@lowers("Split")
def split(layer: Layer, x: Value) -> list[Value]:
    """Other names for a blob."""
    return [x] * len(layer.proto.top)


@lowers("Flatten")
def flatten(layer: Layer, x: Value) -> Value:
    """Merges the axes from `axis` to `end_axis`."""
    first, end = layer.axis("flatten_param.axis", x), layer.axis("flatten_param.end_axis", x) + 1
    if end < first:
        raise layer.error("has its end_axis before its axis", "flatten_param.end_axis")
    return x.reshape(*x.shape[:first], prod(x.shape[first:end]), *x.shape[end:])


def _quotient(dividend: Shape, divisor: Shape) -> int:
    """One product of sizes over another. Dynamic sizes cancel, so that the result is static if it can be."""
    above, below = list(dividend), []
    for size in divisor:
        if isinstance(size, Dim) and any(size is other for other in above):
            del above[[size is other for other in above].index(True)]
        else:
            below.append(size)
    return prod(above) // prod(below)


@lowers("Reshape")
def reshape(layer: Layer, x: Value) -> Value:
    """Replaces `num_axes` axes from `axis` on. A dim of 0 copies a size, and one of -1 is inferred."""
    param = layer.proto.reshape_param
    if param.pixelshuffler != 1:
        return pixel_shuffled(layer, x, "reshape_param.pixelshuffler", channel_major=True)
    first = param.axis if param.axis >= 0 else x.rank + 1 + param.axis
    end = x.rank if param.num_axes == -1 else first + param.num_axes
    if not 0 <= first <= end <= x.rank:
        raise layer.error(f"has an axis or num_axes outside its bottom of {list(x.shape)}", "reshape_param")
    dims = list(param.shape.dim)
    layer.check_size((1,) * len(dims))
    if dims.count(-1) > 1 or min(dims, default=0) < -1 or 0 in dims[x.rank - first :]:
        remedy = "One dim may be -1, and a 0 needs an axis of the bottom to copy."
        raise layer.error(f"cannot reshape {list(x.shape)} to {dims}", "reshape_param.shape", remedy)
    sizes = [size or x.shape[axis] for axis, size in enumerate(dims, first)]
    if -1 in dims:
        sizes[dims.index(-1)] = _quotient(x.shape[first:end], tuple(size for size in sizes if size != -1))
    elif not any(isinstance(size, Dim) for size in sizes):
        layer.static(*x.shape[first:end])
    return x.reshape(*x.shape[:first], *sizes, *x.shape[end:])


def _axis_or_dim(layer: Layer, x: Value, stem: str) -> int:
    """The axis of Concat or Slice, which old files call `concat_dim` or `slice_dim`."""
    param, old = getattr(layer.proto, f"{stem}_param"), f"{stem}_dim"
    if param.HasField(old) and param.HasField("axis"):
        raise layer.error(f"has both axis and {old}", f"{stem}_param.{old}", "Give only one of them.")
    return layer.axis(f"{stem}_param.{old if param.HasField(old) else 'axis'}", x)


@lowers("Concat", bottoms=at_least(1))
def concat(layer: Layer, *parts: Value) -> Value:
    """Joins blobs along an axis."""
    axis = _axis_or_dim(layer, parts[0], "concat")
    if layer.proto.concat_param.per_fla_fuse and axis == 1:
        # Intel's stands for SSD's Permute and Flatten too.
        for part in parts:
            layer.check_rank(part, 4, 4)
        parts = tuple(x.transpose(0, 2, 3, 1).reshape(x.shape[0], prod(x.shape[1:]), 1, 1) for x in parts)
    return ops.concat(*parts, axis=axis) if len(parts) > 1 else parts[0]


@lowers("Slice")
def slice(layer: Layer, x: Value) -> list[Value]:
    """Cuts a blob along an axis, at `slice_point`s or into equal parts."""
    axis, count = _axis_or_dim(layer, x, "slice"), len(layer.proto.top)
    size, points = x.shape[axis], layer.proto.slice_param.slice_point
    if not points:
        if not count or size % count:
            raise layer.error(f"cannot cut axis {axis} of {list(x.shape)} into {count} equal parts", "top")
        part = size // count
        spans = [(part * index if index else 0, part) for index in range(count)]
    else:
        spans = [(start, end - start) for start, end in pairwise([0, *points, size])]
    if len(spans) != count or min(length for _, length in spans) < 1:
        cause = f"cannot cut axis {axis} of {list(x.shape)} into {count} parts at {list(points)}"
        raise layer.error(cause, "slice_param.slice_point", "Give rising points, one fewer than tops.")
    return (
        [ops.slice(x, axis=axis, start=start, length=length) for start, length in spans] if count > 1 else [x]
    )


def cropped(x: Value, axis: int, start: int, length: int) -> Value:
    """A slice, or `x` itself if that is sure to be all of it."""
    whole = start == 0 and length == x.shape[axis] and not isinstance(length + x.shape[axis], Dim)
    return x if whole else ops.slice(x, axis=axis, start=start, length=length)


def shifted(x: Value, axis: int, start: int, length: int, margin: int, fill: float = 0.0) -> Value:
    """A slice that has `fill` where it starts before the axis, or ends after it by `margin` at most."""
    excess = start + length - x.shape[axis]
    before, after = max(-start, 0), margin if isinstance(excess, Dim) else max(excess, 0)
    if before or after:
        x = ops.extended(x, axis, before, after, fill)
    return cropped(x, axis, start + before, length)


@lowers("Crop")
def crop(layer: Layer, x: Value, reference: Value) -> Value:
    """Cuts the first bottom to the sizes of the second, from `axis` on."""
    layer.check_rank(reference, x.rank)
    axes = range(layer.axis("crop_param.axis", x), x.rank)
    for axis, offset in zip(axes, layer.per_axis("crop_param.offset", len(axes), 0), strict=True):
        x = cropped(x, axis, offset, reference.shape[axis])
    return x


@lowers("CropCenter")
def crop_center(layer: Layer, x: Value) -> Value:
    """Trims `crop_size` from both ends of each axis (waifu2x)."""
    for axis, margin in enumerate(layer.per_axis("crop_center_param.crop_size", x.rank, 0)):
        if margin:
            x = ops.slice(x, axis=axis, start=margin, length=x.shape[axis] - 2 * margin)
    return x


@lowers("Tile")
def tile(layer: Layer, x: Value) -> Value:
    """Repeats a whole axis."""
    axis, tiles = layer.axis("tile_param.axis", x), layer.positive("tile_param.tiles")
    outer, inner = prod(x.shape[:axis]), prod(x.shape[axis:])
    layer.check_size((outer, tiles, inner))
    y = ops.broadcast(x.reshape(outer, 1, inner), shape=(outer, tiles, inner))
    return y.reshape(*ops.with_size(x.shape, axis, x.shape[axis] * tiles))
