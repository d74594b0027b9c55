"""Non-maximum suppression (NMS) as a kernel. Only the counting of its rows is left to NumPy."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.backends.tvm.lowering import copies
from netc.backends.tvm.lowering.placement import Placement
from netc.backends.tvm.passes.static_bounds import is_static
from netc.graph import Primitive, Shape, Value, ops

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr

MAX_LANES = 16  # Lists are padded to whole vectors of any machine.


@Primitive
def nms_padded(boxes: Value, scores: Value, *, overlap: float, above: float, most: int) -> Shape:
    """For [batch, (x1, y1, x2, y2), n] and [batch, classes, n]: the places of each list's boxes, then -1."""
    return *scores.shape[:2], most


def decompose_suppress(value: Value, _: Counter[Value]) -> Value | None:
    """`suppress`, whose count of rows is dynamic, as `nms_padded` and a gather of what is not -1."""
    if value.op is not ops.suppress or not all(is_static(x) and x.size for x in value.inputs):
        return None
    (boxes, scores), attrs = value.inputs, dict(value.attrs)
    count, length = attrs.pop("count"), scores.shape[2]
    if not (most := min(attrs.pop("most"), length)):
        return None
    corners = [ops.slice(boxes.transpose(0, 2, 1), axis=1, start=start, length=2) for start in (0, 2)]
    boxes = ops.concat(ops.minimum(*corners), ops.maximum(*corners), axis=1)
    lists = (ops.extended(x, 2, 0, -length % MAX_LANES, -math.inf) for x in (boxes, scores))
    places = nms_padded(*lists, most=most, **attrs)
    owners = ops.as_value(np.indices(places.shape)[:2].reshape(2, -1).T)
    table = ops.concat(owners, places.reshape(-1, 1), axis=1)
    return ops.take(table, ops.nonzero(places.reshape(-1) + 1, count=count), axis=0)


@dataclass(frozen=True)
class Nms:
    """Greedy non-maximum suppression, with no sort: one vector sweep over a list for each box that is kept.

    `boxes` is [batch, (x1, y1, x2, y2), n], `scores` is [batch, class, n] and `out` is [batch, class, most].
    A sweep sets to -inf, in the scratch `remaining`, each score whose box has an IoU above `overlap` with the
    last one kept, and finds the argmax of the rest. If box 0 overlaps box 2, scores of [0.8, 0.6, 0.9] give
    [2, 1, -1].
    """

    boxes: Tensor
    scores: Tensor
    out: Tensor
    remaining: Tensor
    overlap: float
    above: float

    def emit(self, code: CpuBuilder) -> None:
        for item, label in code.parallel_for(self.scores.shape[:2], self.scores.size):
            self._list(
                code, self.boxes.select(item), self.scores.select(item, label), self.out.select(item, label)
            )

    def _list(self, code: CpuBuilder, boxes: Tensor, scores: Tensor, out: Tensor) -> None:
        remaining, best, place, lanes = (
            code.thread_local(self.remaining),
            code.local(1),
            code.local(1),
            code.lanes,
        )
        ramp = code.shuffle([code.number(float(lane)) for lane in range(lanes)], range(lanes))

        def sweep(score: Callable[[Index, Expr], Expr]) -> None:
            highest, first = code.registers(1, lanes, -math.inf), code.registers(1, lanes, 0.0)
            for start, _ in code.vectors(remaining.size):
                places = code.let(code.as_floats(start, lanes) + ramp)
                code.store(remaining.at(start), value := score(start, places))
                first[0] = code.select(value > highest[0], places, first[0])
                highest[0] = code.select(value > highest[0], value, highest[0])
            best[0] = code.reduce_lanes(highest[0], code.max)
            winners = code.select(code.equal(highest[0], code.broadcast(best[0])), first[0], math.inf)
            place[0] = code.reduce_lanes(winners, code.min)

        def unless_suppressed(kept: list[Expr], itself: Expr, start: Index, places: Expr) -> Expr:
            score = code.select(code.equal(places, itself), -math.inf, code.load(remaining.at(start), lanes))
            others = [code.load(boxes.at(i, start), lanes) for i in range(4)]
            return code.select(_iou(code, kept, others) > self.overlap, -math.inf, score)

        sweep(lambda start, _: code.load(scores.at(start), lanes, scores.strides[0]))
        for rank in code.range(out.size):
            code.store(out.at(rank), code.select(best[0] > self.above, place[0], -1.0))
            for _ in code.when(best[0] > self.above):
                kept = [
                    code.load(boxes.at(i, code.position(place[0], remaining.size)), lanes, 0)
                    for i in range(4)
                ]
                sweep(partial(unless_suppressed, kept, code.broadcast(place[0])))


def _iou(code: CpuBuilder, a: list[Expr], b: list[Expr]) -> Expr:
    width, height = (code.max(0.0, code.min(a[i + 2], b[i + 2]) - code.max(a[i], b[i])) for i in (0, 1))
    shared, areas = code.let(width * height), [(x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in (a, b)]
    return shared / (areas[0] + areas[1] - shared)


def lower_nms(
    kernels: KernelList,
    placement: Placement,
    value: Value,
    boxes: Tensor,
    scores: Tensor,
    *,
    overlap: float,
    above: float,
    most: int,
) -> Tensor:
    out, remaining = Tensor.new(value.shape), Tensor.private(scores.shape[2:])
    boxes = boxes if boxes.is_dense_along(2) else copies.dense(kernels, boxes)
    kernels.add(Nms(boxes, scores, out, remaining, overlap, above))
    return out
