"""The steps of a compiled graph, in order."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from netc.backends.tvm.machine import Machine
from netc.backends.tvm.tensor import Tensor
from netc.graph import Value

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code

T = TypeVar("T")


class Kernel(Protocol):
    """A frozen dataclass that holds all that its code depends on. Equal kernels share their code."""

    def emit(self, code: Code) -> None: ...


@dataclass(frozen=True)
class Host:
    """Work for NumPy. What it reads from kernels and leaves for them is in `reads` and `writes`."""

    value: Value
    reads: tuple[tuple[Value, Tensor], ...]
    writes: Tensor | None


@dataclass(frozen=True)
class Step:
    work: Kernel | Host
    origin: str


@dataclass
class Schedule:
    """`setup` runs once, on loading, and rearranges constant weights. `steps` make up a run."""

    machine: Machine
    setup: list[Step] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    inputs: Mapping[str, Tensor] = field(default_factory=dict)
    outputs: Mapping[str, Tensor | Value] = field(default_factory=dict)
    prepared: dict[Hashable, Tensor] = field(default_factory=dict)
    origin: str = ""

    def add(self, work: Kernel | Host) -> None:
        self.steps.append(Step(work, self.origin))

    def prepare(self, recipe: Callable[..., Tensor], weights: Tensor, *options: Hashable) -> Tensor:
        """`recipe(schedule, weights, *options)`. For constant weights its steps run once, in the setup."""
        if not weights.storage.constant:
            return recipe(self, weights, *options)
        key = recipe, weights, weights.storage, weights.offset, options
        if key not in self.prepared:
            first = len(self.steps)
            self.prepared[key] = recipe(self, weights, *options)
            self.prepared[key].storage.constant = True
            self.setup += self.steps[first:]
            del self.steps[first:]
        return self.prepared[key]


def filled(size: int, number: float = 0.0) -> Tensor:
    """Where a kernel reads when its window is in the padding."""
    return Tensor.of(np.full(size, number, np.float32))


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


def tensors_of(work: Kernel | Host) -> list[Tensor]:
    found: list[Tensor] = []

    def note(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor

    map_tensors(work, note)
    return found
