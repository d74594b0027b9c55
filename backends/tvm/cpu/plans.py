"""A model of cycles, which chooses between direct convolution and Winograd's from shapes alone."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from math import prod

from netc.backends.tvm.cpu.tile import Tile, best_tile, least_rows
from netc.backends.tvm.cpu.tiling import Tiling, tilings
from netc.backends.tvm.machine import Machine
from netc.graph import Shape, Window

MARGIN = 0.9  # Winograd's takes more memory and rounds more, so it has to win clearly.


@dataclass(frozen=True)
class Problem:
    """A convolution into a `shape` of [batch, *spatial], before pooling. All else counts for each group."""

    machine: Machine
    shape: Shape
    window: Window
    channels: int
    filters: int
    groups: int = 1
    pool: int = 1
    constant: bool = False
    pairing: bool = False


@dataclass(frozen=True)
class Direct:
    """One product, whose rows are the pixels."""

    problem: Problem

    @property
    def sizes(self) -> tuple[int, int, int]:
        problem = self.problem
        return prod(problem.shape), problem.channels * prod(problem.window.kernel), problem.filters

    @property
    def tile(self) -> Tile:
        pointwise = prod(self.problem.window.kernel) == self.problem.pool == 1
        return best_tile(self.problem.machine, *self.sizes, pairing=self.problem.pairing and pointwise)

    def cycles(self) -> float:
        machine = self.problem.machine
        return _streaming(machine, self.tile.cycles(machine, *self.sizes), prod(self.sizes[1:]))


@dataclass(frozen=True)
class Plan:
    """One way to run Winograd's. Teams share the tiles, and each cuts the filters into `parts`."""

    problem: Problem
    tiling: Tiling
    parts: int

    @property
    def teams(self) -> int:
        return self.problem.machine.threads // self.parts

    @property
    def depth(self) -> int:
        return self.problem.channels * prod(self.tiling.phases)

    @property
    def sizes(self) -> tuple[int, int, int]:
        """One thread's tiles, depth and filters."""
        return -(-self.tiling.tiles // self.teams), self.depth, -(-self.problem.filters // self.parts)

    @cached_property
    def loads(self) -> list[tuple[int, int]]:
        """The slowest thread's tiles, at so many points. Of more than two teams, one has no edge's tiles."""
        share = self.teams if self.teams <= 2 else 1
        return [(points, min(-(-tiles // share), self.sizes[0])) for points, tiles in self.tiling.loads]

    @cached_property
    def tile(self) -> Tile:
        machine, (_, *sizes) = self.problem.machine, self.sizes
        tiles = (
            best_tile(machine, rows, *sizes, pairing=self.problem.pairing) for _, rows in self.loads if rows
        )
        return min(tiles, key=self._multiplying)

    def _multiplying(self, tile: Tile) -> float:
        machine, (_, *sizes) = self.problem.machine, self.sizes
        return sum(points * tile.cycles(machine, rows, *sizes) for points, rows in self.loads)

    @property
    def weights(self) -> int:
        return self.tiling.down.distinct * self.tiling.across.distinct * self.depth * self.problem.filters

    @cached_property
    def chunks(self) -> int:
        """A chunk should stay in the cache, and yet be long enough to pay for reading the weights again."""
        machine, tile = self.problem.machine, self.tile
        footprint = self.tiling.points * (self.depth + tile.vectors * machine.lanes)
        tiles = max(machine.cache * 0.6 / footprint, least_rows(machine, self.weights / self.parts))
        return min(max(1, round(self.sizes[0] / tiles)) * self.teams, -(-self.tiling.tiles // tile.rows))

    def cycles(self) -> float:
        """Summed over the threads, as if all were as slow as the slowest."""
        problem, machine, (tiles, _, filters) = self.problem, self.problem.machine, self.sizes
        products = machine.threads * self._multiplying(self.tile)
        transforms = machine.threads * tiles * _transforming(machine, self.tiling, problem.channels, filters)
        upkeep = self.weights * 0.02 if problem.constant else _refreshing(machine, self.weights)
        return _streaming(machine, products, self.weights, self.teams) + transforms + upkeep


@cache
def choose(problem: Problem) -> Direct | Plan:
    direct, threads = Direct(problem), problem.machine.threads
    parts = [n for n in range(1, threads + 1) if threads % n == 0]
    ways = product(tilings(problem.shape, problem.window, problem.pool), parts)
    plan = min((Plan(problem, *way) for way in ways), key=Plan.cycles, default=None)
    return plan if plan and plan.cycles() <= direct.cycles() * MARGIN else direct


def tiling_for_gradient(problem: Problem) -> Tiling | None:
    """The tiling for the gradient by the weights, unless a direct product is about as fast."""
    machine, channels, filters = problem.machine, problem.channels, problem.filters

    def multiplying(*sizes: int) -> float:
        return best_tile(machine, *sizes).cycles(machine, *sizes)

    def cycles(tiling: Tiling) -> float:
        depth = channels * prod(tiling.phases)
        products = tiling.points * multiplying(depth, tiling.tiles, filters)
        transforms = 1.5 * tiling.tiles * _transforming(machine, tiling, channels, filters)
        return products + transforms + _refreshing(machine, tiling.points * depth * filters)

    pixels, depth, _ = Direct(problem).sizes
    ways = tilings(problem.shape, problem.window)
    tiling = min((way for way in ways if way.suits_gradient), key=cycles, default=None)
    return tiling if tiling and cycles(tiling) < multiplying(depth, pixels, filters) * MARGIN else None


def _transforming(machine: Machine, tiling: Tiling, channels: int, filters: int) -> float:
    """One tile's transforms wait on the second-level cache, for about two cycles a line."""
    down, across, phases = tiling.down, tiling.across, prod(tiling.phases)
    into = phases * (down.span * across.span + 2 * tiling.points)
    back = tiling.points + 2 * down.outputs * across.outputs
    if phases > 1 and channels >= machine.lanes:  # Lines are then read out of order.
        into *= 2
    return 2.2 * (-(-channels // machine.lanes) * into + -(-filters // machine.lanes) * back)


def _refreshing(machine: Machine, weights: int) -> float:
    """The time to carry so many transformed weights to or from their filters: more, out of cache."""
    return weights * (1.2 if weights > 8 * machine.cache else 0.5)


def _streaming(machine: Machine, cycles: float, weights: int, readers: int = 1) -> float:
    """The time of work that goes on while weights arrive from memory, whose bandwidth the threads share."""
    waiting: float = weights / 1.8 * max(readers, machine.threads**0.4)
    return max(cycles, waiting) + 0.2 * min(cycles, waiting)
