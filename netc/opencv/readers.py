"""The functions that make a net of files. Their arguments have OpenCV 4's names, for all its overloads."""

import os
from pathlib import PurePath
from typing import Any, cast

from netc.errors import Error
from netc.files import AnyPath
from netc.graph import Array
from netc.net import load
from netc.opencv.errors import also_opencvs
from netc.opencv.native import own
from netc.opencv.net import Net

File = AnyPath | bytes | bytearray | memoryview | Array | None

_DEFINITIONS, _WEIGHTS = (".prototxt", ".cfg"), (".caffemodel", ".weights")


def readNetFromCaffe(
    prototxt: File = None,
    caffeModel: File = None,
    *,
    bufferProto: File = None,
    bufferModel: File = None,
    dialect: str | None = None,
    backend: str | None = None,
) -> Net:
    """From paths or from the files' contents. `dialect` and `backend` are netc's own."""
    return _read(_given(prototxt, bufferProto), _given(caffeModel, bufferModel), dialect, backend)


def readNetFromDarknet(
    cfgFile: File = None,
    darknetModel: File = None,
    *,
    bufferCfg: File = None,
    bufferModel: File = None,
    dialect: str | None = None,
    backend: str | None = None,
    thresh: float | None = None,
) -> Net:
    """From paths or from the files' contents. `thresh=0.2` zeroes low scores, as OpenCV 4 did unasked."""
    return _read(_given(cfgFile, bufferCfg), _given(darknetModel, bufferModel), dialect, backend, thresh)


def readNet(*args: Any, dialect: str | None = None, backend: str | None = None, **keywords: Any) -> Net:
    """Caffe's and Darknet's files, in either order, are read by netc, and all others by OpenCV.

    OpenCV's own net has every method of a `Net`.
    """
    from_buffers = "bufferModel" in keywords or (len(args) > 1 and isinstance(_given(args[1]), bytes))
    names = ("framework", "bufferModel", "bufferConfig") if from_buffers else ("model", "config", "framework")
    given = dict(zip(names, args, strict=False)) | keywords
    weights, definition = (_given(given.get(name)) for name in names if name != "framework")
    first, second = (PurePath(x).suffix.lower() if isinstance(x, str) else "" for x in (weights, definition))
    is_named = str(given.get("framework")).lower() in ("caffe", "darknet")
    if not is_named and not {first, second} & {*_DEFINITIONS, *_WEIGHTS}:
        return cast(Net, own("readNet")(*args, **keywords))
    if first in _DEFINITIONS or second in _WEIGHTS:
        weights, definition = definition, weights
    return _read(definition, weights, dialect, backend)


def _given(*spellings: File) -> str | bytes | None:
    """The one that was given, as a path or as contents. To OpenCV an empty one is none."""
    for file in spellings:
        if file is not None:
            return (os.fspath(file) if isinstance(file, str | os.PathLike) else bytes(file)) or None
    return None


@also_opencvs()
def _read(
    definition: str | bytes | None,
    weights: str | bytes | None,
    dialect: str | None,
    backend: str | None,
    thresh: float | None = None,
) -> Net:
    if definition is None:
        raise Error("weights alone do not make a net", remedy="Give the prototxt or the cfg as well.")
    return Net(load(definition, weights, dialect=dialect), backend, thresh)
