"""The innermost loop of every product: a tile of sums that stays in registers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from netc.backends.tvm.machine import Machine
from netc.backends.tvm.tensor import Index, Tensor

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code, Expr, Local

LINE = 16  # Floats in a cache line.
LEAST_PAIRED = 32  # Shorter rows are never worth levelling.
FIRST_CACHE = 1 << 13  # Floats. A larger panel comes from the second level, at about half a line a cycle.


@dataclass(frozen=True)
class Stream:
    """Memory that is needed next, to be fetched at `pace` floats for each step of a product."""

    start: Index
    pace: int


Ahead = Sequence[Stream]


def _fetch(code: Code, ahead: Ahead, step: Index, steps: int = 1) -> None:
    for stream in ahead:
        for line in range(0, steps * stream.pace, LINE):
            code.prefetch(stream.start + step * stream.pace + line)


@dataclass(frozen=True)
class Tile:
    """So many rows of so many vectors. A `paired` tile pairs two terms in three: see `pairing.py`."""

    rows: int
    vectors: int
    paired: bool = False

    def cycles(self, machine: Machine, rows: int, depth: int, columns: int) -> float:
        """A product's time on a core that does two multiply-adds and two loads a cycle."""
        loads, sums = self.rows + self.vectors, self.rows * self.vectors
        share = 0.72 if self.paired else 1
        step = max(share * sums / 2, loads / 2, 4.5 * share) + 0.05 * self.rows + 0.04 * self.vectors
        if depth * self.vectors * machine.lanes > FIRST_CACHE:
            step = max(step, self.vectors * machine.lanes / 7.5) + 0.1 * self.vectors
        if depth * self.vectors * machine.lanes > machine.cache * 0.6:
            step += 0.5 * self.vectors
        panels = -(-columns // (self.vectors * machine.lanes))
        levelling = rows * (24 + 3 * depth / machine.lanes + 1.5 * columns / machine.lanes) * self.paired
        return -(-rows // self.rows) * panels * (depth * step + sums + 12) + levelling

    def accumulate(
        self, code: Code, sums: Local, rows: Sequence[Index], step: int, b: Tensor, ahead: Ahead
    ) -> None:
        """Add to `sums` the rows, whose elements are `step` apart, times `b` of [depth, width]."""

        def add(*terms: Index) -> None:
            """One term, or a pair of them."""
            columns = [
                [code.load(b.at(k, v * code.lanes), code.lanes) for k in terms] for v in range(self.vectors)
            ]
            for r, row in enumerate(rows):
                elements = [code.load(row + k * step, code.lanes, 0) for k in terms]
                for i, column in enumerate(columns, r * self.vectors):
                    sums[i] = code.fma(*_factors(elements, column), sums[i])

        triples = b.shape[0] // 3 * self.paired
        for triple in code.range(triples):
            k = 3 * triple
            _fetch(code, ahead, k, 3)
            add(k, k + 1)
            add(k + 2)
        for k in code.range(3 * triples, b.shape[0]):
            _fetch(code, ahead, k)
            add(k)


def _factors(a: Sequence[Expr], b: Sequence[Expr]) -> tuple[Expr, Expr]:
    return (a[0], b[0]) if len(a) == 1 else (a[0] + b[1], a[1] + b[0])


@cache
def best_tile(
    machine: Machine,
    rows: int,
    depth: int,
    columns: int,
    multiple: int = 1,
    most: int = 14,
    pairing: bool = False,
) -> Tile:
    """The fastest tile whose count of rows is a `multiple`, up to the `most`, with or without `pairing`."""
    tiles: list[Tile] = []
    for paired in (False, True) if pairing and machine.adders and depth >= LEAST_PAIRED else (False,):
        for vectors in range(1, min(8, -(-columns // machine.lanes)) + 1):
            spare = machine.registers - (2 * vectors + 4 if paired else vectors + 1)
            heights = range(multiple, min(rows, most, spare // vectors) + 1, multiple)
            tiles += (Tile(height, vectors, paired) for height in heights[len(heights) // 2 :])
    return min(tiles, key=lambda tile: tile.cycles(machine, rows, depth, columns))


def least_rows(machine: Machine, weights: float) -> int:
    """The rows that pay for reading so many weights once more: from the nearest cache that holds them."""
    return 12 if weights < machine.cache / 2 else 36 if weights < 8 * machine.cache else 96
