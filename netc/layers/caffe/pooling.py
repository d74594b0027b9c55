"""Pooling, with Caffe's rounding turned into explicit padding."""

from dataclasses import replace

import numpy as np

from netc.graph import Dim, Shape, Value, Window, ops
from netc.graph.integers import ceil_div
from netc.graph.trace import is_traced
from netc.layers.caffe.linear import rows
from netc.layers.layer import Layer
from netc.layers.registry import lowers
from netc.proto.schema import PoolingParameter

LOWEST = float(np.finfo(np.float32).min)


def _rounded_up(layer: Layer, window: Window, sizes: Shape) -> tuple[Window, Shape]:
    """The window with end padding that gives Caffe's size, and how many windows lie wholly past the map."""
    after, empty = [], []
    for size, kernel, stride, pad in zip(sizes, window.kernel, window.stride, window.before, strict=True):
        # Caffe drops a last window that starts past the map, but only if some axis is padded.
        keeps_empty = stride > kernel and not any(window.before)
        if keeps_empty:
            layer.static(size)
        # One padding that serves all sizes spares a traced net a plan for each mix of odd and even ones.
        if isinstance(size, Dim) or (is_traced(size) and not keeps_empty and size >= kernel):
            after.append(min(pad + stride - 1, kernel - 1))
            empty.append(0)
        else:
            last = -((kernel - size - 2 * pad) // stride) * stride - pad
            after.append(max(pad, last + kernel - size) if -pad <= last < size else pad)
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
    pad = window.before
    if any(p >= k for p, k in zip(pad, window.kernel, strict=True)):
        cause = f"pads by {list(pad)}, which must be less than its kernel of {list(window.kernel)}"
        raise layer.error(cause, "pooling_param.pad")
    window, empty = _rounded_up(layer, window, x.shape[2:]) if round_up else (window, (0, 0))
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
        return [ops.padded(y, (0, 0), empty, LOWEST), ops.padded(mask, (0, 0), empty, -1.0)]
    if method == PoolingParameter.AVE:
        # The divisor counts the padding that the file asks for, and not what rounding up adds.
        overhang = tuple(a - p for a, p in zip(window.after, pad, strict=True))
        return [
            ops.average_pool(ops.padded(x, pad, pad), window=replace(window, before=(0, 0), after=overhang))
        ]
    if any(pad):
        raise layer.error("cannot pad for STOCHASTIC pooling", "pooling_param.pad")
    return [_stochastic(layer, x, window)]


def _pair(layer: Layer, stem: str, field: str) -> Shape:
    param = layer.proto.pooling_param
    both = f"{stem}_h", f"{stem}_w"
    written = {descriptor.name for descriptor, _ in param.ListFields()} & {field, *both}
    if written == set(both):
        return tuple(getattr(param, name) for name in both)
    if written - {field}:
        raise layer.error(
            f"needs either {field}, or both {stem}_h and {stem}_w", f"pooling_param.{max(written)}"
        )
    return (getattr(param, field),) * 2


@lowers("Pooling")
def pooling(layer: Layer, x: Value) -> list[Value]:
    """MAX, AVE or STOCHASTIC pooling. A second top of MAX says where the maxima were."""
    param = layer.proto.pooling_param
    layer.check_rank(x, 4, 4)
    kernel, stride = _pair(layer, "kernel", "kernel_size"), _pair(layer, "stride", "stride")
    pad = _pair(layer, "pad", "pad")
    if param.global_pooling:
        if (kernel, stride, pad) != ((0, 0), (1, 1), (0, 0)):
            raise layer.error("takes no kernel, stride or pad beside global_pooling", "pooling_param")
        if param.pool != param.STOCHASTIC and len(layer.proto.top) == 1:
            return [(ops.reduce_max if param.pool == param.MAX else ops.reduce_mean)(x, axes=(2, 3))]
        layer.static(*x.shape[2:])
        kernel = x.shape[2:]
    if 0 in kernel + stride:
        raise layer.error("needs a kernel_size and a stride of 1 or more", "pooling_param")
    round_up = param.ceil_mode and param.round_mode == param.CEIL and not param.torch_pooling
    return _pool(layer, x, param.pool, Window.of(kernel, stride, pad), round_up)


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
