"""An analytical cost model: the cycles of a GEMM, from its sizes and the machine alone. It times nothing.

It chooses the microkernel here, and Winograd's tiles in `winograd/plan.py`. Only its rankings matter. A
constant marked "hardware" describes the usual recent x86 core. One marked "estimated" has no recorded
measurement of its own: only the benchmarks' totals check it.
"""

from dataclasses import dataclass
from functools import cache
from math import prod

from netc.backends.tvm.cpu.microkernel import MAX_ROWS, MAX_VECTORS, Microkernel
from netc.backends.tvm.cpu.products import FLOATS, Integers, Product
from netc.backends.tvm.target import Machine
from netc.graph import Shape, Window
from netc.graph.integers import ceil_div

# Hardware.
FMAS_PER_CYCLE = 2
LOADS_PER_CYCLE = 2
L1_FLOATS = 1 << 13  # 32 KiB.

# Estimated, in cycles for one step of the depth. Those that depend on the product are in `products.py`.
L2_OVERHEAD, L3_OVERHEAD = 0.1, 0.5  # For each vector, if a panel of weights comes from that cache.

# Estimated, the rest.
TILE_OVERHEAD = 12  # Cycles to start and end a register tile, besides one for each accumulator.
L2_FLOATS_PER_CYCLE = 7.5  # About half a cache line.
MEMORY_FLOATS_PER_CYCLE = 1.8  # For one thread.
CONTENTION = 0.4  # With n threads, each gets n to this power less of the memory's bandwidth.
UNHIDDEN = 0.2  # Of arithmetic and loading, so much of the shorter does not overlap the longer.
USABLE_L2 = 0.6  # The share of L2 that a working set may fill.
L3_PER_L2 = 8  # What is larger than so many L2 caches comes from memory.
FLOATS_AT_ONCE = 1 << 21  # What one kernel hands to the next stays in L3 if it is no larger.
MIN_ROWS_L2, MIN_ROWS_L3, MIN_ROWS_MEMORY = 12, 36, 96  # Rows that pay for reading weights from there again.

ROUNDING_WEIGHT = 4  # Estimated cycles to round a vector of weights to integers.


def gemm_cycles(machine: Machine, microkernel: Microkernel, rows: int, depth: int, columns: int) -> float:
    """The time of [rows, depth] times [depth, columns] on one core.

    A step of the depth is bound by its multiply-adds, its loads or their latency. With 6 rows of 2 vectors
    that is 12 / 2, 8 / 2 or 4.5 cycles: the multiply-adds.
    """
    height, vectors, lanes = microkernel.rows, microkernel.vectors, machine.lanes
    loads, accumulators = height + vectors, microkernel.accumulators
    product, steps = microkernel.product, ceil_div(depth, microkernel.product.terms)
    step = max(product.time * max(accumulators / FMAS_PER_CYCLE, product.latency), loads / LOADS_PER_CYCLE)
    step = step + product.row_overhead * height + product.vector_overhead * vectors
    if (panel := steps * vectors * lanes) > L1_FLOATS:
        step = max(step, vectors * lanes / L2_FLOATS_PER_CYCLE) + L2_OVERHEAD * vectors
    if panel > machine.cache * USABLE_L2:
        step += L3_OVERHEAD * vectors
    tiles = ceil_div(rows, height) * ceil_div(columns, vectors * lanes)
    row, into, back = product.copying
    copying = rows * (row + into * depth / lanes + back * columns / lanes)
    return tiles * (steps * step + accumulators + TILE_OVERHEAD) + copying


def overlapped_with_weights(machine: Machine, cycles: float, weights: int, readers: int = 1) -> float:
    """The time of work that goes on while weights arrive from memory, whose bandwidth the threads share."""
    waiting: float = weights / MEMORY_FLOATS_PER_CYCLE * max(readers, machine.threads**CONTENTION)
    return max(cycles, waiting) + UNHIDDEN * min(cycles, waiting)


def min_chunk_rows(machine: Machine, weights: float) -> int:
    """The rows that pay for reading so many weights once more: from the nearest cache that holds them."""
    if weights < machine.cache / 2:
        return MIN_ROWS_L2
    return MIN_ROWS_L3 if weights < L3_PER_L2 * machine.cache else MIN_ROWS_MEMORY


