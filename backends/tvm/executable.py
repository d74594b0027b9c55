"""A schedule in the form that runs: calls of kernels, on addresses within a few regions of memory."""

from __future__ import annotations

from dataclasses import dataclass

from netc.backends.tvm.machine import Machine
from netc.backends.tvm.memory import plan_arena
from netc.backends.tvm.schedule import Host, Kernel, Schedule, tensors_of
from netc.backends.tvm.tensor import Storage, Tensor
from netc.graph import Array, Shape, Value

ARENA = 0
Address = tuple[int, int]  # A region, and an offset in it.


@dataclass(frozen=True)
class Source:
    """All that the machine code depends on. Each call names a kernel, or none for NumPy's turn.

    The threads' copies of a private tensor lie `private` floats apart.
    """

    machine: Machine
    private: int
    kernels: tuple[Kernel, ...]
    calls: tuple[tuple[int | None, tuple[Address, ...]], ...]


@dataclass(frozen=True)
class Layout:
    """What a run must provide: the arena's size, and which region each input and output is."""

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

    def __init__(self, schedule: Schedule) -> None:
        self.offsets, arena, private = plan_arena(schedule)
        self.regions: dict[Storage, int] = {}
        self.steps = schedule.setup + schedule.steps
        kernels: dict[Kernel, int] = {}
        calls = []
        for step in self.steps:
            kernel = None if isinstance(step.work, Host) else kernels.setdefault(step.work, len(kernels))
            calls.append((kernel, tuple(map(self.address, tensors_of(step.work)))))
        self.source = Source(schedule.machine, private, tuple(kernels), tuple(calls))

        inputs = {name: (self.address(x)[0], x.shape) for name, x in schedule.inputs.items()}
        outputs = {
            n: (self.address(y)[0], y.shape) for n, y in schedule.outputs.items() if isinstance(y, Tensor)
        }
        self.layout = Layout(arena, len(self.regions) + 1, len(schedule.setup), len(calls), inputs, outputs)
        self.outputs: dict[str, Tensor | Value] = dict(schedule.outputs)

        running = {region for _, addresses in calls[len(schedule.setup) :] for region, _ in addresses}
        arrays = {region: s.array for s, region in self.regions.items() if s.array is not None}
        self.arrays: dict[int, Array] = {
            region: array for region, array in arrays.items() if region in running
        }
        self.weights: dict[int, Array] = {region: arrays[region] for region in arrays.keys() - running}
        self.variables = {
            region for s, region in self.regions.items() if region in self.arrays and not s.constant
        }
        self.updated = {self.regions[storage] for storage in schedule.updated & self.regions.keys()}

    def address(self, tensor: Tensor) -> Address:
        if tensor.storage.in_arena:
            return ARENA, self.offsets[tensor.storage] + tensor.offset
        return self.regions.setdefault(tensor.storage, len(self.regions) + 1), tensor.offset
