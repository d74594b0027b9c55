"""The steps of a compiled graph, in order."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from netc.backends.tvm.machine import Machine
from netc.backends.tvm.tensor import Storage, Tensor
from netc.graph import Primitive, Value, Window

if TYPE_CHECKING:
    from netc.backends.tvm.formula import Formula

T = TypeVar("T")


class Kernel(Protocol):
    """A frozen dataclass that holds all that its code depends on. Equal kernels share their code."""

    def emit(self, code: Any) -> None:
        """Write the kernel with its device's builder."""


class Device(Protocol):
    """The package `cpu` or `cuda`. Each function adds the kernels that it finds best to a schedule."""

    def elementwise(self, schedule: Schedule, formula: Formula) -> None: ...

    def pointwise(self, work: Kernel | Host) -> Formula | None:
        """The formula of a kernel that `elementwise` made."""

    def reduce(self, schedule: Schedule, op: Primitive[...], formula: Formula) -> None:
        """Combine a formula's values along the axes on which its `out` has no stride."""

    def matmul(self, schedule: Schedule, formula: Formula, a: Tensor, b: Tensor) -> None: ...

    def conv(
        self,
        schedule: Schedule,
        formula: Formula,
        x: Tensor,
        w: Tensor,
        *,
        window: Window,
        groups: int = 1,
        pool: int = 1,
    ) -> None:
        """With a `pool` above 1, the formula gets the maximum of each square of outputs with that side."""

    def conv_weight_gradient(
        self, schedule: Schedule, out: Tensor, x: Tensor, dy: Tensor, *, window: Window, groups: int = 1
    ) -> None: ...

    def max_pool(self, schedule: Schedule, formula: Formula, x: Tensor, *, window: Window) -> None: ...

    def max_pool_indices(self, schedule: Schedule, out: Tensor, x: Tensor, *, window: Window) -> None: ...

    def max_pool_gradient(
        self, schedule: Schedule, dx: Tensor, dy: Tensor, x: Tensor, *, window: Window
    ) -> None: ...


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
    device: Device
    setup: list[Step] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    inputs: Mapping[str, Tensor] = field(default_factory=dict)
    outputs: Mapping[str, Tensor | Value] = field(default_factory=dict)
    updated: set[Storage] = field(default_factory=set)
    prepared: dict[Hashable, Any] = field(default_factory=dict)
    origin: str = ""

    def add(self, work: Kernel | Host) -> None:
        self.steps.append(Step(work, self.origin))

    def prepare(self, recipe: Callable[..., T], weights: Tensor, *options: Hashable) -> T:
        """`recipe(schedule, weights, *options)`. For constant weights its steps run once, in the setup."""
        if not weights.storage.constant:
            return recipe(self, weights, *options)
        key = recipe, weights, weights.storage, weights.offset, options
        if key not in self.prepared:
            first = len(self.steps)
            self.prepared[key] = recipe(self, weights, *options)
            for tensor in tensors_of(self.prepared[key]):
                tensor.storage.constant = True
            self.setup += self.steps[first:]
            del self.steps[first:]
        prepared: T = self.prepared[key]
        return prepared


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


def tensors_of(work: object) -> list[Tensor]:
    found: list[Tensor] = []

    def note(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor

    map_tensors(work, note)
    return found
