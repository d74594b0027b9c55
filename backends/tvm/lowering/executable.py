"""A list of kernels in the form that runs: calls, on addresses within a few regions of memory."""

from __future__ import annotations

from dataclasses import dataclass

from netc.backends.tvm.ir.kernel import CodeKey, Kernel, RegionOffset, tensors_of
from netc.backends.tvm.ir.kernel_list import HostOp, KernelList
from netc.backends.tvm.ir.tensor import Storage, Tensor
from netc.backends.tvm.lowering.memory_plan import plan_arena
from netc.graph import Array, Shape, Value

ARENA = 0


@dataclass(frozen=True)
class Signature:
    """What a run must provide: the arena's size, and which region each input and output is.

    The first `setup` of the `calls` run once. A saved module holds these fields under the key "layout".
    """

    arena: int
    regions: int
    setup: int
    calls: int
    inputs: dict[str, tuple[int, Shape]]
    outputs: dict[str, tuple[int, Shape]]


class Executable:
    """`arrays` are the regions that every run reads, and `weights` those that only the setup does.

    Some of the arrays are `variables`, and a run changes those that are `updated`.
    """

    def __init__(self, kernels: KernelList) -> None:
        self.offsets, arena, private = plan_arena(kernels)
        self.regions: dict[Storage, int] = {}
        self.device, self.steps = kernels.device, kernels.setup + kernels.steps
        distinct: dict[Kernel, int] = {}
        calls = []
        for step in self.steps:
            kernel = None if isinstance(step.work, HostOp) else distinct.setdefault(step.work, len(distinct))
            calls.append((kernel, tuple(map(self.address, tensors_of(step.work)))))
        self.key = CodeKey(kernels.machine, private, tuple(distinct), tuple(calls))

        inputs = {name: (self.address(x)[0], x.shape) for name, x in kernels.inputs.items()}
        outputs = {
            n: (self.address(y)[0], y.shape) for n, y in kernels.outputs.items() if isinstance(y, Tensor)
        }
        self.signature = Signature(
            arena, len(self.regions) + 1, len(kernels.setup), len(calls), inputs, outputs
        )
        self.outputs: dict[str, Tensor | Value] = dict(kernels.outputs)

        running = {region for _, addresses in calls[len(kernels.setup) :] for region, _ in addresses}
        arrays = {region: s.array for s, region in self.regions.items() if s.array is not None}
        self.arrays: dict[int, Array] = {
            region: array for region, array in arrays.items() if region in running
        }
        self.weights: dict[int, Array] = {region: arrays[region] for region in arrays.keys() - running}
        self.variables = {
            region for s, region in self.regions.items() if region in self.arrays and not s.constant
        }
        self.updated = {self.regions[storage] for storage in kernels.updated & self.regions.keys()}

    def address(self, tensor: Tensor) -> RegionOffset:
        if tensor.storage.in_arena:
            return ARENA, self.offsets[tensor.storage] + tensor.offset
        return self.regions.setdefault(tensor.storage, len(self.regions) + 1), tensor.offset
