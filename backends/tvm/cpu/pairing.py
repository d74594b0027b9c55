"""Winograd's inner product of 1968, which trades half of the multiplications for additions:

    a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1

The last two terms belong to one row or one column, and so cost next to nothing. A core whose adders stand
beside its multipliers then does three terms in the time of two.

Adding a's to b's loses the digits of whichever is smaller. So the weights are balanced, once, to a mean
magnitude of 1 in each filter and each channel, and every row is levelled to match them, on each run.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from netc.backends.tvm.cpu import loops
from netc.backends.tvm.cpu.tile import Ahead, Tile
from netc.backends.tvm.formula import Apply, Formula, Read
from netc.backends.tvm.schedule import Schedule
from netc.backends.tvm.tensor import Index, Tensor, view
from netc.graph import Array, ops

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code, Expr, Local

NOTES = 2  # A levelled row is followed by the sum of its own pairs' products, and by its former scale.
_TINY = 1e-35


@dataclass(frozen=True)
class Balanced:
    """Weights of [filter, channel, *kernel], as `w` times the scales of its `filters` and `channels`."""

    w: Tensor
    filters: Tensor
    channels: Array


def balance(schedule: Schedule, w: Tensor) -> Balanced | None:
    """Sinkhorn's scaling. Sparse weights have none that is safe: a 0 must hide its channel, however large."""
    if w.storage.array is None:
        return None
    sizes = _mean_sizes(view(w.storage.array, w.offset, w.shape, w.strides))
    channels = np.ones(w.shape[1], np.float32)
    with np.errstate(all="ignore"):
        for _ in range(3):
            filters = sizes @ _inverse(channels) / len(channels)
            channels = _inverse(filters) @ sizes / len(filters)
        hidden = np.mean((sizes * _inverse(channels) < 1e-3 * filters[:, None]) & (channels > _TINY), axis=1)
    if hidden.mean() > 0.03 or hidden.max() > 0.25 or not np.isfinite(channels).all():
        return None
    # Activations are mostly positive. Without these signs, the products of their pairs would pile up.
    channels *= np.resize([1, 1, -1, -1], len(channels))
    ones = [1] * (w.rank - 2)
    scales = _inverse(filters).reshape(-1, 1, *ones), _inverse(channels).reshape(-1, *ones)
    operands = w, *(Tensor.of(scale).broadcast(w.shape) for scale in scales)
    terms = Read(0), Read(1), Read(2), Apply(ops.mul, (0, 1)), Apply(ops.mul, (3, 2))
    loops.elementwise(schedule, formula := Formula(Tensor.new(w.shape), operands, terms))
    return Balanced(formula.out, Tensor.of(filters), channels)


def _mean_sizes(w: Array) -> Array:
    """[filter, channel], from a few filters at a time, which stay in the cache."""
    mean = np.full(w[0, 0].size, 1 / w[0, 0].size, np.float32)
    blocks = np.array_split(w, min(len(w), -(-w.size // 100_000)))
    sizes = [np.dot(abs(block).reshape(-1, len(mean)), mean) for block in blocks]
    return np.concatenate(sizes).reshape(w.shape[:2])


def _inverse(scales: Array) -> Array:
    """0 for a dead filter or channel."""
    inverse: Array = np.divide(1, scales, out=np.zeros_like(scales), where=abs(scales) > _TINY)
    return inverse


def _own_products(schedule: Schedule, b: Tensor) -> Tensor:
    """[..., depth, width] to [..., width]: the sum of b0 b1 over the pairs."""
    axis = b.rank - 2
    halves = tuple(b.slice(axis, first, b.shape[axis] // 3, 3) for first in (0, 1))
    sums = Tensor.new((*b.shape[:axis], 1, b.shape[-1]))
    product = Formula(sums.broadcast(halves[0].shape), halves, (Read(0), Read(1), Apply(ops.mul, (0, 1))))
    loops.reduce(schedule, ops.add, product)
    return sums.transpose(*range(axis), axis + 1)


@dataclass(frozen=True)
class Pairing:
    """What a paired tile needs besides balanced weights, which are [*batch, depth, width] in panels.

    That is the scales of the `channels`, the weights' `own` products, and their mean size at each point.
    """

    channels: Tensor
    own: Tensor
    sizes: Tensor

    @classmethod
    def of(cls, schedule: Schedule, balanced: Balanced, panels: Tensor, sizes: ArrayLike = (1,)) -> Pairing:
        channels = np.resize(balanced.channels, panels.shape[-2])  # Once for each phase of a stride.
        return cls(Tensor.of(channels), schedule.prepare(_own_products, panels), Tensor.of(np.array(sizes)))

    def level(self, code: Code, source: Index, out: Index, point: Index = 0) -> None:
        """Copy a row, perhaps onto itself, with the mean size of its weights. Its notes go after it."""
        (depth,), lanes = self.channels.shape, code.lanes

        def scaled(k: Index, lanes: int = lanes) -> Expr:
            return code.let(code.load(source + k, lanes) * code.load(self.channels.at(k), lanes))

        total = code.registers(1, lanes, 0.0)
        for k in code.overlapping(depth, lanes):
            total[0] = total[0] + code.math("fabs", scaled(k))
        scale = code.let(code.across(total[0]) * (1 / depth / code.load(self.sizes.at(point))))
        factor = code.spread(1.0 / code.max(_TINY, scale))
        own = code.registers(1, lanes, 0.0)

        def copy(start: Index, length: int) -> None:
            """Up to three vectors, whose pairs fill one."""
            vectors = []
            for k in range(0, length, lanes):
                width = min(lanes, length - k)
                vectors.append(code.let(scaled(start + k, width) * code.shuffle([factor], range(width))))
                code.store(out + start + k, vectors[-1])
            vectors.append(code.number(0.0, lanes))
            firsts, seconds = (
                code.shuffle(vectors, [3 * i + j if i < length // 3 else length for i in range(lanes)])
                for j in (0, 1)
            )
            own[0] = code.fma(firsts, seconds, own[0])

        whole, rest = divmod(depth, 3 * lanes)
        for i in code.range(whole):
            copy(i * 3 * lanes, 3 * lanes)
        if rest:
            copy(depth - rest, rest)
        code.store(out + depth, code.across(own[0]) * -1.0)
        code.store(out + depth + 1, scale)

    def multiply(
        self, code: Code, tile: Tile, rows: Sequence[Index], b: Tensor, panel: Sequence[Index], ahead: Ahead
    ) -> Local:
        """Levelled rows times one `panel` of `b`, in the rows' former scales."""
        (depth,), lanes = self.channels.shape, code.lanes
        sums = code.local(tile.rows * tile.vectors, lanes)
        own = [code.load(self.own.at(*panel, v * lanes), lanes) for v in range(tile.vectors)]
        for r, row in enumerate(rows):
            start = code.load(row + depth, lanes, 0)
            for v in range(tile.vectors):
                sums[r * tile.vectors + v] = start - own[v]
        tile.accumulate(code, sums, rows, 1, b.select(*panel), ahead)
        for r, row in enumerate(rows):
            scale = code.load(row + depth + 1, lanes, 0)
            for i in range(r * tile.vectors, (r + 1) * tile.vectors):
                sums[i] = sums[i] * scale
        return sums
