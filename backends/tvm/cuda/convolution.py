"""Inner products, convolution and its gradient by the weights, each as the two operands of one GEMM."""

from netc.backends.tvm.cuda.gemm import multiply
from netc.backends.tvm.cuda.launch import CHUNK_WORDS, gpu_of, per_word
from netc.backends.tvm.cuda.loops import pack
from netc.backends.tvm.cuda.operand import Padded
from netc.backends.tvm.cuda.pooling import depthwise
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Tensor
from netc.backends.tvm.lowering.conv_views import by_group, depthwise_weight_gradient, is_depthwise
from netc.backends.tvm.lowering.copies import with_channels_last
from netc.graph import Window


def _in_chunks(kernels: KernelList, x: Tensor) -> Tensor:
    """`x`, or a packed copy of it, such that `cp.async` can move its last axis in chunks of 16 bytes."""
    precision = gpu_of(kernels).precision
    chunk = CHUNK_WORDS * per_word(precision)
    aligned = x.strides[-1] == 1 and not any(n % chunk for n in (x.offset, x.shape[-1], *x.strides[:-1]))
    # Only what lies in the arena can be stored in fp16.
    if aligned and (x.storage.in_arena or precision != "fp16"):
        return x
    return kernels.precompute(pack, x, chunk)


def matmul(kernels: KernelList, epilogue: Elementwise, a: Tensor, b: Tensor) -> None:
    operands = [a.in_batch_of_one(), b.transpose(1, 0).in_batch_of_one()]
    if b.storage.constant:
        operands = [_in_chunks(kernels, x) for x in operands]
    rows, columns = (Padded(x).operand(1) for x in operands)
    multiply(kernels, epilogue.view(Tensor.in_batch_of_one), rows, columns)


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

    w = w.split(0, groups, filters // groups).transpose(0, 1, *range(3, w.rank + 1), 2)
    positions, depth_axes = tuple(n * pool for n in epilogue.shape[2:]), len(kernel) + 1
    a = Padded.windows(_in_chunks(kernels, by_group(x, groups)), window, positions).view(in_squares)
    b = Padded(_in_chunks(kernels, w))
    epilogue = epilogue.view(lambda tensor: by_group(tensor, groups))
    multiply(kernels, epilogue, a.operand(depth_axes), b.operand(depth_axes), pool ** len(kernel))


def conv_weight_gradient(
    kernels: KernelList, out: Tensor, x: Tensor, dy: Tensor, *, window: Window, groups: int = 1
) -> None:
    """The rows are the taps and the channels, and the depth is the output's pixels."""
    x, dy = with_channels_last(kernels, x), with_channels_last(kernels, dy)
    if is_depthwise(out, groups):
        depthwise_weight_gradient(kernels, out, x, dy, window)
        return
    pixels = range(1, dy.rank)
    cells = Padded.windows(by_group(x, groups), window, dy.shape[2:])
    a = cells.view(lambda tensor: tensor.transpose(0, *range(pixels.stop, tensor.rank), *pixels))
    b = Padded(by_group(dy, groups).transpose(0, pixels.stop, *pixels))
    dw = out.split(0, groups, out.shape[0] // groups).transpose(0, *range(3, out.rank + 1), 2, 1)
    multiply(kernels, Elementwise(dw), a.operand(len(pixels)), b.operand(len(pixels)))
