"""Primitives that combine elements along axes. A reduced axis stays, with size 1."""

import numpy as np

from netc.errors import Error
from netc.graph.value import Array, Primitive, Shape, Value


def _reduced(x: Value, axes: tuple[int, ...]) -> Shape:
    assert all(0 <= axis < x.rank for axis in axes)
    return tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))


@Primitive
def reduce_sum(x: Value, *, axes: tuple[int, ...]) -> Shape:
    return _reduced(x, axes)


@Primitive
def reduce_mean(x: Value, *, axes: tuple[int, ...]) -> Shape:
    return _reduced(x, axes)


@Primitive
def reduce_max(x: Value, *, axes: tuple[int, ...]) -> Shape:
    return _reduced(x, axes)


@Primitive
def softmax(x: Value, *, axis: int) -> Shape:
    assert 0 <= axis < x.rank
    return x.shape


@Primitive
def lrn(x: Value, *, size: int, alpha: float, beta: float, bias: float) -> Shape:
    """x (bias + alpha / size * the sum of squares over `size` centred channels) ** -beta."""
    assert size % 2 == 1
    return x.shape


@Primitive
def matmul(a: Value, b: Value) -> Shape:
    """The product of two matrices."""
    if a.rank != 2 or b.rank != 2 or a.shape[1] != b.shape[0]:
        raise Error(f"cannot multiply matrices of {list(a.shape)} and {list(b.shape)}")
    return a.shape[0], b.shape[1]


reduce_sum.means(lambda x, axes: x.sum(axes, keepdims=True))
reduce_mean.means(lambda x, axes: x.mean(axes, keepdims=True))
reduce_max.means(lambda x, axes: x.max(axes, keepdims=True))
matmul.means(np.matmul)


@softmax.means
def _(x: Array, *, axis: int) -> Array:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis, keepdims=True))


@lrn.means
def _(x: Array, *, size: int, alpha: float, beta: float, bias: float) -> Array:
    squares = np.pad(x * x, [(size // 2 * (axis == 1),) * 2 for axis in range(x.ndim)])
    energy = sum(squares[:, first : first + x.shape[1]] for first in range(size))
    return np.asarray(x * (bias + alpha / size * energy) ** -beta)
