"""Line-buffered fusion: a stencil with the GEMMs before and after it, band by band within the cache.

An inverted bottleneck expands 24 channels to 144, filters each, and projects them back. At 56×56 its two
inner maps take 3.6 MB. Fused, they exist only a few rows at a time, in each thread's own scratch.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from math import gcd, prod
from typing import TYPE_CHECKING, TypeVar

from netc.backends.tvm.cpu.gemm import Gemm
from netc.backends.tvm.cpu.microkernel import CACHE_LINE
from netc.backends.tvm.cpu.pooling import Stencil
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel import map_tensors
from netc.backends.tvm.ir.kernel_list import KernelList, Step
from netc.backends.tvm.ir.tensor import Index, Storage, Tensor, coalesce
from netc.backends.tvm.target import Machine
from netc.graph.integers import ceil_div, round_up

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder

T = TypeVar("T")

# All are estimated. The first three are shares of L2.
MIN_MAP = 0.5  # A thread's part of a smaller map stays in the cache by itself.
MAX_WEIGHTS = 0.25  # Each band reads them again.
USUAL_BUFFERS, MAX_BUFFERS = 0.35, 0.7
MIN_ROWS_PER_THREAD = 8  # Each thread computes again the rows that its first band shares with the one before.
BAND_OVERHEAD = 0.4  # Starting a band costs as much as so many of its rows.


@dataclass(frozen=True)
class Bands:
    """A `stencil` over one picture, in bands of so many `rows` of its output.

    The GEMM `before` it computes its input, and the one `after` it reads its output. Each kernel takes such
    a map for a whole one, at an address that is shifted so that the rows in use fall into a buffer. With a
    3×3 window and bands of 4, the first buffer has rows -1 to 4, then 3 to 8. The last two rows of one band
    move to the front for the next, so none is computed twice.
    """

    before: Gemm | None
    stencil: Stencil
    after: Gemm | None
    rows: int

    @property
    def flops(self) -> int:
        return sum(kernel.flops for kernel in (self.before, self.stencil, self.after) if kernel)

    def emit(self, code: CpuBuilder) -> None:
        stencil, (_, height, width, _) = self.stencil, self.stencil.epilogue.shape
        previous = code.variable(-2)
        for (band,) in code.parallel_for([ceil_div(height, self.rows)]):
            first = code.let(band * self.rows)
            last = code.min(first + self.rows, height)
            if self.before:
                shift = self._produce(code, self.before, first, last, code.equal(previous[0] + 1, band))
                stencil = replace(stencil, x=stencil.x.shifted(shift))
                previous[0] = band
            shift = code.let(code.scratch - first * stencil.epilogue.out.strides[1])
            if self.after:
                stencil = replace(stencil, epilogue=_writing_at(stencil, shift))
            for row in code.range(first, last):
                stencil.emit_row(code, 0, [row])
            if self.after:
                after = replace(self.after, a=self.after.a.shifted(shift))
                after.emit_rows(code, first * width, last * width)

    def _produce(self, code: CpuBuilder, gemm: Gemm, first: Index, last: Index, goes_on: Index) -> Index:
        """Fill the buffer with what a band's windows meet, and give the shift of that map."""
        x, window = self.stencil.x, self.stencil.window
        (_, height, width, _), pitch = x.shape, x.strides[1]
        top, shared = first * window.stride[0] - window.before[0], max(window.span[0] - window.stride[0], 0)
        for _ in code.when(shared > 0, goes_on):
            front = code.let(code.thread_local(x).at())
            for i, lanes in code.vectors(shared * pitch):
                code.store(front + i, code.load(front + self.rows * window.stride[0] * pitch + i, lanes))
        start = code.max(top + code.select(goes_on, shared, 0), 0)
        stop = code.min(top + _rows_met(self.stencil, last - first), height)
        shift = code.let(code.scratch - top * pitch)
        for _ in code.when(start < stop):
            replace(gemm, epilogue=_writing_at(gemm, shift)).emit_rows(code, start * width, stop * width)
        return shift


def _writing_at(kernel: Gemm | Stencil, shift: Index) -> Elementwise:
    return replace(kernel.epilogue, out=kernel.epilogue.out.shifted(shift))


