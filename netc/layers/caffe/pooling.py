"""Pooling, with Caffe's rounding turned into explicit padding."""

from dataclasses import replace

import numpy as np

from netc.graph import Dim, Shape, Value, Window, ops
from netc.graph.integers import ceil_div
from netc.graph.trace import is_traced
from netc.layers.caffe.linear import rows
from netc.layers.caffe.padding import uneven
from netc.layers.layer import Layer
from netc.layers.registry import lowers
from netc.proto.schema import PoolingParameter

LOWEST = float(np.finfo(np.float32).min)


def _rounded_up(layer: Layer, window: Window, sizes: Shape) -> tuple[Window, Shape]:
    """The window with end padding that gives Caffe's size, and how many windows lie wholly past the map."""
    after, empty = [], []
    axes = zip(sizes, window.kernel, window.stride, window.before, window.after, strict=True)
    for size, kernel, stride, pad, end in axes:
        # Caffe drops a last window that starts past the map, but only if some axis is padded.
        # The forks for volumes judge each axis alone.
        keeps_empty = stride > kernel and not (any(window.before + window.after) if len(sizes) == 2 else pad)
        if keeps_empty:
            layer.static(size)
        # One padding that serves all sizes spares a traced net a plan for each mix of odd and even ones.
        if isinstance(size, Dim) or (is_traced(size) and not keeps_empty and size >= kernel):
            after.append(min(end + stride - 1, kernel - 1))
            empty.append(0)
        else:
            last = -((kernel - size - pad - end) // stride) * stride - pad
            after.append(max(end, last + kernel - size) if -pad <= last < size else end)
            empty.append(int(keeps_empty and last >= size))
    return replace(window, after=tuple(after)), tuple(empty)


def _stochastic(layer: Layer, x: Value, window: Window) -> Value:
    """A cell of each window with a chance in proportion to its value; in TEST, the expected value."""
    if not layer.training:
        mean = ops.average_pool(x, window=window)
        return ops.where(mean > 0, ops.average_pool(x * x, window=window) / mean, 0)
    # Of exponential clocks with the rates x, each is the first to ring with a chance in proportion to its x.
    winners = ops.max_pool_indices(x / -ops.log(layer.noise(x.shape)), window=window)
    return ops.take_along(rows(x, 2), rows(winners, 2), axis=1).reshape(*winners.shape)


def _pool(layer: Layer, x: Value, method: int, window: Window, round_up: bool = True) -> list[Value]:
    pad, end = window.before, window.after
    none, widest = (0,) * len(pad), list(map(max, pad, end))
    if any(p >= k for p, k in zip(widest, window.kernel, strict=True)):
        cause = f"pads by {widest}, which must be less than its kernel of {list(window.kernel)}"
        raise layer.error(cause, "pooling_param.pad")
    window, empty = _rounded_up(layer, window, x.shape[2:]) if round_up else (window, none)
    layer.check_window(x, window)
    if any(empty):
        cause = f"has a last window that lies outside its input of {list(x.shape)}"
        if method != PoolingParameter.MAX:
            raise layer.error(
                cause, "pooling_param.stride", "Caffe has no mean for it. Use round_mode: FLOOR."
            )
        layer.warn(f"{cause}, and gives {LOWEST:.2g} there, as in Caffe", "pooling_param.stride")

    if method == PoolingParameter.MAX:
        y, mask = ops.max_pool(x, window=window), ops.max_pool_indices(x, window=window)
        return [ops.padded(y, none, empty, LOWEST), ops.padded(mask, none, empty, -1.0)]
    if method == PoolingParameter.AVE:
        # The divisor counts the padding that the file asks for, and not what rounding up adds.
        overhang = tuple(a - p for a, p in zip(window.after, end, strict=True))
        return [
            ops.average_pool(ops.padded(x, pad, end), window=replace(window, before=none, after=overhang))
        ]
    if method != PoolingParameter.STOCHASTIC:
        return [ops.average_pool(x, window=window)]
    if any(widest):
        raise layer.error("cannot pad for STOCHASTIC pooling", "pooling_param.pad")
    return [_stochastic(layer, x, window)]


def _sizes(layer: Layer, stem: str, field: str, count: int) -> Shape:
    """A kernel, stride or pad, for each of `count` spatial axes."""
    param = layer.proto.pooling_param
    both, listed = (f"{stem}_h", f"{stem}_w"), getattr(param, f"{field}_3d")
    written = {descriptor.name for descriptor, _ in param.ListFields()} & {field, *both}
    if len(listed) > 1 and count == 2:
        remedy = f"Keep one, or write {stem}_h and {stem}_w."
        raise layer.error(f"pools a map, but {field} is given twice", f"pooling_param.{field}_3d.1", remedy)
    if listed and not written:
        return layer.per_axis(f"pooling_param.{field}_3d", count, 0)
    if written == set(both) and count == 2 and not listed:
        return tuple(getattr(param, name) for name in both)
    if written - {field} or listed:
        cause = f"needs either {field}, or both {stem}_h and {stem}_w on a map"
        raise layer.error(cause, f"pooling_param.{max(written)}")
    return (getattr(param, field),) * count


@lowers("Pooling")
def pooling(layer: Layer, x: Value) -> list[Value]:
    """MAX, AVE, AVE_EXC_PAD or STOCHASTIC, of a map or a volume. A second top says where the maxima were."""
    param = layer.proto.pooling_param
    layer.check_rank(x, 4, 5)
    fields = ("kernel", "kernel_size"), ("stride", "stride"), ("pad", "pad")
    kernel, stride, pad = (_sizes(layer, stem, field, x.rank - 2) for stem, field in fields)
    method = param.AVE_EXC_PAD if param.pool == param.AVE and not param.avg_include_pad else param.pool
    if param.global_pooling:
        if any(kernel + pad) or set(stride) != {1}:
            raise layer.error("takes no kernel, stride or pad beside global_pooling", "pooling_param")
        uneven_pads = param.pad_type or param.pad_l or param.pad_r or param.pad_t or param.pad_b
        if method != param.STOCHASTIC and len(layer.proto.top) == 1 and not uneven_pads:
            reduce = ops.reduce_max if method == param.MAX else ops.reduce_mean
            return [reduce(x, axes=tuple(range(2, x.rank)))]
        layer.static(*x.shape[2:])
        kernel = x.shape[2:]
    if 0 in kernel + stride:
        raise layer.error("needs a kernel_size and a stride of 1 or more", "pooling_param")
    window = uneven(layer, "pooling_param", Window.of(kernel, stride, pad), x.shape[2:])
    round_up = param.round_mode == param.CEIL if param.HasField("round_mode") else param.ceil_mode
    return _pool(layer, x, method, window, round_up and not (param.torch_pooling or param.pad_type))


@lowers("Pooling3D")
def pooling_3d(layer: Layer, x: Value) -> Value:
    """MAX or AVE pooling over [N, C, time, H, W], without padding (C3D)."""
    param = layer.proto.pooling3d_param
    layer.check_rank(x, 5, 5)
    keys = "kernel_depth", "kernel_size", "temporal_stride", "stride"
    depth, size, skip, stride = (layer.positive(f"pooling3d_param.{key}") for key in keys)
    if param.pad:
        raise layer.error("cannot pad in netc", "pooling3d_param.pad")
    return _pool(layer, x, param.pool, Window.of((depth, size, size), (skip, stride, stride)))[0]


@lowers("SPP")
def spatial_pyramid_pooling(layer: Layer, x: Value) -> Value:
    """Pooling into 1, 2 x 2, 4 x 4, ... bins, flattened and joined."""
    layer.check_rank(x, 4, 4)
    layer.static(*x.shape[2:])
    levels = []
    for level in range(layer.positive("spp_param.pyramid_height")):
        bins = 2**level
        kernel = [ceil_div(size, bins) for size in x.shape[2:]]
        pad = [(k * bins - size + 1) // 2 for k, size in zip(kernel, x.shape[2:], strict=True)]
        levels.append(_pool(layer, x, layer.proto.spp_param.pool, Window.of(kernel, kernel, pad))[0])
    return levels[0] if len(levels) == 1 else ops.concat(*(rows(y, 1) for y in levels), axis=1)
