"""Fused elementwise work: the whole body of a simple kernel, and the epilogue of a heavy one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from netc.backends.tvm.ir.math import arithmetic
from netc.backends.tvm.ir.tensor import Index, Tensor, coalesce, is_always
from netc.graph import Primitive, ops

if TYPE_CHECKING:
    from netc.backends.tvm.ir.builder import Builder, Expr


@dataclass(frozen=True)
class Apply:
    """An elementwise primitive, applied to earlier terms."""

    op: Primitive[...]
    terms: tuple[int, ...]
    attrs: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Read:
    """An element of one of the operands."""

    operand: int


@dataclass(frozen=True)
class Lookup:
    """A gather: operand 0, read so many strides further on as operand 1 says."""

    stride: int
    length: int


@dataclass(frozen=True)
class Accumulator:
    """What the kernel around an epilogue has computed, while it is still in registers."""


Loaded = Mapping[int, Any]
Term = Apply | Read | Lookup | Accumulator | float


@dataclass(frozen=True)
class Elementwise:
    """A straight-line program over tensors of one shape. `out` gets the last of the terms.

    With a bias as its one operand, the epilogue relu(accumulator + bias) has the terms

        Accumulator(), Read(0), Apply(ops.add, (0, 1)), Apply(ops.relu, (2,))
    """

    out: Tensor
    operands: tuple[Tensor, ...] = ()
    terms: tuple[Term, ...] = (Accumulator(),)

    @classmethod
    def copy(cls, source: Tensor, out: Tensor) -> Elementwise:
        return cls(out, (source.broadcast(out.shape),), (Read(0),))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.out.shape

    @property
    def tensors(self) -> list[Tensor]:
        return [self.out, *self.operands]

    @property
    def looks_up(self) -> bool:
        return any(isinstance(term, Lookup) for term in self.terms)

    def on(self, tensors: Sequence[Tensor]) -> Elementwise:
        return Elementwise(tensors[0], tuple(tensors[1:]), self.terms)

    def view(self, change: Callable[[Tensor], Tensor]) -> Elementwise:
        return self.on([change(tensor) for tensor in self.tensors])

    def transpose(self, *order: int) -> Elementwise:
        return self.view(lambda tensor: tensor.transpose(*order))

    def pinned(self, axis: int) -> Elementwise:
        return self.view(lambda tensor: tensor.pinned(axis))

    def coalesce(self, start: int = 0, stop: int | None = None) -> Elementwise:
        return self.on(coalesce(self.tensors, start, stop))

    def given(self, acc: Tensor | float) -> Elementwise:
        """This epilogue as a whole body, on an accumulator that is known already."""
        known = Read(len(self.operands)) if isinstance(acc, Tensor) else acc
        operands = (*self.operands, acc) if isinstance(acc, Tensor) else self.operands
        return replace(
            self, operands=operands, terms=tuple(known if t == Accumulator() else t for t in self.terms)
        )

    def after_scaling(self, scales: Tensor) -> Elementwise:
        """This epilogue on the accumulator times `scales`."""

        def moved(term: Term) -> Term:
            if isinstance(term, Apply):
                return replace(term, terms=tuple(i + 2 for i in term.terms))
            return Apply(ops.mul, (0, 1)) if term == Accumulator() else term

        terms = Accumulator(), Read(len(self.operands)), *map(moved, self.terms)
        return Elementwise(self.out, (*self.operands, scales.broadcast(self.shape)), terms)

    def compute(
        self,
        code: Builder,
        index: Sequence[Index],
        lanes: int,
        acc: Expr = None,
        loaded: Loaded | None = None,
    ) -> Expr:
        """The vector from `index` along the last axis. Some operands may be `loaded` already."""
        values: list[Expr] = []
        for term in self.terms:
            match term:
                case Apply(op, terms, attrs):
                    value = code.let(arithmetic[op](code, *(values[i] for i in terms), **dict(attrs)))
                case Read(number) if loaded and number in loaded:
                    value = loaded[number]
                case Read(number):
                    operand = self.operands[number]
                    value = code.load(operand.at(*index), lanes, operand.strides[-1])
                case Lookup():
                    value = self._look_up(code, term, index, lanes)
                case Accumulator():
                    value = acc
                case _:
                    value = code.number(term, lanes)
            values.append(value)
        return values[-1]

    def store(
        self,
        code: Builder,
        index: Sequence[Index],
        lanes: int,
        acc: Expr = None,
        loaded: Loaded | None = None,
    ) -> None:
        code.store(self.out.at(*index), self.compute(code, index, lanes, acc, loaded), self.out.strides[-1])

    def _look_up(self, code: Builder, term: Lookup, index: Sequence[Index], lanes: int) -> Expr:
        table, places = self.operands
        one_place = is_always(places.strides[-1], 0)
        place = code.load(places.at(*index), 1 if one_place else lanes, places.strides[-1])
        shift = code.position(place, term.length) * term.stride
        if one_place:
            return code.load(table.at(*index) + shift, lanes, table.strides[-1])
        return code.gather(table.at(*index), shift, table.strides[-1])
