"""One row times weights that are too large for the cache, without their rows that meet a 0."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from netc.backends.tvm.formula import Formula
from netc.backends.tvm.machine import Machine
from netc.backends.tvm.tensor import Tensor

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code

STREAMS = 8  # Memory gives several long rows at once much faster than one, or than short ones.
WIDEST = 4096  # Sums that stay in the first cache.


def vectors_for(machine: Machine, columns: int) -> int:
    """The width of the panels, of which each thread gets as many."""
    panels = -(-columns // (WIDEST * machine.threads)) * machine.threads
    return -(-columns // (panels * machine.lanes))


@dataclass(frozen=True)
class SparseProduct:
    """`a` is [depth] and `b` is [panel, depth, width].

    After a ReLU most of `a` is 0, and `terms` is scratch for the other elements and their places.
    """

    a: Tensor
    b: Tensor
    formula: Formula
    terms: Tensor
    sums: Tensor

    @classmethod
    def of(cls, a: Tensor, b: Tensor, formula: Formula) -> SparseProduct:
        return cls(a, b, formula, Tensor.private((a.size, 2)), Tensor.private(b.shape[2:]))

    def emit(self, code: Code) -> None:
        (panels, depth, width), found = self.b.shape, code.local(1, element="int64")
        vectors, terms, sums, found[0] = width // code.lanes, code.own(self.terms), code.own(self.sums), 0
        for k in code.range(depth):
            element = code.load(self.a.at(k))
            code.store(terms.at(found[0], 0), element)
            code.store(terms.at(found[0], 1), code.as_floats(k, 1))
            found[0] = found[0] + code.select(code.equal(element, 0), 0, 1)
        count = found[0]
        each = code.divide(count, STREAMS)
        for (panel,) in code.share([panels]):
            for v in code.range(vectors):
                code.store(sums.at(v * code.lanes), code.number(0.0, code.lanes))
            for i in code.range(each):
                _add(code, sums, [terms.select(i + j * each) for j in range(STREAMS)], self.b.select(panel))
            for i in code.range(each * STREAMS, count):
                _add(code, sums, [terms.select(i)], self.b.select(panel))
            for start, lanes in code.vectors(self.formula.shape[-1], panel * vectors, vectors):
                self.formula.store(code, (0, start), lanes, code.load(sums.at(start - panel * width), lanes))


def _add(code: Code, sums: Tensor, terms: list[Tensor], b: Tensor) -> None:
    elements = [code.load(term.at(0), code.lanes, 0) for term in terms]
    rows = [code.let(b.at(code.cast(code.load(term.at(1)), code.index))) for term in terms]
    for v in code.range(sums.size // code.lanes):
        total = code.load(sums.at(v * code.lanes), code.lanes)
        for element, row in zip(elements, rows, strict=True):
            total = code.fma(element, code.load(row + v * code.lanes, code.lanes), total)
        code.store(sums.at(v * code.lanes), total)
