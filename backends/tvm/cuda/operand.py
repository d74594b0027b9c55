"""One operand of a GEMM, and its way from any strided tensor into shared memory.

Both operands are seen as [batch, *rows, *depth], so the right one's rows are the result's columns. In shared
memory a tile is rows of 32-bit words. A word holds one element of the depth, or two in fp16.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import TYPE_CHECKING

from netc.backends.tvm.ir.tensor import Index, Tensor, coalesce
from netc.backends.tvm.lowering.conv_views import margins
from netc.graph import Shape, Window

if TYPE_CHECKING:
    from netc.backends.tvm.cuda.builder import Address, CudaBuilder
    from netc.backends.tvm.ir.builder import Expr

WORDS = 16  # Of a row, in one step of the main loop.
PITCH = WORDS + 4  # So eight neighbouring rows lie in eight different banks.
VECTOR = 4


def per_word(precision: str) -> int:
    return 2 if precision == "fp16" else 1


@dataclass(frozen=True)
class Border:
    """Elements are zero where a coordinate, which is linear in their index, is outside [0, size)."""

    start: int
    steps: Shape
    size: int


@dataclass(frozen=True)
class Padded:
    """A tensor, and for each padded axis of the map its size and a tensor whose addresses are coordinates."""

    tensor: Tensor
    coordinates: tuple[tuple[int, Tensor], ...] = ()

    @classmethod
    def windows(cls, x: Tensor, window: Window, positions: Shape) -> Padded:
        padded = [
            axis for axis, ends in enumerate(zip(*margins(x, window, positions), strict=True), 2) if any(ends)
        ]
        units = {
            axis: Tensor(x.shape, tuple(int(i == axis) for i in range(x.rank)), x.storage) for axis in padded
        }
        whole = cls(x, tuple((x.shape[axis], unit) for axis, unit in units.items()))
        return whole.view(lambda tensor: tensor.windows(window, positions))

    def view(self, change: Callable[[Tensor], Tensor]) -> Padded:
        return Padded(change(self.tensor), tuple((size, change(each)) for size, each in self.coordinates))

    def operand(self, depth_axes: int) -> Operand:
        """This as [batch, *rows, *depth], in as few axes as can be."""
        first = self.tensor.rank - depth_axes
        tensors = coalesce([self.tensor, *(each for _, each in self.coordinates)], first)
        depth_axes = tensors[0].rank - first
        tensor, *coordinates = coalesce(tensors, 1, first)
        pairs = zip(self.coordinates, coordinates, strict=True)
        borders = tuple(Border(each.offset, each.strides, size) for (size, _), each in pairs)
        operand = Operand(tensor, tensor.rank - depth_axes, borders)
        vectors = (axis for axis in (tensor.rank - 1, operand.first - 1) if operand.has_vectors_along(axis))
        return replace(operand, vector=next(vectors, None))


@dataclass(frozen=True)
class Operand:
    """[batch, *rows, *depth], with the depth from the axis `first`. Loads take four along `vector`."""

    tensor: Tensor
    first: int
    borders: tuple[Border, ...]
    vector: int | None = None

    @property
    def rows(self) -> int:
        return prod(self.tensor.shape[1 : self.first])

    @property
    def depth(self) -> int:
        return prod(self.tensor.shape[self.first :])

    def has_vectors_along(self, axis: int) -> bool:
        tensor = self.tensor
        others = (stride for other, stride in enumerate(tensor.strides) if other != axis)
        aligned = not any(n % VECTOR for n in (tensor.offset, tensor.shape[axis], *others))
        return (
            aligned and tensor.strides[axis] == 1 and not any(border.steps[axis] for border in self.borders)
        )

    def offsets(self, code: CudaBuilder, flat: Index, start: int, stop: int | None) -> list[Index]:
        """What an index into some axes adds to the address, and to each border's coordinate."""
        index = code.unravel(flat, self.tensor.shape[start:stop])
        every = self.tensor.strides, *(border.steps for border in self.borders)
        return [
            code.let(sum(i * n for i, n in zip(index, steps[start:stop], strict=True) if n))
            for steps in every
        ]


class Loader:
    """A thread's share of an operand's tile: pieces of `across` rows by `along` elements of the depth.

    It holds them in registers while the step before is multiplied, which hides the wait for global memory.
    """

    def __init__(
        self,
        code: CudaBuilder,
        operand: Operand,
        precision: str,
        item: Index,
        tile: tuple[Index, int],
        thread: Index,
    ) -> None:
        self.code, self.operand, self.precision, self.item = code, operand, precision, item
        self.per_word, (number, size), (_, threads) = per_word(precision), tile, code.launched
        self.across = VECTOR if operand.vector == operand.first - 1 else 1
        self.along = VECTOR if operand.vector == operand.tensor.rank - 1 else self.per_word
        per_row = WORDS * self.per_word // self.along
        row, self.place = code.unravel(thread, (threads // per_row, per_row))
        self.rows = [row * self.across + first for first in range(0, size, threads // per_row * self.across)]
        # Rows past the end repeat the last ones. Their results are never stored.
        held = (code.min(number * size + row, operand.rows - self.across) for row in self.rows)
        self.row_offsets = [operand.offsets(code, row, 1, operand.first) for row in held]
        self.pieces = [code.local(self.across * self.along) for _ in self.rows]

    def load_global(self, step: Index) -> None:
        code, operand = self.code, self.operand
        lanes = 1 if operand.vector is None else VECTOR
        for load in range(self.across * self.along // lanes):
            k = code.let(step * WORDS * self.per_word + self.place * self.along + load)
            deep = operand.offsets(code, k, operand.first, None)
            for piece, offsets in zip(self.pieces, self.row_offsets, strict=True):
                shift, *coordinates = (a + b for a, b in zip(offsets, deep, strict=True))
                pairs = zip(coordinates, operand.borders, strict=True)
                inside = [code.within(i + border.start, border.size) for i, border in pairs]
                for lane in range(lanes):
                    piece[load * lanes + lane] = code.number(0.0)
                for _ in code.when(k < operand.depth, *inside):
                    for lane, value in enumerate(
                        code.load_several(operand.tensor.at(self.item) + shift, lanes)
                    ):
                        piece[load * lanes + lane] = value

    def store_shared(self, tile: Address) -> None:
        words = self.along // self.per_word
        for piece, row in zip(self.pieces, self.rows, strict=True):
            for i in range(self.across):
                values = [piece[k * self.across + i] for k in range(self.along)]
                packed = [
                    self._word(values[k : k + self.per_word]) for k in range(0, self.along, self.per_word)
                ]
                self.code.store_several(tile + (row + i) * PITCH + self.place * words, packed)

    def _word(self, values: Sequence[Expr]) -> Expr:
        """Elements, rounded to the nearest that tensor cores take. In a pair the first is the low half."""
        if self.precision == "fp32":
            return values[0]
        word = self.code.local(1, element="uint32")
        instruction = "cvt.rn.f16x2.f32" if self.precision == "fp16" else "cvt.rna.tf32.f32"
        self.code.ptx(instruction, word.slot(0), *reversed(values))
        return self.code.bits_as(word[0], "float32")
