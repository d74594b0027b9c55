"""Maps and reductions, over tensors of any layout."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, prod
from typing import TYPE_CHECKING

from netc.backends.tvm.arithmetic import arithmetic
from netc.backends.tvm.formula import Formula
from netc.backends.tvm.machine import Gpu
from netc.backends.tvm.schedule import Host, Kernel, Schedule
from netc.backends.tvm.tensor import Tensor
from netc.graph import Primitive, ops

if TYPE_CHECKING:
    from netc.backends.tvm.cuda.code import Code

WARP = 32
BLOCK = 256


def gpu_of(schedule: Schedule) -> Gpu:
    assert schedule.machine.gpu
    return schedule.machine.gpu


@dataclass(frozen=True)
class Map:
    """A formula, with a thread for each element."""

    formula: Formula

    def emit(self, code: Code) -> None:
        code.in_place = True
        for index in code.share(self.formula.shape):
            self.formula.store(code, index, 1)


def elementwise(schedule: Schedule, formula: Formula) -> None:
    if formula.out.size:
        schedule.add(Map(formula.transpose(*formula.out.order).coalesce()))


def pointwise(work: Kernel | Host) -> Formula | None:
    return work.formula if isinstance(work, Map) else None


@dataclass(frozen=True)
class Reduce:
    """`values` of [*kept, *reduced], combined for the formula `finish` of [part, *kept].

    Each part takes a stretch of the reduced elements, and a `team` of threads shares that. Neighbouring
    threads must read neighbouring elements: they are of one team if those are `together` in a sum.
    """

    op: Primitive[...]
    values: Formula
    finish: Formula
    team: int
    together: bool

    def emit(self, code: Code) -> None:
        parts, *kept = self.finish.shape
        reduced, teams = self.values.shape[len(kept) :], BLOCK // self.team
        turns, blocks = -(-prod(reduced) // (parts * self.team)), -(-prod(kept) // teams)
        combine = arithmetic[self.op]
        for block, thread in code.launch(parts * blocks, BLOCK):
            part, block = code.unravel(block, (parts, blocks))
            if self.together:
                team, member = code.unravel(thread, (teams, self.team))
            else:
                member, team = code.unravel(thread, (self.team, teams))
            cell = code.let(block * teams + team)
            index, wanted = code.unravel(cell, kept), cell < prod(kept)
            total = code.registers(1, 1, 0.0 if self.op is ops.add else -inf)
            first = code.let(part * turns * self.team + member)
            for _ in code.when(wanted, first < prod(reduced)):
                left = code.divide(prod(reduced) - 1 - first, self.team) + 1
                for turn in code.interleaved(code.min(turns, left)):
                    element = code.unravel(first + turn * self.team, reduced)
                    total[0] = combine(code, total[0], self.values.compute(code, (*index, *element), 1))
            mine = code.shared(BLOCK) + thread if self.team > 1 else None
            for half in (self.team >> shift for shift in range(1, self.team.bit_length())):
                assert mine
                for _ in code.when(code.within(member - half, half)):
                    code.store(mine, total[0])
                code.barrier()
                for _ in code.when(member < half):
                    other = code.load(mine + half * (1 if self.together else teams))
                    total[0] = combine(code, total[0], other)
            for _ in code.when(wanted, member < 1):
                self.finish.store(code, (part, *index), 1, total[0])


def reduce(schedule: Schedule, op: Primitive[...], formula: Formula) -> None:
    fullest = max(formula.operands, key=lambda tensor: sum(map(bool, tensor.strides)), default=formula.out)
    formula = formula.transpose(*fullest.order).coalesce()
    strides = formula.out.strides
    kept = [axis for axis, stride in enumerate(strides) if stride]
    values = formula.transpose(*kept, *(axis for axis in range(len(strides)) if axis not in kept))
    _reduce(schedule, op, values, Formula(formula.out.transpose(*kept)), together=not strides[-1])


def combine_parts(schedule: Schedule, op: Primitive[...], parts: Tensor, finish: Formula) -> None:
    """Combine a tensor along its first axis, and hand the result to a formula."""
    parts = parts.transpose(*range(1, parts.rank), 0)
    _reduce(schedule, op, Formula.copy(parts, parts), finish, together=finish.out.size == 1)


def _reduce(schedule: Schedule, op: Primitive[...], values: Formula, finish: Formula, together: bool) -> None:
    """A few long sums go in two rounds, so that the whole GPU has work. No order is left to chance."""
    kept = finish.out.size
    count = values.out.size // kept
    side_by_side = 1 if together else min(WARP, 1 << (kept - 1).bit_length())
    team = min(BLOCK // side_by_side, 1 << (count // 8).bit_length())
    blocks = -(-kept * team // BLOCK)
    parts = min(4 * gpu_of(schedule).processors // blocks, count // (team * 16))
    if parts < 4:
        schedule.add(Reduce(op, values, finish.view(Tensor.in_batch_of_one), team, together))
        return
    partial = Tensor.new((parts, *finish.shape))
    schedule.add(Reduce(op, values, Formula(partial), team, together))
    combine_parts(schedule, op, partial, finish)
