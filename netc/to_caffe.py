"""Back to Caffe: a net as a prototxt and a caffemodel that stand alone."""

import hashlib
from collections.abc import Iterator
from copy import deepcopy
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, cast

from netc.errors import Error, Location
from netc.files import AnyPath, reading, writing
from netc.frontends.caffe import UNTRAINED, write_caffemodel, write_prototxt
from netc.graph import Graph
from netc.ir import Model, Origin
from netc.net import Net, needed_part
from netc.passes import dataflow
from netc.proto.schema import BlobShape, InputParameter, LayerParameter, NetParameter

_UNTRAINED_NOTE = "# Untrained: the weights are the net's initial values.\n"


def save(net: Net, prototxt: AnyPath, caffemodel: AnyPath | None = None) -> None:
    """Write the net after the passes, with the inputs and outputs that were asked for.

    With no `caffemodel` named, it goes beside the prototxt, and replaces only the one written with that.
    """
    net.check_static(".prototxt")
    lowered = net.lower()
    model = needed_part(net.model, net.outputs)
    model = model.with_layers(_standalone(model, net, lowered.graph))
    named = model.proto if lowered.trained else NetParameter(name=UNTRAINED, layer=model.proto.layer)
    beside = Path(prototxt).with_suffix(".caffemodel")
    with writing(prototxt) as text, writing(caffemodel or beside) as weights:
        write_caffemodel(weights, named, lowered.blobs)
        note = _weights_note(weights)
        if not caffemodel and beside.is_file():
            _refuse_to_lose(beside, Path(prototxt), note, lowered.trained)
        text.write((_UNTRAINED_NOTE * (not lowered.trained) + note + write_prototxt(model)).encode())
        text.flush()  # Both are written before either takes the place of an older file.
    lowered.warn_if_untrained()


def _weights_note(caffemodel: BinaryIO) -> str:
    """The comment by which a prototxt knows the caffemodel that was written with it."""
    caffemodel.seek(0)
    digest = hashlib.file_digest(cast(BufferedReader, caffemodel), "sha256")
    return f"# netc weights: SHA-256 {digest.hexdigest()}\n"


def _refuse_to_lose(caffemodel: Path, prototxt: Path, new_note: str, trained: bool) -> None:
    """The old weights may give way to the same, or to a later state of the pair that they belong to."""
    with reading(caffemodel) as file:
        note = _weights_note(file)
    old = prototxt.read_bytes() if prototxt.is_file() else b""
    if note == new_note or (note.encode() in old and (trained or old.startswith(_UNTRAINED_NOTE.encode()))):
        return
    cause = f"writing {prototxt.name} would replace these weights"
    raise Error(cause, Location(str(caffemodel)), "Choose another name, or move them away.")


def _standalone(model: Model, net: Net, graph: Graph) -> Iterator[tuple[LayerParameter, Origin]]:
    layers, fed = [], {*net.inputs, *(net.deployed.inputs if net.deployed else ())}
    for written, origin in model.layers:
        layer = deepcopy(written)
        # The rules have been applied, and another state must not apply them again.
        del layer.include[:], layer.exclude[:], layer.blobs[:]
        if layer.type == "Crop":
            layer.crop_param.SetInParent()  # A bare one may be HED's.
        if not layer.bottom and any(top in fed for top in layer.top):
            layer, origin = _input_layer(layer, graph), Origin(origin.where)
        if layer.top or written.bottom:
            layers.append(layer)
            yield layer, origin
    if spare := [top for top in dataflow.default_outputs(layers) if top not in graph.outputs]:
        yield LayerParameter(name="unused", type="Silence", bottom=spare), Origin(model.origins[-1].where)


def _input_layer(layer: LayerParameter, graph: Graph) -> LayerParameter:
    tops = [top for top in layer.top if top in graph.inputs]
    declared = InputParameter(shape=[BlobShape(dim=graph.inputs[top].shape) for top in tops])
    return LayerParameter(name=layer.name, type="Input", top=tops, input_param=declared)
