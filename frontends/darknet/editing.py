"""New weights from a net's own: averaged, with red and blue swapped, or with batch norm folded in."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from netc.errors import Error, Location
from netc.frontends.darknet.network import Network
from netc.frontends.darknet.weights import Form, Slot
from netc.graph import Array
from netc.ir import Source, Weights

_FOLDABLE = "convolutional", "deconvolutional", "connected"


def blobs_of(network: Network) -> dict[str, list[Array]]:
    """Each layer's blobs, in lists of their own."""
    assert network.model.weights
    for slot in network.slots:
        if slot.section.flag("dontload"):
            raise slot.section.error("under dontload, the file has no weights here", "dontload")
        if slot.layer in network.model.weights.not_finite:
            raise slot.section.error(f"{network.model.weights.file} has NaN or infinity in {slot.layer}")
    return {layer: [*blobs] for layer, blobs in network.model.weights.blobs.items()}


def _with(network: Network, blobs: dict[str, list[Array]], slots: Sequence[Slot] | None = None) -> Network:
    assert network.model.weights
    model = replace(network.model, weights=Weights(network.model.weights.file, blobs))
    return replace(network, model=model, slots=[*(slots or network.slots)])


def averaged(network: Network, others: Iterable[Source]) -> Network:
    """The mean of its weights and those of other files."""
    sums = {layer: [x.astype(np.float64) for x in blobs] for layer, blobs in blobs_of(network).items()}
    count = 1
    for source in others:
        other = replace(network, model=replace(network.model, weights=network.read_weights(source)[0]))
        count += 1
        for layer, blobs in blobs_of(other).items():
            for total, blob in zip(sums[layer], blobs, strict=True):
                total += blob
    return _with(network, {layer: [total / count for total in totals] for layer, totals in sums.items()})


def filter_slots(network: Network) -> list[Slot]:
    """Those of the convolutions' filters, which are [filters, channels, size, size]."""
    return [slot for slot in network.slots if slot.section.kind == "convolutional" and len(slot.shape) == 4]


def with_red_and_blue_swapped(network: Network) -> Network:
    """In the first convolution's filters, so that the net takes BGR in place of RGB."""
    blobs, first = blobs_of(network), next(iter(filter_slots(network)), None)
    if not first or first.shape[1] != 3:
        raise Error("this net has no first convolution of three channels", Location(network.model.file))
    blobs[first.layer][first.index] = blobs[first.layer][first.index][:, ::-1]
    return _with(network, blobs)


def denormalized(network: Network) -> Network:
    """With each batch norm folded into the weights before it, for the cfg without batch_normalize."""
    blobs, layers, kept = blobs_of(network), {x.name: x for x in network.model.proto.layer}, list[Slot]()
    for _, group in groupby(network.slots, lambda slot: id(slot.section)):
        slots = [*group]
        section, mean = slots[0].section, next((slot for slot in slots if slot.form is Form.MEAN), None)
        if not mean or section.kind == "batchnorm":
            kept += slots
            continue
        if section.kind not in _FOLDABLE or section.flag("binary") or section.flag("xnor"):
            raise section.error("netc cannot fold the batch norm of a recurrent or a binary section")
        bias, weights = slots[0], next(slot for slot in slots if len(slot.shape) > 1)
        (scales, biases), (means, variances, factor) = blobs[bias.layer], blobs[mean.layer]
        scales = scales / np.sqrt(variances / factor + layers[mean.layer].batch_norm_param.eps)
        blobs[bias.layer][1] = biases - means / factor * scales
        axes = len(weights.shape) - 1 - (section.kind == "deconvolutional")  # Those after the filters'.
        blobs[weights.layer][0] = blobs[weights.layer][0] * scales.reshape(-1, *[1] * axes)
        kept += [bias, weights]
    return _with(network, blobs, kept)
