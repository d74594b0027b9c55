"""Arrays as BlobProto messages, and back."""

from math import prod

import numpy as np

from netc.errors import Error, Location
from netc.graph import Array
from netc.proto import schema
from netc.proto.schema import BlobProto, BlobShape
from netc.wire import delimited, fields

MAX_AXES = 32

_LEGACY_AXES = "num", "channels", "height", "width"
_RAW_TYPES = {schema.DOUBLE: "<f8", schema.FLOAT: "<f4", schema.FLOAT16: "<f2"}


def blob_field(number: int, array: Array) -> list[memoryview]:
    """A field that holds the array as a BlobProto, in chunks for `writelines`."""
    shape = memoryview(BlobProto(shape=BlobShape(dim=array.shape)).SerializeToString())
    data = delimited(BlobProto.DATA_FIELD_NUMBER, np.ascontiguousarray(array, "<f4").data)
    return delimited(number, *data, shape)


def read_blob(wire: memoryview, where: Location) -> Array:
    """A BlobProto from the wire. One run of packed floats is viewed in place. Protobuf reads the rest."""
    values = BlobProto.DATA_FIELD_NUMBER, BlobProto.DOUBLE_DATA_FIELD_NUMBER
    field = next((field for field in fields(wire) if field.number in values), None)
    if field and field.number == BlobProto.DATA_FIELD_NUMBER and field.payload and not len(field.payload) % 4:
        rest = BlobProto.FromString(b"".join((wire[: field.start], wire[field.end :])))
        if not rest.data and not rest.double_data:
            return to_array(rest, where, np.frombuffer(field.payload, "<f4"))
    return to_array(BlobProto.FromString(bytes(wire)), where)


def to_array(blob: BlobProto, where: Location | None = None, values: Array | None = None) -> Array:
    """The blob in float32. `values` stand in for its own, where the caller has them already."""
    legacy = any(blob.HasField(axis) for axis in _LEGACY_AXES)
    shape = [getattr(blob, axis) for axis in _LEGACY_AXES] if legacy else list(blob.shape.dim)
    values = _values(blob, where) if values is None else values
    if len(shape) > MAX_AXES:
        raise Error(f"a blob has {len(shape)} axes, and Caffe allows {MAX_AXES}", where)
    if min(shape, default=0) < 0 or prod(shape) != values.size or prod(filter(None, shape)) >> 40:
        raise Error(f"a blob of shape {shape} holds {values.size} values", where, "The file is damaged.")
    with np.errstate(all="ignore"):
        return values.astype(np.float32, copy=False).reshape(shape)


def _values(blob: BlobProto, where: Location | None) -> Array:
    if not blob.HasField("raw_data"):
        return np.array(blob.double_data or blob.data, np.float64 if blob.double_data else np.float32)
    # NVCaffe's form.
    kind, raw = _RAW_TYPES.get(blob.raw_data_type), blob.raw_data
    if kind is None or len(raw) % np.dtype(kind).itemsize:
        name = schema.Type.Name(blob.raw_data_type)
        raise Error(f"cannot read {len(raw)} raw bytes as weights of type {name}", where)
    return np.frombuffer(raw, kind)
