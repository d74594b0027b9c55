"""Non-maximum suppression (NMS) as kernels."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from netc.backends.tvm.cpu.selection import argmax, count_nonzero
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.math import power
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.backends.tvm.lowering import copies
from netc.backends.tvm.lowering.placement import Placement
from netc.graph import Dim, Primitive, Rules, Shape, Value, ops

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr

MAX_LANES = 16  # Lists are padded to whole vectors of any machine.

rules = Rules()
counters = Rules()  # For `pad_to_upper_bound`.


@Primitive
def detections(
    boxes: Value, scores: Value, *, overlap: float, above: float, beta: float | None, count: Dim
) -> Shape:
    """What `suppress` keeps, as rows of (item, class, score, x1, y1, x2, y2). With a `beta` it goes by DIoU.

    Gathering them after `suppress` would cost as much as if it had kept every box of every class.
    """
    return count, 7


@Primitive
def nms_padded(
    boxes: Value, scores: Value, *, overlap: float, above: float, most: int, beta: float | None = None
) -> Shape:
    """For [batch, (x1, y1, x2, y2), n] and [batch, classes, n]: the places of each list's boxes, then -1."""
    return *scores.shape[:2], most


@Primitive
def detection_rows(places: Value, boxes: Value, scores: Value) -> Shape:
    """A row for each place of `nms_padded` that is not -1. The spare rows are never written."""
    return places.size, 7


def _lists(boxes: Value, scores: Value) -> list[Value]:
    """The inputs of `suppress`, as `nms_padded` takes them."""
    corners = [ops.slice(boxes.transpose(0, 2, 1), axis=1, start=start, length=2) for start in (0, 2)]
    boxes = ops.concat(ops.minimum(*corners), ops.maximum(*corners), axis=1)
    return [ops.extended(x, 2, 0, -x.shape[2] % MAX_LANES, -math.inf) for x in (boxes, scores)]


@counters(ops.suppress)
def _count_survivors(boxes: Value, scores: Value, *, most: int, **limits: Any) -> tuple[Value, Value]:
    places = nms_padded(*_lists(boxes, scores), most=min(most, scores.shape[2]), **limits)
    owners = ops.as_value(np.indices(places.shape)[:2].reshape(2, -1).T)
    kept, count = count_nonzero(places.reshape(-1) + 1)
    return ops.take(ops.concat(owners, places.reshape(-1, 1), axis=1), kept, axis=0), count


@counters(detections)
def _count_detections(boxes: Value, scores: Value, **limits: Any) -> tuple[Value, Value]:
    lists = _lists(boxes, scores)
    places = nms_padded(*lists, most=scores.shape[2], **limits)
    return detection_rows(places, *lists), ops.reduce_sum(places > -1, axes=(0, 1, 2)).reshape()


@dataclass(frozen=True)
class Nms:
    """Greedy non-maximum suppression, with no sort: one vector sweep over a list for each box that is kept.

    `boxes` is [batch, (x1, y1, x2, y2), n], `scores` is [batch, class, n] and `out` is [batch, class, most].
    A sweep sets to -inf, in the scratch `remaining`, each score whose box has an IoU above `overlap` with the
    last one kept, and finds the argmax of the rest. If box 0 overlaps box 2, scores of [0.8, 0.6, 0.9] give
    [2, 1, -1]. With a `beta`, the measure is the distance-IoU.
    """

    boxes: Tensor
    scores: Tensor
    out: Tensor
    remaining: Tensor
    overlap: float
    above: float
    beta: float | None

    def emit(self, code: CpuBuilder) -> None:
        for item, label in code.parallel_for(self.scores.shape[:2], self.scores.size):
            self._list(
                code, self.boxes.select(item), self.scores.select(item, label), self.out.select(item, label)
            )

    def _list(self, code: CpuBuilder, boxes: Tensor, scores: Tensor, out: Tensor) -> None:
        remaining, lanes = code.thread_local(self.remaining), code.lanes
        best, place, rank = code.local(1), code.local(1), code.variable(0)

        def sweep(score: Callable[[Index, Expr], Expr]) -> None:
            def stored(start: Index, places: Expr) -> Expr:
                code.store(remaining.at(start), value := score(start, places))
                return value

            best[0], place[0] = argmax(code, remaining.size, stored)

        def unless_suppressed(kept: list[Expr], itself: Expr, start: Index, places: Expr) -> Expr:
            score = code.select(code.equal(places, itself), -math.inf, code.load(remaining.at(start), lanes))
            others = [code.load(boxes.at(i, start), lanes) for i in range(4)]
            overlap = _iou(code, kept, others)
            if self.beta is not None:
                overlap -= power(code, _relative_distance(code, kept, others), exponent=self.beta)
            return code.select(overlap > self.overlap, -math.inf, score)

        for start, width in code.vectors(out.size):
            code.store(out.at(start), code.number(-1.0, width))
        sweep(lambda start, _: code.load(scores.at(start), lanes, scores.strides[0]))
        for _ in code.repeat_while(code.all(rank.slot(0) < out.size, best.slot(0) > self.above)):
            code.store(out.at(rank[0]), place[0])
            rank[0] = rank[0] + 1
            kept = [code.load(boxes.at(i, code.cast(place[0], code.index)), lanes, 0) for i in range(4)]
            sweep(partial(unless_suppressed, kept, code.broadcast(place[0])))


