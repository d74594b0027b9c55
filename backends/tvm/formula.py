"""Fused elementwise work: the whole of a simple kernel, and the last step of a heavy one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from netc.backends.tvm.arithmetic import arithmetic
from netc.backends.tvm.tensor import Index, Tensor, coalesce
from netc.graph import Primitive, ops

if TYPE_CHECKING:
    from netc.backends.tvm.builder import Builder, Expr


@dataclass(frozen=True)
class Apply:
    """An elementwise primitive, applied to earlier terms."""

    op: Primitive[...]
    terms: tuple[int, ...]
    attrs: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Read:
    operand: int


@dataclass(frozen=True)
class Lookup:
    """Operand 0, read so many strides further on as operand 1 says."""

    stride: int
    length: int


@dataclass(frozen=True)
class Result:
    """What the kernel around the formula has computed."""


Loaded = Mapping[int, Any]
Term = Apply | Read | Lookup | Result | float


@dataclass(frozen=True)
class Formula:
    """`out` gets the last of the terms. All the tensors have one shape."""

    out: Tensor
    operands: tuple[Tensor, ...] = ()
    terms: tuple[Term, ...] = (Result(),)

    @classmethod
    def copy(cls, source: Tensor, out: Tensor) -> Formula:
        return cls(out, (source.broadcast(out.shape),), (Read(0),))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.out.shape

    @property
    def tensors(self) -> list[Tensor]:
        return [self.out, *self.operands]

    def on(self, tensors: Sequence[Tensor]) -> Formula:
        return Formula(tensors[0], tuple(tensors[1:]), self.terms)

    def view(self, change: Callable[[Tensor], Tensor]) -> Formula:
        return self.on([change(tensor) for tensor in self.tensors])

    def transpose(self, *order: int) -> Formula:
        return self.view(lambda tensor: tensor.transpose(*order))

    def coalesce(self, start: int = 0, stop: int | None = None) -> Formula:
        return self.on(coalesce(self.tensors, start, stop))

    def given(self, result: Tensor | float) -> Formula:
        """The formula on a result that is known already."""
        known = Read(len(self.operands)) if isinstance(result, Tensor) else result
        operands = (*self.operands, result) if isinstance(result, Tensor) else self.operands
        return replace(
            self, operands=operands, terms=tuple(known if t == Result() else t for t in self.terms)
        )

    def after_scaling(self, scales: Tensor) -> Formula:
        """The formula on the result times `scales`."""

        def moved(term: Term) -> Term:
            if isinstance(term, Apply):
                return replace(term, terms=tuple(i + 2 for i in term.terms))
            return Apply(ops.mul, (0, 1)) if term == Result() else term

        terms = Result(), Read(len(self.operands)), *map(moved, self.terms)
        return Formula(self.out, (*self.operands, scales.broadcast(self.shape)), terms)

    def compute(
        self,
        code: Builder,
        index: Sequence[Index],
        lanes: int,
        result: Expr = None,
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
                case Result():
                    value = result
                case _:
                    value = code.number(term, lanes)
            values.append(value)
        return values[-1]

    def store(
        self,
        code: Builder,
        index: Sequence[Index],
        lanes: int,
        result: Expr = None,
        loaded: Loaded | None = None,
    ) -> None:
        code.store(
            self.out.at(*index), self.compute(code, index, lanes, result, loaded), self.out.strides[-1]
        )

    def _look_up(self, code: Builder, term: Lookup, index: Sequence[Index], lanes: int) -> Expr:
        table, places = self.operands
        one_place = places.strides[-1] == 0
        place = code.load(places.at(*index), 1 if one_place else lanes, places.strides[-1])
        shift = code.position(place, term.length) * term.stride
        if one_place:
            return code.load(table.at(*index) + shift, lanes, table.strides[-1])
        return code.gather(table.at(*index), shift, table.strides[-1])
