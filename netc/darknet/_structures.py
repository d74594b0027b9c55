"""The C structures of darknet.py, and NumPy's views of them.

A structure that is made here keeps its memory alive, so nothing has to be freed. A program's own copy of
darknet.py declares its own structures, whose fields differ between versions. So each function takes the
`kind` to make, and finds fields by name.
"""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, Structure, c_char_p, c_float, c_int
from functools import cache
from math import prod
from typing import Annotated, Any

import numpy as np

from netc.errors import Error
from netc.graph import Array, Shape

FloatPtr = POINTER(c_float)
# Marks an argument that C takes by its address. Of any other, such as c_int(3), only the value counts.
Address = Annotated[Any, "address"]


class BOX(Structure):
    _fields_ = tuple((side, c_float) for side in "xywh")


class DETECTION(Structure):
    _fields_ = (
        ("bbox", BOX),
        ("classes", c_int),
        ("best_class_idx", c_int),
        ("prob", FloatPtr),
        ("mask", FloatPtr),
        ("objectness", c_float),
        ("sort_class", c_int),
        ("uc", FloatPtr),
        ("points", c_int),
        ("embeddings", FloatPtr),
        ("embedding_size", c_int),
        ("sim", c_float),
        ("track_id", c_int),
    )


class DETNUMPAIR(Structure):
    _fields_ = ("num", c_int), ("dets", POINTER(DETECTION))


class IMAGE(Structure):
    _fields_ = ("w", c_int), ("h", c_int), ("c", c_int), ("data", FloatPtr)


class METADATA(Structure):
    _fields_ = ("classes", c_int), ("names", POINTER(c_char_p))


def pointer_to(array: Array, kind: Any = c_float) -> Any:
    """A pointer to the first of the `kind`s that a contiguous array holds."""
    return ctypes.pointer(kind.from_buffer(array))


def store(place: Address, number: int) -> None:
    """Write through a pointer, through what `byref` gives, or into a c_int itself."""
    place = getattr(place, "_obj", place)
    if isinstance(place, c_int):
        place.value = number
    else:
        place[0] = number


def bytes_at(place: Address, count: int) -> Array:
    """A view of a buffer, whatever its length, or of so many bytes at a pointer."""
    if isinstance(place, int | c_char_p | ctypes.c_void_p | ctypes._Pointer):
        if not (address := ctypes.cast(place, ctypes.c_void_p).value):
            raise Error("this pointer is null")
        place = (ctypes.c_char * count).from_address(address)
    return np.frombuffer(place, np.uint8)


def floats_at(pointer: Any, shape: Shape) -> Array:
    """A view of the floats that a pointer or a C array starts at."""
    if not pointer:
        raise Error("this image or array has no data")
    if isinstance(pointer, ctypes.Array):
        if len(pointer) < prod(shape):
            raise Error(f"this array has {len(pointer)} values, but {list(shape)} are needed")
        return np.ctypeslib.as_array(pointer)[: prod(shape)].reshape(shape)
    return np.ctypeslib.as_array(pointer, shape)


def image_of(planes: Array, kind: Any = IMAGE) -> Any:
    """An IMAGE of [channels, height, width] floats."""
    return kind(*planes.shape[::-1], pointer_to(np.ascontiguousarray(planes, np.float32)))


def planes_of(image: Any) -> Array:
    if not hasattr(image, "w"):
        remedy = "Make one with make_image and copy_image_from_bytes, or with load_image."
        raise Error(f"this takes an IMAGE, not a {type(image).__name__}", remedy=remedy)
    return floats_at(image.data, (image.c, image.h, image.w))


def metadata_of(names: Sequence[bytes], kind: Any = METADATA) -> Any:
    return kind(len(names), (c_char_p * len(names))(*names))


@cache
def _record(kind: Any) -> np.dtype[np.void]:
    """The fields of a DETECTION that netc fills in, as far as this `kind` has them."""
    formats = {"bbox": "4f4", "classes": "i4", "best_class_idx": "i4", "prob": "uintp", "objectness": "f4"}
    names = [name for name in formats if hasattr(kind, name)]
    return np.dtype(
        {
            "names": names,
            "formats": [formats[name] for name in names],
            "offsets": [getattr(kind, name).offset for name in names],
            "itemsize": ctypes.sizeof(kind),
        }
    )


def detections_of(boxes: Array, objectness: Array, scores: Array, kind: Any = DETECTION) -> Any:
    """A pointer to a DETECTION for each box. Their `prob`s follow them in one block of memory."""
    (count, classes), record = scores.shape, _record(kind)
    start = max(count, 1) * record.itemsize
    memory = np.zeros(start + 4 * scores.size, np.uint8)
    records = memory[:start].view(record)[:count]
    memory[start:].view(np.float32)[...] = scores.ravel()
    records["bbox"], records["objectness"], records["classes"] = boxes, objectness, classes
    records["prob"] = memory.ctypes.data + start + 4 * classes * np.arange(count)
    if hasattr(kind, "best_class_idx"):
        records["best_class_idx"] = np.where(scores.any(1), scores.argmax(1), -1)
    return pointer_to(memory, kind)


def views_of(detections: Any, count: int) -> tuple[Array, Array]:
    """The records and the [count, classes] scores that `detections_of` laid out. There must be some."""
    first = detections[0]
    kind: Any = type(first)
    memory = (ctypes.c_char * (count * ctypes.sizeof(first))).from_address(ctypes.addressof(first))
    return np.frombuffer(memoryview(memory), _record(kind)), floats_at(first.prob, (count, first.classes))
