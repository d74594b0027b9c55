"""The caffemodel format: a NetParameter on protobuf's wire.

Forks reuse field numbers, so only layers' names and blobs are read. Walking the wire by hand also
makes each array a view of the file, where protobuf would copy it twice.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from netc.errors import Error, Location
from netc.files import AnyPath, writing
from netc.frontends.caffe.blobs import to_array
from netc.graph import Array
from netc.ir import Source
from netc.proto.schema import (
    BlobProto,
    BlobShape,
    LayerParameter,
    NetParameter,
    V0LayerParameter,
    V1LayerParameter,
)

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_LAYERS = {
    NetParameter.LAYER_FIELD_NUMBER: LayerParameter,
    NetParameter.LAYERS_FIELD_NUMBER: V1LayerParameter,
}

_Layer = type[LayerParameter | V1LayerParameter | V0LayerParameter]


class _Field(NamedTuple):
    number: int
    payload: memoryview | None  # Of a length-delimited field.
    start: int
    end: int


class _CutShortError(DecodeError):
    """A field runs past the end of its message."""


def read_caffemodel(source: Source) -> dict[str, list[Array]]:
    where, blobs, name = Location(source.name), dict[str, list[Array]](), None
    try:
        for field in _fields(memoryview(source.data)):
            if field.number in _LAYERS and field.payload is not None:
                name, arrays = _layer(field.payload, _LAYERS[field.number], where)
                if arrays:
                    blobs.pop(name, None)  # The last layer of a name wins, and takes the last place.
                    blobs[name] = arrays
    except DecodeError as error:
        if isinstance(error, _CutShortError) and name is not None:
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
    for number, payload, _, _ in _fields(wire):
        if payload is None:
            continue
        if number == kind.NAME_FIELD_NUMBER:
            name = str(payload, "utf-8", "replace")
        elif number == kind.BLOBS_FIELD_NUMBER:
            arrays.append(_blob(payload, where))
        elif kind is V1LayerParameter and number == V1LayerParameter.LAYER_FIELD_NUMBER:
            return _layer(payload, V0LayerParameter, where)
    return name, arrays


def _blob(wire: memoryview, where: Location) -> Array:
    """One run of packed floats is viewed in place. Protobuf reads the rest, and the rarer forms."""
    values = BlobProto.DATA_FIELD_NUMBER, BlobProto.DOUBLE_DATA_FIELD_NUMBER
    field = next((field for field in _fields(wire) if field.number in values), None)
    if field and field.number == BlobProto.DATA_FIELD_NUMBER and field.payload and not len(field.payload) % 4:
        rest = BlobProto.FromString(b"".join((wire[: field.start], wire[field.end :])))
        if not rest.data and not rest.double_data:
            return to_array(rest, where, np.frombuffer(field.payload, "<f4"))
    return to_array(BlobProto.FromString(bytes(wire)), where)


def _fields(wire: memoryview) -> Iterator[_Field]:
    start = 0
    while start < len(wire):
        tag, at = _varint(wire, start)
        number, kind = divmod(tag, 8)
        if kind == _VARINT:
            _, end = _varint(wire, at)
        elif kind == _BYTES:
            size, at = _varint(wire, at)
            end = at + size
        else:
            end = at + _FIXED_SIZES.get(kind, 0)
        if not number or (end == at and kind != _BYTES):
            raise DecodeError
        if end > len(wire):
            raise _CutShortError
        yield _Field(number, wire[at:end] if kind == _BYTES else None, start, end)
        start = end


def _varint(wire: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(wire[at : at + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    raise _CutShortError if at + 10 > len(wire) else DecodeError


def write_caffemodel(path: AnyPath, net: NetParameter, blobs: Mapping[str, Sequence[Array]]) -> None:
    """Write the net's layers with their blobs, which stream from the arrays without a copy."""
    layers: dict[str, LayerParameter] = {}
    for layer in net.layer:
        layers.setdefault(layer.name, layer)  # Caffe gives a name's blobs to its first layer alone.
    with writing(path) as file:
        file.write(NetParameter(name=net.name).SerializeToString())
        for name, layer in layers.items():
            bare = LayerParameter()
            bare.CopyFrom(layer)
            bare.ClearField("blobs")
            chunks = [memoryview(bare.SerializeToString())]
            for array in blobs.get(name, ()):
                shape = memoryview(BlobProto(shape=BlobShape(dim=array.shape)).SerializeToString())
                data = _delimited(BlobProto.DATA_FIELD_NUMBER, np.ascontiguousarray(array, "<f4").data)
                chunks += _delimited(LayerParameter.BLOBS_FIELD_NUMBER, *data, shape)
            file.writelines(_delimited(NetParameter.LAYER_FIELD_NUMBER, *chunks))


def _delimited(number: int, *chunks: memoryview) -> list[memoryview]:
    head = bytearray()
    for value in number * 8 + _BYTES, sum(chunk.nbytes for chunk in chunks):
        while value > 127:
            value, low = divmod(value, 128)
            head.append(low + 128)
        head.append(value)
    return [memoryview(head), *chunks]
