"""A Python layer inside one compiled graph, as `netc.Net.compile` and the commands for inference make it."""

from copy import deepcopy
from functools import partial
from itertools import accumulate
from math import prod

import numpy as np

from netc.eager.blob import Blob
from netc.eager.layer import Layer, python_class
from netc.graph import Array, Value, ops
from netc.layers import Layer as Lowering
from netc.layers.registry import FINDERS, Function
from netc.proto.schema import TEST, TRAIN, LayerParameter


def _meaning(proto: LayerParameter) -> Function | None:
    kind = python_class(proto)
    return partial(_hosted, kind) if kind else None


def _hosted(kind: type[Layer], lowering: Lowering, *bottoms: Value) -> list[Value]:
    """One call of the host for all tops, which it gives end to end."""
    proto = deepcopy(lowering.proto)
    proto.phase = TRAIN if lowering.training else TEST
    layer = kind(proto)
    bottom, top = [Blob() for _ in bottoms], [Blob() for _ in proto.top]
    for blob, value in zip(bottom, bottoms, strict=True):
        lowering.static(*value.shape)
        blob.reshape(*value.shape)
    for index, (read, written) in enumerate(zip(proto.bottom, proto.top, strict=False)):
        top[index] = bottom[index] if read == written else top[index]
    layer.setup(bottom, top)
    layer.reshape(bottom, top)
    weights = [lowering.blob(blob.shape) for blob in layer.blobs]
    loaded = weights if lowering.stored else []
    shapes = [blob.shape for blob in top]
    fault = lowering.error("changes its tops' shapes in forward", remedy="Run this net through pycaffe.")

    def forward(*arrays: Array) -> Array:
        for blob, array in zip([*bottom, *layer.blobs], arrays, strict=False):
            blob.assign(array)
        layer.reshape(bottom, top)
        layer.forward(bottom, top)
        if [blob.shape for blob in top] != shapes:
            raise fault
        return np.concatenate([np.empty(0, np.float32), *(blob.data.ravel() for blob in top)])

    *starts, total = accumulate(map(prod, shapes), initial=0)
    joined = ops.host(*bottoms, *loaded, function=forward, shape=(total,))
    parts = zip(starts, shapes, strict=True)
    return [ops.slice(joined, axis=0, start=start, length=prod(x)).reshape(*x) for start, x in parts]


FINDERS.append(_meaning)
