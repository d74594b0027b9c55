"""Back to Caffe: a net as a prototxt and a caffemodel that stand alone."""

from collections.abc import Iterator
from copy import deepcopy

from netc.files import AnyPath, writing
from netc.frontends.caffe import UNTRAINED, write_caffemodel, write_prototxt
from netc.graph import Graph
from netc.ir import Model, Origin
from netc.layers import wiring
from netc.net import Net, needed_part
from netc.proto.schema import BlobShape, InputParameter, LayerParameter, NetParameter


def save(net: Net, prototxt: AnyPath, caffemodel: AnyPath) -> None:
    """Write the net after the passes, with the inputs and outputs that were asked for."""
    net.check_static(".prototxt")
    lowered = net.lower()
    model = needed_part(net.model, net.outputs)
    model = model.with_layers(_standalone(model, net, lowered.graph))
    untrained = lowered.parameters and not net.trained
    mark = "# Untrained: the weights are the net's initial values.\n" if untrained else ""
    named = NetParameter(name=UNTRAINED, layer=model.proto.layer) if untrained else model.proto
    with writing(prototxt) as text, writing(caffemodel) as weights:
        text.write((mark + write_prototxt(model)).encode())
        write_caffemodel(weights, named, lowered.blobs)


def _standalone(model: Model, net: Net, graph: Graph) -> Iterator[tuple[LayerParameter, Origin]]:
    layers = []
    for written, origin in model.layers:
        layer = deepcopy(written)
        # The rules have been applied, and another state must not apply them again.
        del layer.include[:], layer.exclude[:], layer.blobs[:]
        if not layer.bottom and any(top in net.inputs for top in layer.top):
            layer, origin = _input_layer(layer, graph), Origin(origin.where)
        if layer.top or written.bottom:
            layers.append(layer)
            yield layer, origin
    if spare := [top for top in wiring.default_outputs(layers) if top not in graph.outputs]:
        yield LayerParameter(name="unused", type="Silence", bottom=spare), Origin(model.origins[-1].where)


def _input_layer(layer: LayerParameter, graph: Graph) -> LayerParameter:
    tops = [top for top in layer.top if top in graph.inputs]
    declared = InputParameter(shape=[BlobShape(dim=graph.inputs[top].shape) for top in tops])
    return LayerParameter(name=layer.name, type="Input", top=tops, input_param=declared)
