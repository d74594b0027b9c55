"""Inner products, convolution and its gradient by the weights, each as the two operands of one GEMM."""

from netc.backends.tvm.cuda.gemm import multiply
from netc.backends.tvm.cuda.operand import VECTOR, Operand, Padded
from netc.backends.tvm.cuda.pooling import depthwise
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Tensor
from netc.backends.tvm.lowering.conv_views import by_group, depthwise_weight_gradient, is_depthwise
from netc.backends.tvm.lowering.copies import dense, with_channels_last
from netc.graph import Window


def _weights(kernels: KernelList, w: Tensor) -> Operand:
    """[group, filters, *depth], rearranged if that lets them be loaded in vectors."""
    operand = Padded(w).operand(w.rank - 2)
    if operand.vector is not None or operand.depth % VECTOR:
        return operand
    return Padded(kernels.precompute(dense, w)).operand(w.rank - 2)


def matmul(kernels: KernelList, epilogue: Elementwise, a: Tensor, b: Tensor) -> None:
    rows, columns = (Padded(x.in_batch_of_one()).operand(1) for x in (a, b.transpose(1, 0)))
    multiply(kernels, epilogue.view(Tensor.in_batch_of_one), rows, columns)


def _windows(
    kernels: KernelList, x: Tensor, window: Window, positions: tuple[int, ...], groups: int
) -> Padded:
    """[group, batch, *positions, *taps, channel]."""
    if x.shape[1] // groups % VECTOR == 0:
        x = with_channels_last(kernels, x)
    return Padded.windows(x, window, positions).view(lambda tensor: by_group(tensor, groups))


def conv(
    kernels: KernelList,
    epilogue: Elementwise,
    x: Tensor,
    w: Tensor,
    *,
    window: Window,
    groups: int = 1,
    pool: int = 1,
) -> None:
    """An implicit GEMM, whose rows are the output's pixels, and whose depth is the taps and the channels.

    A 3×3 layer from 32 to 64 channels on a 26×26 map is [676, 288] times [288, 64].
    """
    filters, _, *kernel = w.shape
    if is_depthwise(w, groups):
        depthwise(kernels, epilogue, x, w, window)
        return

    def in_squares(tensor: Tensor) -> Tensor:
        """The pixels that are pooled together, as neighbouring rows."""
        spatial = len(kernel)
        for axis in reversed(range(2, 2 + spatial)):
            tensor = tensor.split(axis, tensor.shape[axis] // pool, pool)
        end = 2 + 2 * spatial
        return tensor.transpose(0, 1, *range(2, end, 2), *range(3, end, 2), *range(end, tensor.rank))

    a = _windows(kernels, x, window, tuple(n * pool for n in epilogue.shape[2:]), groups).view(in_squares)
    b = _weights(kernels, w.split(0, groups, filters // groups).transpose(0, 1, *range(3, w.rank + 1), 2))
    epilogue = epilogue.view(lambda tensor: by_group(tensor, groups))
    multiply(kernels, epilogue, a.operand(len(kernel) + 1), b, pool_size=pool ** len(kernel))


def conv_weight_gradient(
    kernels: KernelList, out: Tensor, x: Tensor, dy: Tensor, *, window: Window, groups: int = 1
) -> None:
    """The rows are the taps and the channels, and the depth is the output's pixels."""
    dy = with_channels_last(kernels, dy)
    if is_depthwise(out, groups):
        depthwise_weight_gradient(kernels, out, with_channels_last(kernels, x), dy, window)
        return
    pixels = range(1, dy.rank)
    cells = _windows(kernels, x, window, dy.shape[2:], groups)
    a = cells.view(lambda tensor: tensor.transpose(0, *range(pixels.stop, tensor.rank), *pixels))
    b = Padded(by_group(dy, groups).transpose(0, pixels.stop, *pixels))
    dw = out.split(0, groups, out.shape[0] // groups).transpose(0, *range(3, out.rank + 1), 2, 1)
    multiply(kernels, Elementwise(dw), a.operand(len(pixels)), b.operand(len(pixels)))
