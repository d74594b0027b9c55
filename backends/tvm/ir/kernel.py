"""What a kernel is, and how its arguments are found: they are its tensors, and then its traced sizes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from functools import cache
from typing import Any, Protocol, TypeVar

from netc.backends.tvm.ir.tensor import Storage, Tensor
from netc.backends.tvm.target import Machine
from netc.graph import Value
from netc.graph.trace import Size

T = TypeVar("T")


class Kernel(Protocol):
    """A frozen dataclass that holds all that its code depends on. Equal kernels share their code.

    Where it holds a traced `Size`, its `emit` finds an expression, and so cannot rely on the number.
    """

    def emit(self, code: Any) -> None:
        """Write the kernel with its device's builder."""


RegionOffset = tuple[int, int]  # The number of a region of memory, and a count of floats into it.
Call = tuple[int | None, tuple[RegionOffset, ...], tuple[int, ...]]


class Argument(Enum):
    """What stands in a kernel's code key for a size that each call passes."""

    SIZE = "size"


@dataclass(frozen=True)
class CodeKey:
    """All that the machine code depends on, and so the cache's key.

    Each of the `calls` has the number of a kernel, or None where NumPy works, the addresses of its tensors
    and its sizes. The threads' copies of a private tensor lie `private` floats apart.
    """

    machine: Machine
    private: int
    kernels: tuple[Kernel, ...]
    calls: tuple[Call, ...]


@cache
def _fields(kind: Any) -> tuple[str, ...]:
    """Those of a kernel, or of a part of one, that may hold tensors or sizes."""
    if kind is Tensor:
        return "shape", "strides"
    return tuple(field.name for field in fields(kind)) if is_dataclass(kind) and kind is not Value else ()


def map_parts(item: T, kind: type, change: Callable[[Any], Any]) -> T:
    """A kernel, or a part of one, with all its parts of one `kind` changed, always in the same order."""
    changed: Any = item
    own: Any = type(item)
    if own is kind:
        changed = change(item)
    elif own is tuple:
        changed = tuple([map_parts(part, kind, change) for part in changed])
    elif names := _fields(own):
        changed = object.__new__(own)
        for name in own.__dataclass_fields__:
            part = getattr(item, name)
            vars(changed)[name] = map_parts(part, kind, change) if name in names else part
    result: T = changed
    return result


def map_tensors(item: T, change: Callable[[Tensor], Tensor]) -> T:
    return map_parts(item, Tensor, change)


def parts_of(item: Any, kind: type[T]) -> list[T]:
    """What `map_parts` would change."""
    own: Any = type(item)
    if own is kind:
        return [item]
    parts = item if own is tuple else [getattr(item, name) for name in _fields(own)]
    return [found for part in parts if type(part) is not int for found in parts_of(part, kind)]


def tensors_of(work: object) -> list[Tensor]:
    return parts_of(work, Tensor)


def without_sizes(kernel: T) -> T:
    """A kernel as it is at all input sizes, with no hold on any memory."""
    nowhere = Storage(0)
    bare = map_tensors(kernel, lambda tensor: Tensor(tensor.shape, tensor.strides, nowhere))
    return map_parts(bare, Size, lambda _: Argument.SIZE)
