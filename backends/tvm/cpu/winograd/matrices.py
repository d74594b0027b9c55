"""Winograd's minimal filtering along one axis, for any tile, kernel and stride, by Toom-Cook's construction.

A tile of outputs is `Aᵀ @ ((G @ w) * (Bᵀ @ x))`. The middle product, which is summed over the channels and so
is all that costs, takes m + r - 1 multiplications where m outputs of r taps took m r: 4 in place of 6 for
F(2, 3). A partial tile, which the map's edge cuts short, needs only some of those points, with the same
transformed filters.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, pairwise
from typing import TYPE_CHECKING

import numpy as np

from netc.backends.tvm.ir.tensor import Index
from netc.graph import Array
from netc.graph.integers import ceil_div

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr

    Cases = Sequence[tuple[Expr, Array]]  # Matrices of one shape, each with the condition for using it.

# Where polynomials are evaluated, besides infinity. Pairs of opposite points share their partial sums.
# These sixteenths amplify rounding errors about the least: by 7 with seven points, and too much with more.
POINTS = {
    1: (0,),
    2: (1, -1),
    3: (0, 1, -1),
    4: (0.5, -0.5, 1.25, -1.25),
    5: (0, 0.6875, -0.6875, 1.4375, -1.4375),
    6: (0.3125, -0.3125, 0.875, -0.875, 1.625, -1.625),
    7: (0, 1, -1, 2, -2, 0.5, -0.5),
}


@dataclass(frozen=True)
class Winograd1D:
    """F(outputs, taps). With a stride, it is one such filter for each phase of the input, side by side."""

    outputs: int
    taps: int
    stride: int = 1

    @property
    def span(self) -> int:
        return (self.outputs - 1) * self.stride + self.taps

    @cached_property
    def points(self) -> int:
        return self.points_for(self.outputs)

    def points_for(self, outputs: int) -> int:
        return self.taps + (outputs - 1) * min(self.stride, self.taps)

    @cached_property
    def distinct(self) -> int:
        """The count of transformed filters that differ. A phase of one tap has the same at all its points."""
        single = max(0, min(self.taps, 2 * self.stride - self.taps))
        return self.points - single * (self.outputs - 1)

    @property
    def is_precise(self) -> bool:
        return self.outputs + ceil_div(self.taps, self.stride) - 2 <= max(POINTS)

    @property
    def gain(self) -> float:
        """How much more rounding the products' operands costs than in a direct sum, on white noise."""
        return _gain(self)

    @property
    def matrices(self) -> tuple[Array, Array, Array]:
        """Bᵀ of [points, span], G of [points, taps] and Aᵀ of [outputs, points]."""
        return self.matrices_for(self.outputs)

    def matrices_for(self, needed: int) -> tuple[Array, Array, Array]:
        """For only the first outputs. Just the input's transform differs: it is 0 at the points to skip."""
        inputs, filters = np.zeros((self.points, self.span)), np.zeros((self.points, self.taps))
        outputs, first = np.zeros((self.outputs, self.points)), 0
        for phase in range(min(self.stride, self.taps)):
            b, g, a = _toom_cook(self.outputs, len(range(phase, self.taps, self.stride)), needed)
            points = slice(first, first := first + len(b))
            inputs[points, phase :: self.stride][:, : len(b)] = b
            filters[points, phase :: self.stride] = g
            outputs[:, points] = a
        return inputs, filters, outputs


@cache
def _gain(algorithm: Winograd1D) -> float:
    inputs, filters, outputs = (matrix**2 for matrix in algorithm.matrices)
    return float(np.sqrt(np.mean(outputs @ (inputs.sum(1) * filters.sum(1))) / algorithm.taps))


