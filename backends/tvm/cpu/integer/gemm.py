"""Direct convolution, and a plain matrix product, in 16 or 8 bits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import TYPE_CHECKING

from netc.backends.tvm.cpu import gemm
from netc.backends.tvm.cpu.cost_model import Problem, best_direct
from netc.backends.tvm.cpu.gemm import Gemm, borders_of, pack
from netc.backends.tvm.cpu.integer.columns import multiply, quantize_in_blocks
from netc.backends.tvm.cpu.integer.rows import Quantizer
from netc.backends.tvm.cpu.microkernel import Microkernel, Prefetch
from netc.backends.tvm.cpu.products import Integers, products_for
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor, coalesce, padding_row
from netc.backends.tvm.lowering.conv_views import by_group
from netc.backends.tvm.lowering.copies import with_channels_last
from netc.graph import Window
from netc.graph.integers import ceil_div, round_up
from netc.graph.trace import is_traced, nominal

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Local


@dataclass(frozen=True, kw_only=True)
class IntegerGemm(Gemm):
    """A GEMM that first rounds each chunk's rows into the scratch `words` of [row, word], with their `steps`.

    `a` is [group, *rows, *taps, channel], with so many axes of `taps`. Its rows are the epilogue's, in the
    same order but perhaps in other axes. `b` is as `QuantizeColumns` leaves it. Rounding gathers a window's
    taps and its padding, so the microkernel sees one plain row.
    """

    quantizer: Quantizer
    taps: int
    words: Tensor
    steps: Tensor

    @property
    def flops(self) -> int:
        return 2 * self.epilogue.out.size * self.quantizer.pieces * self.quantizer.length

    def _pack_rows(self, code: CpuBuilder, item: list[Index], first: Index, last: Index) -> None:
        start, split = self._first_row(code, first), self.a.rank - 1 - self.taps
        rows, taps = self.a.shape[1:split], self.a.shape[split:-1]

        def pieces(r: Index) -> Iterator[tuple[Index, Index]]:
            row = code.unravel(start + r, rows)
            for tap in code.grid(taps):
                axes = zip(self.borders, row[-len(self.borders) :], tap, strict=False)
                inside = code.all(*(code.within(border.meets(i, k), border.size) for border, i, k in axes))
                address = code.select(inside, self.a.at(*item, *row, *tap), self.zeros and self.zeros.at())
                yield Tensor.new(taps).at(*tap), code.let(address)

        count = code.let(self._first_row(code, last - 1) + self.height - start)
        self.quantizer.round_rows(
            code, item[0], count, pieces, *map(code.thread_local, (self.words, self.steps))
        )

    def _multiply(
        self,
        code: CpuBuilder,
        item: list[Index],
        first: Index,
        number: Index,
        panel: Index,
        prefetch: Prefetch,
    ) -> Local:
        top = code.let(self._first_row(code, number) - self._first_row(code, first))
        words, steps = (
            code.thread_local(each).slice(0, top, self.height) for each in (self.words, self.steps)
        )
        return multiply(code, self.microkernel, words, steps, self.b.select(*item, panel), [prefetch])


def matmul(kernels: KernelList, epilogue: Elementwise, a: Tensor, b: Tensor) -> None:
    """[rows, depth] times [depth, columns]: in integers where that is faster, and else in floats."""
    machine, window = kernels.machine, Window.of(())
    (depth, columns), products = nominal(b.shape), products_for(machine, kernels.bits)
    problem = Problem(machine, nominal(a.shape[:1]), window, depth, columns, products=products)
    plan = best_direct(replace(problem, constant=b.storage.constant))
    if isinstance(plan.product, Integers) and not (gemm.is_memory_bound(machine, a, b) or is_traced(b.shape)):
        convolve(kernels, plan.microkernel, epilogue.pinned(1), a.pinned(1), b.transpose(1, 0), window)
    else:
        gemm.matmul(kernels, epilogue, a, b)


def convolve(
    kernels: KernelList,
    microkernel: Microkernel,
    epilogue: Elementwise,
    x: Tensor,
    w: Tensor,
    window: Window,
    groups: int = 1,
) -> None:
    """With a window of no axes, this is `x` times the transpose of `w`."""
    machine, taps, positions = kernels.machine, len(window.kernel), epilogue.shape[2:]
    b, quantizer = kernels.precompute(_quantize_filters, w, groups, microkernel.product, microkernel.vectors)
    x = with_channels_last(kernels, x)
    a = by_group(x.windows(window, positions), groups)
    borders, zeros = borders_of(x, window, positions), None
    if borders:
        zeros = padding_row(w.shape[1])
    else:
        (a,) = coalesce([a], 1, 2 + taps)
    epilogue = epilogue.view(lambda tensor: by_group(tensor, groups)).coalesce(1, 2 + taps)
    plain = Gemm.of(machine, a, b, epilogue, 1, microkernel, borders=borders, zeros=zeros)
    longest = ceil_div(plain.blocking.tiles, plain.blocking.chunks) * plain.height
    words = Tensor.private((longest, round_up(quantizer.words, machine.lanes))).slice(1, 0, quantizer.words)
    steps = Tensor.private((longest + machine.lanes,))
    kernels.add(IntegerGemm(**vars(plain), quantizer=quantizer, taps=taps, words=words, steps=steps))


def _quantize_filters(
    kernels: KernelList, w: Tensor, groups: int, product: Integers, vectors: int
) -> tuple[Tensor, Quantizer]:
    """[filter, channel, *kernel] to [group, panel, word, width]."""
    filters, channels, *kernel = w.shape
    quantizer, factors = Quantizer.of(product, w, groups, prod(kernel), channels)
    b = w.split(0, groups, filters // groups).transpose(0, *range(3, w.rank + 1), 2, 1)
    width = vectors * kernels.machine.lanes

    def floats(first: int, count: int) -> Tensor:
        columns = b.slice(b.rank - 1, first * width, min(count * width, b.shape[-1] - first * width))
        return coalesce([pack(kernels, columns, 1, width)], 2, w.rank + 1)[0]

    shape = groups, ceil_div(b.shape[-1], width), prod(w.shape[1:]), width
    return quantize_in_blocks(kernels, product, shape, factors, floats), quantizer
