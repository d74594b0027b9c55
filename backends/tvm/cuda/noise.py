"""Random numbers on the device, by Threefry-2x32 with 20 rounds (Salmon and others, 2011).

It is counter-based: element i is a hash of i and of a key. So only the key comes from the host on each run.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Tensor
from netc.backends.tvm.lowering.placement import Placement
from netc.graph import Primitive, Shape, Value, ops

if TYPE_CHECKING:
    from netc.backends.tvm.cuda.builder import CudaBuilder

BITS = 24  # A float32 holds so many exactly, of each half of the key and of each result.
_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = 0x1BD11BDA


@Primitive
def uniform(key: Value, *, shape: Shape) -> Shape:
    """Numbers in [0, 1), which two whole numbers determine."""
    return shape


def noise_on_device(value: Value, _: Counter[Value]) -> Value | None:
    if (
        value.op is not ops.host
        or not isinstance(noise := value.attrs["function"], ops.Noise)
        or noise.normal
    ):
        return None
    key = ops.host(
        function=lambda: noise.generator().integers(1 << BITS, size=2).astype(np.float32), shape=(2,)
    )
    return uniform(key, shape=value.shape)


def lower_uniform(kernels: KernelList, _: Placement, value: Value, key: Tensor, *, shape: Shape) -> Tensor:
    out = Tensor.new(shape)
    kernels.add(Threefry(key, out.restrided((out.size,), (1,))))
    return out


@dataclass(frozen=True)
class Threefry:
    """With a key of (0, 0), the counter (0, 0) hashes to the first word 0x6b200159, so `out[0]` is 0.418."""

    key: Tensor
    out: Tensor

    def emit(self, code: CudaBuilder) -> None:
        for (i,) in code.parallel_for(self.out.shape):
            first, second = (code.cast(code.load(self.key.at(n)), "uint32") for n in range(2))
            keys = first, second, code.let(first ^ second ^ code.number(_PARITY, element="uint32"))
            x, y = code.let(code.cast(i, "uint32") + first), second
            for group in range(1, 6):
                for bits in _ROTATIONS[(group - 1) % 2]:
                    x = code.let(x + y)
                    y = code.let((y << bits | y >> 32 - bits) ^ x)
                x, y = code.let(x + keys[group % 3]), code.let(y + keys[(group + 1) % 3] + group)
            code.store(self.out.at(i), code.cast(x >> 32 - BITS, "float32") * 2.0**-BITS)