@cache
def _toom_cook(outputs: int, taps: int, needed: int) -> tuple[Array, Array, Array]:
    if taps == 1:
        return np.diag(np.arange(outputs) < needed).astype(float), np.ones((outputs, 1)), np.eye(outputs)
    points = np.array(POINTS[outputs + taps - 2], float)
    gaps = points[:, None] - points + np.eye(len(points))

    def powers(count: int) -> Array:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    def interpolating(used: Sequence[int]) -> Array:
        """Lagrange's polynomials, in the scale of the filters. Infinity serves the last output alone."""
        rows = np.zeros((len(points) + 1,) * 2)
        unused = [j for j in range(len(points)) if j not in used]
        for i in used:
            others = points[[j for j in used if j != i]]
            rows[i, : len(used)] = _with_roots(others) * gaps[i, unused].prod()
        rows[-1] = _with_roots(points) * (needed == outputs)
        return rows

    def rounding(inputs: Array) -> float:
        return float(np.max(back[:needed] ** 2 @ (np.sum(filters**2, 1) * np.sum(inputs**2, 1))))

    filters, back = powers(taps) / np.append(np.prod(gaps, 1), 1)[:, None], powers(outputs).T
    choices = combinations(range(len(points)), min(needed + taps - 1, len(points)))
    return min(map(interpolating, choices), key=rounding), filters, back


def _with_roots(roots: Array) -> Array:
    """The coefficients of the product of x - root, with the constant first."""
    coefficients = [1.0]
    for root in roots.tolist():
        coefficients = [a - root * b for a, b in zip([0, *coefficients], [*coefficients, 0], strict=True)]
    return np.array(coefficients)


def transform_1d(code: CpuBuilder, matrix: Array, values: Sequence[Expr]) -> list[Expr]:
    """matrix @ values. Neighbouring rows or columns that differ only in signs share their sums."""
    matrix, values = matrix.copy(), list(values)
    for j in _mirrored(matrix.T):
        values[j : j + 2] = code.let(values[j] + values[j + 1]), code.let(values[j] - values[j + 1])
        matrix[:, j : j + 2] = matrix[:, j : j + 2] @ [[0.5, 0.5], [0.5, -0.5]]
    pairs = _mirrored(matrix)
    for i in pairs:
        matrix[i : i + 2] = [[0.5, 0.5], [0.5, -0.5]] @ matrix[i : i + 2]
    sums = [_dot(code, row, values) for row in matrix]
    for i in pairs:
        sums[i : i + 2] = code.let(sums[i] + sums[i + 1]), code.let(sums[i] - sums[i + 1])
    return sums


def transform_2d(
    code: CpuBuilder, down: Cases, across: Cases, lanes: int, column: Callable[[Index], list[Expr]]
) -> Callable[[Index], list[Expr]]:
    """down @ X @ across.T, from a function that gives X's columns to one that gives the result's rows."""
    height, width = len(down[0][1]), across[0][1].shape[1]
    half = code.local(height * width, lanes)

    def combined(cases: Cases, values: list[Expr]) -> list[Expr]:
        sums = code.registers(count := len(cases[0][1]), lanes, 0.0)
        for condition, matrix in cases:
            for _ in code.when(condition):
                used = np.flatnonzero(matrix.any(axis=1))
                for i, value in zip(used.tolist(), transform_1d(code, matrix[used], values), strict=True):
                    sums[i] = value
        return [sums[i] for i in range(count)]

    for j in code.range(width):
        for i, value in enumerate(combined(down, column(j))):
            half[i * width + j] = value
    return lambda i: combined(across, [half[i * width + j] for j in range(width)])


def _mirrored(matrix: Array) -> list[int]:
    """The first rows of the pairs whose entries are each equal or opposite, with some of both."""
    firsts: list[int] = []
    for i, (a, b) in enumerate(pairwise(matrix)):
        if i - 1 not in firsts and np.array_equal(abs(a), abs(b)) and (a + b).any() and (a - b).any():
            firsts.append(i)
    return firsts


def _dot(code: CpuBuilder, row: Array, values: Sequence[Expr]) -> Expr:
    terms = sorted(((float(c), x) for c, x in zip(row, values, strict=True) if c), key=lambda t: t[0] != 1)
    total = terms[0][1] if terms[0][0] == 1 else terms[0][1] * terms[0][0]
    for coefficient, x in terms[1:]:
        total = (
            total + x
            if coefficient == 1
            else total - x
            if coefficient == -1
            else code.fma(x, coefficient, total)
        )
    return code.let(total)
