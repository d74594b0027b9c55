"""The labelled boxes of a batch, as AnnotatedData gives them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from netc.errors import Error, Location
from netc.graph import Array, Value
from netc.layers.layer import Layer


@dataclass(frozen=True)
class Truths:
    """Boxes, each with its picture's place in the batch."""

    items: Array
    labels: Array
    boxes: Array
    difficult: Array

    @classmethod
    def listed(cls, table: Array) -> Truths:
        """From rows of (item, label, instance, x1, y1, x2, y2, difficult). An item of -1 is padding."""
        rows = table.reshape(-1, 8)
        rows = rows[rows[:, 0] >= 0]
        return cls(rows[:, 0].astype(int), rows[:, 1].astype(int), rows[:, 3:7], rows[:, 7] != 0)

    def __getitem__(self, rows: Array) -> Truths:
        return Truths(self.items[rows], self.labels[rows], self.boxes[rows], self.difficult[rows])


@dataclass(frozen=True)
class Classes:
    """The labels that a layer takes for boxes. One that is `agnostic` takes them all for the same class."""

    layer: str
    where: Location
    count: int
    background: int
    agnostic: bool = False

    @classmethod
    def of(cls, layer: Layer) -> Classes:
        evaluates = layer.proto.type == "DetectionEvaluate"
        field = "detection_evaluate_param" if evaluates else "multibox_loss_param"
        count = layer.positive(f"{field}.num_classes")
        background = getattr(layer.proto, field).background_label_id
        agnostic = layer.proto.multibox_loss_param.map_object_to_agnostic
        return cls(str(layer), layer.origin.of(f"{field}.num_classes"), count, background, agnostic)

    def checked(self, table: Array, where: Location | None = None) -> Truths:
        """The truths in a table, whose labels must all be of these classes."""
        truths = Truths.listed(table)
        if self.background in truths.labels:
            cause = f"a box has the label {self.background}, which is the background of {self.layer}"
            raise Error(cause, where or self.where, "Number the classes from 1, and make the database again.")
        if self.agnostic:
            return replace(truths, labels=np.full_like(truths.labels, self.background + 1))
        if (wrong := truths.labels[(truths.labels < 0) | (truths.labels >= self.count)]).size:
            cause = f"a box has the label {wrong[0]}, but {self.layer} has {self.count} classes"
            remedy = "num_classes counts the background too. Mend it, or the data."
            raise Error(cause, where or self.where, remedy)
        return truths


def check_table(layer: Layer, table: Value, columns: int, what: str) -> None:
    if table.shape[-1:] != (columns,):
        raise layer.error(f"needs {what} of [1, 1, count, {columns}], not {list(table.shape)}", "bottom")
