"""Memory, planned ahead: one arena, in which tensors that are never alive together share their place."""

from collections import defaultdict
from dataclasses import replace

from netc.backends.tvm.formula import Formula
from netc.backends.tvm.moves import copy
from netc.backends.tvm.schedule import Schedule, Step, map_tensors, tensors_of
from netc.backends.tvm.tensor import Storage, Tensor

ALIGNMENT = 32  # Floats. Half of it is a cache line, and the widest vector.
GAP = 1 << 17  # The processor's prefetcher runs on past one thread's part, and must not reach the next.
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


def plan_arena(schedule: Schedule) -> tuple[dict[Storage, int], int, int]:
    """The offset of each storage in the arena, the arena's size, and the size of a thread's private part.

    What the setup leaves for the runs stays, in the order of its use, so that one layer's prefetching runs
    on into the weights of the next. No line of a private part ever has to move to another core's cache.
    """
    setup = len(schedule.setup)
    touches = {s: steps for s, steps in _touches(schedule.setup + schedule.steps).items() if s.in_arena}
    offsets, kept = {}, 0
    for storage, steps in touches.items():
        if steps[0] < setup <= steps[-1]:
            offsets[storage], kept = kept, kept + _aligned(storage.size)
    shared = _share_places(
        offsets, kept, {s: t for s, t in touches.items() if not (s.private or s in offsets)}
    )
    private = _share_places(offsets, shared, {s: t for s, t in touches.items() if s.private}) - shared
    private += GAP * bool(private)
    return offsets, shared + schedule.machine.threads * private + SLACK, private


def _share_places(offsets: dict[Storage, int], floor: int, touches: dict[Storage, list[int]]) -> int:
    """Put each storage in the middle of a slot that is free for as long as it lives. Return the last end.

    Threads share a map by its rows. Around one middle, maps of any size leave each line with the same half of
    the cores, and so with the same cache.
    """
    busy: dict[int, int] = {}  # For each slot's middle, a bit for each step.
    for storage in sorted(touches, key=lambda storage: -storage.size):
        half, life = _aligned(storage.size) // 2, (2 << touches[storage][-1]) - (1 << touches[storage][0])
        middle = next((middle for middle, steps in busy.items() if not steps & life), None)
        if middle is None:
            middle, floor = floor + half, floor + 2 * half
        offsets[storage], busy[middle] = middle - half, busy.get(middle, 0) | life
    return floor


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT
