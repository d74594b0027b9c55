"""The cost model of Winograd's convolution, and the choice between it and the direct way."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from math import inf, prod

from netc.backends.tvm.cpu.cost_model import (
    FMAS_PER_CYCLE,
    L3_PER_L2,
    USABLE_L2,
    Direct,
    Problem,
    best_direct,
    best_for_gradient,
    best_microkernel,
    gemm_cycles,
    min_chunk_rows,
    overlapped_with_weights,
)
from netc.backends.tvm.cpu.microkernel import Microkernel
from netc.backends.tvm.cpu.products import FLOATS, Product
from netc.backends.tvm.cpu.winograd.tiling import Tiling, tilings
from netc.backends.tvm.target import Machine
from netc.graph.integers import ceil_div

# All are estimated, in the sense of `cost_model.py`.
MARGIN = 0.9  # Winograd's takes more memory and rounds more, so it has to win clearly.
TRANSFORM_CYCLES = 2.2  # For each vector that an input or output transform moves through L2.
STRIDED_PENALTY = 2  # On an input transform that reads cache lines out of order.
GRADIENT_TRANSFORMS = 1.5  # The transforms of the gradient by the weights, relative to the forward pass's.
FILTER_CYCLES_CACHED, FILTER_CYCLES_MEMORY = 0.5, 1.2  # For each weight that is transformed on every run.

# Measured. One that is transformed only once is charged for its room: so much for each weight of the whole
# net's convolutions, or the least. The least costs no time. YOLOv3's gives up 4% of it for 40% of its memory.
ROOM_CYCLES, MIN_ROOM_CYCLES = 1 / 52e6, 0.45


@dataclass(frozen=True)
class Plan:
    """One way to run Winograd's. Teams of threads share the tiles, and each cuts the filters into `parts`.

    With 4 threads and 2 parts, each thread has half of the tiles and half of the filters.
    """

    problem: Problem
    tiling: Tiling
    parts: int
    product: Product = FLOATS

    @property
    def teams(self) -> int:
        return self.problem.machine.threads // self.parts

    @cached_property
    def depth(self) -> int:
        return self.problem.channels * prod(self.tiling.phases)

    @cached_property
    def words(self) -> int:
        return ceil_div(self.depth, self.product.terms)

    @cached_property
    def sizes(self) -> tuple[int, int, int]:
        """One thread's tiles, depth and filters."""
        return ceil_div(self.tiling.tiles, self.teams), self.depth, ceil_div(self.problem.filters, self.parts)

    @cached_property
    def work_per_point(self) -> list[tuple[int, int]]:
        """The slowest thread's tiles, at so many points. Of more than two teams, one has no edge's tiles."""
        share = self.teams if self.teams <= 2 else 1
        return [
            (points, min(ceil_div(tiles, share), self.sizes[0]))
            for points, tiles in self.tiling.work_per_point
        ]

    @cached_property
    def microkernel(self) -> Microkernel:
        machine, (_, *sizes) = self.problem.machine, self.sizes
        tiles = (
            best_microkernel(machine, rows, *sizes, product=self.product)
            for _, rows in self.work_per_point
            if rows
        )
        return min(tiles, key=self._gemm_cycles)

    def _gemm_cycles(self, microkernel: Microkernel) -> float:
        machine, (_, *sizes) = self.problem.machine, self.sizes
        return sum(
            points * gemm_cycles(machine, microkernel, rows, *sizes) for points, rows in self.work_per_point
        )

    @cached_property
    def weights(self) -> int:
        """In words."""
        return self.tiling.down.distinct * self.tiling.across.distinct * self.words * self.problem.filters

    def chunks(self, tiles: int) -> int:
        """A chunk should stay in the cache, and yet be long enough to pay for reading the weights again."""
        machine, microkernel = self.problem.machine, self.microkernel
        footprint = self.tiling.points * (self.words + microkernel.vectors * machine.lanes)
        length = max(
            machine.cache * USABLE_L2 / footprint, min_chunk_rows(machine, self.weights / self.parts)
        )
        each = max(1, round(ceil_div(tiles, self.teams) / length))
        return min(each * self.teams, ceil_div(tiles, microkernel.rows))

    @cached_property
    def bound(self) -> float:
        """The cycles if its GEMMs ran at the peak rate. That spares most plans a search for a microkernel."""
        machine, (*_, filters) = self.problem.machine, self.sizes
        steps = sum(map(prod, self.work_per_point)) * self.words * ceil_div(filters, machine.lanes)
        return self._cycles(steps / FMAS_PER_CYCLE * self.product.time)

    def cycles(self) -> float:
        return self._cycles(self._gemm_cycles(self.microkernel))

    def _cycles(self, gemms: float) -> float:
        """Summed over the threads, as if all were as slow as the slowest, whose GEMMs take so long."""
        problem, machine, (tiles, _, filters) = self.problem, self.problem.machine, self.sizes
        products = machine.threads * gemms
        transforms = (
            machine.threads * tiles * _transform_cycles(machine, self.tiling, problem.channels, filters)
        )
        upkeep = (
            self.weights * _room_cycles(problem)
            if problem.constant
            else _filter_transform_cycles(machine, self.weights * self.product.terms)
        )
        upkeep += problem.rounding_cycles(self.product, self.weights * self.product.terms)
        return overlapped_with_weights(machine, products, self.weights, self.teams) + transforms + upkeep


