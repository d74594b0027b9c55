"""One net at many input sizes: its programs share their code, their packed weights and their arena."""

from collections import deque
from collections.abc import Hashable, MutableMapping
from dataclasses import dataclass, field
from itertools import accumulate
from weakref import WeakKeyDictionary, WeakValueDictionary

from netc.backends.tvm.cpu import runtime
from netc.backends.tvm.ir.kernel_list import Device, KernelList, Precomputed
from netc.backends.tvm.ir.tensor import Storage
from netc.backends.tvm.lowering.executable import Executable
from netc.backends.tvm.lowering.lower import lower
from netc.backends.tvm.lowering.memory_plan import ALIGNMENT, SLACK
from netc.backends.tvm.runtime.program import Program
from netc.backends.tvm.runtime.workspace import Workspace, allocate
from netc.backends.tvm.target import Machine
from netc.graph import Array, Graph, ops
from netc.graph.integers import round_up
from netc.graph.trace import Trace

PLANS_KEPT = 8  # Packed weights are kept while one of so many plans, or one that can be replayed, reads them.


@dataclass
class Shared:
    """What a `Family`'s programs for one machine have in common. Packed weights lie in their `homes`."""

    workspace: Workspace = field(default_factory=Workspace)
    precomputed: MutableMapping[Hashable, Precomputed] = field(default_factory=WeakValueDictionary)
    homes: MutableMapping[Storage, Array] = field(default_factory=WeakKeyDictionary)
    latest: deque[KernelList] = field(default_factory=lambda: deque(maxlen=PLANS_KEPT))


class TracedExecutable(Executable):
    """The plan for a traced size. Starting it teaches the family to make other sizes' programs from it."""

    def __init__(self, graph: Graph, trace: Trace, machine: Machine, device: Device) -> None:
        shared = trace.family.shared.setdefault(machine, Shared())
        kernels = lower(graph, machine, device, shared.precomputed)
        homes = dict(shared.homes)
        setup = kernels.setup(homes)
        read = dict.fromkeys(tensor.storage for step in kernels.steps for tensor in step.tensors)
        made = {tensor.storage for step in setup for tensor in step.tensors}
        homes = {storage: home for storage, home in homes.items() if storage in read or storage in made}
        homes |= _new_homes([s for s in read if s in made and s.in_arena and s not in homes])
        super().__init__(kernels, trace.numbers, homes, setup)
        self._shared, self._kernels, self._homes, self._trace = shared, kernels, homes, trace.so_far()
        # Python's functions may hold sizes where no replay reaches them.
        self._replays = not any(value.op is ops.host for value in graph.values)

    def start(self) -> Program:
        shared, kernels, homes = self._shared, self._kernels, self._homes

        def started(executable: Executable) -> Program:
            return Program(executable, runtime.start(executable, shared.workspace))

        program = started(self)
        # Only now have the new homes been filled.
        shared.homes.update(homes)
        shared.precomputed.update(kernels.precomputed)
        shared.latest.append(kernels)
        if self._replays:
            self._trace.family.remember(self._trace, lambda n: started(Executable(kernels, n, homes, [])))
        return program


def _new_homes(storages: list[Storage]) -> dict[Storage, Array]:
    """Parts of one block, in the order of their use, so that prefetching runs on into the next layer's."""
    *starts, end = accumulate((round_up(storage.size, ALIGNMENT) for storage in storages), initial=0)
    block = allocate(end + SLACK)
    return {storage: block[start:][: storage.size] for storage, start in zip(storages, starts, strict=True)}
