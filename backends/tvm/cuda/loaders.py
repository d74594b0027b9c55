"""The way of a GEMM's operand from global into shared memory, one step of the depth at a time.

There a tile is rows of 16 words, which are 16 elements of the depth or, in fp16, 32. Chunks of four words are
swizzled: chunk c of row r lies at place c ^ (r / 2 % 4). So a column of eight chunks, which `ldmatrix` reads,
covers each of the 32 banks once, and so do the two whole rows that eight threads write.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

from netc.backends.tvm.cuda.launch import CHUNK_WORDS, STEP_WORDS, per_word
from netc.backends.tvm.cuda.operand import Operand
from netc.backends.tvm.ir.tensor import Index
from netc.backends.tvm.target import Gpu

if TYPE_CHECKING:
    from netc.backends.tvm.cuda.builder import Address, CudaBuilder
    from netc.backends.tvm.ir.builder import Expr

VECTOR = 4  # The elements of one load into registers.


def swizzled(tile: Address, row: Index, word: Index) -> Address:
    place: Address = tile + row * STEP_WORDS + (word ^ ((row >> 1 & 3) * CHUNK_WORDS))
    return place


class Loader(ABC):
    """A thread's share of a tile: pieces of `across` rows by `along` elements of the depth."""

    across = along = 1
    is_async = False

    def __init__(self, code: CudaBuilder, operand: Operand, gpu: Gpu) -> None:
        self.code, self.operand, self.per_word = code, operand, per_word(gpu.precision)

    def place(self, item: Index, top: Index, rows: int, thread: Index) -> None:
        code, operand, per_row = self.code, self.operand, STEP_WORDS * self.per_word // self.along
        row, piece = code.unravel(thread, (code.threads // per_row, per_row))
        self.start, self.column = operand.tensor.at(item), code.let(piece * self.along)
        self.word = code.divide(self.column, self.per_word)
        self.rows = [
            row * self.across + first for first in range(0, rows, code.threads // per_row * self.across)
        ]
        # Rows past the end repeat the last ones. Their results are never stored.
        held = (code.min(top + row, operand.rows - self.across) for row in self.rows)
        self.row_offsets = [operand.offsets(code, row, 1, operand.first) for row in held]

    def _sources(self, step: Index, element: int = 0) -> Iterator[tuple[Address, Expr]]:
        """For each piece, the address of one of its elements, and whether that is inside the tensor."""
        code, operand = self.code, self.operand
        k = code.let(step * STEP_WORDS * self.per_word + self.column + element)
        deep = operand.offsets(code, k, operand.first, None)
        for offsets in self.row_offsets:
            shift, *coordinates = (a + b for a, b in zip(offsets, deep, strict=True))
            pairs = zip(coordinates, operand.borders, strict=True)
            inside = [code.within(i + border.start, border.size) for i, border in pairs]
            yield self.start + shift, code.all(k < operand.depth, *inside)

    @abstractmethod
    def begin(self, step: Index, tile: Address) -> None:
        """Ask for a step's elements, ahead of the multiplying that is to hide the wait."""

    @abstractmethod
    def finish(self, tile: Address) -> None:
        """Do what is left after that multiplying."""


class AsyncLoader(Loader):
    """Chunks go straight to shared memory, by `cp.async`. Asked for 0 bytes, it writes zeros as padding."""

    is_async = True

    def __init__(self, code: CudaBuilder, operand: Operand, gpu: Gpu) -> None:
        super().__init__(code, operand, gpu)
        self.along = CHUNK_WORDS * self.per_word

    def begin(self, step: Index, tile: Address) -> None:
        for row, (source, inside) in zip(self.rows, self._sources(step), strict=True):
            size = self.code.cast(self.code.select(inside, 16, 0), "uint32")
            self.code.ptx("cp.async.cg.shared.global", swizzled(tile, row, self.word), source, 16, size)

    def finish(self, tile: Address) -> None:
        pass


class RegisterLoader(Loader):
    """Elements of any type and layout pass through registers, where they are converted and transposed."""

    def __init__(self, code: CudaBuilder, operand: Operand, gpu: Gpu) -> None:
        super().__init__(code, operand, gpu)
        if operand.vector_length(code, -1) >= VECTOR:
            self.along = self.lanes = VECTOR
        else:
            self.across = self.lanes = (
                VECTOR if operand.vector_length(code, operand.first - 1) >= VECTOR else 1
            )
            self.along = self.per_word

    def place(self, item: Index, top: Index, rows: int, thread: Index) -> None:
        super().place(item, top, rows, thread)
        self.pieces = [self.code.local(self.across * self.along) for _ in self.rows]

    def begin(self, step: Index, tile: Address) -> None:
        code, lanes = self.code, self.lanes
        for load in range(self.across * self.along // lanes):
            for piece, (source, inside) in zip(self.pieces, self._sources(step, load), strict=True):
                for lane in range(lanes):
                    piece[load * lanes + lane] = code.number(0.0)
                for _ in code.when(inside):
                    for lane, value in enumerate(code.load_several(source, lanes)):
                        piece[load * lanes + lane] = value

    def finish(self, tile: Address) -> None:
        for piece, row in zip(self.pieces, self.rows, strict=True):
            for i in range(self.across):
                values = [piece[k * self.across + i] for k in range(self.along)]
                words = self.code.as_words(values, self.per_word)
                self.code.store_several(swizzled(tile, row + i, self.word), words)


def loader_for(code: CudaBuilder, operand: Operand, gpu: Gpu) -> Loader:
    """`cp.async` only moves bytes, so it needs whole chunks that are of the product's own type."""
    elements = per_word(gpu.precision)
    fits = (
        operand.tensor.offset.per_word == elements
        and operand.vector_length(code, -1) == CHUNK_WORDS * elements
    )
    return (AsyncLoader if fits and gpu.has_cp_async else RegisterLoader)(code, operand, gpu)