@cache
def choose(problem: Problem) -> Direct | Plan:
    best: Direct | Plan = best_direct(problem)
    least = best.cycles() * MARGIN
    for plan in sorted(_plans(problem), key=lambda plan: plan.bound):
        if plan.bound < least and (cycles := plan.cycles()) < least:
            best, least = plan, cycles
    return best


def _room_cycles(problem: Problem) -> float:
    """Kernels beyond 3×3 would lose a fifth of their speed with smaller tiles, so they pay the least."""
    return max(ROOM_CYCLES * problem.net_weights * (prod(problem.window.kernel) <= 9), MIN_ROOM_CYCLES)


def _plans(problem: Problem) -> Iterator[Plan]:
    threads, rounds = problem.machine.threads, problem.rounds
    parts = [n for n in range(1, threads + 1) if threads % n == 0]
    for tiling in _tilings(problem):
        gain = tiling.gain if rounds else 1
        for product in problem.suitable(problem.channels * prod(tiling.phases), gain):
            yield from (Plan(problem, tiling, n, product) for n in parts)


@cache
def tiling_for_gradient(problem: Problem) -> Tiling | None:
    """The tiling for the gradient by the weights, unless a direct GEMM is about as fast."""
    machine, channels, filters = problem.machine, problem.channels, problem.filters

    def multiplying(rows: int, depth: int, gain: float = 1) -> float:
        return best_for_gradient(machine, problem.products, rows, depth, filters, gain)[0]

    def cycles(tiling: Tiling) -> float:
        depth = channels * prod(tiling.phases)
        products = tiling.points * multiplying(depth, tiling.tiles, tiling.gain if problem.rounds else 1)
        transforms = (
            GRADIENT_TRANSFORMS * tiling.tiles * _transform_cycles(machine, tiling, channels, filters)
        )
        return products + transforms + _filter_transform_cycles(machine, tiling.points * depth * filters)

    pixels, depth, _ = Direct(problem).sizes
    tiling = min((way for way in _tilings(problem) if way.suits_gradient), key=cycles, default=None)
    direct = multiplying(depth, pixels, gain=inf)  # Windows are no one run, and so stay floats.
    return tiling if tiling and cycles(tiling) < direct * MARGIN else None


def _tilings(problem: Problem) -> Iterable[Tiling]:
    return tilings(problem.shape, problem.window, problem.pool) if problem.machine.winograd else ()


def _transform_cycles(machine: Machine, tiling: Tiling, channels: int, filters: int) -> float:
    """One tile's transforms wait on the second-level cache, for about two cycles a line."""
    down, across, phases = tiling.down, tiling.across, prod(tiling.phases)
    into = phases * (down.span * across.span + 2 * tiling.points)
    back = tiling.points + 2 * down.outputs * across.outputs
    if phases > 1 and channels >= machine.lanes:  # Lines are then read out of order.
        into *= STRIDED_PENALTY
    return TRANSFORM_CYCLES * (
        ceil_div(channels, machine.lanes) * into + ceil_div(filters, machine.lanes) * back
    )


def _filter_transform_cycles(machine: Machine, weights: int) -> float:
    """The time to carry so many transformed weights to or from their filters: more, out of cache."""
    return weights * (FILTER_CYCLES_MEMORY if weights > L3_PER_L2 * machine.cache else FILTER_CYCLES_CACHED)
