"""Static memory planning: one arena, in which tensors whose live ranges are disjoint share their place."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel import map_tensors
from netc.backends.tvm.ir.kernel_list import KernelList, Step
from netc.backends.tvm.ir.tensor import Storage, Tensor
from netc.backends.tvm.lowering.copies import copy
from netc.graph.integers import round_up

ALIGNMENT = 32  # Floats. Half of it is a cache line, and the widest vector.
PRIVATE_GAP = 1 << 17  # The hardware prefetcher runs past one thread's part, and must not reach the next.
SLACK = 256  # A GEMM's last panel may read so far past the end of its tensor.


def _accesses(steps: list[Step]) -> dict[Storage, list[int]]:
    accesses = defaultdict(list)
    for number, step in enumerate(steps):
        for storage in dict.fromkeys(tensor.storage for tensor in step.tensors):
            accesses[storage].append(number)
    return accesses


def update_in_place(kernels: KernelList, updates: list[tuple[Tensor, Tensor]]) -> None:
    """Move each staged update into its variable: by writing it there at once, if the old contents are dead.

    So w - rate * dw overwrites `w`, while transpose(w) + w is staged and then copied.
    """
    accesses = _accesses(kernels.steps)
    moved, late = {}, []
    kernels.updated = {variable.storage for _, variable in updates}
    for staged, variable in updates:
        first = accesses[staged.storage][0]
        last_read = max(accesses[variable.storage], default=-1)
        body = kernels.device.pointwise(kernels.steps[first].work)
        if last_read < first or (last_read == first and body and _reads_in_place(body, variable)):
            moved[staged.storage] = variable.storage
        else:
            late.append((staged, variable))

    def move(tensor: Tensor) -> Tensor:
        return replace(tensor, storage=moved.get(tensor.storage, tensor.storage))

    if moved:
        kernels.steps = [
            map_tensors(step, move) if any(x.storage in moved for x in step.tensors) else step
            for step in kernels.steps
        ]
    for staged, variable in late:
        copy(kernels, staged, variable)


def _reads_in_place(body: Elementwise, variable: Tensor) -> bool:
    """Whether the body reads each element of the variable only where it writes."""
    out, *operands = body.tensors
    return all(x == out and x.offset == out.offset for x in operands if x.storage is variable.storage)


def plan_arena(
    setup: list[Step], steps: list[Step], sizes: Mapping[Storage, int], threads: int
) -> tuple[dict[Storage, int], int, int]:
    """The offset of each storage in `sizes`, the arena's size, and the size of a thread's private part.

    What the setup leaves for the runs stays, in the order of its use, so that one layer's prefetching runs
    on into the weights of the next. No line of a private part ever has to move to another core's cache.
    """
    accesses = {s: numbers for s, numbers in _accesses(setup + steps).items() if s in sizes}
    offsets, kept = {}, 0
    for storage, numbers in accesses.items():
        if numbers[0] < len(setup) <= numbers[-1]:
            offsets[storage], kept = kept, kept + round_up(sizes[storage], ALIGNMENT)
    maps = {s: numbers for s, numbers in accesses.items() if not (s.private or s in offsets)}
    scratch = {s: numbers for s, numbers in accesses.items() if s.private}
    shared = _assign_slots(offsets, kept, maps, sizes)
    private = _assign_slots(offsets, shared, scratch, sizes) - shared
    private += PRIVATE_GAP * bool(private)
    return offsets, shared + threads * private + SLACK, private


def _assign_slots(
    offsets: dict[Storage, int], floor: int, accesses: dict[Storage, list[int]], sizes: Mapping[Storage, int]
) -> int:
    """Greedy allocation by size, from `floor` on. It fills in `offsets`, and returns the new floor.

    From the largest down, each storage takes the first slot that is free over its live range, or a new one.
    In a chain a → b → c of 128, 96 and 64 floats, `c` reuses the slot of `a`, at an offset of 32.

    That is the slot's middle. Threads share a map by its rows, so around one middle, maps of any size leave
    each cache line with the same half of the cores.
    """
    busy: dict[int, int] = {}  # For each slot's middle, a bit for each step.
    for storage in sorted(accesses, key=lambda storage: -sizes[storage]):
        half, life = (
            round_up(sizes[storage], ALIGNMENT) // 2,
            (2 << accesses[storage][-1]) - (1 << accesses[storage][0]),
        )
        middle = next((middle for middle, steps in busy.items() if not steps & life), None)
        if middle is None:
            middle, floor = floor + half, floor + 2 * half
        offsets[storage], busy[middle] = middle - half, busy.get(middle, 0) | life
    return floor
