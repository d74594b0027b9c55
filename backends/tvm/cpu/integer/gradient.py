"""The gradient by the weights in 16 bits. Its depth is pixels or tiles, across which both sides run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from netc.backends.tvm.cpu import gemm
from netc.backends.tvm.cpu.cost_model import best_for_gradient
from netc.backends.tvm.cpu.gemm import Gemm, panels_for, panels_of
from netc.backends.tvm.cpu.integer.columns import QuantizeColumns, multiply, new_panels
from netc.backends.tvm.cpu.microkernel import CACHE_LINE, Prefetch
from netc.backends.tvm.cpu.products import Integers, products_for
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor, coalesce
from netc.graph.integers import ceil_div
from netc.graph.trace import nominal

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Local


@dataclass(frozen=True, kw_only=True)
class RoundedGemm(Gemm):
    """A GEMM whose left side is rounded already: `a` is [*batch, row, word], and `steps` is [*batch, row]."""

    steps: Tensor

    @property
    def flops(self) -> int:
        return 2 * self.epilogue.out.size * self.a.shape[-1] * self.microkernel.product.terms

    def _multiply(
        self,
        code: CpuBuilder,
        item: list[Index],
        first: Index,
        number: Index,
        panel: Index,
        prefetch: Prefetch,
    ) -> Local:
        top = self._first_row(code, number)
        a, steps = (each.select(*item).slice(0, top, self.height) for each in (self.a, self.steps))
        return multiply(code, self.microkernel, a, steps, self.b.select(*item, panel), [prefetch])


class GradientGemm:
    """`a` of [*batch, *rows, *depth] times `b` of [*batch, *depth, columns], or some rows at a time.

    It takes integers if the rows and the depth are each one run, and if they are faster, and precise enough
    when their errors are amplified by `gain`.
    """

    def __init__(self, kernels: KernelList, a: Tensor, b: Tensor, batch: int, gain: float = 1) -> None:
        self.kernels, self.b, self.batch, self.depth_axes = kernels, b, batch, b.rank - batch - 1
        self.microkernel = None
        a, (b,) = self._flat(a), coalesce([b], batch, b.rank - 1)
        if kernels.bits < 32 and a.rank == b.rank == batch + 2 and a.is_dense_along(batch):
            machine, (rows, depth, columns) = kernels.machine, nominal((a.shape[batch], *b.shape[batch:]))
            products = products_for(machine, kernels.bits)
            _, microkernel = best_for_gradient(machine, products, rows, depth, columns, gain)
            if isinstance(microkernel.product, Integers):
                panels = panels_for(kernels, b, batch, microkernel.vectors)
                self.microkernel, self.b = microkernel, new_panels(microkernel.product, panels.shape)
                kernels.add(QuantizeColumns(panels, None, self.b, microkernel.product))

    @property
    def rounds(self) -> bool:
        return self.microkernel is not None

    def _flat(self, a: Tensor) -> Tensor:
        split = a.rank - self.depth_axes
        return coalesce(coalesce([a], split), self.batch, split)[0]

    def multiply(self, a: Tensor, out: Tensor) -> None:
        """These rows, into `out` of [*batch, *rows, columns]."""
        kernels, batch = self.kernels, self.batch
        if not self.microkernel:
            gemm.matmul(kernels, Elementwise(out), a, self.b, batch)
            return
        rows = _round_rows(kernels, self._flat(a), cast(Integers, self.microkernel.product))
        words = rows.slice(batch + 1, 0, rows.shape[-1] - 1)
        steps = rows.slice(batch + 1, words.shape[-1], 1).transpose(*range(batch + 1))
        epilogue = Elementwise(out).coalesce(batch, out.rank - 1)
        plain = Gemm.of(kernels.machine, words, self.b, epilogue, batch, self.microkernel)
        kernels.add(RoundedGemm(**vars(plain), steps=steps))


def _round_rows(kernels: KernelList, a: Tensor, product: Integers) -> Tensor:
    """[*batch, row, depth] to [*batch, row, words and then the step], which is dense along the rows."""
    *batch, rows, depth = a.shape
    swapped = *range(len(batch)), a.rank - 1, a.rank - 2
    source = panels_for(kernels, a.transpose(*swapped), len(batch), CACHE_LINE // kernels.machine.lanes)
    pitch = (ceil_div(rows, CACHE_LINE) | 1) * CACHE_LINE  # Odd counts of lines spread over the cache.
    out = new_panels(product, (*batch, depth, pitch)).slice(a.rank - 1, 0, rows)
    kernels.add(QuantizeColumns(source, None, panels_of(out, len(batch), CACHE_LINE), product, as_rows=True))
    return out.transpose(*swapped)
