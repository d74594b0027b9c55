"""Variables that stay on a GPU between runs."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from netc.graph import Array


class Memory(Protocol):
    """Room for one array on a device."""

    def upload(self, array: Array) -> None: ...

    def download(self, array: Array) -> None: ...


@dataclass
class Copy:
    """A variable on a device. A program that writes the `memory` sets `changed`."""

    array: Array
    memory: Any
    current: bool = False
    changed: bool = False

    def acquire(self) -> Any:
        """The memory, with the array's contents if those may be newer."""
        if not self.current:
            self.memory.upload(self.array)
            self.current = True
        return self.memory


class Residence:
    """The copies that programs of one back end and device share. Their arrays are stale until `release`."""

    def __init__(self) -> None:
        self._copies: dict[Hashable, Copy] = {}

    def copy_of(self, array: Array, allocate: Callable[[Array], Memory]) -> Copy:
        key = array.ctypes.data, array.shape, array.strides
        if key not in self._copies:
            self._copies[key] = Copy(array, allocate(array))
        return self._copies[key]

    def release(self, within: Array | None = None) -> None:
        """Let NumPy read and change all variables, or those `within` one array, until the next run."""
        for copy in self._copies.values():
            if within is None or np.may_share_memory(copy.array, within):
                if copy.changed:
                    copy.memory.download(copy.array)
                copy.current = copy.changed = False
