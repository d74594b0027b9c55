"""The products that Winograd's convolution takes in turn for one panel of weights, as a table."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netc.backends.tvm.cpu.plans import Plan
from netc.backends.tvm.tensor import Index, Tensor

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code


class Turn(NamedTuple):
    """A chunk's tiles from `start` to `stop`, at one point, times one `matrix` of the panel.

    Meanwhile the weights from `ahead` on are to be fetched.
    """

    point: Index
    matrix: Index
    start: Index
    stop: Index
    ahead: Index


@dataclass(frozen=True)
class Turns:
    """A `table` of [chunk, turn, field]. After its last turn, the first stands once more.

    Turns differ in length, and memory should never be idle. So weights are fetched at one `pace` throughout,
    and early enough for the turn that needs them soonest.
    """

    table: Tensor
    pace: int

    @classmethod
    def of(cls, plan: Plan) -> Turns:
        tiling, height, width = plan.tiling, plan.tile.rows, plan.tile.vectors * plan.problem.machine.lanes
        points, matrices = tiling.order
        cuts = np.arange(plan.chunks + 1)[:, None] * -(-tiling.tiles // height) // plan.chunks * height
        starts, stops = np.clip(tiling.users_by_point()[:, None, points], cuts[:-1], cuts[1:]) - cuts[:-1]
        stacks, count = -((starts - stops) // height), matrices.max() + 1
        fetched = (stacks.cumsum(1) - stacks) / stacks.sum(1, keepdims=True) * count
        fetched += np.max(matrices + 1 - fetched, 1, keepdims=True)
        fields = Turn(points, matrices, starts, stops, fetched * plan.depth * width)
        table = np.pad(np.stack(np.broadcast_arrays(*fields), 2), [(0, 0), (0, 1), (0, 0)], "wrap")
        return cls(Tensor.of(table), ceil(width * count * plan.chunks / stacks.sum()))

    def read(self, code: Code, chunk: Index, turn: Index) -> Turn:
        return Turn(*code.indices(self.table.select(chunk, turn)))
