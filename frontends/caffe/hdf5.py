"""Weights in HDF5, as datasets named data/LAYER/INDEX."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from netc.errors import Error, Location, require
from netc.frontends.sources import MAX_WEIGHTS_BYTES
from netc.graph import Array
from netc.ir import Source
from netc.proto.schema import NetParameter

MAGIC = b"\x89HDF\r\n\x1a\n"


def read_hdf5(source: Source, net: NetParameter) -> dict[str, list[Array]]:
    """Caffe stores a shared blob under its owner alone, so `net` is needed to fill the gaps."""
    found: dict[str, dict[int, Array]] = {}
    for path, array in read_datasets(source).items():
        if (match := re.fullmatch(r"data/(.*)/([0-9]{1,9})", path)) and array.dtype.kind == "f":
            found.setdefault(match[1], {})[int(match[2])] = array.astype(np.float32, copy=False)
    if not found:
        remedy = "Caffe's weights are datasets named data/LAYER/INDEX."
        raise Error("this HDF5 file does not hold Caffe's weights", Location(source.name), remedy)
    shared: dict[str, Array] = {}
    for layer in net.layer:
        arrays = found.get(layer.name, {})
        for index, spec in enumerate(layer.param):
            if spec.name and index in arrays:
                shared[spec.name] = arrays[index]
            elif spec.name in shared and arrays:
                arrays[index] = shared[spec.name]
    return {name: [arrays[index] for index in sorted(arrays)] for name, arrays in found.items()}


def read_datasets(source: Source) -> dict[str, Array]:
    """Every dataset of the file, by its path."""
    h5py, where = require("h5py"), Location(source.name)
    items: dict[str, Any] = {}
    try:
        with h5py.File(io.BytesIO(source.data)) as file:
            file.visititems(items.__setitem__)
            datasets = {path: item for path, item in items.items() if isinstance(item, h5py.Dataset)}
            if any(dataset.external or dataset.is_virtual for dataset in datasets.values()):
                raise Error("these weights refer to other files", where, "Save them as one HDF5 file.")
            if sum(dataset.nbytes for dataset in datasets.values()) > MAX_WEIGHTS_BYTES:
                raise Error(f"this unpacks to more than netc's limit of {MAX_WEIGHTS_BYTES >> 20} MiB", where)
            return {path: np.asarray(dataset) for path, dataset in datasets.items()}
    except (OSError, KeyError, ValueError, TypeError, OverflowError, RuntimeError):
        raise Error("this HDF5 file is damaged", where, "Download or copy it again.") from None


def check_hdf5_names(blobs: Mapping[str, Sequence[Array]], where: Location) -> None:
    """HDF5 takes a name with a slash for a path. Caffe would silently skip that layer's weights."""
    for name, arrays in blobs.items():
        if arrays and ("/" in name or name in ("", ".")):
            cause = f'Caffe cannot read the weights of a layer called "{name}" from HDF5'
            raise Error(cause, where, "Use the binary format, a .caffemodel, or rename the layer.")


def write_hdf5(file: BinaryIO, blobs: Mapping[str, Sequence[Array]]) -> None:
    with require("h5py").File(file, "w") as root:
        layers = root.create_group("data")
        for name, arrays in blobs.items():
            for index, array in enumerate(arrays):
                layers[f"{name}/{index}"] = array
