"""Copies, fills and scatters, on any device."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Tensor, channels_last
from netc.graph import Shape

if TYPE_CHECKING:
    from netc.backends.tvm.ir.builder import Builder


def copy(kernels: KernelList, source: Tensor, out: Tensor) -> Tensor:
    if not (source.storage is out.storage and source == out and source.offset == out.offset):
        kernels.device.elementwise(kernels, Elementwise.copy(source, out))
    return out


def fill(kernels: KernelList, out: Tensor, number: float) -> None:
    kernels.device.elementwise(kernels, Elementwise(out, terms=(float(number),)))


def fill_border(kernels: KernelList, out: Tensor, before: Shape, shape: Shape, number: float) -> Tensor:
    """Fill all but a box of that `shape`, and return the box."""
    for axis, (start, length) in enumerate(zip(before, shape, strict=True)):
        fill(kernels, out.slice(axis, 0, start), number)
        fill(kernels, out.slice(axis, start + length, out.shape[axis] - start - length), number)
        out = out.slice(axis, start, length)
    return out


def dense(kernels: KernelList, x: Tensor) -> Tensor:
    """A row-major copy."""
    return copy(kernels, x, Tensor.new(x.shape))


def with_channels_last(kernels: KernelList, x: Tensor) -> Tensor:
    return x if x.is_dense_along(1) else copy(kernels, x, Tensor.new(x.shape, channels_last(x.rank)))


@dataclass(frozen=True)
class Scatter:
    """Scatter-add: each of `values` is added to `out`, at its place along the last axis.

    `values` and `places` are [*outer, n], and `out` is [*outer, length]. One thread takes a whole row, so no
    atomics are needed. [1, 2, 3] at the places [0, 2, 0] add [4, 0, 2].
    """

    values: Tensor
    places: Tensor
    out: Tensor

    def emit(self, code: Builder) -> None:
        for index in code.parallel_for(self.values.shape[:-1], self.values.size):
            for i in code.range(self.values.shape[-1]):
                place = code.position(code.load(self.places.at(*index, i)), self.out.shape[-1])
                address = code.let(self.out.at(*index, place))
                code.store(address, code.load(address) + code.load(self.values.at(*index, i)))
