"""Errors that old code catches: it says `except cv2.error`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from netc.errors import Error
from netc.opencv.native import cv2


@cache
def _for_opencv_too(kind: type) -> type:
    return type(kind.__name__, (kind, cv2().error), {"__reduce__": lambda self: (kind, self.args)})


@contextmanager
def also_opencvs() -> Iterator[None]:
    """Make each `netc.Error` of a block, or of a function, a `cv2.error` as well."""
    try:
        yield
    except Error as error:
        if not isinstance(error, cv2().error):
            kind: type = type(error)
            error.__class__ = _for_opencv_too(kind)
        raise
