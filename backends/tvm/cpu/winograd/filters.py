"""Winograd's filter transform, G g Gᵀ, into panels of floats or of integers."""

from __future__ import annotations

from netc.backends.tvm.cpu.gemm import matmul, pack
from netc.backends.tvm.cpu.integer.columns import quantize_in_blocks
from netc.backends.tvm.cpu.integer.rows import Quantizer
from netc.backends.tvm.cpu.products import Integers
from netc.backends.tvm.cpu.winograd.tiling import Tiling
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Tensor, coalesce
from netc.backends.tvm.lowering.copies import copy, dense, fill_border


def transform_filters(kernels: KernelList, w: Tensor, groups: int, tiling: Tiling, width: int) -> Tensor:
    """[filters, channels, *kernel] to [group, panel, matrix, channel, width]."""
    return _transform_panels(kernels, _pack_filters(kernels, w, groups, tiling, width), tiling)


def quantize_filters(
    kernels: KernelList, w: Tensor, groups: int, tiling: Tiling, width: int, product: Integers
) -> tuple[Tensor, Quantizer]:
    """The same in words."""
    packed = _pack_filters(kernels, w, groups, tiling, width)
    (_, panels, depth, *_), matrices = packed.shape, len(tiling.distinct_filters)
    quantizer, factors = Quantizer.of(product, w, groups, 1, depth)

    def floats(first: int, count: int) -> Tensor:
        return _transform_panels(kernels, packed.slice(1, first, count), tiling)

    return quantize_in_blocks(
        kernels, product, (groups, panels, matrices, depth, width), factors, floats
    ), quantizer


def _pack_filters(kernels: KernelList, w: Tensor, groups: int, tiling: Tiling, width: int) -> Tensor:
    """[filters, channels, *kernel] to [group, panel, channel, tap, width]."""
    if tiling.phases != (1, 1):
        w = _by_phase(kernels, w, tiling)
    grouped = w.split(0, groups, w.shape[0] // groups).transpose(0, 2, 3, 4, 1)
    return coalesce([pack(kernels, grouped, 1, width)], 3, 5)[0]


def _transform_panels(kernels: KernelList, packed: Tensor, tiling: Tiling) -> Tensor:
    """G g Gᵀ, which is itself a GEMM."""
    (groups, panels, channels, taps, width), rows = packed.shape, tiling.distinct_filters
    u = Tensor.new((groups, panels, len(rows), channels, width))
    transform = Tensor.of(rows).broadcast((groups, panels, channels, len(rows), taps))
    matmul(kernels, Elementwise(u.transpose(0, 1, 3, 2, 4)), transform, packed, batch=3)
    return u


def _by_phase(kernels: KernelList, w: Tensor, tiling: Tiling) -> Tensor:
    """Each phase's taps as channels of their own. A phase with fewer taps ends in zeros."""
    padded, phased = room_for_phases(w, tiling)
    copy(kernels, w, fill_border(kernels, padded, (0,) * 4, w.shape, 0.0))
    return coalesce([dense(kernels, phased)], 1, 4)[0]


def room_for_phases(w: Tensor, tiling: Tiling) -> tuple[Tensor, Tensor]:
    """New weights whose phases are all as long, and the same as [filter, *phase, channel, *taps]."""
    (down, across), taps = tiling.phases, (tiling.down.taps, tiling.across.taps)
    padded = Tensor.new((*w.shape[:2], taps[0] * down, taps[1] * across), w.order)
    if tiling.consecutive:
        return padded, padded.split(3, across, taps[1]).split(2, down, taps[0]).transpose(0, 2, 4, 1, 3, 5)
    return padded, padded.split(3, taps[1], across).split(2, taps[0], down).transpose(0, 3, 5, 1, 2, 4)