def _rows_met(stencil: Stencil, rows: Index) -> Index:
    return (rows - 1) * stencil.window.stride[0] + stencil.window.span[0]


def fuse_bands(kernels: KernelList) -> KernelList:
    """Fuse each stencil with the steps next to it, where the maps between them would outgrow the cache."""
    mentions = Counter(tensor.storage for step in kernels.steps for tensor in step.tensors)
    steps, ahead = list[Step](), kernels.steps[::-1]
    while ahead:
        step = ahead.pop()
        if isinstance(step.work, Stencil):
            neighbours = (each[-1].work if each else None for each in (steps, ahead))
            if bands := _fused(kernels.machine, mentions, step.work, *neighbours):
                step = Step(bands, steps.pop().origin if bands.before else step.origin)
                del ahead[len(ahead) - bool(bands.after) :]
        steps.append(step)
    return replace(kernels, steps=steps)


def _fused(
    machine: Machine, mentions: Counter[Storage], stencil: Stencil, writer: object, reader: object
) -> Bands | None:
    x, y = stencil.x, stencil.epilogue.out
    if x.rank != 4 or x.shape[0] != 1 or y.shape[1] < MIN_ROWS_PER_THREAD * machine.threads:
        return None

    def links(gemm: Gemm, seen: Tensor, whole: Tensor) -> bool:
        """Whether the GEMM, whose rows are the map's pixels in order, is its only other user."""
        is_same = (
            seen.storage is whole.storage and mentions[whole.storage] == 2 and _fills(seen) and _fills(whole)
        )
        has_pixels = (
            gemm.rows in (whole.shape[1:3], (prod(whole.shape[1:3]),)) and gemm.height <= whole.shape[2]
        )
        pays = (
            whole.size > MIN_MAP * machine.cache * machine.threads
            and gemm.b.size <= MAX_WEIGHTS * machine.cache
        )
        return is_same and has_pixels and pays and prod(gemm.a.shape[: gemm.batch]) == 1

    before = writer if isinstance(writer, Gemm) and links(writer, writer.epilogue.out, x) else None
    after = reader if isinstance(reader, Gemm) and links(reader, reader.a, y) and not reader.borders else None
    if after and not _band_height(machine, before, stencil, after):
        after = None
    if not (before or after) or not (rows := _band_height(machine, before, stencil, after)):
        return None
    bands = Bands(before, stencil, after, rows)
    if before:  # A GEMM's tiles may reach past the rows that were asked for.
        bands = _buffered(
            bands, x, _rows_met(stencil, rows), round_up(before.height * x.shape[3], CACHE_LINE)
        )
    return _buffered(bands, y, rows, 0) if after else bands


def _fills(tensor: Tensor) -> bool:
    """Whether a tensor is all of a storage of the arena, in the order of its axes."""
    flat = Tensor.new((tensor.storage.size,))
    return tensor.storage.in_arena and tensor.offset == 0 and coalesce([tensor]) == [flat]


def _band_height(machine: Machine, before: Gemm | None, stencil: Stencil, after: Gemm | None) -> int | None:
    """The one that shares the rows best among the threads. A band must hold whole tiles of the last GEMM."""
    x, y = stencil.x, stencil.epilogue.out

    def share(rows: int) -> float:
        floats = bool(before) * _rows_met(stencil, rows) * x.strides[1] + bool(after) * rows * y.strides[1]
        return float(floats / machine.cache)

    least = after.height // gcd(after.height, y.shape[2]) if after else 1
    heights = [rows for rows in range(least, y.shape[1], least) if share(rows) <= USUAL_BUFFERS]
    return min(
        heights or [least] * (share(least) <= MAX_BUFFERS),
        key=lambda rows: ceil_div(ceil_div(y.shape[1], rows), machine.threads) * (rows + BAND_OVERHEAD),
        default=None,
    )


def _buffered(kernel: T, whole: Tensor, rows: int, margin: int) -> T:
    """The kernel with a private buffer of so many rows in place of a map."""
    buffer = Storage(rows * whole.strides[1] + 2 * margin, private=True)
    return map_tensors(
        kernel, lambda t: replace(t, storage=buffer, offset=margin) if t.storage is whole.storage else t
    )
