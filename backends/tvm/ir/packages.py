"""Imports of TVM's packages, without what they would do to the program around netc."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from netc.errors import require


class _HideTorch:
    """An import hook, by which PyTorch seems to be missing to the thread that made the hook."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "torch" and threading.get_ident() == self.thread:
            raise ModuleNotFoundError(name=name)


@contextmanager
def _politely() -> Iterator[None]:
    """TVM would import PyTorch, which takes seconds, and hook exceptions to end the program's children."""
    finder, hook = _HideTorch(), sys.excepthook
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        sys.excepthook = hook


@cache
def ffi() -> Any:
    """The interface to TVM's libraries."""
    with _politely():
        return require("tvm_ffi")


@cache
def compiler() -> Any:
    """All of TVM. Code that is cached or saved does without it."""
    with _politely():
        return require("tvm")
