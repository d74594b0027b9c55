"""Convolution, pooling and their gradients, on [batch, channel, *spatial] tensors."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from netc.errors import Error
from netc.graph.value import Array, Primitive, Shape, Value
from netc.graph.window import Window


@Primitive
def conv(x: Value, w: Value, *, window: Window, groups: int = 1) -> Shape:
    """Cross-correlation with filters of [out, in / groups, *kernel]."""
    if x.shape[1] != w.shape[1] * groups or w.shape[0] % groups or w.shape[2:] != window.kernel:
        raise Error(f"filters of {list(w.shape)} in {groups} group(s) do not fit an input of {list(x.shape)}")
    return x.shape[0], w.shape[0], *window.positions(x.shape[2:])


@Primitive
def conv_transpose(dy: Value, w: Value, *, window: Window, groups: int = 1, extra: Shape = ()) -> Shape:
    """The gradient of conv(x, w) by x, which is deconvolution.

    `extra` counts the cells at the end of each axis that the strided window did not reach.
    """
    steps = zip(dy.shape[2:], window.stride, window.overhang, extra or (0,) * len(window.kernel), strict=True)
    sizes = tuple(stride * (n - 1) + (overhang + more) for n, stride, overhang, more in steps)
    if dy.shape[1] != w.shape[0] or w.shape[0] % groups or any(n < 1 for n in sizes):
        raise Error(f"filters of {list(w.shape)} and their padding do not fit an input of {list(dy.shape)}")
    return dy.shape[0], w.shape[1] * groups, *sizes


@Primitive
def conv_weight_gradient(x: Value, dy: Value, *, window: Window, groups: int = 1) -> Shape:
    """The gradient of conv(x, w) by w."""
    return dy.shape[1], x.shape[1] // groups, *window.kernel


def _pooled(x: Value, window: Window) -> Shape:
    return *x.shape[:2], *window.positions(x.shape[2:])


@Primitive
def max_pool(x: Value, *, window: Window) -> Shape:
    """Padding never wins. Every window must hold a cell of the map."""
    return _pooled(x, window)


@Primitive
def max_pool_indices(x: Value, *, window: Window) -> Shape:
    """Where each window's first maximum is, as an index into its flattened plane."""
    return _pooled(x, window)


@Primitive
def max_pool_gradient(dy: Value, x: Value, *, window: Window) -> Shape:
    """`dy`, added up at the first maximum of each window of `x`."""
    return x.shape


@Primitive
def average_pool(x: Value, *, window: Window) -> Shape:
    """The mean of the cells that are inside the map. To count padding, pad first."""
    return _pooled(x, window)


def _padded(x: Array, window: Window, fill: float = 0.0) -> Array:
    return np.pad(x, [(0, 0), (0, 0), *zip(window.before, window.after, strict=True)], constant_values=fill)


def _unpadded(x: Array, window: Window) -> Array:
    return x[..., *(slice(b, -a or None) for b, a in zip(window.before, window.after, strict=True))]


def _taps(window: Window, sizes: Shape) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    """For each cell of the kernel: its index, and the index of what it meets in the padded map."""
    for cell in product(*map(range, window.kernel)):
        steps = zip(cell, window.dilation, window.stride, window.positions(sizes), strict=True)
        yield (..., *cell), (..., *(slice(k * d, k * d + (n - 1) * s + 1, s) for k, d, s, n in steps))


def _grouped(x: Array, groups: int) -> Array:
    """[batch, groups, channels of a group, pixels]."""
    return x.reshape(len(x), groups, x.shape[1] // groups, int(np.prod(x.shape[2:])))


@conv.means
def _(x: Array, w: Array, *, window: Window, groups: int = 1) -> Array:
    padded, filters = _padded(x, window), w.reshape(groups, -1, *w.shape[1:])
    y = sum(filters[cell] @ _grouped(padded[met], groups) for cell, met in _taps(window, x.shape[2:]))
    return np.reshape(y, (len(x), len(w), *window.positions(x.shape[2:])))


@conv_transpose.means
def _(dy: Array, w: Array, *, window: Window, groups: int = 1, extra: Shape = ()) -> Array:
    shape = conv_transpose.shape_rule(dy, w, window=window, groups=groups, extra=extra)
    dx = _padded(np.zeros(shape, np.result_type(dy, w)), window)
    filters = w.reshape(groups, -1, *w.shape[1:]).swapaxes(1, 2)
    for cell, met in _taps(window, shape[2:]):
        dx[met] += (filters[cell] @ _grouped(dy, groups)).reshape(dx[met].shape)
    return _unpadded(dx, window)


@conv_weight_gradient.means
def _(x: Array, dy: Array, *, window: Window, groups: int = 1) -> Array:
    padded = _padded(x, window)
    met = (_grouped(padded[index], groups).swapaxes(2, 3) for _, index in _taps(window, x.shape[2:]))
    dw = np.stack([(_grouped(dy, groups) @ cells).sum(0) for cells in met], -1)
    return dw.reshape(dy.shape[1], -1, *window.kernel)


def _cells(x: Array, window: Window, fill: float) -> Array:
    """The cells of each window, along a new first axis."""
    padded = _padded(x, window, fill)
    return np.stack([padded[met] for _, met in _taps(window, x.shape[2:])])


max_pool.means(lambda x, window: _cells(x, window, -np.inf).max(0))


@max_pool_indices.means
def _winners(x: Array, *, window: Window) -> Array:
    places = np.arange(np.prod(x.shape[2:])).reshape(1, 1, *x.shape[2:])
    first = _cells(x, window, -np.inf).argmax(0, keepdims=True)
    return np.asarray(np.take_along_axis(_cells(places, window, 0), first, 0)[0])


@max_pool_gradient.means
def _(dy: Array, x: Array, *, window: Window) -> Array:
    planes = np.arange(x.shape[0] * x.shape[1]).reshape(*x.shape[:2], *(1,) * len(window.kernel))
    places = planes * np.prod(x.shape[2:]) + _winners(x, window=window)
    return np.bincount(places.ravel(), dy.ravel(), x.size).reshape(x.shape).astype(dy.dtype)


@average_pool.means
def _(x: Array, *, window: Window) -> Array:
    return np.asarray(_cells(x, window, 0).sum(0) / _cells(np.ones_like(x[:1, :1]), window, 0).sum(0))
