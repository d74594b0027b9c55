"""Primitives whose data decides which elements are read, or how many there are.

An index outside its axis is clamped to it. A primitive with a `count` attribute gives a length
that only a run can tell: `count` is a new symbol, which that run settles.
"""

import numpy as np

from netc.errors import Error
from netc.graph.dim import Dim
from netc.graph.ops.movement import with_size
from netc.graph.value import Array, Primitive, Shape, Value

LONGEST_INDEXED_AXIS = 1 << 24  # float32 counts exactly up to here.


def check_indexable(length: int) -> None:
    if length > LONGEST_INDEXED_AXIS:
        raise Error(f"cannot index an axis of {length} elements: the limit is {LONGEST_INDEXED_AXIS}")


@Primitive
def take(x: Value, indices: Value, *, axis: int) -> Shape:
    """Whole slices of `x`, as np.take."""
    check_indexable(x.shape[axis])
    return with_size(x.shape, axis, *indices.shape)


@Primitive
def take_along(x: Value, indices: Value, *, axis: int) -> Shape:
    """Single elements of `x`, as np.take_along_axis, but without broadcasting."""
    check_indexable(x.shape[axis])
    if indices.rank != x.rank or with_size(indices.shape, axis) != with_size(x.shape, axis):
        raise Error(f"indices of {list(indices.shape)} do not fit {list(x.shape)} around axis {axis}")
    return indices.shape


@Primitive
def scatter_add(x: Value, indices: Value, *, axis: int, length: int) -> Shape:
    """The gradient of take_along: zeros with `length` on the axis, plus `x` at `indices`."""
    if indices.shape != x.shape:
        raise Error(f"indices of {list(indices.shape)} do not fit values of {list(x.shape)}")
    return with_size(x.shape, axis, length)


@Primitive
def top_k(x: Value, *, axis: int, k: int) -> Shape:
    """The indices of the `k` largest, best first. Ties go to the lower index."""
    check_indexable(x.shape[axis])
    if k > x.shape[axis]:
        raise Error(f"cannot take the top {k} of {x.shape[axis]} values")
    return with_size(x.shape, axis, k)


@Primitive
def nonzero(x: Value, *, count: Dim) -> Shape:
    """The indices at which a vector is not 0."""
    assert x.rank == 1
    return (count,)


def _whole(indices: Array, length: int) -> Array:
    return np.asarray(np.clip(indices.astype(np.int64), 0, length - 1))


take.means(lambda x, indices, axis: np.take(x, _whole(indices, x.shape[axis]), axis))
take_along.means(lambda x, indices, axis: np.take_along_axis(x, _whole(indices, x.shape[axis]), axis))
nonzero.means(lambda x, count: np.flatnonzero(x))


@top_k.means
def _(x: Array, *, axis: int, k: int) -> Array:
    """Only those are sorted that reach the k-th value. A NaN counts as the lowest."""
    keys = np.fmin(-np.moveaxis(x, axis, -1), np.inf, order="C")
    last = np.partition(keys, k - 1)[..., k - 1, None]
    better, tied = keys < last, keys == last
    if np.count_nonzero(better | tied) > k * last.size:
        tied &= tied.cumsum(-1) <= k - better.sum(-1, keepdims=True)
    chosen = np.flatnonzero(better | tied).reshape(*last.shape[:-1], k)
    chosen = np.take_along_axis(chosen, np.argsort(keys.take(chosen), kind="stable"), -1)
    return np.moveaxis(np.asarray(chosen % keys.shape[-1]), -1, axis)


@scatter_add.means
def _(x: Array, indices: Array, *, axis: int, length: int) -> Array:
    places: list[Array] = list(np.indices(x.shape, sparse=True))
    places[axis] = _whole(indices, length)
    total = np.zeros(with_size(x.shape, axis, length), x.dtype)
    np.add.at(total, tuple(places), x)
    return total
