"""The innermost loop of every GEMM: a register tile of accumulators, updated by outer products."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from netc.backends.tvm.cpu.products import FLOATS, Product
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
    """Software prefetching of the memory from `start` on, at `rate` floats for each step of the depth."""

    start: Index
    rate: int

    def after(self, steps: Index) -> Prefetch:
        return Prefetch(self.start + steps * self.rate, self.rate)


Prefetches = Sequence[Prefetch]


def _prefetch(code: CpuBuilder, prefetches: Prefetches, step: Index, steps: int = 1) -> None:
    for prefetch in prefetches:
        for line in range(0, steps * prefetch.rate, CACHE_LINE):
            code.prefetch(prefetch.after(step).start + line)


@dataclass(frozen=True)
class Microkernel:
    """A register tile of so many `rows` by so many `vectors` of columns.

    In each step of the depth it loads a row of weights, broadcasts one element for each of its own rows, and
    adds their outer product. With AVX2, 6 rows of 2 vectors take 12 accumulators, 2 registers for weights and
    1 for the element. The `product` says what an element is, and how two are multiplied.
    """

    rows: int
    vectors: int
    product: Product = FLOATS

    @property
    def accumulators(self) -> int:
        return self.rows * self.vectors

    def accumulate(
        self,
        code: CpuBuilder,
        acc: Local,
        rows: Sequence[Index],
        step: Index,
        b: Tensor,
        prefetches: Prefetches,
    ) -> None:
        """Add to `acc` the rows, whose elements are `step` apart, times `b` of [depth, width]."""

        def operands(*steps: Index) -> Iterator[tuple[int, list[Expr], list[Expr]]]:
            columns = [
                [code.load(b.at(k, v * code.lanes), code.lanes) for k in steps] for v in range(self.vectors)
            ]
            for r, row in enumerate(rows):
                elements = [code.load(row + k * step, code.lanes, 0) for k in steps]
                for i, column in enumerate(columns, r * self.vectors):
                    yield i, elements, column

        depth, count = b.shape[0], self.product.steps
        groups = code.divide(depth, count) if count > 1 else 0
        for group in code.range(groups):
            _prefetch(code, prefetches, group * count, count)
            self.product.add(code, acc, operands, [group * count + k for k in range(count)])
        for k in code.range(groups * count, depth):
            _prefetch(code, prefetches, k)
            self.product.add(code, acc, operands, [k])
