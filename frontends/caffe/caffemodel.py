"""The caffemodel format: a NetParameter on protobuf's wire.

Forks reuse field numbers, so only layers' names and blobs are read.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import BinaryIO

from google.protobuf.message import DecodeError

from netc.errors import Error, Location
from netc.frontends.caffe.blobs import blob_field, read_blob
from netc.graph import Array
from netc.ir import Source
from netc.proto.schema import (
    LayerParameter,
    NetParameter,
    V0LayerParameter,
    V1LayerParameter,
)
from netc.wire import CutShortError, delimited, fields

_LAYERS = {
    NetParameter.LAYER_FIELD_NUMBER: LayerParameter,
    NetParameter.LAYERS_FIELD_NUMBER: V1LayerParameter,
}

_Layer = type[LayerParameter | V1LayerParameter | V0LayerParameter]


def read_caffemodel(source: Source) -> dict[str, list[Array]]:
    where, blobs, name = Location(source.name), dict[str, list[Array]](), None
    try:
        for field in fields(memoryview(source.data)):
            if field.number in _LAYERS and field.payload is not None:
                name, arrays = _layer(field.payload, _LAYERS[field.number], where)
                if arrays:
                    blobs.pop(name, None)  # The last layer of a name wins, and takes the last place.
                    blobs[name] = arrays
    except DecodeError as error:
        if isinstance(error, CutShortError) and name is not None:
            cause = (
                f'this caffemodel is cut short: it ends at {len(source.data):,} bytes, after layer "{name}"'
            )
            raise Error(cause, where, "Download or copy it again.") from None
        name = None
    if name is None:
        remedy = "A prototxt takes the .caffemodel or .caffemodel.h5 that was trained with it."
        raise Error("this is not a caffemodel, or it is damaged", where, remedy)
    return blobs


def _layer(wire: memoryview, kind: _Layer, where: Location) -> tuple[str, list[Array]]:
    name, arrays = "", []
    for number, payload, _, _ in fields(wire):
        if payload is None:
            continue
        if number == kind.NAME_FIELD_NUMBER:
            name = str(payload, "utf-8", "replace")
        elif number == kind.BLOBS_FIELD_NUMBER:
            arrays.append(read_blob(payload, where))
        elif kind is V1LayerParameter and number == V1LayerParameter.LAYER_FIELD_NUMBER:
            return _layer(payload, V0LayerParameter, where)
    return name, arrays


def write_caffemodel(file: BinaryIO, net: NetParameter, blobs: Mapping[str, Sequence[Array]]) -> None:
    """Write the net's layers with their blobs, which stream from the arrays without a copy."""
    layers: dict[str, LayerParameter] = {}
    for layer in net.layer:
        layers.setdefault(layer.name, layer)  # Caffe gives a name's blobs to its first layer alone.
    file.write(NetParameter(name=net.name).SerializeToString())
    for name, layer in layers.items():
        bare = deepcopy(layer)
        bare.ClearField("blobs")
        chunks = [memoryview(bare.SerializeToString())]
        for array in blobs.get(name, ()):
            chunks += blob_field(LayerParameter.BLOBS_FIELD_NUMBER, array)
        file.writelines(delimited(NetParameter.LAYER_FIELD_NUMBER, *chunks))
