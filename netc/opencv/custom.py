"""Layers written for cv2.dnn_registerLayer: classes with `getMemoryShapes` and `forward`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict

from netc.graph import Array, Value, ops
from netc.layers import REGISTRY, Layer, at_least, lowers
from netc.net import Net
from netc.opencv.native import own

# Under this prefix such a layer replaces a built-in one in this module's nets alone.
_PREFIX = "OpenCV:"


def registerLayer(type: str, layer_class: Any) -> None:
    """Let a class compute the layers of a type, in the nets that netc or OpenCV reads from now on."""
    own("registerLayer")(type, layer_class)

    @lowers(_PREFIX + type, bottoms=at_least(1))
    def custom(layer: Layer, *bottoms: Value) -> Sequence[Value]:
        """A class that was given to registerLayer."""
        instance = layer_class(_params(layer), [array.copy() for array in layer.stored])

        def top(index: int, shape: Sequence[int]) -> Value:
            def compute(*arrays: Array) -> Array:
                return np.array(instance.forward([array.copy() for array in arrays])[index]).reshape(shape)

            return ops.host(*bottoms, function=compute, shape=tuple(map(int, shape)))

        shapes = instance.getMemoryShapes([list(x.shape) for x in bottoms])
        return [top(index, shape) for index, shape in enumerate(shapes)]


def unregisterLayer(type: str) -> None:
    own("unregisterLayer")(type)
    REGISTRY.pop(_PREFIX + type, None)


def with_custom_layers(net: Net) -> Net:
    model = net.model.with_layers(net.model.layers)
    for layer in model.proto.layer:
        if _PREFIX + layer.type in REGISTRY:
            layer.type = _PREFIX + layer.type
    return replace(net, model=model)


def _params(layer: Layer) -> dict[str, Any]:
    """The fields of all its `*_param` blocks in one dict. Those that the schema lacks are text."""
    blocks = MessageToDict(layer.proto, preserving_proto_field_name=True).items()
    known = {key: value for name, block in blocks if name.endswith("_param") for key, value in block.items()}
    return known | {path.rpartition(".")[2]: layer.setting(path, "") for path in layer.origin.extra}
