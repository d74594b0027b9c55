"""The weights that a job starts from: the published ones, without what they know of their own classes."""

from math import log

from netc.data.darknet.job import Job
from netc.frontends import darknet, model_source
from netc.graph import Array
from netc.layers import lower
from netc.train.job.published import Published, YoloHead
from netc.train.lowering import in_phase

_OBJECTS = 0.01  # The share of its predictions in which a new head sees an object.


def write_start(job: Job, net: Published) -> None:
    """A whole file that has seen no pictures. Layers that the published one lacks get initial values."""
    network = darknet.load(model_source(job.cfg), partial=True)
    blobs = lower(in_phase(network.model, "train"), trainable=True, partial=True).blobs
    of_heads = {head.layer for head in net.heads}
    blobs |= {name: arrays for name, arrays in net.blobs.items() if name.partition("/")[0] not in of_heads}
    for head in net.heads:
        if not head.convolution.flag("batch_normalize"):
            _start_head(head, blobs[head.layer], net.blobs.get(head.layer))
    network.save(job.start, blobs, seen=0)


def _start_head(head: YoloHead, new: list[Array], published: list[Array] | None) -> None:
    """Keep the filters for boxes and objectness, and let all classes be equally likely.

    Darknet's own start sees an object in half of all places. Unlearning that costs the trunk its features.
    """
    weights, biases = (array.reshape(head.anchors, len(array) // head.anchors, -1) for array in new)
    classes = biases.shape[1] - head.entries
    weights[...] = 0
    biases[:, head.entries - 1], biases[:, head.entries :] = _logit(_OBJECTS), _logit(min(1 / classes, 0.99))
    for ours, theirs in zip((weights, biases), published or (), strict=False):
        ours[:, : head.entries] = theirs.reshape(head.anchors, -1, ours.shape[2])[:, : head.entries]


def _logit(probability: float) -> float:
    return log(probability / (1 - probability))
