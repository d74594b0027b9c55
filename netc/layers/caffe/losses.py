"""Losses and Accuracy. Where Caffe floors a logarithm, its gradient ignores the floor, and so does ours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np
from google.protobuf.message import DecodeError

from netc.errors import Location
from netc.frontends.caffe.blobs import to_array
from netc.graph import Value, ops
from netc.ir import Source
from netc.layers.caffe.linear import rows
from netc.layers.caffe.selection import positions
from netc.layers.layer import Layer
from netc.layers.registry import lowers
from netc.proto.schema import AccuracyParameter, BlobProto, LossParameter

SMALLEST = float(np.finfo(np.float32).tiny)
_LOG_FLOOR = 1e-20
_LEAST_DOUBT = 1e-10
_LARGEST_MATRIX = 1 << 30  # bytes


def total(x: Value) -> Value:
    return (ops.reduce_sum(x, axes=tuple(range(x.rank))) if x.rank else x).reshape()


def loss_with_gradient(loss: Value, x: Value, dx: Value) -> Value:
    """The sum of `loss`, with `dx` as its gradient by `x`."""
    return ops.with_gradient(total(loss), total(x * ops.stop_gradient(dx)))


def matching(layer: Layer, x: Value, other: Value) -> Value:
    """Another bottom in the shape of `x`."""
    layer.check_rank(x, 1)
    if other.size != x.size or other.shape[:1] != x.shape[:1]:
        raise layer.error(f"cannot compare {list(x.shape)} with {list(other.shape)}", "bottom")
    return other.reshape(*x.shape)


def _counted(labels: Value, param: LossParameter | AccuracyParameter) -> Value:
    """1 for each label, and 0 for each that is ignored."""
    if param.HasField("ignore_label"):
        return 1 - ops.equal(labels, param.ignore_label)
    return ops.broadcast(ops.as_value(1), shape=labels.shape)


@dataclass(frozen=True)
class Labels:
    """Class indices, in the shape of the scores with 1 on the class axis, and the same as one-hot scores."""

    indices: Value
    one_hot: Value
    axis: int

    @classmethod
    def of(cls, layer: Layer, scores: Value, labels: Value, axis: int) -> "Labels":
        shape = ops.with_size(scores.shape, axis, 1)
        if labels.size != prod(shape):
            cause = f"has {labels.size} labels for {prod(shape)} predictions, in {list(scores.shape)}"
            raise layer.error(cause, "bottom.1", f"Give one class index for each place beside axis {axis}.")
        indices = ops.floor(ops.stop_gradient(labels)).reshape(*shape)
        return cls(indices, ops.equal(indices, positions(scores, axis)), axis)

    def pick(self, scores: Value) -> Value:
        """The score of each place's own class."""
        return ops.take_along(scores, self.indices, axis=self.axis)


def normalizer(layer: Layer, counted: Value, batch: int, default: int = LossParameter.VALID) -> Value:
    """What `loss_param` divides a loss by. `counted` is 1 at each valid place, and 0 at the others."""
    param = layer.proto.loss_param
    if param.HasField("normalization"):
        mode: int = param.normalization
    elif param.HasField("normalize"):
        mode = param.VALID if param.normalize else param.BATCH_SIZE
    else:
        mode = default
    counts: dict[int, Value | float] = {
        param.FULL: counted.size,
        param.VALID: total(counted),
        param.BATCH_SIZE: batch,
        param.NONE: 1,
        param.PRE_FIXED: param.pre_fixed_normalizer,
    }
    return ops.maximum(counts[mode], 1)


def cross_entropy(p: Value, labels: Labels) -> tuple[Value, Value]:
    """The loss of each place of a softmax `p`, and its gradient by the softmax's input."""
    return -ops.log(ops.maximum(labels.pick(p), SMALLEST)), p - labels.one_hot


def focal_entropy(layer: Layer, p: Value, labels: Labels) -> tuple[Value, Value]:
    """As `cross_entropy`, times alpha (1 - p)^gamma, which quietens the places that are right already."""
    param, own = layer.proto.focal_loss_param, labels.pick(p)
    if not (param.gamma >= 0 and param.alpha > 0):
        raise layer.error("needs an alpha above 0, and a gamma of 0 or more", "focal_loss_param")
    (loss, dx), doubt = cross_entropy(p, labels), ops.relu(1 - own)
    weight = ops.power(doubt, exponent=param.gamma) * param.alpha
    return loss * weight, dx * (weight * (1 + loss * own * param.gamma / ops.maximum(doubt, _LEAST_DOUBT)))


