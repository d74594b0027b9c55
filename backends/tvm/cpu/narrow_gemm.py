"""A GEMM with no more columns than one vector holds, as in the projections of light nets.

A plain one would broadcast an element for every multiply-add, and leave lanes empty. This one fills them with
several terms of each sum, and adds those up at the end.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from netc.backends.tvm.cpu.gemm import Gemm
from netc.backends.tvm.cpu.microkernel import Microkernel, Prefetch
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.backends.tvm.lowering.copies import dense

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr, Local

MIN_STEPS = 5  # Measured on Zen 3. With fewer, adding up the lanes costs more than they save.
ACCUMULATORS = 10  # A few more than hide the latency of multiply-adds.


@dataclass(frozen=True, kw_only=True)
class NarrowGemm(Gemm):
    """`b` is [group, 1, step, column × term]: each step of the depth takes so many `terms`.

    With 4 columns, 2 terms and 8 lanes, a step multiplies (a0, a1, a0, a1, ...) by (b00, b10, b01, b11, ...).
    """

    terms: int

    @property
    def flops(self) -> int:
        return super().flops * self.terms

    def _multiply(
        self,
        code: CpuBuilder,
        item: list[Index],
        first: Index,
        number: Index,
        panel: Index,
        prefetch: Prefetch,
    ) -> Local:
        (steps, width), lanes = self.b.shape[-2:], code.lanes
        rows = [code.let(self.a.at(*item, *self._row(code, number, r))) for r in range(self.height)]
        sums = [code.registers(width // lanes, lanes, 0.0) for _ in rows]
        for k in code.range(steps):
            weights = [code.load(self.b.at(*item, 0, k, start), lanes) for start in range(0, width, lanes)]
            for row, total in zip(rows, sums, strict=True):
                terms = code.load(row + k * self.terms, self.terms)
                repeated = code.shuffle([terms] * (lanes // self.terms), range(lanes))
                for v, weight in enumerate(weights):
                    total[v] = code.fma(repeated, weight, total[v])
        acc = code.local(self.height, lanes)
        for r, total in enumerate(sums):
            acc[r] = self._added_up(code, [total[v] for v in range(width // lanes)])
        return acc

    def _added_up(self, code: CpuBuilder, vectors: list[Expr]) -> Expr:
        """Neighbouring lanes are added until each column has one. Those past the last hold anything."""
        for _ in range(self.terms.bit_length() - 1):
            pair = [vectors[0], vectors[-1]]
            even, odd = (code.shuffle(pair, range(start, 2 * code.lanes, 2)) for start in (0, 1))
            vectors = [code.let(even + odd)]
        return vectors[0]


def terms_for(lanes: int, depth: int, columns: int) -> int:
    """How many terms fill two vectors or, of a shorter sum, one. 1 stands for a plain GEMM."""
    options = (vectors * lanes // columns for vectors in (2, 1) if lanes % columns == 0)
    return next((n for n in options if n <= lanes and depth % n == 0 and depth >= MIN_STEPS * n), 1)


def add_narrow_gemm(kernels: KernelList, epilogue: Elementwise, a: Tensor, b: Tensor, terms: int) -> None:
    """[group, *rows, depth], dense along the depth, times [group, depth, columns]."""
    groups, depth, columns = b.shape
    interleaved = kernels.precompute(dense, b.split(1, depth // terms, terms).transpose(0, 1, 3, 2))
    panels = interleaved.reshape((groups, 1, depth // terms, columns * terms))
    assert panels
    microkernel = Microkernel(ACCUMULATORS * kernels.machine.lanes // (columns * terms), 1)
    kernels.add(
        NarrowGemm(**vars(Gemm.of(kernels.machine, a, panels, epilogue, 1, microkernel)), terms=terms)
    )
