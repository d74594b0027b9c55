"""GEMM, the matrix product at the heart of every convolution and inner product."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, gcd, prod
from typing import TYPE_CHECKING

from netc.backends.tvm.cpu import gemv
from netc.backends.tvm.cpu.cost_model import best_microkernel, min_chunk_rows
from netc.backends.tvm.cpu.fast_inner_product import ROW_TRAILER, Equilibrated, FastInnerProduct
from netc.backends.tvm.cpu.microkernel import CACHE_LINE, Microkernel, Prefetch
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor, is_always
from netc.backends.tvm.lowering.conv_views import margins
from netc.backends.tvm.target import Machine
from netc.graph import Shape, Window
from netc.graph.integers import ceil_div, round_up
from netc.graph.ops.selection import LONGEST_INDEXED_AXIS
from netc.graph.trace import derived, is_traced, nominal

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr, Local


# All are estimated, in the sense of `cost_model.py`.
FREE_OVERLAP = 0.02  # The share of rows that may always be computed twice, so that tiles stay within an axis.
ROW_ADDRESS_STEPS = 2  # Working out a row's address across axes costs as much as so many steps of the depth.
DISTINCT_TAPS = 4  # Windows overlap, so a row brings at most so many taps' worth of new input into the cache.
OUTPUT_SHARE = 0.25  # Of a row's outputs, so much counts against the cache.
CHUNKS_PER_L2 = 3  # A chunk of rows may fill a third of it.
PREFETCH_DISTANCE = 2048  # Floats, within a panel that is too large to fetch ahead as a whole.


def panels_of(b: Tensor, batch: int, width: int) -> Tensor:
    """[*batch, *depth, columns] as [*batch, panel, *depth, width]. The last panel may overhang."""
    last = b.rank - 1
    b = b.split(last, ceil_div(b.shape[last], width), width)
    return b.transpose(*range(batch), last, *range(batch, last), last + 1)


def pack(kernels: KernelList, b: Tensor, batch: int, width: int) -> Tensor:
    """The panels of `b`, each in one piece. Columns past its end hold anything, and are never stored."""
    return _packed(kernels, Elementwise.copy(b, b), batch, width)


def _pack_bfloat16(kernels: KernelList, b: Tensor, width: int) -> Tensor:
    """The same for [depth, columns], with two columns in a word."""
    return _packed(kernels, gemv.in_bfloat16(b), 0, width // 2)


def _packed(kernels: KernelList, body: Elementwise, batch: int, width: int) -> Tensor:
    """The panels of what the body computes."""
    whole, rest = divmod(body.shape[-1], width)
    body = body.view(lambda tensor: panels_of(tensor, batch, width))
    body = replace(body, out=Tensor.new(body.shape))
    for first, count, columns in (0, whole, width), (whole, 1, rest):
        part = [t.slice(batch, first, count).slice(t.rank - 1, 0, columns) for t in body.tensors]
        kernels.device.elementwise(kernels, body.on(part))
    return body.out


def panels_for(kernels: KernelList, b: Tensor, batch: int, vectors: int) -> Tensor:
    """Weights are packed. What a kernel has just written is read in place, if its layout allows."""
    width = vectors * kernels.machine.lanes
    if b.strides[-1] == 1 and not b.storage.constant and (b.storage.in_arena or b.shape[-1] % width == 0):
        return panels_of(b, batch, width)
    return kernels.precompute(pack, b, batch, width)


@dataclass(frozen=True)
class Border:
    """A window along one axis of a map of that `size`."""

    stride: int
    dilation: int
    before: int
    size: int

    def meets(self, position: Index, tap: Index) -> Index:
        return position * self.stride + tap * self.dilation - self.before


def borders_of(x: Tensor, window: Window, positions: Shape) -> tuple[Border, ...]:
    """One for each axis of the map, or none if no window reaches outside it."""
    if not any(map(any, margins(x, window, positions))):
        return ()
    return tuple(map(Border, window.stride, window.dilation, window.before, x.shape[2:]))


@dataclass(frozen=True)
class Blocking:
    """How a GEMM's rows are cut into `tiles`, those into `chunks`, and its panels into `parts`.

    Tiles stay `within_axis`, the last of the rows, if that wastes little: their addresses are then cheap.

    Weights come from memory, and are prefetched. While a chunk's tiles multiply one panel, each fetches its
    share of the next. In floats, the first tile's share starts a `distance` past the panel in use, the others
    follow a `step` apart, and each is fetched at a `rate` for each step of the depth. With a panel of
    [100, 32] and 4 tiles, those are 3200, 800 and 8. If L2 cannot hold two panels, each tile fetches what it
    is about to read.
    """

    within_axis: bool
    tiles: int
    chunks: int
    parts: int
    distance: int
    step: int
    rate: int


def _chunks(machine: Machine, width: int, columns: int, rows: int, tiles: int, *depth: int) -> int:
    """A chunk of rows should stay in the cache, and yet be long enough to pay for reading the weights."""
    footprint = depth[-1] * min(prod(depth[:-1]), DISTINCT_TAPS) + columns * OUTPUT_SHARE
    longest = max(machine.cache / CHUNKS_PER_L2 / footprint, min_chunk_rows(machine, prod(depth) * columns))
    chunks = ceil(rows / longest)
    if rows > columns or chunks > 1 or columns < 2 * machine.threads * width:
        chunks += -chunks % machine.threads
    return max(min(chunks, tiles), 1)


@dataclass(frozen=True)
class Gemm:
    """A cache-blocked GEMM over packed weights, with a fused epilogue.

        a         [*batch, *rows, *depth], with any strides
        b         [*batch, panel, *depth, width]: the columns, in panels as wide as the microkernel
        epilogue  [*batch, *rows, columns]

    Rows are cut into chunks that fit L2, and a chunk into register tiles. Each chunk meets each panel, tile
    by tile. With a microkernel of 6 rows by 16 columns, [60, 100] times [100, 40] is 10 tiles by 3 panels.

    With `borders`, the last axes of rows and the first of depth are a window's positions and taps, and the
    padding is read from `zeros`. With several `pool_offsets`, each row of the result is the largest of so
    many rows, which lie at those offsets in `a`: that is max pooling.
    """

    a: Tensor
    b: Tensor
    epilogue: Elementwise
    batch: int
    microkernel: Microkernel
    blocking: Blocking
    pool_offsets: tuple[int, ...]
    borders: tuple[Border, ...]
    zeros: Tensor | None

    @staticmethod
    def of(
        machine: Machine,
        a: Tensor,
        b: Tensor,
        epilogue: Elementwise,
        batch: int,
        microkernel: Microkernel,
        pool_offsets: tuple[int, ...] = (0,),
        borders: tuple[Border, ...] = (),
        zeros: Tensor | None = None,
    ) -> Gemm:
        """With too few rows for the microkernel, it takes them one by one, over the same panels."""
        rows, cells = epilogue.shape[batch:-1], len(pool_offsets)
        (panels, *depth, width), last = b.shape[batch:], rows[-1]
        if prod(rows) * cells < microkernel.rows:
            microkernel = replace(microkernel, rows=cells)
        height = microkernel.rows // cells
        waste = FREE_OVERLAP + ROW_ADDRESS_STEPS / nominal(depth[-1] if borders else prod(depth))
        overlap = (height - 1) / 2 if is_traced(last) else -last % height
        within_axis = is_always(prod(rows[:-1]), 1) or (overlap <= nominal(last) * waste and last >= height)
        tiles = prod(rows[:-1]) * ceil_div(last, height) if within_axis else ceil_div(prod(rows), height)
        chunks = derived(partial(_chunks, machine, width, panels * width), prod(rows) * cells, tiles, *depth)
        tasks = prod(epilogue.shape[:batch]) * chunks
        parts = derived(min, panels, machine.threads // derived(gcd, machine.threads, tasks))
        rate = ceil_div(width, nominal(tiles // chunks))
        prefetching = prod(depth) * width, prod(depth) * rate, rate
        if nominal(prod(depth)) * width >= machine.cache / 2:
            prefetching = PREFETCH_DISTANCE, 0, width
        blocking = Blocking(within_axis, tiles, chunks, parts, *prefetching)
        return Gemm(a, b, epilogue, batch, microkernel, blocking, pool_offsets, borders, zeros)

    @property
    def rows(self) -> tuple[int, ...]:
        return self.epilogue.shape[self.batch : -1]

    @property
    def depth(self) -> tuple[int, ...]:
        return self.b.shape[self.batch + 1 : -1]

    @property
    def height(self) -> int:
        return self.microkernel.rows // len(self.pool_offsets)

    @property
    def flops(self) -> int:
        return 2 * self.epilogue.out.size * len(self.pool_offsets) * prod(self.depth)

    def emit(self, code: CpuBuilder) -> None:
        batch, (panels, *_, width) = self.a.shape[: self.batch], self.b.shape[self.batch :]
        _, tiles, chunks, parts, distance, step, rate = vars(self.blocking).values()
        packed = is_always(self.b.strides[-2], 0) or is_always(self.b.strides[-2], width)
        work = code.divide(prod(batch) * tiles * panels * prod(self.depth) * self.microkernel.accumulators, 4)
        for *item, chunk, part in code.parallel_for((*batch, chunks, parts), work):
            first, last = code.partition(chunk, chunks, tiles)
            self._pack_rows(code, item, first, last)
            for panel in code.range(*code.partition(part, parts, panels)):
                for number in code.range(first, last):
                    start = code.let(self.b.at(*item, panel) + distance + (number - first) * step)
                    acc = self._multiply(code, item, first, number, panel, Prefetch(start, rate * packed))
                    self._epilogue(code, item, number, panel, acc)

    def emit_rows(self, code: CpuBuilder, start: Index, stop: Index) -> None:
        """Only the tiles that hold some rows, on this thread, with weights that are in the cache already."""
        item, longest = [0] * self.batch, ceil_div(self.blocking.tiles, self.blocking.chunks)
        begin, end = self._tile_of(code, start), self._tile_of(code, stop - 1) + 1
        for chunk in code.range(code.ceil_div(end - begin, longest)):
            first = code.let(begin + chunk * longest)
            self._pack_rows(code, item, first, last := code.min(first + longest, end))
            for panel in code.range(self.b.shape[self.batch]):
                for number in code.range(first, last):
                    acc = self._multiply(code, item, first, number, panel, Prefetch(0, 0))
                    self._epilogue(code, item, number, panel, acc)

    def _tile_of(self, code: CpuBuilder, row: Index) -> Index:
        length = self.rows[-1] if self.blocking.within_axis else prod(self.rows)
        span, place = code.unravel(row, (prod(self.rows) // length, length))
        return code.let(span * ceil_div(length, self.height) + code.divide(place, self.height))

    def _pack_rows(self, code: CpuBuilder, item: list[Index], first: Index, last: Index) -> None:
        """Make the tiles of a chunk ready. A plain GEMM reads its rows where they are."""

    def _row(self, code: CpuBuilder, number: Index, r: Index) -> tuple[Index, ...]:
        """The index of row `r` of a tile."""
        if not self.blocking.within_axis:
            return code.unravel(code.start_of(number, prod(self.rows), self.height) + r, self.rows)
        *outer, last = self.rows
        span, piece = code.unravel(number, (prod(outer), code.ceil_div(last, self.height)))
        return *code.unravel(span, outer), code.start_of(piece, last, self.height) + r

    def _first_row(self, code: CpuBuilder, number: Index) -> Index:
        """A tile's, in the order of all rows."""
        if not self.blocking.within_axis:
            return code.start_of(number, prod(self.rows), self.height)
        return code.let(Tensor.new(self.rows).at(*self._row(code, number, 0)))

    def _multiply(
        self,
        code: CpuBuilder,
        item: list[Index],
        first: Index,
        number: Index,
        panel: Index,
        prefetch: Prefetch,
    ) -> Local:
        acc = code.registers(self.microkernel.accumulators, code.lanes, 0.0)
        rows = [self._row(code, number, r) for r in range(self.height)]
        for taps in code.grid(self.depth[:-1]):
            inside = [self._inside(code, r, row, taps) for r, row in enumerate(rows)]
            # Rows within one axis are all in the padding of the other axes, or none is.
            shared = len(self.borders) - 1 if self.blocking.within_axis else 0
            for _ in code.when(*inside[0][:shared]):
                addresses = [code.let(self.a.at(*item, *row, *taps)) for row in rows]
                if self.zeros:
                    tests = (code.all(*each[shared:]) for each in inside)
                    addresses = [
                        code.select(*pair, self.zeros.at()) for pair in zip(tests, addresses, strict=True)
                    ]
                addresses = [address + offset for address in addresses for offset in self.pool_offsets]
                later = prefetch.after(Tensor.new(self.depth).at(*taps))
                b = self.b.select(*item, panel, *taps)
                self.microkernel.accumulate(code, acc, addresses, self.a.strides[-1], b, [later])
        return acc

    def _inside(self, code: CpuBuilder, r: int, row: Sequence[Index], taps: Sequence[Index]) -> list[Expr]:
        """For each axis, whether row `r` of a tile meets the map at these taps."""
        axes = zip(self.borders, row[-len(self.borders) :], taps, strict=False)
        inside = [code.within(border.meets(i, k), border.size) for border, i, k in axes]
        if self.borders and self.blocking.within_axis:
            border, furthest = self.borders[-1], (self.rows[-1] - self.height + r, self.depth[-2] - 1)
            if border.meets(r, 0) >= 0 and (border.meets(*furthest) < border.size) is True:
                inside[-1] = True
        return inside

    def _epilogue(self, code: CpuBuilder, item: list[Index], number: Index, panel: Index, acc: Local) -> None:
        vectors, cells = self.microkernel.vectors, len(self.pool_offsets)
        results = code.local(self.height * vectors, code.lanes)
        for r in range(self.height):
            for v in range(vectors):
                results[r * vectors + v] = code.largest(
                    [acc[(r * cells + c) * vectors + v] for c in range(cells)]
                )
        for r in code.range(self.height):
            row = self._row(code, number, r)
            for start, lanes in code.vectors(self.epilogue.shape[-1], panel * vectors, vectors):
                result = results[(r - panel) * vectors + code.divide(start, code.lanes)]
                self.epilogue.store(code, (*item, *row, start), lanes, code.shuffle([result], range(lanes)))


