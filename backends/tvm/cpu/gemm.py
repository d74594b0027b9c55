"""Matrix products in register tiles: the heart of every convolution and inner product."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, gcd, prod
from typing import TYPE_CHECKING

from netc.backends.tvm.cpu import sparse
from netc.backends.tvm.cpu.pairing import NOTES, Balanced, Pairing
from netc.backends.tvm.cpu.tile import LINE, Stream, Tile, best_tile, least_rows
from netc.backends.tvm.formula import Formula
from netc.backends.tvm.machine import Machine
from netc.backends.tvm.moves import copy
from netc.backends.tvm.schedule import Schedule
from netc.backends.tvm.tensor import Index, Tensor
from netc.graph.ops.selection import LONGEST_INDEXED_AXIS

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code, Expr, Local


def panels_of(b: Tensor, batch: int, width: int) -> Tensor:
    """[*batch, *depth, columns] as [*batch, panel, *depth, width]. The last panel may overhang."""
    last = b.rank - 1
    b = b.split(last, -(-b.shape[last] // width), width)
    return b.transpose(*range(batch), last, *range(batch, last), last + 1)


def pack(schedule: Schedule, b: Tensor, batch: int, width: int) -> Tensor:
    """The panels of `b`, each in one piece. Columns past its end hold anything, and are never stored."""
    panels = panels_of(b, batch, width)
    packed = Tensor.new(panels.shape)
    whole, rest = divmod(b.shape[-1], width)
    for first, count, columns in (0, whole, width), (whole, 1, rest):
        source, out = (t.slice(batch, first, count).slice(t.rank - 1, 0, columns) for t in (panels, packed))
        copy(schedule, source, out)
    return packed


def panels_for(schedule: Schedule, b: Tensor, batch: int, vectors: int) -> Tensor:
    """Weights are packed. What a kernel has just written is read in place, if its layout allows."""
    width = vectors * schedule.machine.lanes
    if b.strides[-1] == 1 and not b.storage.constant and (b.storage.in_arena or b.shape[-1] % width == 0):
        return panels_of(b, batch, width)
    return schedule.prepare(pack, b, batch, width)


@dataclass(frozen=True)
class Border:
    """A window along one axis of a map of that `size`."""

    stride: int
    dilation: int
    before: int
    size: int

    def meets(self, position: Index, tap: Index) -> Index:
        return position * self.stride + tap * self.dilation - self.before


@dataclass(frozen=True)
class Product:
    """`a` of [*batch, *rows, *depth] times `b` of [*batch, panel, *depth, width].

    With `borders`, the last axes of rows and the first of depth are a window's positions and taps, and
    the padding is read from `zeros`. With several `cells`, each row is the largest of so many rows of
    `a`, at those offsets: that is max pooling.
    """

    a: Tensor
    b: Tensor
    formula: Formula
    batch: int
    tile: Tile
    cells: tuple[int, ...] = (0,)
    borders: tuple[Border, ...] = ()
    zeros: Tensor | None = None

    @property
    def rows(self) -> tuple[int, ...]:
        return self.formula.shape[self.batch : -1]

    @property
    def depth(self) -> tuple[int, ...]:
        return self.b.shape[self.batch + 1 : -1]

    @property
    def height(self) -> int:
        return self.tile.rows // len(self.cells)

    @property
    def run(self) -> int:
        """The count of rows within which tiles stay. Within one axis their addresses are cheap."""
        last = self.rows[-1]
        waste = 0.02 + 2 / (self.depth[-1] if self.borders else prod(self.depth))
        return last if last >= self.height and -last % self.height <= last * waste else prod(self.rows)

    @property
    def flops(self) -> int:
        return 2 * self.formula.out.size * len(self.cells) * prod(self.depth)

    @property
    def tiles(self) -> int:
        return prod(self.rows) // self.run * -(-self.run // self.height)

    def chunks(self, machine: Machine) -> int:
        """A chunk of rows should stay in the cache, and yet be long enough to pay for reading the weights."""
        rows, width = prod(self.rows) * len(self.cells), self.b.shape[-1]
        columns = self.b.shape[self.batch] * width
        footprint = self.depth[-1] * min(prod(self.depth[:-1]), 4) + columns / 4
        longest = max(machine.cache / 3 / footprint, least_rows(machine, prod(self.depth) * columns))
        chunks = ceil(rows / longest)
        if rows > columns or chunks > 1 or columns < 2 * machine.threads * width:
            chunks += -chunks % machine.threads
        return min(chunks, self.tiles)

    def emit(self, code: Code) -> None:
        batch, (panels, *_, width) = self.a.shape[: self.batch], self.b.shape[self.batch :]
        tiles, chunks, threads = self.tiles, self.chunks(code.machine), code.machine.threads
        parts = min(panels, threads // gcd(threads, prod(batch) * chunks))
        # Weights come from memory. Each tile of a chunk asks for its share of the next panel or, if the
        # cache cannot hold two, for what it is about to read.
        whole, pace = prod(self.depth) * width, -(-width // (tiles // chunks))
        lead, share, pace = (
            (whole, prod(self.depth) * pace, pace) if whole < code.machine.cache / 2 else (2048, 0, width)
        )
        work = prod(batch) * tiles * panels * prod(self.depth) * self.tile.rows * self.tile.vectors / 4
        for *item, chunk, part in code.share((*batch, chunks, parts), work):
            first, last = code.part(chunk, chunks, tiles)
            self._begin(code, item, first, last)
            for panel in code.range(*code.part(part, parts, panels)):
                for number in code.range(first, last):
                    start = code.let(self.b.at(*item, panel) + lead + (number - first) * share)
                    ahead = Stream(start, pace if self.b.strides[-2] in (0, width) else 0)
                    sums = self._multiply(code, item, first, number, panel, ahead)
                    self._finish(code, item, number, panel, sums)

    def _begin(self, code: Code, item: list[Index], first: Index, last: Index) -> None:
        """Make the tiles of a chunk ready."""

    def _row(self, code: Code, number: Index, r: Index) -> tuple[Index, ...]:
        """The index of row `r` of a tile."""
        runs, piece = code.unravel(number, (prod(self.rows) // self.run, -(-self.run // self.height)))
        row = code.start_of(piece, self.run, self.height) + r
        if self.run == self.rows[-1]:
            return *code.unravel(runs, self.rows[:-1]), row
        return code.unravel(row, self.rows)

    def _multiply(
        self, code: Code, item: list[Index], first: Index, number: Index, panel: Index, ahead: Stream
    ) -> Local:
        sums = code.registers(self.tile.rows * self.tile.vectors, code.lanes, 0.0)
        rows = [self._row(code, number, r) for r in range(self.height)]
        for taps in code.grid(self.depth[:-1]):
            inside = [self._inside(code, r, row, taps) for r, row in enumerate(rows)]
            # Rows within one axis are all in the padding of the other axes, or none is.
            shared = len(self.borders) - 1 if self.run == self.rows[-1] else 0
            for _ in code.when(*inside[0][:shared]):
                addresses = [code.let(self.a.at(*item, *row, *taps)) for row in rows]
                if self.zeros:
                    tests = (code.all(*each[shared:]) for each in inside)
                    addresses = [
                        code.select(*pair, self.zeros.at()) for pair in zip(tests, addresses, strict=True)
                    ]
                addresses = [address + cell for address in addresses for cell in self.cells]
                stream = Stream(ahead.start + Tensor.new(self.depth).at(*taps) * ahead.pace, ahead.pace)
                b = self.b.select(*item, panel, *taps)
                self.tile.accumulate(code, sums, addresses, self.a.strides[-1], b, [stream])
        return sums

    def _inside(self, code: Code, r: int, row: Sequence[Index], taps: Sequence[Index]) -> list[Expr]:
        """For each axis, whether row `r` of a tile meets the map at these taps."""
        axes = zip(self.borders, row[-len(self.borders) :], taps, strict=False)
        inside = [code.within(border.meets(i, k), border.size) for border, i, k in axes]
        if self.borders and self.run == self.rows[-1]:
            border, furthest = self.borders[-1], (self.run - self.height + r, self.depth[-2] - 1)
            if border.meets(r, 0) >= 0 and border.meets(*furthest) < border.size:
                inside[-1] = True
        return inside

    def _finish(self, code: Code, item: list[Index], number: Index, panel: Index, sums: Local) -> None:
        vectors, cells = self.tile.vectors, len(self.cells)
        results = code.local(self.height * vectors, code.lanes)
        for r in range(self.height):
            for v in range(vectors):
                results[r * vectors + v] = code.largest(
                    [sums[(r * cells + c) * vectors + v] for c in range(cells)]
                )
        for r in code.range(self.height):
            row = self._row(code, number, r)
            for start, lanes in code.vectors(self.formula.shape[-1], panel * vectors, vectors):
                result = results[(r - panel) * vectors + code.divide(start, code.lanes)]
                self.formula.store(code, (*item, *row, start), lanes, code.shuffle([result], range(lanes)))


@dataclass(frozen=True, kw_only=True)
class PairedProduct(Product):
    """A product with one axis of depth. Its `levelled` rows are [tile of the chunk, row, depth]."""

    pairing: Pairing
    levelled: Tensor

    @classmethod
    def of(cls, schedule: Schedule, plain: Product, balanced: Balanced) -> PairedProduct:
        machine, pitch = schedule.machine, (plain.depth[-1] + NOTES + LINE - 1) // LINE * LINE
        longest = -(-plain.tiles // plain.chunks(machine))
        levelled = Tensor.private((longest, plain.tile.rows, pitch))
        return cls(**vars(plain), pairing=Pairing.of(schedule, balanced, plain.b), levelled=levelled)

    def _begin(self, code: Code, item: list[Index], first: Index, last: Index) -> None:
        for number, r in code.grid((last - first, self.tile.rows)):
            source = code.let(self.a.at(*item, *self._row(code, first + number, r)))
            self.pairing.level(code, source, code.let(code.own(self.levelled).at(number, r)))

    def _multiply(
        self, code: Code, item: list[Index], first: Index, number: Index, panel: Index, ahead: Stream
    ) -> Local:
        rows = [code.own(self.levelled).at(number - first, r) for r in range(self.tile.rows)]
        return self.pairing.multiply(code, self.tile, rows, self.b, (*item, panel), [ahead])


def matmul(schedule: Schedule, formula: Formula, a: Tensor, b: Tensor, batch: int = 0) -> None:
    """[*batch, *rows, *depth] times [*batch, *depth, columns], into [*batch, *rows, columns]."""
    machine, rows, columns = schedule.machine, prod(formula.shape[batch:-1]), formula.shape[-1]
    if a.rank == 2 and rows == 1 and b.size > 4 * machine.cache and a.size <= LONGEST_INDEXED_AXIS:
        panels = panels_for(schedule, b, batch, sparse.vectors_for(machine, columns))
        schedule.add(sparse.SparseProduct.of(a.select(0), panels, formula))
        return
    tile = best_tile(machine, rows, prod(b.shape[batch:-1]), columns)
    schedule.add(Product(a, panels_for(schedule, b, batch, tile.vectors), formula, batch, tile))
