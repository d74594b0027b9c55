"""The sizes in which a GPU's threads are launched."""

from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.target import Gpu

WARP = 32  # Threads that run in step.
BLOCK = 256  # Threads of a block, in every kernel but the GEMM.


def gpu_of(kernels: KernelList) -> Gpu:
    assert kernels.machine.gpu
    return kernels.machine.gpu