@dataclass(frozen=True, kw_only=True)
class FastInnerProductGemm(Gemm):
    """A GEMM with one axis of depth, by the method of `fast_inner_product.py`.

    Each chunk's rows are first copied into the scratch `normalized`, of [tile, row, depth and trailer].
    """

    fip: FastInnerProduct
    normalized: Tensor

    @classmethod
    def pairing(cls, kernels: KernelList, plain: Gemm, equilibrated: Equilibrated) -> FastInnerProductGemm:
        pitch = round_up(plain.depth[-1] + ROW_TRAILER, CACHE_LINE)
        longest = ceil_div(plain.blocking.tiles, plain.blocking.chunks)
        normalized = Tensor.private((longest, plain.microkernel.rows, pitch))
        return cls(
            **vars(plain), fip=FastInnerProduct.of(kernels, equilibrated, plain.b), normalized=normalized
        )

    def _pack_rows(self, code: CpuBuilder, item: list[Index], first: Index, last: Index) -> None:
        for number, r in code.grid((last - first, self.microkernel.rows)):
            source = code.let(self.a.at(*item, *self._row(code, first + number, r)))
            self.fip.normalize_row(code, source, code.let(code.thread_local(self.normalized).at(number, r)))

    def _multiply(
        self,
        code: CpuBuilder,
        item: list[Index],
        first: Index,
        number: Index,
        panel: Index,
        prefetch: Prefetch,
    ) -> Local:
        rows = [
            code.thread_local(self.normalized).at(number - first, r) for r in range(self.microkernel.rows)
        ]
        return self.fip.multiply(code, self.microkernel, rows, self.b, (*item, panel), [prefetch])


