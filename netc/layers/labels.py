"""The inputs that a net takes as class numbers, which are checked before a kernel indexes with them."""

from collections.abc import Iterator
from typing import NamedTuple

from netc.errors import Error, Location
from netc.graph import Array, ops
from netc.layers.caffe.multibox.truths import Classes
from netc.layers.driver import Lowered
from netc.layers.layer import Layer


class Labels(NamedTuple):
    """An input that a layer takes as class numbers, or as SSD's boxes with their classes."""

    blob: str
    layer: Layer
    classes: int | Classes
    ignored: int | None

    def check(self, labels: Array, where: Location | None = None) -> None:
        if isinstance(self.classes, Classes):
            self.classes.checked(labels, where)
            return
        if not labels.size or (labels.min() >= 0 and labels.max() < self.classes):
            return
        wrong = labels[~((labels >= 0) & (labels < self.classes)) & (labels != self.ignored)]
        if wrong.size:
            cause = f'"{self.blob}" holds the label {wrong[0]:g}, but {self.layer} has {self.classes} classes'
            remedy = (
                f"Labels run from 0 to {self.classes - 1}. Mend the data, or the net's number of outputs."
            )
            raise Error(cause, where or self.layer.origin.where, remedy)


def labels_of(lowered: Lowered) -> Iterator[Labels]:
    for layer in lowered.layers:
        proto = layer.proto
        classes: int | Classes
        match proto.type, layer.bottoms:
            case "MultiBoxLoss" | "MultiBoxFocalLoss" | "DetectionEvaluate", (*_, labels):
                classes = Classes.of(layer)
            case "CenterLoss", (_, labels):
                classes = proto.center_loss_param.num_output
            case "MarginInnerProduct", (_, labels):
                classes = proto.margin_inner_product_param.num_output
            case "FocalLoss", (scores, labels):
                classes = scores.size // labels.size
            case "SoftmaxWithLoss", (scores, labels, *_):
                classes = scores.shape[proto.softmax_param.axis]
            case "InfogainLoss", (scores, labels, *_):
                classes = scores.shape[proto.infogain_loss_param.axis]
            case "Accuracy", (scores, labels):
                classes = scores.shape[proto.accuracy_param.axis]
            case "MultinomialLogisticLoss" | "HingeLoss" | "LabelSpecificAdd" | "CosinAddm", (scores, labels):
                classes = scores.size // scores.shape[0]
            case "Embed", (labels,):
                classes = proto.embed_param.input_dim
            case _:
                continue
        while labels.op in (ops.stop_gradient, ops.with_gradient, ops.reshape):
            labels = labels.inputs[0]
        if labels.op is ops.input:
            ignoring = proto.accuracy_param if proto.type == "Accuracy" else proto.loss_param
            ignored = ignoring.ignore_label if ignoring.HasField("ignore_label") else None
            yield Labels(labels.attrs["name"], layer, classes, ignored)
