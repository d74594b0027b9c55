"""The WindowData layer of R-CNN: regions of pictures, drawn at random and warped to one size."""

from collections.abc import Iterator
from functools import partial
from math import copysign, floor
from typing import NamedTuple

import numpy as np

from netc.data import listed
from netc.data.caffe import pictures
from netc.data.caffe.layer import LARGEST_SIDE, DataLayer, Reader, Rows
from netc.data.caffe.transform import MOVE_IT, Transform
from netc.data.damage import Damage
from netc.data.prefetch import decoders
from netc.errors import Error, Location
from netc.graph import Array


class _Window(NamedTuple):
    picture: str
    label: int
    overlap: float
    corners: tuple[int, ...]  # x1, y1, x2, y2, inclusive.
    line: int


class _Side(NamedTuple):
    """Along one axis: the pixels to read, the size to warp them to, and the blank margins around them."""

    source: slice
    size: int
    before: int
    after: int


def window_data(layer: DataLayer) -> Reader:
    settings, size = layer.proto.window_data_param, layer.proto.transform_param.crop_size
    layer.warn_idle("window_data_param", "mean_file", "crop_size", "mirror", remedy=MOVE_IT)
    layer.warn_idle("transform_param", "scale", remedy="WindowData takes its scale from window_data_param.")
    layer.within("transform_param", "crop_size", 2 * settings.context_pad + 1, LARGEST_SIDE)
    layer.within("window_data_param", "fg_fraction", 0, 1)
    mean = Transform(layer).central_mean(3, size)
    file = str(layer.source("window_data_param"))
    windows = _read_windows(file, settings.root_folder)
    objects = [window for window in windows if window.overlap >= settings.fg_threshold]
    below = min(settings.fg_threshold, settings.bg_threshold)
    background = [window._replace(label=0) for window in windows if window.overlap < below]
    if not (objects and background):
        cause = f"has {len(objects)} foreground and {len(background)} background windows, and needs both"
        raise layer.error(cause, "window_data_param.source")
    if unlabelled := next((window for window in objects if window.label < 1), None):
        raise Error("a foreground window needs a label of 1 or more", Location(file, unlabelled.line))

    damage = Damage(len({window.picture for window in windows}))

    def warp(window: _Window, mirror: bool) -> tuple[Array, int] | None:
        if (picture := damage.attempt(window.picture, partial(pictures.read, window.picture))) is None:
            return None
        ys, xs = _sides(window, picture, size, settings.context_pad, settings.crop_mode == "square")
        top, left = ys.before, xs.after if mirror else xs.before
        height, width = min(ys.size, size - top), min(xs.size, size - left)
        region = picture[:, ys.source, xs.source]
        if min(height, width, region.size) < 1:
            raise Error(
                f"this window lies outside its picture of {list(picture.shape)}", Location(file, window.line)
            )
        region, place = (
            pictures.resized(region, height, width),
            np.s_[:, top : top + height, left : left + width],
        )
        row = np.zeros((3, size, size), np.float32)
        row[place] = ((region[..., ::-1] if mirror else region) - mean[place]) * settings.scale
        return row, window.label

    def batches() -> Iterator[Rows]:
        wanted, pool = int(np.float32(settings.batch_size) * np.float32(settings.fg_fraction)), decoders()
        kinds = [background] * (settings.batch_size - wanted) + [objects] * wanted
        while True:
            drawn = [kind[layer.rng.integers(len(kind))] for kind in kinds]
            mirrors = (layer.rng.random(len(drawn)) < 0.5) & layer.proto.transform_param.mirror
            yield Rows.of(
                list(pool.map(warp, drawn, mirrors)), lambda *tops: [np.array(x, np.float32) for x in tops]
            )

    entries = [pictures.Entry(window.picture, window.label, window.line) for window in objects]
    return Reader(batches(), partial(pictures.listed_labels, file, entries), damage)


def _sides(window: _Window, picture: Array, size: int, context: int, square: bool) -> list[_Side]:
    """The rows, then the columns, of a window grown so that `context` pixels surround it when warped."""
    x1, y1, x2, y2 = window.corners
    longest, sides = max(y2 - y1, x2 - x1) + 1, []
    for low, high, limit in (y1, y2, picture.shape[1]), (x1, x2, picture.shape[2]):
        if context or square:
            centre = (low + high + 1) / 2
            reach = np.float32((longest if square else high - low + 1) / 2) * np.float32(
                size / (size - 2 * context)
            )
            low, high = _round(centre - reach), _round(centre + reach)
        before, after = max(-low, 0), max(high - limit + 1, 0)
        zoom = np.float32(size / (high - low + 1))
        lengths = (_round(length * zoom) for length in (high - low + 1 - before - after, before, after))
        sides.append(_Side(slice(low + before, max(high - after + 1, 0)), *lengths))
    return sides


def _round(x: np.float32) -> int:
    """Halves go away from zero, as in C."""
    return int(copysign(floor(abs(float(x)) + 0.5), x))


def _read_windows(file: str, root: str) -> list[_Window]:
    """For each picture: "#", its number, path, channels, height, width, a count, and so many windows."""
    where, windows = Location(file), []

    def words() -> Iterator[str]:
        nonlocal where
        for text, where in listed(file):  # noqa: B007  (it is the place of any complaint)
            yield from text.split()

    rest = words()
    try:
        for mark in rest:
            if mark != "#":
                raise ValueError
            int(next(rest))
            picture = pictures.existing(root, next(rest), where)
            *_, count = [int(next(rest)) for _ in range(4)]
            for _ in range(count):
                label, overlap = int(next(rest)), float(next(rest))
                x1, y1, x2, y2 = corners = tuple([int(next(rest)) for _ in range(4)])
                if x2 < x1 or y2 < y1 or max(map(abs, (label, *corners))) >> 24:
                    raise ValueError
                windows.append(_Window(picture, label, overlap, corners, where.line))
    except (ValueError, StopIteration):
        remedy = 'Write "# number path channels height width count", then each "label overlap x1 y1 x2 y2".'
        raise Error("this window file goes wrong here", where, remedy) from None
    return windows