@lowers("SoftmaxWithLoss", loss=True)
def softmax_with_loss(layer: Layer, x: Value, label: Value) -> list[Value]:
    """Cross-entropy of a softmax, with SegNet's class weights. A second top has the probabilities."""
    return _softmax_loss(layer, x, label, layer.axis("softmax_param.axis", x), cross_entropy)


@lowers("FocalLoss", loss=True)
def focal_loss(layer: Layer, x: Value, label: Value) -> list[Value]:
    """Cross-entropy of a softmax, times `alpha` (1 - p)^`gamma`. A second top has the probabilities."""
    field = "focal_loss_param" if layer.proto.focal_loss_param.HasField("axis") else "softmax_param"
    return _softmax_loss(layer, x, label, layer.axis(f"{field}.axis", x), partial(focal_entropy, layer))


def _softmax_loss(
    layer: Layer, x: Value, label: Value, axis: int, entropy: Callable[[Value, Labels], tuple[Value, Value]]
) -> list[Value]:
    param, labels, p = layer.proto.loss_param, Labels.of(layer, x, label, axis), ops.softmax(x, axis=axis)
    weights = counted = _counted(labels.indices, param)
    if param.weight_by_label_freqs:
        if len(param.class_weighting) != x.shape[axis]:
            raise layer.error(f"needs a class_weighting for each of {x.shape[axis]} classes", "loss_param")
        weights *= ops.take(ops.as_value(list(param.class_weighting)), labels.indices, axis=0)
    losses, dx = entropy(p, labels)
    loss = loss_with_gradient(losses * weights, x, dx * weights)
    return [loss / normalizer(layer, counted, prod(x.shape[:axis])), ops.stop_gradient(p)]


@lowers("InfogainLoss", loss=True)
def infogain_loss(layer: Layer, x: Value, label: Value, gains: Value | None = None) -> list[Value]:
    """Cross-entropy of a softmax against a row of a matrix, from a third bottom or from `source`."""
    axis = layer.axis("infogain_loss_param.axis", x)
    labels, p = Labels.of(layer, x, label, axis), ops.softmax(x, axis=axis)
    if gains is None:
        gains = _stored_gains(layer)
    outer, classes, inner = prod(x.shape[:axis]), x.shape[axis], prod(x.shape[axis + 1 :])
    picked = ops.take(gains.reshape(classes, classes), labels.indices.reshape(outer, inner), axis=0)
    counted = _counted(labels.indices, layer.proto.loss_param)
    targets = picked.transpose(0, 2, 1).reshape(*x.shape) * counted
    dx = p * ops.reduce_sum(targets, axes=(axis,)) - targets
    loss = loss_with_gradient(-targets * ops.log(ops.maximum(p, _LOG_FLOOR)), x, dx)
    return [loss / normalizer(layer, counted, outer), ops.stop_gradient(p)]


def _stored_gains(layer: Layer) -> Value:
    if not (path := layer.proto.infogain_loss_param.source):
        raise layer.error("needs its matrix, as a third bottom or in a source", "infogain_loss_param")
    try:
        blob = BlobProto.FromString(Source.read(path, _LARGEST_MATRIX, "matrix").data)
    except DecodeError:
        raise layer.error(f"needs a binary BlobProto in {path}", "infogain_loss_param.source") from None
    return ops.as_value(to_array(blob, Location(path)))


@lowers("MultinomialLogisticLoss", loss=True)
def multinomial_logistic_loss(layer: Layer, p: Value, label: Value) -> Value:
    """Cross-entropy of probabilities."""
    p = rows(p, 1)
    labels, floored = Labels.of(layer, p, label, 1), ops.maximum(p, _LOG_FLOOR)
    return loss_with_gradient(-labels.one_hot * ops.log(floored), p, -labels.one_hot / floored) / p.shape[0]


@lowers("SigmoidCrossEntropyLoss", loss=True)
def sigmoid_cross_entropy_loss(layer: Layer, x: Value, target: Value) -> Value:
    """Cross-entropy of a sigmoid, for each element."""
    target = matching(layer, x, target)
    counted = _counted(ops.floor(ops.stop_gradient(target)), layer.proto.loss_param)
    loss = loss_with_gradient(sigmoid_entropy(x, target) * counted, x, (ops.sigmoid(x) - target) * counted)
    return loss / normalizer(layer, counted, x.shape[0], LossParameter.BATCH_SIZE)


