"""The steps of a compiled graph, in order, and the interface through which a device adds its own."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel import CodeKey, Kernel, tensors_of
from netc.backends.tvm.ir.tensor import Storage, Tensor
from netc.backends.tvm.target import Machine
from netc.graph import Graph, Primitive, Rules, Value, Window

T = TypeVar("T")


class Device(Protocol):
    """The package `cpu` or `cuda`. From `elementwise` on, each function adds the kernels that it finds best.

    Whatever their strides, maps are [batch, channel, *spatial] and weights are [filter, channel, *kernel].
    """

    rules: Rules  # How to lower the primitives that its own passes bring in.

    def run_passes(self, graph: Graph, machine: Machine) -> Graph:
        """The graph to lower: after the shared passes, and any of the device's own."""

    def write_objects(self, key: CodeKey, folder: Path) -> list[Path]:
        """Compile the kernels and the function that calls them, into files for the linker."""

    def elementwise(self, kernels: KernelList, body: Elementwise) -> None: ...

    def pointwise(self, work: Kernel | HostOp) -> Elementwise | None:
        """The body of a kernel that `elementwise` made, or None for any other."""

    def reduce(self, kernels: KernelList, op: Primitive[...], body: Elementwise) -> None:
        """Combine the body's values along the axes on which its `out` has no stride."""

    def matmul(self, kernels: KernelList, epilogue: Elementwise, a: Tensor, b: Tensor) -> None: ...

    def conv(
        self,
        kernels: KernelList,
        epilogue: Elementwise,
        x: Tensor,
        w: Tensor,
        *,
        window: Window,
        groups: int = 1,
        pool: int = 1,
    ) -> None:
        """With a `pool` above 1, the epilogue gets the maximum of each square of outputs with that side."""

    def conv_weight_gradient(
        self, kernels: KernelList, out: Tensor, x: Tensor, dy: Tensor, *, window: Window, groups: int = 1
    ) -> None: ...

    def max_pool(self, kernels: KernelList, epilogue: Elementwise, x: Tensor, *, window: Window) -> None: ...

    def max_pool_indices(self, kernels: KernelList, out: Tensor, x: Tensor, *, window: Window) -> None: ...

    def max_pool_gradient(
        self, kernels: KernelList, dx: Tensor, dy: Tensor, x: Tensor, *, window: Window
    ) -> None: ...


@dataclass(frozen=True)
class HostOp:
    """Work for NumPy. What it reads from kernels and leaves for them is in `reads` and `writes`."""

    value: Value
    reads: tuple[tuple[Value, Tensor], ...]
    writes: Tensor | None


@dataclass(frozen=True)
class Step:
    work: Kernel | HostOp
    origin: str


@dataclass
class KernelList:
    """`setup` runs once, on loading, and rearranges constant weights. `steps` make up a run."""

    machine: Machine
    device: Device
    setup: list[Step] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    inputs: Mapping[str, Tensor] = field(default_factory=dict)
    outputs: Mapping[str, Tensor | Value] = field(default_factory=dict)
    updated: set[Storage] = field(default_factory=set)
    precomputed: dict[Hashable, Any] = field(default_factory=dict)
    origin: str = ""

    def add(self, work: Kernel | HostOp) -> None:
        self.steps.append(Step(work, self.origin))

    def precompute(self, recipe: Callable[..., T], weights: Tensor, *options: Hashable) -> T:
        """`recipe(kernels, weights, *options)`. For constant weights its steps run once, in the setup."""
        if not weights.storage.constant:
            return recipe(self, weights, *options)
        key = recipe, weights, weights.storage, weights.offset, options
        if key not in self.precomputed:
            first = len(self.steps)
            self.precomputed[key] = recipe(self, weights, *options)
            for tensor in tensors_of(self.precomputed[key]):
                tensor.storage.constant = True
            self.setup += self.steps[first:]
            del self.steps[first:]
        precomputed: T = self.precomputed[key]
        return precomputed
