"""The functions of Darknet's C library, under their C names, as ctypes would give them.

`returns` is the function's `restype`: the structure in which the caller wants its result.
"""

import ctypes
import inspect
import os
from collections.abc import Callable
from ctypes import POINTER
from typing import Any

import numpy as np

from netc import pictures
from netc.darknet import _structures as c
from netc.darknet._network import AnyPath, Network, fitted
from netc.data.darknet import DataFile
from netc.detect import Detections, survivors
from netc.errors import Error
from netc.graph import Array

_FUNCTIONS: dict[str, Callable[..., Any]] = {}


def _exports(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Enter a function in the library, under its own name and these."""

    def enter(function: Callable[..., Any]) -> Callable[..., Any]:
        _FUNCTIONS.update(dict.fromkeys((function.__name__, *names), function))
        return function

    return enter


class Function:
    """One function of the library. As in ctypes, a program may set its `argtypes` and its `restype`."""

    def __init__(self, name: str) -> None:
        self.__name__, self._function = name, _FUNCTIONS.get(name)
        self.argtypes = self.restype = None
        self._typed = self._function and "returns" in inspect.signature(self._function).parameters

    def __call__(self, *arguments: Any) -> Any:
        if not self._function:
            raise Error(f"netc lacks the function {self.__name__} of Darknet's library")
        plain = (x.value if isinstance(x, ctypes._SimpleCData) else x for x in arguments)
        return self._function(*plain, **({"returns": self.restype} if self._typed and self.restype else {}))


class Library:
    """Wrappers declare many functions that they never call, so one that netc lacks fails only when called."""

    def __getattr__(self, name: str) -> Function:
        if name.startswith("_"):
            raise AttributeError(name)
        setattr(self, name, function := Function(name))
        return function

    def __getitem__(self, name: str) -> Function:
        return Function(name)


@_exports()
def load_network(cfg: AnyPath, weights: AnyPath | None, clear: int = 0) -> Network:
    return Network(cfg, weights, batch=1, pjreddie=True)


@_exports()
def load_network_custom(cfg: AnyPath, weights: AnyPath | None, clear: int = 0, batch: int = 1) -> Network:
    return Network(cfg, weights, batch, pjreddie=False)


@_exports()
def get_metadata(path: AnyPath, *, returns: Any = c.METADATA) -> Any:
    data = DataFile(os.fsdecode(path))
    names = data.names(data.classes or 2)[: data.classes or 2]  # Darknet's default is 2.
    return c.metadata_of([name.encode() for name in names], returns)


@_exports()
def network_width(net: Network) -> int:
    return net.size[1]


@_exports()
def network_height(net: Network) -> int:
    return net.size[0]


@_exports()
def darknet_network_dimensions(net: Network, *places: Any) -> None:
    for place, size in zip(places, net.shape[::-1], strict=False):
        _store(place, size)


@_exports()
def cuda_set_device(number: int) -> None:
    Network.use_gpu(number)


@_exports("free_network_ptr", "free_network")
def reset_rnn(net: Network) -> None:
    net.forget()


@_exports(
    *("free_detections", "free_batch_detections", "free_ptrs", "init_cpu"),
    *("darknet_set_verbose", "darknet_show_version_info"),
)
def free_image(*_: Any) -> None:
    """Memory goes when its last reference does, and netc has no log to set up."""


@_exports()
def make_image(width: int, height: int, channels: int, *, returns: Any = c.IMAGE) -> Any:
    if min(width, height, channels) < 1:
        raise Error(f"an image cannot be {width} x {height} x {channels}")
    return c.image_of(np.zeros((channels, height, width), np.float32), returns)


@_exports()
def copy_image_from_bytes(image: Any, pixels: Any) -> None:
    """From bytes of [height, width, channels]."""
    planes = c.planes_of(image)
    given = np.frombuffer(pixels, np.uint8)
    if len(given) != planes.size:
        cause = f"this image of {image.w} x {image.h} x {image.c} takes {planes.size} bytes, not {len(given)}"
        raise Error(cause, remedy="Resize the picture to the image's width and height.")
    _from_bytes(given.reshape(image.h, image.w, image.c), planes)


def _from_bytes(picture: Array, planes: Array) -> Array:
    planes[...] = picture.transpose(2, 0, 1)
    return np.divide(planes, np.float32(255), out=planes)


@_exports("load_image_v2")
def load_image_color(path: AnyPath, width: int = 0, height: int = 0, *_: int, returns: Any = c.IMAGE) -> Any:
    picture = pictures.read(os.fsdecode(path))
    planes = _from_bytes(picture, np.empty((3, *picture.shape[:2]), np.float32))
    return c.image_of(fitted(planes, (height, width), False) if width and height else planes, returns)


@_exports()
def resize_image(image: Any, width: int, height: int, *, returns: Any = c.IMAGE) -> Any:
    return c.image_of(fitted(c.planes_of(image), (height, width), False).copy(), returns)


@_exports()
def letterbox_image(image: Any, width: int, height: int, *, returns: Any = c.IMAGE) -> Any:
    return c.image_of(fitted(c.planes_of(image), (height, width), True).copy(), returns)


@_exports()
def rgbgr_image(image: Any) -> None:
    planes = c.planes_of(image)
    planes[[0, 2]] = planes[[2, 0]]


@_exports("network_predict_ptr")
def network_predict(net: Network, inputs: Any) -> Any:
    net.run(c.floats_at(inputs, (net.batch, *net.shape)))
    return _output(net)


@_exports()
def network_predict_image(net: Network, image: Any) -> Any:
    net.run_on_image(c.planes_of(image))
    return _output(net)


@_exports()
def network_predict_image_letterbox(net: Network, image: Any) -> Any:
    net.run_on_image(c.planes_of(image), letterbox=True)
    return _output(net)


def _output(net: Network) -> Any:
    """A detector's last section is fused away, so its pointer is null. Its results are the boxes."""
    assert net.output is not None
    return c.FloatPtr() if net.head.kind else c.pointer_to(net.output)


@_exports()
def get_network_boxes(
    net: Network,
    width: int,
    height: int,
    thresh: float,
    hier: float,
    mapping: Any,
    relative: int,
    count: Any,
    letterbox: int | None = None,
    *,
    returns: Any = POINTER(c.DETECTION),  # noqa: B008
) -> Any:
    """Only AlexeyAB's has the last argument, and pjreddie's always corrects for a letterbox."""
    net.written_for(pjreddie=letterbox is None)
    found = _boxes(net, 0, width, height, thresh, hier, mapping, relative, letterbox != 0)
    if count:
        _store(count, len(found[0]))
    return c.detections_of(*found, returns._type_)


@_exports()
def network_predict_batch(
    net: Network,
    images: Any,
    batch: int,
    *picking: Any,
    returns: Any = POINTER(c.DETNUMPAIR),  # noqa: B008
) -> Any:
    """The `images` hold a batch at the net's size, whatever size they claim. The rest is as for the boxes."""
    net.run(c.floats_at(images.data, (batch, *net.shape)))
    pair = returns._type_
    kind = dict(pair._fields_)["dets"]._type_
    found = (_boxes(net, item, *picking) for item in range(batch))
    return (pair * batch)(*(pair(len(each[0]), c.detections_of(*each, kind)) for each in found))


def _boxes(
    net: Network,
    item: int,
    width: int,
    height: int,
    thresh: float,
    hier: float,
    mapping: Any,
    relative: int,
    letterbox: int,
) -> tuple[Array, Array, Array]:
    if mapping and net.head.tree:
        raise Error("netc cannot map the classes of a tree to others", remedy="Pass None for the map.")
    boxes, objectness, scores = net.boxes(item, (height, width), thresh, hier, bool(letterbox))
    return boxes if relative else boxes * np.array([width, height] * 2, np.float32), objectness, scores


def _store(place: Any, number: int) -> None:
    """Through a pointer, or through what `byref` gives."""
    if hasattr(place, "_obj"):
        place._obj.value = number
    else:
        place[0] = number


@_exports()
def do_nms_sort(detections: Any, count: int, classes: int, overlap: float) -> None:
    """NMS within each class. Darknet sorts the boxes by each class in turn, and leaves them so."""
    if count:
        records, scores = c.views_of(detections, count)
        _reorder(records, scores, np.lexsort(-scores.T[:classes]))
        box, label = np.nonzero(scores[:, :classes])
        lost = ~survivors(Detections(label, scores[box, label], records["bbox"][box]), overlap)
        scores[box[lost], label[lost]] = 0


@_exports()
def do_nms_obj(detections: Any, count: int, classes: int, overlap: float) -> None:
    """NMS across the classes, by objectness."""
    if count:
        records, scores = c.views_of(detections, count)
        _reorder(records, scores, np.argsort(-records["objectness"], kind="stable"))
        lost = ~survivors(Detections(np.zeros(count, int), records["objectness"], records["bbox"]), overlap)
        records["objectness"][lost] = scores[lost, :classes] = 0


def _reorder(records: Array, scores: Array, order: Array) -> None:
    """Each record goes on pointing to the row of scores that has its own number."""
    rows = records["prob"].copy()
    records[...], scores[...] = records[order], scores[order]
    records["prob"] = rows
