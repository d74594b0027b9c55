"""The first values of blobs that no weights file holds."""

from collections.abc import Callable
from math import prod, sqrt

import numpy as np
from numpy.random import Generator

from netc.errors import Error, check_choice
from netc.graph import Array, Shape
from netc.proto.schema import FillerParameter

Filler = FillerParameter | float


def fill(filler: Filler, stream: Callable[[], Generator], shape: Shape) -> Array:
    """A new float32 array. Seeding a generator costs more than most constants, so it is asked for late."""
    if not isinstance(filler, FillerParameter):
        return np.full(shape, filler, np.float32)
    if filler.type == "constant":
        return fill(filler.value, stream, shape)
    check_choice("filler", filler.type, ["constant", *_FILLERS])
    return _FILLERS[filler.type](filler, stream(), shape)


def _uniform(rng: Generator, shape: Shape, low: float, high: float) -> Array:
    array = rng.random(shape, np.float32)
    array *= high - low
    array += low
    return array


def _normal(rng: Generator, shape: Shape, mean: float, deviation: float) -> Array:
    array = rng.standard_normal(shape, np.float32)
    array *= deviation
    array += mean
    return array


def _fan(filler: FillerParameter, shape: Shape) -> float:
    fan_in, fan_out = prod(shape[1:]), prod(shape[:1] + shape[2:])
    return {filler.FAN_IN: fan_in, filler.FAN_OUT: fan_out}.get(filler.variance_norm, (fan_in + fan_out) / 2)


def _gaussian(filler: FillerParameter, rng: Generator, shape: Shape) -> Array:
    array = _normal(rng, shape, filler.mean, filler.std)
    if filler.sparse >= 0:
        array *= rng.random(shape, np.float32) < filler.sparse / prod(shape[:1])
    return array


def _positive_unitball(_: FillerParameter, rng: Generator, shape: Shape) -> Array:
    array = _uniform(rng, shape, 0, 1)
    array /= array.sum(tuple(range(1, array.ndim)), keepdims=True)
    return array


def _bilinear(_: FillerParameter, rng: Generator, shape: Shape) -> Array:
    if len(shape) != 4 or shape[2] != shape[3]:
        raise Error(f"the bilinear filler needs square 2-D filters, not a blob of {list(shape)}")
    # This is the centre of Caffe 1.0. Its last revision has (k - 1) / 2f, the same for k = 4, 8, 16, ...
    factor = (shape[3] + 1) // 2
    centre = (2 * factor - 1 - factor % 2) / (2 * factor)
    ramp = 1 - abs(np.arange(shape[3]) / factor - centre)
    return np.broadcast_to(np.outer(ramp, ramp), shape).astype(np.float32, order="C")


def _xavier(filler: FillerParameter, rng: Generator, shape: Shape) -> Array:
    bound = sqrt(3 / _fan(filler, shape))
    return _uniform(rng, shape, -bound, bound)


_FILLERS: dict[str, Callable[[FillerParameter, Generator, Shape], Array]] = {
    "uniform": lambda filler, rng, shape: _uniform(rng, shape, filler.min, filler.max),
    "gaussian": _gaussian,
    "xavier": _xavier,
    "msra": lambda filler, rng, shape: _normal(
        rng, shape, 0, sqrt(2 / _fan(filler, shape) / (1 + filler.alpha**2))
    ),
    "positive_unitball": _positive_unitball,
    "bilinear": _bilinear,
}
