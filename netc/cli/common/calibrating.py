"""--precision int8 --calibrate SOURCE: from a folder, a list, a video or an .npz to a calibrated net."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import ceil, isfinite
from pathlib import Path

import numpy as np

from netc import pictures
from netc.cli.common.arrays import read_arrays
from netc.cli.common.pictures import preparation
from netc.cli.common.terminal import say
from netc.data import listed
from netc.errors import Error, Location
from netc.graph import Array
from netc.ir import Calibration
from netc.net import Net
from netc.vision import media
from netc.vision.media import video

MOST_PICTURES = 64  # More would move the ranges little.
_BLANK = 1.0  # Pixels that deviate less show only a sensor's noise.
_ARRAYS = ".npz", ".npy"


def calibrated(args: Namespace, net: Net) -> Net:
    fed = _with_shapes(args, net)
    try:
        model = fed.calibrate(batches(args, fed), args.max_error, args.threads).model
    except Error as error:
        raise error if error.where else Error(error.cause, Location(args.calibrate), error.remedy) from None
    say(_report(model.calibration))
    return replace(net, model=model)


def _with_shapes(args: Namespace, net: Net) -> Net:
    """The net with a shape for each top of its data layers, from the arrays or from its own first batch."""
    if all(shape or name in net.inputs for name, shape in net.declared_inputs.items()):
        return net
    from netc.data.caffe import Feed

    given = next(batches(args, net)) if _holds_arrays(args.calibrate) else {}
    if not net.declared_inputs.keys() <= {*given, *net.inputs}:
        given = Feed(net.model).next({})
    return net.fitted_to(given)


def _holds_arrays(source: str) -> bool:
    return media.suffix_of(source) in _ARRAYS


def batches(args: Namespace, net: Net) -> Iterator[dict[str, Array]]:
    """What SOURCE holds, as the net takes it."""
    if _holds_arrays(args.calibrate):
        yield read_arrays(args.calibrate, next(iter(net.declared_inputs), ""))
        return
    inputs = net.lower(blank=True).graph.inputs
    if not inputs:
        return
    name, x = next(iter(inputs.items()))
    steps = replace(net.model.preprocessing, **preparation(args) if "fit" in args else {})
    if not (steps.mean or steps.mean_file or steps.scale != 1 or getattr(args, "scale", None)):
        say("Calibrating on pixels as they are, from 0 to 255, since the net names no mean and no scale.")
    shape, steps = tuple(map(int, x.shape[1:])), pictures.with_mean(steps)
    for picture in _spread(_files(args.calibrate)):
        item, _ = pictures.prepare(picture, shape, steps)
        # The bars of a letterbox would pass for something to see.
        yield {name: (item if picture[::4, ::4].std((0, 1)).max() >= _BLANK else np.zeros_like(item))[None]}


def _files(source: str) -> list[str]:
    if os.path.isdir(source) or media.suffix_of(source) in media.SUFFIXES:  # noqa: PTH112  (it never raises)
        return media.find([source])
    return [_named(line, where, Path(source).parent) for line, where in listed(source)]


def _named(line: str, where: Location, folder: Path) -> str:
    """The file on a line of Darknet's lists, or of Caffe's, which have a label after it."""
    for name in line, line.rsplit(maxsplit=1)[0]:
        for path in name, name.replace("\\", "/"), folder / name.replace("\\", "/"):
            if os.path.isfile(path):  # noqa: PTH113  (it never raises)
                return str(path)
    remedy = "Give --calibrate a folder of pictures, a list of their paths, a video or an .npz."
    raise Error("there is no such picture", where, remedy)


def _spread(files: Sequence[str]) -> Iterator[Array]:
    """Up to MOST_PICTURES, at even steps through all the pictures and frames."""
    declared = (video.length(file) if media.is_video(file) else 1 for file in files)
    lengths = [int(n) if isfinite(n) else MOST_PICTURES for n in declared]
    step, passed = ceil(sum(lengths) / MOST_PICTURES), 0
    for file, length in zip(files, lengths, strict=True):
        if (first := -passed % step) < length:
            yield from (frame.picture for frame in islice(media.frames(file), first, length, step))
        passed += length


def _report(found: Calibration) -> str:
    wide, count = [layer for layer in found.layers if layer in found.wide], len(found.layers)
    text = f"Calibrated on {found.samples} pictures: {count - len(wide)} of {count} layers in int8,"
    text += f" with an error of {found.error:.1%} of the outputs' deviation."
    return f"{text}\nKept in more bits: {', '.join(wide)}" if wide else text
