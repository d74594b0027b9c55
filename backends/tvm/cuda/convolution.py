"""Inner products, convolution and its gradient by the weights, each as two factors of one product."""

from netc.backends.tvm.cuda.factor import VECTOR, Factor, Padded
from netc.backends.tvm.cuda.gemm import multiply
from netc.backends.tvm.cuda.stencil import depthwise
from netc.backends.tvm.formula import Formula
from netc.backends.tvm.moves import dense, with_channels_last
from netc.backends.tvm.schedule import Schedule
from netc.backends.tvm.tensor import Tensor
from netc.backends.tvm.windows import by_group, depthwise_weight_gradient, is_depthwise
from netc.graph import Window


def _weights(schedule: Schedule, w: Tensor) -> Factor:
    """[group, filters, *depth], rearranged if that lets them be loaded in vectors."""
    factor = Padded(w).factor(w.rank - 2)
    if factor.vector is not None or factor.depth % VECTOR:
        return factor
    return Padded(schedule.prepare(dense, w)).factor(w.rank - 2)


def matmul(schedule: Schedule, formula: Formula, a: Tensor, b: Tensor) -> None:
    rows, columns = (Padded(x.in_batch_of_one()).factor(1) for x in (a, b.transpose(1, 0)))
    multiply(schedule, formula.view(Tensor.in_batch_of_one), rows, columns)


def _windows(
    schedule: Schedule, x: Tensor, window: Window, positions: tuple[int, ...], groups: int
) -> Padded:
    """[group, batch, *positions, *taps, channel]."""
    if x.shape[1] // groups % VECTOR == 0:
        x = with_channels_last(schedule, x)
    return Padded.windows(x, window, positions).view(lambda tensor: by_group(tensor, groups))


def conv(
    schedule: Schedule,
    formula: Formula,
    x: Tensor,
    w: Tensor,
    *,
    window: Window,
    groups: int = 1,
    pool: int = 1,
) -> None:
    """The rows are the output's pixels, and the depth is the taps and the channels."""
    filters, _, *kernel = w.shape
    if is_depthwise(w, groups):
        depthwise(schedule, formula, x, w, window)
        return

    def in_squares(tensor: Tensor) -> Tensor:
        """The pixels that are pooled together, as neighbouring rows."""
        spatial = len(kernel)
        for axis in reversed(range(2, 2 + spatial)):
            tensor = tensor.split(axis, tensor.shape[axis] // pool, pool)
        end = 2 + 2 * spatial
        return tensor.transpose(0, 1, *range(2, end, 2), *range(3, end, 2), *range(end, tensor.rank))

    a = _windows(schedule, x, window, tuple(n * pool for n in formula.shape[2:]), groups).view(in_squares)
    b = _weights(schedule, w.split(0, groups, filters // groups).transpose(0, 1, *range(3, w.rank + 1), 2))
    formula = formula.view(lambda tensor: by_group(tensor, groups))
    multiply(schedule, formula, a.factor(len(kernel) + 1), b, cells=pool ** len(kernel))


def conv_weight_gradient(
    schedule: Schedule, out: Tensor, x: Tensor, dy: Tensor, *, window: Window, groups: int = 1
) -> None:
    """The rows are the taps and the channels, and the depth is the output's pixels."""
    dy = with_channels_last(schedule, dy)
    if is_depthwise(out, groups):
        depthwise_weight_gradient(schedule, out, with_channels_last(schedule, x), dy, window)
        return
    pixels = range(1, dy.rank)
    cells = _windows(schedule, x, window, dy.shape[2:], groups)
    a = cells.view(lambda tensor: tensor.transpose(0, *range(pixels.stop, tensor.rank), *pixels))
    b = Padded(by_group(dy, groups).transpose(0, pixels.stop, *pixels))
    dw = out.split(0, groups, out.shape[0] // groups).transpose(0, *range(3, out.rank + 1), 2, 1)
    multiply(schedule, Formula(dw), a.factor(len(pixels)), b.factor(len(pixels)))