def _iou(code: CpuBuilder, a: list[Expr], b: list[Expr]) -> Expr:
    width, height = (code.max(0.0, code.min(a[i + 2], b[i + 2]) - code.max(a[i], b[i])) for i in (0, 1))
    shared, areas = code.let(width * height), [(x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in (a, b)]
    return shared / (areas[0] + areas[1] - shared)


def _relative_distance(code: CpuBuilder, a: list[Expr], b: list[Expr]) -> Expr:
    """(distance of the centres / enclosing diagonal) ** 2."""
    across, down = (code.let((a[i] + a[i + 2] - b[i] - b[i + 2]) * 0.5) for i in (0, 1))
    width, height = (code.let(code.max(a[i + 2], b[i + 2]) - code.min(a[i], b[i])) for i in (0, 1))
    return code.let((across * across + down * down) / (width * width + height * height))


@rules(nms_padded)
def _nms(
    kernels: KernelList,
    placement: Placement,
    value: Value,
    boxes: Tensor,
    scores: Tensor,
    *,
    overlap: float,
    above: float,
    most: int,
    beta: float | None = None,
) -> Tensor:
    out, remaining = Tensor.new(value.shape), Tensor.private(scores.shape[2:])
    boxes = boxes if boxes.is_dense_along(2) else copies.dense(kernels, boxes)
    kernels.add(Nms(boxes, scores, out, remaining, overlap, above, beta))
    return out


@dataclass(frozen=True)
class DetectionRows:
    """Follows each list of `places` as far as its first -1, and appends a row to `out` for each box."""

    places: Tensor
    boxes: Tensor
    scores: Tensor
    out: Tensor

    def emit(self, code: CpuBuilder) -> None:
        for _ in code.parallel_for(()):
            row = code.variable(0)
            for item, label in code.grid(self.places.shape[:2]):
                for box in self._kept(code, self.places.select(item, label)):
                    fields = [code.as_floats(item, 1), code.as_floats(label, 1)]
                    fields.append(code.load(self.scores.at(item, label, box)))
                    fields += (code.load(self.boxes.at(item, i, box)) for i in range(4))
                    for column, field in enumerate(fields):
                        code.store(self.out.at(row[0], column), field)
                    row[0] = row[0] + 1

    @staticmethod
    def _kept(code: CpuBuilder, places: Tensor) -> Iterator[Index]:
        rank, place = code.variable(0), code.local(1)
        place[0] = code.load(places.at(0))
        for _ in code.repeat_while(code.all(rank.slot(0) < places.size, place.slot(0) >= 0)):
            yield code.cast(place[0], code.index)
            rank[0] = rank[0] + 1
            place[0] = code.load(places.at(code.min(rank[0], places.size - 1)))


@rules(detection_rows)
def _detection_rows(kernels: KernelList, placement: Placement, value: Value, *inputs: Tensor) -> Tensor:
    places, boxes, scores = inputs
    kernels.add(DetectionRows(places, boxes, scores, out := placement.place(value, None)))
    return out
