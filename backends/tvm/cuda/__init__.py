"""Kernels for NVIDIA's GPUs, and the choice among them."""

from netc.backends.tvm.cuda.convolution import conv, conv_weight_gradient, matmul
from netc.backends.tvm.cuda.loops import elementwise, pointwise, reduce
from netc.backends.tvm.cuda.stencil import max_pool, max_pool_gradient, max_pool_indices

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