def is_memory_bound(machine: Machine, a: Tensor, b: Tensor) -> bool:
    """Whether this is one row times weights that no cache holds."""
    large = nominal(b.size) > gemv.MIN_CACHES * machine.cache
    return large and a.rank == 2 and a.shape[0] == 1 and a.size <= LONGEST_INDEXED_AXIS


def matmul(kernels: KernelList, epilogue: Elementwise, a: Tensor, b: Tensor, batch: int = 0) -> None:
    """[*batch, *rows, *depth] times [*batch, *depth, columns], into [*batch, *rows, columns]."""
    epilogue, b = epilogue.pinned(-1), b.pinned(-1)
    machine, rows, columns = kernels.machine, prod(epilogue.shape[batch:-1]), epilogue.shape[-1]
    if is_memory_bound(machine, a, b):
        vectors = gemv.vectors_for(machine, columns)
        if short := kernels.bits < 32 and b.storage.constant and columns % 2 == 0:
            panels = kernels.precompute(_pack_bfloat16, b, vectors * machine.lanes)
        else:
            panels = panels_for(kernels, b, batch, vectors)
        kernels.add(gemv.SparseGemv.of(a.select(0), panels, epilogue, short))
        return
    microkernel = best_microkernel(machine, nominal(rows), nominal(prod(b.shape[batch:-1])), columns)
    panels = panels_for(kernels, b, batch, microkernel.vectors)
    kernels.add(Gemm.of(machine, a, panels, epilogue, batch, microkernel))
