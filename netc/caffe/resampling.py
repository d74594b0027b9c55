"""Resizing as pycaffe gets it from scikit-image and SciPy. Each axis is resampled by one matrix."""

from collections.abc import Callable

import numpy as np

from netc.errors import Error
from netc.graph import Array

_SIGMAS_KEPT = 4  # Where SciPy cuts a Gaussian off.
_NO_BLUR = 0.01  # A sigma whose Gaussian is one pixel.


def _catmull_rom(offset: Array) -> Array:
    x: Array = abs(offset)
    return np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)


# By the order of the interpolation: the weight of a pixel that lies so far after the place wanted.
_KERNELS: dict[int, Callable[[Array], Array]] = {
    0: lambda offset: (offset > -0.5) & (offset <= 0.5),
    1: lambda offset: np.maximum(1 - abs(offset), 0),
    3: _catmull_rom,
}


def _matrix(pixels: Array, weights: Array, size: int) -> Array:
    """[places, size] from [places, taps]. Pixels beyond an edge are mirrored in it."""
    period = max(2 * size - 2, 1)
    mirrored = np.minimum(pixels % period, -pixels % period)
    matrix = np.zeros((len(pixels), size), np.float32)
    np.add.at(matrix, (np.arange(len(pixels))[:, None], mirrored), weights.astype(np.float32))
    return matrix


def _interpolation(places: Array, size: int, order: int) -> Array:
    pixels = np.floor(places).astype(int)[:, None] + np.arange(-1, 3)
    return _matrix(pixels, _KERNELS[order](pixels - places[:, None]), size)


def _blur(old: int, new: int) -> Array:
    """The Gaussian that keeps a shrunken picture from aliasing."""
    sigma = max((old / new - 1) / 2, _NO_BLUR)
    radius = int(_SIGMAS_KEPT * sigma + 0.5)
    offsets = np.arange(-radius, radius + 1)
    bell = np.exp(-((offsets / sigma) ** 2) / 2)
    return _matrix(np.arange(old)[:, None] + offsets, bell / bell.sum(), old)


def _applied(down: Array, across: Array, image: Array) -> Array:
    return np.asarray(across @ np.tensordot(down, image, 1))


def resample(image: Array, size: tuple[int, int], order: int) -> Array:
    """From [rows, columns, channels]: scikit-image's `resize` for 1 or 3 channels, else SciPy's `zoom`."""
    is_picture, image = image.shape[2] in (1, 3), image.astype(np.float32, copy=False)
    if order not in (known := [*_KERNELS] if is_picture else [0, 1]):
        raise Error(f"cannot resize with interp_order {order}", remedy=f"Choose one of {known}.")
    if min(*image.shape, *size) < 1:
        raise Error(f"cannot resize {list(image.shape)} to {list(size)}")
    axes = [*zip(image.shape, size, strict=False)]
    if not is_picture:
        down, across = (_interpolation(np.linspace(0, old - 1, new), old, order) for old, new in axes)
        return _applied(down, across, image)
    down, across = (
        _interpolation((np.arange(new) + 0.5) * (old / new) - 0.5, old, order) for old, new in axes
    )
    blur_down, blur_across = (_blur(*axis) for axis in axes)
    if order < 3:
        return _applied(down @ blur_down, across @ blur_across, image).clip(image.min(), image.max())
    blurred = _applied(blur_down, blur_across, image)  # A cubic overshoots, and is held to the range of this.
    return _applied(down, across, blurred).clip(blurred.min(), blurred.max())