@lowers("BalancedSigmoidCrossEntropyLoss", loss=True)
def balanced_sigmoid_cross_entropy_loss(layer: Layer, x: Value, target: Value) -> Value:
    """Cross-entropy of a sigmoid, each class weighted by the other's share of the item (HED)."""
    x, target = rows(x, 1), rows(ops.stop_gradient(matching(layer, x, target)), 1)
    positive, negative = ops.equal(target, 1), ops.equal(target, 0)
    positives, negatives = (ops.reduce_sum(each, axes=(1,)) for each in (positive, negative))
    weight = (positive * negatives + negative * positives) / ops.maximum(positives + negatives, 1)
    # A target between 0 and 1 adds nothing to the loss, yet passes its whole gradient back.
    dx = (ops.sigmoid(x) - target) * ops.where(positive + negative, weight, 1)
    return loss_with_gradient(sigmoid_entropy(x, target) * weight, x, dx) / x.shape[0]


def sigmoid_entropy(x: Value, target: Value) -> Value:
    """The cross-entropy of sigmoid(x), in a form that does not cancel for large x."""
    return ops.softplus(-ops.abs(x)) + x * ((x > 0) - target)


@lowers("EuclideanLoss", loss=True)
def euclidean_loss(layer: Layer, a: Value, b: Value) -> Value:
    """Half the squared distance, for each item."""
    difference = a - matching(layer, a, b)
    return total(difference * difference) / (2 * a.shape[0])


@lowers("SmoothL1Loss", loss=True)
def smooth_l1_loss(
    layer: Layer, a: Value, b: Value, inside: Value | None = None, outside: Value | None = None
) -> Value:
    """Huber's loss for each item, with weights on the differences and on the terms (Faster R-CNN)."""
    inner, outer = (1 if w is None else ops.stop_gradient(matching(layer, a, w)) for w in (inside, outside))
    errors = (a - matching(layer, a, b)) * inner
    return total(huber(errors, layer.proto.smooth_l1_loss_param.sigma) * outer) / a.shape[0]


def huber(errors: Value, sigma: float = 1) -> Value:
    """A parabola out to 1 / sigma², and from there a line of slope 1."""
    sharpness, distance = ops.as_value(sigma**2), ops.abs(errors)
    near = ops.minimum(distance, 1 / sharpness)
    return near * near * (sharpness / 2) + (distance - near)


@lowers("HingeLoss", loss=True)
def hinge_loss(layer: Layer, x: Value, label: Value) -> Value:
    """One-against-all hinge loss, plain or squared."""
    param, x = layer.proto.hinge_loss_param, rows(x, 1)
    shortfall = ops.relu(1 + x * (1 - 2 * Labels.of(layer, x, label, 1).one_hot))
    return total(shortfall * shortfall if param.norm == param.L2 else shortfall) / x.shape[0]


@lowers("ContrastiveLoss", loss=True)
def contrastive_loss(layer: Layer, a: Value, b: Value, label: Value) -> Value:
    """Pulls similar pairs together, and pushes others a `margin` apart."""
    param = layer.proto.contrastive_loss_param
    difference = rows(a - matching(layer, a, b), 1)
    squared = ops.reduce_sum(difference * difference, axes=(1,))
    if param.legacy_version:
        apart, push = ops.relu(param.margin - squared), -(squared < param.margin)
    else:
        shortfall = ops.relu(param.margin - ops.sqrt(squared))
        apart, push = shortfall * shortfall, -shortfall / (ops.sqrt(squared) + 1e-4)
    dissimilar = ops.abs(matching(layer, squared, label)) < 1
    loss = ops.where(dissimilar, apart, squared) / 2
    return loss_with_gradient(loss, difference, difference * ops.where(dissimilar, push, 1)) / a.shape[0]


@lowers("Accuracy")
def accuracy(layer: Layer, x: Value, label: Value) -> list[Value]:
    """The share of labels that are among the `top_k`. A second top has it for each class."""
    param, axis = layer.proto.accuracy_param, layer.axis("accuracy_param.axis", x)
    if param.top_k > x.shape[axis]:
        raise layer.error(f"has a top_k of {param.top_k} for {x.shape[axis]} classes", "accuracy_param.top_k")
    labels = Labels.of(layer, x, label, axis)
    score = labels.pick(x)
    # As in Caffe 1.0, a tie goes to the higher index.
    ahead = (x > score) + ops.equal(x, score) * (positions(x, axis) > labels.indices)
    counted = _counted(labels.indices, param)
    hits = (ops.reduce_sum(ahead, axes=(axis,)) < param.top_k) * counted

    def per_class(marks: Value) -> Value:
        others = tuple(other for other in range(x.rank) if other != axis)
        marked = marks * labels.one_hot
        return (ops.reduce_sum(marked, axes=others) if others else marked).reshape(x.shape[axis])

    return [tally(hits) / ops.maximum(tally(counted), 1) for tally in (total, per_class)]
