"""Where a run's time goes, beside the least that the machine's limits would allow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod

import numpy as np

from netc.backends import Target
from netc.backends.tvm import build, prepare, start
from netc.backends.tvm.cpu.products import FLOATS
from netc.backends.tvm.ir.kernel import tensors_of
from netc.backends.tvm.ir.tensor import Tensor
from netc.backends.tvm.runtime.program import Program
from netc.graph import Array, Graph, Window, ops

_MULTIPLYING, _STREAMING = (480, 384, 768), (1, 4096, 16384)


@dataclass(frozen=True)
class Limits:
    """What netc's own kernels reach at best, in a second."""

    flops: float
    bytes: float


@dataclass(frozen=True)
class Timing:
    """One kernel. `flops` are those it does, which with Winograd are fewer than the layer's.

    By the cost model, its instructions multiply at so many times the `pace` of float32.
    """

    layer: str
    kernel: str
    seconds: float
    flops: int
    weight_bytes: int
    pace: float = 1

    def least(self, limits: Limits) -> float:
        """Its time if it waited only for arithmetic, or only for memory. One that skips weights is faster."""
        return min(self.seconds, max(self.flops / self.pace / limits.flops, self.weight_bytes / limits.bytes))


def profile(
    graph: Graph, inputs: Mapping[str, Array], target: Target, runs: int
) -> tuple[Program, list[Timing], Limits]:
    """A graph's program, the median time of each of its steps, and the limits.

    Those are timed between its runs, since a machine's speed drifts: on a GEMM that fits the cache, and on
    one that does nothing but stream its weights.
    """
    executable = prepare(graph, target)
    program, setup = start(executable), executable.signature.setup
    multiplying, streaming = (_timed_gemm(*sizes, target.threads) for sizes in (_MULTIPLYING, _STREAMING))

    def second_run() -> list[float]:
        program.run(inputs)
        return program.profile(inputs)

    *seconds, busy, waiting = np.median([[*second_run(), multiplying(), streaming()] for _ in range(runs)], 0)
    prepared = {tensor.storage for step in executable.steps[:setup] for tensor in tensors_of(step.work)}
    timings = []
    for step, took in zip(executable.steps[setup:], seconds, strict=True):
        weights = sum(_bytes(tensor) for tensor in tensors_of(step.work) if tensor.storage in prepared)
        work, name = step.work, type(step.work).__name__
        product = work.microkernel.product if hasattr(work, "microkernel") else FLOATS
        if product.bits < 32:
            name += f" int{product.bits}"
        pace = product.terms / product.time if product.bits < 32 else 1
        timings.append(Timing(step.origin, name, took, getattr(work, "flops", 0), weights, pace))
    return program, timings, Limits(2 * prod(_MULTIPLYING) / busy, 4 * prod(_STREAMING) / waiting)


def _timed_gemm(rows: int, depth: int, columns: int, threads: int | None) -> Callable[[], float]:
    """A function that times a 1x1 convolution. Noise draws more power than zeros, and so lowers the clock."""
    noise = np.random.default_rng(0).random
    x, w = ops.input(name="x", shape=(1, rows, depth)), ops.as_value(noise((columns, depth, 1), np.float32))
    y = ops.conv(x.transpose(0, 2, 1), w, window=Window.of((1,))).transpose(0, 2, 1)
    program, feed = (
        build(Graph({"x": x}, {"y": y}), Target(threads=threads)),
        {"x": noise(x.shape, np.float32)},
    )
    return lambda: min(sum(program.profile(feed)) for _ in range(2))


def _bytes(tensor: Tensor) -> int:
    return 4 * prod(n for n, stride in zip(tensor.shape, tensor.strides, strict=True) if stride)
