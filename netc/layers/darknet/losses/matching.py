"""What the losses of detectors share: truths, grids, and the seam between the graph and NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from netc.graph import Array, Value, ops
from netc.layers.caffe.losses import loss_with_gradient
from netc.layers.layer import Layer
from netc.vision.boxes import iou


@dataclass(frozen=True)
class Truths:
    """Labelled boxes, each with its picture's place in the batch. Their order is the order of assignment."""

    items: Array
    boxes: Array
    classes: Array

    @classmethod
    def listed(cls, table: Array) -> Truths:
        """From [batch, most, (x, y, w, h, class)], in which an x of 0 ends each picture's list."""
        items, places = np.nonzero(np.logical_and.accumulate(table[..., 0] != 0, axis=1))
        return cls(items, table[items, places, :4], table[items, places, 4].astype(int))

    def __getitem__(self, rows: Array) -> Truths:
        return Truths(self.items[rows], self.boxes[rows], self.classes[rows])

    def nearest(self, predictions: Array) -> tuple[Array, Array]:
        """For [batch, anchors, cells, 4] boxes, the best IoU with their picture's truths, and its row."""
        best, index = np.zeros(predictions.shape[:3], np.float32), np.zeros(predictions.shape[:3], int)
        for members in conflict_free_rounds(self.items):
            items = self.items[members]
            overlap, so_far = iou(predictions[items], self.boxes[members, None, None]), best[items]
            better = overlap > so_far
            best[items] = np.where(better, overlap, so_far)
            index[items] = np.where(better, members[:, None, None], index[items])
        return best, index


def conflict_free_rounds(keys: Array) -> Iterator[Array]:
    """The place of each key's first occurrence, then of each second one, and so on.

    Darknet assigns one truth after another, and a later one sees what an earlier one left. Within a round
    no two truths meet, so that they can be assigned at once.
    """
    left = np.arange(len(keys))
    while left.size:
        first = np.unique(keys[left], return_index=True)[1]
        yield left[first]
        left = np.delete(left, first)


@dataclass(frozen=True)
class Grid:
    columns: int
    rows: int

    @property
    def sides(self) -> Array:
        return np.array([self.columns, self.rows], np.float32)

    def cells(self, points: Array) -> Array:
        """The cell of each point, counted along the rows."""
        column, row = np.clip(points * self.sides, 0, self.sides - 1).astype(int).T
        return np.asarray(row * self.columns + column)

    def corners(self, cells: Array) -> Array:
        return np.stack(np.divmod(cells, self.columns)[::-1], axis=-1).astype(np.float32)

    def boxes(self, offsets: Array, sizes: Array) -> Array:
        """From two arrays of [batch, anchors, 2, cells], as [batch, anchors, cells, 4]."""
        corners = self.corners(np.arange(self.rows * self.columns)).T
        return np.concatenate([(corners + offsets) / self.sides[:, None], sizes], axis=2).swapaxes(2, 3)


def squares(array: Array) -> float:
    return float(np.square(array).sum())


def host_loss(layer: Layer, assign: Callable[..., float], y: Value, boxes: Value, *more: Value) -> Value:
    """The cost that `assign(delta, y, truths, *more)` gives, passing back what it writes into `delta`."""
    layer.static(*y.shape, *boxes.shape)
    if boxes.rank != 3 or (boxes.shape[0], boxes.shape[2]) != (y.shape[0], 5):
        raise layer.error(f"needs truths of [{y.shape[0]}, count, 5], not {list(boxes.shape)}", "bottom")

    def delta_and_cost(output: Array, table: Array, *others: Array) -> Array:
        both = np.zeros(y.size + 1, np.float32)
        with np.errstate(all="ignore"):  # An untrained net predicts empty and infinite boxes.
            both[-1] = assign(both[:-1].reshape(y.shape), output, Truths.listed(table), *others)
        return both

    both = ops.host(y, boxes, *more, function=delta_and_cost, shape=(y.size + 1,))
    delta = ops.slice(both, axis=0, start=0, length=y.size).reshape(*y.shape)
    return loss_with_gradient(ops.slice(both, axis=0, start=y.size, length=1), y, -delta)
