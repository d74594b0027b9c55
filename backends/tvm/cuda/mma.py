"""A warp's product of two tiles in shared memory, into its accumulators: on FMA units or tensor cores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from netc.backends.tvm.cuda.launch import CHUNK_WORDS, STEP_WORDS
from netc.backends.tvm.cuda.loaders import swizzled
from netc.backends.tvm.cuda.tile import COLUMNS, ROWS, WIDE
from netc.backends.tvm.ir.tensor import Index

if TYPE_CHECKING:
    from netc.backends.tvm.cuda.builder import Address, CudaBuilder
    from netc.backends.tvm.ir.builder import Local

MMA = {
    "fp16": "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
    "tf32": "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32",
}
LDMATRIX = "ldmatrix.sync.aligned.m8n8.x4.shared.b16"
MMA_WORDS = 8  # The depth of one instruction.


@dataclass(frozen=True)
class WarpTile:
    """One `lane`'s accumulators, of a warp that has `tall` by `WIDE` fragments."""

    code: CudaBuilder
    tall: int
    lane: Index
    acc: Local

    @classmethod
    def zeros(cls, code: CudaBuilder, tall: int, lane: Index) -> WarpTile:
        acc = code.local(tall * WIDE * 4)
        for i in code.unrolled(tall * WIDE * 4):
            acc[i] = code.number(0.0)
        return cls(code, tall, lane, acc)

    def fragments(self) -> Iterator[tuple[Index, Index, Index]]:
        """The row and column of each fragment, and the first of its four accumulators."""
        for i in self.code.unrolled(self.tall):
            for j in self.code.unrolled(WIDE):
                yield i, j, (i * WIDE + j) * 4

    def accumulate(self, rows: Address, columns: Address, precision: str) -> None:
        if precision == "fp32":
            self._fma(rows, columns)
        else:
            self._mma(rows, columns, precision)

    def _fma(self, rows: Address, columns: Address) -> None:
        code, acc = self.code, self.acc
        g, t = code.unravel(self.lane, (8, 4))

        def chunks(tile: Address, word: Index, numbers: list[Index]) -> Local:
            values = code.local(len(numbers) * CHUNK_WORDS)
            for i, row in enumerate(numbers):
                for k, value in enumerate(code.load_several(swizzled(tile, row, word), CHUNK_WORDS)):
                    values[i * CHUNK_WORDS + k] = value
            return values

        for chunk in code.rolled(STEP_WORDS // CHUNK_WORDS):
            word = code.let(chunk * CHUNK_WORDS)
            a = chunks(rows, word, [i * 8 + g for i in range(2 * self.tall)])
            b = chunks(columns, word, [j * COLUMNS + 2 * t + e for j in range(WIDE) for e in range(2)])
            for i, j, first in self.fragments():
                for e in code.unrolled(4):
                    row, column = (2 * i + (e >> 1)) * CHUNK_WORDS, (2 * j + (e & 1)) * CHUNK_WORDS
                    for k in range(CHUNK_WORDS):
                        acc[first + e] = code.fma(a[row + k], b[column + k], acc[first + e])

    def _mma(self, rows: Address, columns: Address, precision: str) -> None:
        """For `ldmatrix`, each lane names one chunk. Left alone, tensor cores would truncate to tf32."""
        code = self.code
        high, low, row = code.unravel(self.lane, (2, 2, 8))

        def matrices(sources: list[Address]) -> Local:
            words = code.local(4 * len(sources), element="uint32")
            for i, source in enumerate(sources):
                code.ptx(LDMATRIX, *(words.slot(4 * i + e) for e in range(4)), source)
            for i in code.unrolled(4 * len(sources) * (precision == "tf32")):
                words[i] = code.convert("cvt.rna.tf32.f32", "uint32", code.bits_as(words[i], "float32"))
            return words

        for part in code.unrolled(STEP_WORDS // MMA_WORDS):
            a_word, b_word = (part * MMA_WORDS + half * CHUNK_WORDS for half in (high, low))
            a = matrices([swizzled(rows, i * ROWS + low * 8 + row, a_word) for i in range(self.tall)])
            b = matrices([swizzled(columns, (j + high) * COLUMNS + row, b_word) for j in range(0, WIDE, 2)])
            for i, j, first in self.fragments():
                operands = *(a.slot(4 * i + e) for e in range(4)), b.slot(2 * j), b.slot(2 * j + 1)
                totals = [self.acc.slot(first + e) for e in range(4)]
                code.ptx(MMA[precision], *totals, *operands, *totals)
