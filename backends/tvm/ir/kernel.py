"""What a kernel is, and how its tensors are found: they are the arguments of its function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Protocol, TypeVar

from netc.backends.tvm.ir.tensor import Tensor
from netc.backends.tvm.target import Machine
from netc.graph import Value

T = TypeVar("T")


class Kernel(Protocol):
    """A frozen dataclass that holds all that its code depends on. Equal kernels share their code."""

    def emit(self, code: Any) -> None:
        """Write the kernel with its device's builder."""


RegionOffset = tuple[int, int]  # The number of a region of memory, and a count of floats into it.


@dataclass(frozen=True)
class CodeKey:
    """All that the machine code depends on, and so the cache's key.

    Each of the `calls` has the number of a kernel, or None where NumPy works, and the addresses of its
    tensors. The threads' copies of a private tensor lie `private` floats apart.
    """

    machine: Machine
    private: int
    kernels: tuple[Kernel, ...]
    calls: tuple[tuple[int | None, tuple[RegionOffset, ...]], ...]


def map_tensors(item: T, change: Callable[[Tensor], Tensor]) -> T:
    """A kernel, or a part of one, with each of its tensors changed, always in the same order."""
    changed: Any = item
    if isinstance(item, Tensor):
        changed = change(item)
    elif isinstance(item, tuple):
        changed = tuple(map_tensors(part, change) for part in item)
    elif is_dataclass(item) and not isinstance(item, type | Value):
        changed = replace(item, **{f.name: map_tensors(getattr(item, f.name), change) for f in fields(item)})
    result: T = changed
    return result


def tensors_of(work: object) -> list[Tensor]:
    found: list[Tensor] = []

    def note(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor

    map_tensors(work, note)
    return found
