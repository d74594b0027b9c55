"""How Winograd's convolution cuts a map into tiles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from netc.backends.tvm.cpu.toom_cook import Filtering
from netc.graph import Array, Shape, Window


@dataclass(frozen=True)
class Tiling:
    """Outputs of [batch, height, width], cut into tiles, with the filtering down and across a tile.

    A stride is either the filterings' own, or it cuts the input into `phases` that count as more channels.
    """

    shape: Shape
    down: Filtering
    across: Filtering
    phases: Shape = (1, 1)

    @property
    def grid(self) -> Shape:
        batch, height, width = self.shape
        return batch, -(-height // self.down.outputs), -(-width // self.across.outputs)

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
    if len(window.kernel) != 2 or max(window.dilation) > 1:
        return
    if any(taps < stride for taps, stride in zip(window.kernel, window.stride, strict=True)):
        return
    for phases in dict.fromkeys([(1, 1), window.stride] if max(window.stride) <= 2 else [window.stride]):
        sides = [
            [
                f
                for m in range(multiple, min(size, 7) + 1, multiple)
                if (f := Filtering(m, -(-taps // n), stride // n)).is_precise
            ]
            for taps, stride, size, n in zip(window.kernel, window.stride, shape[1:], phases, strict=True)
        ]
        for down, across in product(*sides):
            tiling = Tiling(shape, down, across, phases)
            if tiling.points * math.prod(phases) < down.outputs * across.outputs * math.prod(window.kernel):
                yield tiling
