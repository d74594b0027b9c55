"""Copies, fills and scatters, on any device."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from netc.backends.tvm.formula import Formula
from netc.backends.tvm.schedule import Schedule
from netc.backends.tvm.tensor import Tensor, channels_last
from netc.graph import Shape

if TYPE_CHECKING:
    from netc.backends.tvm.builder import Builder


def copy(schedule: Schedule, source: Tensor, out: Tensor) -> Tensor:
    if not (source == out and source.storage is out.storage and source.offset == out.offset):
        schedule.device.elementwise(schedule, Formula.copy(source, out))
    return out


def fill(schedule: Schedule, out: Tensor, number: float) -> None:
    schedule.device.elementwise(schedule, Formula(out, terms=(float(number),)))


def fill_border(schedule: Schedule, out: Tensor, before: Shape, shape: Shape, number: float) -> Tensor:
    """Fill all but a box of that `shape`, and return the box."""
    for axis, (start, length) in enumerate(zip(before, shape, strict=True)):
        fill(schedule, out.slice(axis, 0, start), number)
        fill(schedule, out.slice(axis, start + length, out.shape[axis] - start - length), number)
        out = out.slice(axis, start, length)
    return out


def dense(schedule: Schedule, x: Tensor) -> Tensor:
    """A row-major copy."""
    return copy(schedule, x, Tensor.new(x.shape))


def with_channels_last(schedule: Schedule, x: Tensor) -> Tensor:
    return x if x.is_dense_along(1) else copy(schedule, x, Tensor.new(x.shape, channels_last(x.rank)))


@dataclass(frozen=True)
class Scatter:
    """Add each of `values` to `out`, at its place along the last axis."""

    values: Tensor
    places: Tensor
    out: Tensor

    def emit(self, code: Builder) -> None:
        for index in code.share(self.values.shape[:-1], self.values.size):
            for i in code.range(self.values.shape[-1]):
                place = code.position(code.load(self.places.at(*index, i)), self.out.shape[-1])
                address = code.let(self.out.at(*index, place))
                code.store(address, code.load(address) + code.load(self.values.at(*index, i)))
