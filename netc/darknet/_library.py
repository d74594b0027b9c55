"""Darknet's C library, as ctypes would give it.

Its functions are those of `_images`, `_nets` and `_boxes`, under their C names. One that takes `returns` is
given its `restype`: the structure in which the caller wants the result.
"""

import ctypes
import inspect
from typing import Any

from netc.darknet import _boxes, _images, _nets
from netc.darknet._structures import Address
from netc.errors import Error

_FUNCTIONS = {
    name: function
    for module in (_images, _nets, _boxes)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__
}


class Function:
    """One function of the library. As in ctypes, a program may set its `argtypes` and its `restype`."""

    def __init__(self, name: str) -> None:
        self.__name__, self._function = name, _FUNCTIONS.get(name)
        self.argtypes = self.restype = None
        self._parameters = inspect.signature(self._function).parameters if self._function else {}
        self._addresses = {n for n, x in enumerate(self._parameters.values()) if x.annotation is Address}

    def __call__(self, *arguments: Any) -> Any:
        if not self._function:
            raise Error(f"netc lacks the function {self.__name__} of Darknet's library")
        plain = (
            x.value if isinstance(x, ctypes._SimpleCData) and n not in self._addresses else x
            for n, x in enumerate(arguments)
        )
        if self.restype and "returns" in self._parameters:
            return self._function(*plain, returns=self.restype)
        return self._function(*plain)


class Library:
    """Wrappers declare many functions that they never call, so one that netc lacks fails only when called."""

    def __getattr__(self, name: str) -> Function:
        if name.startswith("_"):
            raise AttributeError(name)
        setattr(self, name, function := Function(name))
        return function

    def __getitem__(self, name: str) -> Function:
        return Function(name)
