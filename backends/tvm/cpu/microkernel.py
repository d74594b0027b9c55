"""The innermost loop of every product: a tile of sums that stays in registers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from netc.backends.tvm.ir.tensor import Index, Tensor

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr, Local

CACHE_LINE = 16  # Floats.
MAX_VECTORS = 8
MAX_ROWS = 14
MAX_BORDERED_ROWS = 8  # Near a border each row has an address of its own, which takes a register too.


@dataclass(frozen=True)
class Prefetch:
    """Memory that is needed next, to be fetched at `rate` floats for each step of a product."""

    start: Index
    rate: int


Prefetches = Sequence[Prefetch]


def _prefetch(code: CpuBuilder, prefetches: Prefetches, step: Index, steps: int = 1) -> None:
    for prefetch in prefetches:
        for line in range(0, steps * prefetch.rate, CACHE_LINE):
            code.prefetch(prefetch.start + step * prefetch.rate + line)


@dataclass(frozen=True)
class Microkernel:
    """So many rows of so many vectors. A `paired` tile pairs two terms in three: see `pairing.py`."""

    rows: int
    vectors: int
    paired: bool = False

    def accumulate(
        self,
        code: CpuBuilder,
        acc: Local,
        rows: Sequence[Index],
        step: int,
        b: Tensor,
        prefetches: Prefetches,
    ) -> None:
        """Add to `acc` the rows, whose elements are `step` apart, times `b` of [depth, width]."""

        def add(*terms: Index) -> None:
            """One term, or a pair of them."""
            columns = [
                [code.load(b.at(k, v * code.lanes), code.lanes) for k in terms] for v in range(self.vectors)
            ]
            for r, row in enumerate(rows):
                elements = [code.load(row + k * step, code.lanes, 0) for k in terms]
                for i, column in enumerate(columns, r * self.vectors):
                    acc[i] = code.fma(*_factors(elements, column), acc[i])

        triples = b.shape[0] // 3 * self.paired
        for triple in code.range(triples):
            k = 3 * triple
            _prefetch(code, prefetches, k, 3)
            add(k, k + 1)
            add(k + 2)
        for k in code.range(3 * triples, b.shape[0]):
            _prefetch(code, prefetches, k)
            add(k)


def _factors(a: Sequence[Expr], b: Sequence[Expr]) -> tuple[Expr, Expr]:
    return (a[0], b[0]) if len(a) == 1 else (a[0] + b[1], a[1] + b[0])
