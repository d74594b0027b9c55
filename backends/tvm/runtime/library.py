"""Machine code with its memory. It needs TVM's runtime, and not its compiler."""

import ctypes
import importlib.util
import sys
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from netc.backends.tvm.ir.kernel import RegionOffset
from netc.backends.tvm.lowering.executable import Signature
from netc.errors import Error, require
from netc.graph import Array, Shape


@cache
def runtime(part: str = "") -> Any:
    """TVM's Python interface, with a `part` of its runtime loaded from its package, or else by name."""
    ffi, package = require("tvm_ffi"), importlib.util.find_spec("tvm")
    name = f"libtvm_runtime{part}.{'dylib' if sys.platform == 'darwin' else 'so'}"
    path = Path(package.origin).parent / "lib" / name if package and package.origin else name
    try:
        ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    except OSError as error:
        remedy = f"Install apache-tvm, or name a folder with {name} in LD_LIBRARY_PATH."
        raise Error(f"cannot load TVM's runtime: {error}", remedy=remedy) from None
    return ffi


@contextmanager
def _on_disk(library: bytes) -> Iterator[Path]:
    """The library under a name of its own, since the loader takes only files, and each name only once."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.so")
        path.write_bytes(library)
        yield path


class Library(ABC):
    """Runs hold a lock, since they share the arena. Addresses count from `base`."""

    device: str

    def __init__(self, library: bytes, signature: Signature, base: int) -> None:
        with _on_disk(library) as path:
            self._module = runtime().load_module(str(path))
        self.signature, self._run, self._lock = signature, self._module["run"], threading.Lock()
        self.inputs: dict[str, Shape] = {name: shape for name, (_, shape) in signature.inputs.items()}
        self.outputs = list(signature.outputs)
        self._base, self._table = base, np.zeros(signature.regions, np.int64)
        self._arguments = ctypes.c_void_p(base), (self._table.ctypes.data - base) // 4

    def _place(self, region: int, pointer: int) -> None:
        self._table[region] = (pointer - self._base) // 4

    @abstractmethod
    def running(self, inputs: Mapping[str, Array]) -> AbstractContextManager[dict[str, Array]]:
        """A block for the calls of one run. It gives the outputs, which are whole once it has ended."""

    @abstractmethod
    def call(self, first: int, last: int) -> None: ...

    @abstractmethod
    def read(self, address: RegionOffset, shape: Shape, strides: Shape) -> Array:
        """A tensor, for NumPy to use before the next call."""

    @abstractmethod
    def write(self, address: RegionOffset, array: Array) -> None:
        """Fill a row-major tensor."""

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        with self.running(inputs) as outputs:
            self.call(self.signature.setup, self.signature.calls)
        return outputs
