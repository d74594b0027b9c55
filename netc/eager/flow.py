"""Where gradients flow in a Caffe net, by the rules of its Net::Init."""

from collections.abc import Sequence
from dataclasses import dataclass

from netc.layers import Layer, Lowered


@dataclass
class Flow:
    """Whether a layer `runs` backward, and whether that gives each of its bottoms and weights a gradient."""

    runs: bool
    bottoms: list[bool]
    weights: list[bool]


def flows(lowered: Lowered, forced: bool) -> list[Flow]:
    """A layer runs backward if it lies between a weight that learns and a loss. `forced`, all do."""
    found, needing = [], set[str]()
    for layer in lowered.layers:
        bottoms = [bottom in needing for bottom in layer.proto.bottom]
        weights = [bool(parameter.lr_mult) for parameter in layer.parameters]
        found.append(flow := Flow(any(bottoms + weights), [*layer.proto.propagate_down] or bottoms, weights))
        if flow.runs:
            needing.update(layer.proto.top)
    _keep_under_loss(lowered.layers, found)
    if forced:
        for layer, flow in zip(lowered.layers, found, strict=True):
            flow.runs, flow.weights = True, [True] * len(flow.weights)
            flow.bottoms = [flows or _may_force(layer, index) for index, flows in enumerate(flow.bottoms)]
    return found


def _keep_under_loss(layers: Sequence[Layer], found: Sequence[Flow]) -> None:
    under_loss, skipped = set[str](), set[str]()
    for layer, flow in zip(reversed(layers), reversed(found), strict=True):
        proto = layer.proto
        contributes = any(layer.loss_weights) or not under_loss.isdisjoint(proto.top)
        if contributes:
            under_loss.update(proto.bottom)
        if not contributes or skipped.issuperset(proto.top):
            flow.runs, flow.bottoms = False, [False] * len(flow.bottoms)
        skipped.update(bottom for bottom, flows in zip(proto.bottom, flow.bottoms, strict=True) if not flows)


def _may_force(layer: Layer, bottom: int) -> bool:
    """Labels, and the markers of where sequences start, have no gradient to force."""
    match layer.proto.type:
        case "EuclideanLoss" | "SmoothL1Loss":
            return True
        case "ContrastiveLoss":
            return bottom != 2
        case kind:
            return bottom != 1 or not (kind.endswith("Loss") or kind in ("LSTM", "RNN"))
