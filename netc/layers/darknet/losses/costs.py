"""The losses that compare an output with a truth of its own shape."""

from netc.graph import Value, ops
from netc.layers.caffe.losses import SMALLEST, loss_with_gradient, matching
from netc.layers.darknet.losses.targets import IGNORED
from netc.layers.layer import Layer
from netc.layers.registry import lowers


def _counted(truth: Value) -> Value:
    return 1 - ops.equal(truth, IGNORED)


@lowers("Darknet:LabelLoss", loss=True)
def label_loss(layer: Layer, p: Value, truth: Value) -> Value:
    """The loss of Darknet's softmax, given a target for each class. It passes back p - target."""
    truth = matching(layer, p, truth)
    return loss_with_gradient(
        -ops.log(ops.maximum(p, SMALLEST)) * (truth > 0), p, (p - truth) * _counted(truth)
    )


@lowers("Darknet:LogisticLoss", loss=True)
def logistic_loss(layer: Layer, p: Value, truth: Value) -> Value:
    """The cross-entropy of independent probabilities. It passes back p - target."""
    truth = matching(layer, p, truth)
    return loss_with_gradient((truth - 1) * ops.log(1 - p + 1e-7) - truth * ops.log(p + 1e-7), p, p - truth)


@lowers("Darknet:CostLoss", loss=True)
def cost_loss(layer: Layer, x: Value, truth: Value) -> Value:
    """Darknet's [cost]: the squared, smooth, absolute or Wasserstein distance to a target."""
    truth, kind = matching(layer, x, truth), layer.proto.cost_param.type
    error = (truth - x) * _counted(truth) if kind == "masked" else truth - x
    match kind:
        case "sse" | "masked" | "seg":
            cost, delta = error * error, error
        case "smooth":
            delta = ops.maximum(ops.minimum(error, 1), -1)
            cost = delta * (2 * error - delta)
        case "L1":
            cost, delta = ops.abs(error), 2 * (error > 0) - 1
        case "wgan":
            cost, delta = ops.where(ops.equal(truth, 0), x, -x), 2 * (truth > 0) - 1
        case _:
            raise layer.error(f'has no type "{kind}"', "cost_param.type")
    return loss_with_gradient(cost, x, delta * -layer.proto.cost_param.scale)