@cache
def best_microkernel(
    machine: Machine,
    rows: int,
    depth: int,
    columns: int,
    multiple: int = 1,
    max_rows: int = MAX_ROWS,
    product: Product = FLOATS,
) -> Microkernel:
    """The fastest that fits the registers, and whose count of rows is a `multiple`."""
    candidates: list[Microkernel] = []
    for vectors in range(1, min(MAX_VECTORS, ceil_div(columns, machine.lanes)) + 1):
        spare = machine.registers - product.registers(vectors)
        heights = range(multiple, min(max(rows, multiple), max_rows, spare // vectors) + 1, multiple)
        candidates += (Microkernel(height, vectors, product) for height in heights[len(heights) // 2 :])
    return min(candidates, key=lambda microkernel: gemm_cycles(machine, microkernel, rows, depth, columns))


def best_for_gradient(
    machine: Machine, products: tuple[Product, ...], rows: int, depth: int, columns: int, gain: float
) -> tuple[float, Microkernel]:
    """The cycles and the microkernel of a GEMM whose sides are both new, and whose errors grow by `gain`.

    Integers would both be rounded as columns are, so only those count that treat the two sides alike.
    """

    def way(product: Product) -> tuple[float, Microkernel]:
        microkernel = best_microkernel(machine, rows, depth, columns, product=product)
        rounding = (rows + columns) * depth / machine.lanes * ROUNDING_WEIGHT * (product.bits < 32)
        return gemm_cycles(machine, microkernel, rows, depth, columns) + rounding, microkernel

    usable = (each for each in products if each.is_symmetric and each.suits(depth, gain))
    return min(map(way, usable), key=lambda way: way[0])


@dataclass(frozen=True)
class Problem:
    """A convolution into a `shape` of [batch, *spatial], before pooling. All else counts for each group.

    `net_weights` are those of all the net's convolutions. It may take any of the `products`.
    """

    machine: Machine
    shape: Shape
    window: Window
    channels: int
    filters: int
    groups: int = 1
    pool: int = 1
    constant: bool = False
    net_weights: int = 0
    products: tuple[Product, ...] = (FLOATS,)

    @property
    def rounds(self) -> bool:
        return any(product.bits < 32 for product in self.products)

    def rounding_cycles(self, product: Product, weights: int) -> float:
        """Weights that change are rounded on every run."""
        return (
            weights * ROUNDING_WEIGHT / self.machine.lanes if product.bits < 32 and not self.constant else 0
        )

    def suitable(self, depth: int, gain: float = 1) -> list[Product]:
        """The products that suit sums of so many terms, whose rounding errors are amplified by `gain`."""
        return [product for product in self.products if product.suits(depth, gain)]


@dataclass(frozen=True)
class Direct:
    """Direct convolution: one GEMM, whose rows are the pixels."""

    problem: Problem
    product: Product = FLOATS

    @property
    def is_possible(self) -> bool:
        """Only floats can pool. A paired row is one tap, and a rounded one needs whole words for each."""
        problem, pointwise = self.problem, prod(self.problem.window.kernel) == 1
        whole_words = isinstance(self.product, Integers) and problem.channels % self.product.terms == 0
        return self.product == FLOATS or (problem.pool == 1 and (pointwise or whole_words))

    @property
    def sizes(self) -> tuple[int, int, int]:
        problem = self.problem
        return prod(problem.shape), problem.channels * prod(problem.window.kernel), problem.filters

    @property
    def microkernel(self) -> Microkernel:
        return best_microkernel(self.problem.machine, *self.sizes, product=self.product)

    def cycles(self) -> float:
        machine, words = self.problem.machine, prod(self.sizes[1:]) // self.product.terms
        cycles = overlapped_with_weights(machine, gemm_cycles(machine, self.microkernel, *self.sizes), words)
        return cycles + self.problem.rounding_cycles(self.product, prod(self.sizes[1:]))


def best_direct(problem: Problem) -> Direct:
    ways = (Direct(problem, product) for product in problem.suitable(Direct(problem).sizes[1]))
    return min((way for way in ways if way.is_possible), key=Direct.cycles)
