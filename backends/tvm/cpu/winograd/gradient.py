"""The gradient by the weights in Winograd's domain: the transpose of the convolution in its filters."""

from __future__ import annotations

from math import prod

from netc.backends.tvm.cpu.cost_model import FLOATS_AT_ONCE
from netc.backends.tvm.cpu.gemm import matmul
from netc.backends.tvm.cpu.integer.gradient import GradientGemm
from netc.backends.tvm.cpu.winograd.filters import room_for_phases
from netc.backends.tvm.cpu.winograd.input_transform import InputTransform, Patches, by_point
from netc.backends.tvm.cpu.winograd.tiling import Tiling
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Tensor
from netc.backends.tvm.lowering.copies import copy
from netc.graph import Shape
from netc.graph.integers import ceil_div, round_up

MIN_BLOCK = 48  # Channels: whole cache lines, and whole register tiles.


def weight_gradient(
    kernels: KernelList, tiling: Tiling, out: Tensor, x: Tensor, dy: Tensor, before: Shape
) -> None:
    """Tiles are summed over, and filters transformed back: some channels at a time, within the cache."""
    sides, shape = [], (dy.shape[0], *dy.shape[2:])
    for patches in Patches.of(kernels, x, tiling, shape, before), Patches.of(kernels, dy, tiling, shape):
        depth = prod(patches.phases) * patches.x.shape[1]
        sides.append(by_point(Tensor.new, patches.tiles, tiling.points, depth))
        kernels.add(InputTransform(patches, sides[-1]))
    whole, channels, filters = tiling.phases == (1, 1), x.shape[1], dy.shape[1]
    padded, dw = (out, out.split(1, 1, 1, channels)) if whole else room_for_phases(out, tiling)
    back = Tensor.of(tiling.filter_transform).transpose(1, 0).split(0, *dw.shape[4:])
    v, dm = sides[0].transpose(1, 2, 0).split(1, *tiling.phases, channels), sides[1].transpose(1, 0, 2)
    blocks = ceil_div(tiling.points * channels * filters, FLOATS_AT_ONCE)
    at_once = round_up(ceil_div(channels, blocks), MIN_BLOCK) if whole else channels
    products = GradientGemm(kernels, v, dm, batch=1, gain=tiling.gain)
    for first in range(0, channels, at_once):
        v_part, dw_part = (each.slice(3, first, min(at_once, channels - first)) for each in (v, dw))
        du = Tensor.new((*v_part.shape[:-1], filters))
        products.multiply(v_part, du)
        epilogue = Elementwise(dw_part).transpose(*range(1, 6), 0)
        matmul(
            kernels,
            epilogue,
            back.broadcast(du.shape[1:4] + back.shape),
            du.transpose(1, 2, 3, 0, 4),
            batch=3,
        )
    if not whole:
        copy(kernels, padded.restrided(out.shape, padded.strides), out)
