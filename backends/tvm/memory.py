"""Memory, planned ahead: one arena, in which tensors that are never alive together share their place."""

from bisect import insort
from collections import defaultdict
from dataclasses import replace

from netc.backends.tvm.formula import Formula
from netc.backends.tvm.moves import copy
from netc.backends.tvm.schedule import Schedule, Step, map_tensors, tensors_of
from netc.backends.tvm.tensor import Storage, Tensor

ALIGNMENT = 16  # Floats: a cache line, and the widest vector.
SLACK = 256  # A product's last panel may read so far past the end of its tensor.


def _touches(steps: list[Step]) -> dict[Storage, list[int]]:
    touches = defaultdict(list)
    for number, step in enumerate(steps):
        for storage in dict.fromkeys(tensor.storage for tensor in tensors_of(step.work)):
            touches[storage].append(number)
    return touches


def update_in_place(schedule: Schedule, updates: list[tuple[Tensor, Tensor]]) -> None:
    """Move each draft into its variable: by writing it there at once, if the old contents are done with."""
    touches = _touches(schedule.steps)
    moved, late = {}, []
    schedule.updated = {variable.storage for _, variable in updates}
    for draft, variable in updates:
        first = touches[draft.storage][0]
        last_read = max(touches[variable.storage], default=-1)
        formula = schedule.device.pointwise(schedule.steps[first].work)
        if last_read < first or (last_read == first and formula and _reads_in_place(formula, variable)):
            moved[draft.storage] = variable.storage
        else:
            late.append((draft, variable))

    def move(tensor: Tensor) -> Tensor:
        return replace(tensor, storage=moved.get(tensor.storage, tensor.storage))

    if moved:
        schedule.steps = [map_tensors(step, move) for step in schedule.steps]
    for draft, variable in late:
        copy(schedule, draft, variable)


def _reads_in_place(formula: Formula, variable: Tensor) -> bool:
    """Whether the formula reads each element of the variable only where it writes."""
    out, *operands = formula.tensors
    return all(x == out and x.offset == out.offset for x in operands if x.storage is variable.storage)


def plan_arena(schedule: Schedule) -> tuple[dict[Storage, int], int]:
    """The offset of each storage in the arena, and the arena's size.

    What the setup leaves for the runs stays, in the order of its use, so that one layer's prefetching runs
    on into the weights of the next. The rest takes the lowest gap that is free for as long as it lives.
    """
    setup = len(schedule.setup)
    touches = {s: steps for s, steps in _touches(schedule.setup + schedule.steps).items() if s.in_arena}
    offsets, kept = {}, 0
    for storage, steps in touches.items():
        if steps[0] < setup <= steps[-1]:
            offsets[storage], kept = kept, kept + _aligned(storage.size)
    alive: list[tuple[int, int, int]] = []
    size = kept
    for storage, steps in touches.items():
        if storage in offsets:
            continue
        alive = [block for block in alive if block[2] >= steps[0]]
        start, length = kept, _aligned(storage.size)
        for block_start, block_end, _ in alive:
            if block_start - start >= length:
                break
            start = block_end
        insort(alive, (start, start + length, steps[-1]))
        offsets[storage], size = start, max(size, start + length)
    return offsets, size + SLACK


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT
