"""Winograd's fast inner product (FIP) of 1968, which trades half of the multiplications for additions:

    a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1

For [1, 2] times [3, 4], that is 5 * 5 - 2 - 12 = 11. The last two terms belong to one row or one column, and
so cost next to nothing. A core whose adders stand beside its multipliers pairs two terms in every three, and
does the three in the time of two. The manual calls that a paired product.

Adding a's to b's loses the digits of whichever is smaller. So the weights are equilibrated, once, to a mean
magnitude of 1 in each filter and each channel, and every row is normalized to match them, on each run.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from netc.backends.tvm.cpu import loops
from netc.backends.tvm.cpu.equilibration import TINY, inverse, mean_sizes, sinkhorn
from netc.backends.tvm.cpu.microkernel import Microkernel, Prefetches
from netc.backends.tvm.ir.elementwise import Apply, Elementwise, Read
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.graph import Array, ops

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr, Local

ROW_TRAILER = 2  # After a normalized row come minus the sum of its a0 a1, and its former scale.
NEGLIGIBLE = 1e-3  # A weight below this share of its filter's mean counts as a 0.
MAX_SPARSITY, MAX_FILTER_SPARSITY = 0.03, 0.25  # The share of those, in a layer and in any one filter.


@dataclass(frozen=True)
class Equilibrated:
    """Weights of [filter, channel, *kernel], as `w` times the scales of its `filters` and `channels`."""

    w: Tensor
    filters: Tensor
    channels: Array


def equilibrate(kernels: KernelList, w: Tensor) -> Equilibrated | None:
    """Sparse weights have no scaling that is safe: a 0 must hide its channel, however large."""
    if (sizes := mean_sizes(w)) is None:
        return None
    filters, channels = sinkhorn(sizes)
    with np.errstate(all="ignore"):
        hidden = np.mean(
            (sizes * inverse(channels) < NEGLIGIBLE * filters[:, None]) & (channels > TINY), axis=1
        )
    if hidden.mean() > MAX_SPARSITY or hidden.max() > MAX_FILTER_SPARSITY or not np.isfinite(channels).all():
        return None
    # Activations are mostly positive. Without these signs, the products of their pairs would pile up.
    channels *= np.resize([1, 1, -1, -1], len(channels))
    ones = [1] * (w.rank - 2)
    scales = inverse(filters).reshape(-1, 1, *ones), inverse(channels).reshape(-1, *ones)
    operands = w, *(Tensor.of(scale).broadcast(w.shape) for scale in scales)
    terms = Read(0), Read(1), Read(2), Apply(ops.mul, (0, 1)), Apply(ops.mul, (3, 2))
    loops.elementwise(kernels, scaling := Elementwise(Tensor.new(w.shape), operands, terms))
    return Equilibrated(scaling.out, Tensor.of(filters), channels)


def _column_terms(kernels: KernelList, b: Tensor) -> Tensor:
    """[..., depth, width] to [..., width]: the sum of b0 b1 over the pairs."""
    axis = b.rank - 2
    halves = tuple(b.slice(axis, first, b.shape[axis] // 3, 3) for first in (0, 1))
    sums = Tensor.new((*b.shape[:axis], 1, b.shape[-1]))
    product = Elementwise(sums.broadcast(halves[0].shape), halves, (Read(0), Read(1), Apply(ops.mul, (0, 1))))
    loops.reduce(kernels, ops.add, product)
    return sums.transpose(*range(axis), axis + 1)


@dataclass(frozen=True)
class FastInnerProduct:
    """What a paired microkernel needs besides equilibrated weights, in panels of [*batch, depth, width].

    That is the scales of the `channels`, the sum of b0 b1 for each column, and the weights' mean size at each
    of Winograd's points.
    """

    channels: Tensor
    column_terms: Tensor
    sizes: Tensor

    @classmethod
    def of(
        cls, kernels: KernelList, equilibrated: Equilibrated, panels: Tensor, sizes: ArrayLike = (1,)
    ) -> FastInnerProduct:
        channels = np.resize(equilibrated.channels, panels.shape[-2])  # Once for each phase of a stride.
        return cls(Tensor.of(channels), kernels.precompute(_column_terms, panels), Tensor.of(np.array(sizes)))

    def normalize_row(self, code: CpuBuilder, source: Index, out: Index, point: Index = 0) -> None:
        """Copy a row, perhaps onto itself, with the mean size of its weights. Its trailer goes after it."""
        (depth,), lanes = self.channels.shape, code.lanes

        def scaled(k: Index, lanes: int = lanes) -> Expr:
            return code.let(code.load(source + k, lanes) * code.load(self.channels.at(k), lanes))

        total = code.registers(1, lanes, 0.0)
        for k in code.overlapping(depth, lanes):
            total[0] = total[0] + code.math("fabs", scaled(k))
        scale = code.let(code.reduce_lanes(total[0]) * (1 / depth / code.load(self.sizes.at(point))))
        factor = code.broadcast(1.0 / code.max(TINY, scale))
        row_term = code.registers(1, lanes, 0.0)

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
            row_term[0] = code.fma(firsts, seconds, row_term[0])

        whole, rest = divmod(depth, 3 * lanes)
        for i in code.range(whole):
            copy(i * 3 * lanes, 3 * lanes)
        if rest:
            copy(depth - rest, rest)
        code.store(out + depth, code.reduce_lanes(row_term[0]) * -1.0)
        code.store(out + depth + 1, scale)

    def multiply(
        self,
        code: CpuBuilder,
        microkernel: Microkernel,
        rows: Sequence[Index],
        b: Tensor,
        panel: Sequence[Index],
        prefetches: Prefetches,
    ) -> Local:
        """Normalized rows times one `panel` of `b`, in the rows' former scales."""
        (depth,), lanes = self.channels.shape, code.lanes
        acc = code.local(microkernel.accumulators, lanes)
        column_terms = [
            code.load(self.column_terms.at(*panel, v * lanes), lanes) for v in range(microkernel.vectors)
        ]
        for r, row in enumerate(rows):
            start = code.load(row + depth, lanes, 0)
            for v in range(microkernel.vectors):
                acc[r * microkernel.vectors + v] = start - column_terms[v]
        microkernel.accumulate(code, acc, rows, 1, b.select(*panel), prefetches)
        for r, row in enumerate(rows):
            scale = code.load(row + depth + 1, lanes, 0)
            for i in range(r * microkernel.vectors, (r + 1) * microkernel.vectors):
                acc[i] = acc[i] * scale
        return acc
