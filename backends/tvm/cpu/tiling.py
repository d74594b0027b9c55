"""How Winograd's convolution cuts a map into tiles."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from netc.backends.tvm.cpu.toom_cook import Filtering
from netc.backends.tvm.tensor import Index
from netc.graph import Array, Shape, Window


@dataclass(frozen=True)
class Tiling:
    """Outputs of [batch, height, width], cut into tiles, with the filtering down and across a tile.

    A stride is either the filterings' own, or it cuts the input into `phases` that count as more channels.
    With a `dilation`, a tile's outputs lie so far apart, and tiles interleave.
    """

    shape: Shape
    down: Filtering
    across: Filtering
    phases: Shape = (1, 1)
    dilation: Shape = (1, 1)

    @property
    def grid(self) -> Shape:
        (batch, height, width), (down, across) = self.shape, self.dilation
        return (
            batch,
            -(-height // (self.down.outputs * down)),
            down,
            -(-width // (self.across.outputs * across)),
            across,
        )

    def corner(self, place: Sequence[Index], pool: int = 1) -> tuple[Index, Index, Index]:
        """The item, row and column of the first output of the tile at that place in the grid."""
        item, y, below, x, beside = place
        top = y * (self.down.outputs // pool * self.dilation[0]) + below
        return item, top, x * (self.across.outputs // pool * self.dilation[1]) + beside

    @property
    def tiles(self) -> int:
        return math.prod(self.grid)

    @property
    def points(self) -> int:
        return self.down.points * self.across.points

    @property
    def filter_transform(self) -> Array:
        """[points, taps]."""
        return np.kron(self.down.matrices[1], self.across.matrices[1]).astype(np.float32)


def tilings(shape: Shape, window: Window, multiple: int = 1) -> Iterator[Tiling]:
    """The ways to tile outputs of [batch, *spatial] that save work, with sides that are a `multiple`."""
    if len(window.kernel) != 2 or (max(window.dilation) > 1 and max(*window.stride, multiple) > 1):
        return
    if any(taps < stride for taps, stride in zip(window.kernel, window.stride, strict=True)):
        return
    sizes = [-(-size // gap) for size, gap in zip(shape[1:], window.dilation, strict=True)]
    for phases in dict.fromkeys([(1, 1), window.stride] if max(window.stride) <= 2 else [window.stride]):
        sides = [
            [
                f
                for m in range(multiple, min(size, 7) + 1, multiple)
                if (f := Filtering(m, -(-taps // n), stride // n)).is_precise
            ]
            for taps, stride, size, n in zip(window.kernel, window.stride, sizes, phases, strict=True)
        ]
        for down, across in product(*sides):
            tiling = Tiling(shape, down, across, phases, window.dilation)
            if tiling.points * math.prod(phases) < down.outputs * across.outputs * math.prod(window.kernel):
                yield tiling
