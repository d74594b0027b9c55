"""Convolution and pooling on any device: views of windows, and gradients in terms of other kernels."""

from collections.abc import Sequence
from itertools import product

from netc.backends.tvm.ir.elementwise import Apply, Elementwise, Read
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.backends.tvm.lowering import copies
from netc.graph import Shape, Window, ops
from netc.graph.integers import ceil_div
from netc.graph.trace import is_traced, pinned


def coordinates(window: Window, position: Sequence[Index], tap: Sequence[Index]) -> list[Index]:
    """Where a tap of the window meets the map, along as many axes as are given."""
    axes = zip(position, tap, window.stride, window.dilation, window.before, strict=False)
    return [i * stride + k * dilation - before for i, k, stride, dilation, before in axes]


def is_depthwise(w: Tensor, groups: int) -> bool:
    """Whether each of several channels has one filter to itself."""
    return w.shape[:2] == (groups, 1) and groups > 1


def by_group(tensor: Tensor, groups: int) -> Tensor:
    """[batch, channels, *rest] as [group, batch, *rest, channel of the group]."""
    return tensor.split(1, groups, tensor.shape[1] // groups).transpose(1, 0, *range(3, tensor.rank + 1), 2)


def margins(x: Tensor, window: Window, positions: Shape) -> tuple[Shape, Shape]:
    """How far windows at so many positions reach past the two ends of each axis."""
    axes = zip(x.shape[2:], positions, window.stride, window.span, window.before, strict=True)
    reaches = ((n - 1) * stride + span - before - size for size, n, stride, span, before in axes)
    # With a stride, the reach differs from size to size. The window's whole padding serves them all.
    after = (max(0, pad if is_traced(n) else 0, n) for n, pad in zip(reaches, window.after, strict=True))
    return tuple(max(0, before) for before in window.before), tuple(after)


def padded_windows(kernels: KernelList, x: Tensor, window: Window, positions: Shape) -> Tensor:
    """The windows of `x`, or of a copy with a border of zeros if they reach outside it."""
    before, after = ((0, 0, *margin) for margin in margins(x, window, positions))
    if not any(before + after):
        return x.windows(window, positions)
    # Threads share the rows of a map, here as in the kernel that reads it.
    order = sorted(x.order, key=lambda axis: {0: 0, 2: 1}.get(axis, 2) if x.rank > 3 else 0)
    whole = Tensor.new(tuple(map(sum, zip(x.shape, before, after, strict=True))), order)
    copies.copy(kernels, x, copies.fill_border(kernels, whole, before, x.shape, 0.0))
    return whole.shifted(whole.at(*before)).windows(window, positions)


def conv_transpose(
    kernels: KernelList,
    epilogue: Elementwise,
    dy: Tensor,
    w: Tensor,
    *,
    window: Window,
    groups: int = 1,
    extra: Shape = (),
) -> None:
    """Transposed convolution by sub-pixel decomposition: a plain convolution for each phase of the stride.

    `dy` is [batch, channel, *spatial] and `w` is [channel, filter of the group, *kernel]. Outputs that are a
    stride apart meet the same taps. With 3 taps and a stride of 2, even outputs meet taps 2 and 0, and odd
    ones tap 1. So no zeros are inserted, and none multiplied.
    """
    window = pinned(window)
    filters = w.split(0, groups, w.shape[0] // groups).transpose(0, 2, 1, *range(3, w.rank + 1))
    shape = (groups * w.shape[1], *filters.shape[2:])
    flipped = filters.reshape(shape) or kernels.precompute(copies.dense, filters).reshape(shape)
    assert flipped
    dy = copies.with_channels_last(kernels, dy)
    for phase in product(*map(range, window.stride)):
        part, taps, before, dilation = epilogue, flipped, [], []
        for i, (first, stride) in enumerate(zip(phase, window.stride, strict=True)):
            reach = [(k, first + window.before[i] - k * window.dilation[i]) for k in range(window.kernel[i])]
            met = [(k, distance // stride) for k, distance in reversed(reach) if distance % stride == 0]
            (k0, at0), (k1, at1) = (*met, *met[-1:], (0, 0), (0, 0))[:2]
            taps = taps.slice(2 + i, k0, len(met), k1 - k0)
            before.append(-at0)
            dilation.append(max(at1 - at0, 1))
            count = ceil_div(epilogue.shape[2 + i] - first, stride)
            part = part.on([tensor.slice(2 + i, first, count, stride) for tensor in part.tensors])
        if taps.size and part.out.size:
            phase_window = Window.of(taps.shape[2:], 1, before, 0, dilation)
            kernels.device.conv(kernels, part, dy, taps, window=phase_window, groups=groups)
        else:
            kernels.device.elementwise(kernels, part.given(0.0))


def depthwise_weight_gradient(
    kernels: KernelList, out: Tensor, x: Tensor, dy: Tensor, window: Window
) -> None:
    """With one filter to a channel, each weight's gradient is a plain sum of products."""
    cells, ones = padded_windows(kernels, x, window, dy.shape[2:]), [1] * len(window.kernel)
    dw = out.transpose(0, *range(2, out.rank)).split(0, out.shape[0], *ones).broadcast(cells.shape)
    dy = dy.split(dy.rank - 1, dy.shape[-1], *ones).broadcast(cells.shape)
    kernels.device.reduce(
        kernels, ops.add, Elementwise(dw, (cells, dy), (Read(0), Read(1), Apply(ops.mul, (0, 1))))
    )
