"""Gives netc's functions to a program that loads Darknet's C library itself, as each copy of darknet.py does.

`ctypes` is imported early and by everyone, so nothing heavy is imported until the library is asked for.
"""

import re
from pathlib import PureWindowsPath
from types import ModuleType
from typing import Any

_NAMES = re.compile(r"(lib)?(dark|darknet\w*|yolo_cpp_dll\w*)(\.(so|dll|dylib)[.\d]*)?", re.IGNORECASE)


def patch(ctypes: ModuleType) -> None:
    """Let `ctypes.CDLL` answer for that library, and load any other as before."""

    def new(cls: type, name: object = None, *_: Any, **__: Any) -> object:
        if not _NAMES.fullmatch(PureWindowsPath(str(name)).name):
            return object.__new__(cls)
        from netc.darknet._library import Library

        return Library()

    ctypes.CDLL.__new__ = staticmethod(new)
