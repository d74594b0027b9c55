"""Kernels for CPUs, and the choice among them. Vectors run along the channels."""

from netc.backends.tvm.cpu import gemm, loops, stencil
from netc.backends.tvm.cpu.convolution import conv, conv_weight_gradient
from netc.backends.tvm.cpu.loops import elementwise, reduce
from netc.backends.tvm.cpu.stencil import max_pool_gradient, max_pool_indices
from netc.backends.tvm.formula import Formula
from netc.backends.tvm.schedule import Host, Kernel, Schedule
from netc.backends.tvm.tensor import Tensor
from netc.graph import Window

__all__ = [
    "conv",
    "conv_weight_gradient",
    "elementwise",
    "matmul",
    "max_pool",
    "max_pool_gradient",
    "max_pool_indices",
    "pointwise",
    "reduce",
]


def pointwise(work: Kernel | Host) -> Formula | None:
    return work.formula if isinstance(work, loops.Map) else None


def matmul(schedule: Schedule, formula: Formula, a: Tensor, b: Tensor) -> None:
    # Weights that change would have to be transposed on every run. The other side is smaller.
    if not (b.storage.constant or b.is_dense_along(1)) and a.size < b.size:
        formula, a, b = formula.transpose(1, 0), b.transpose(1, 0), a.transpose(1, 0)
    gemm.matmul(schedule, formula, a, b)


def max_pool(schedule: Schedule, formula: Formula, x: Tensor, *, window: Window) -> None:
    stencil.slide(schedule, formula, x, None, window)
