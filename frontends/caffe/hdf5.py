"""Weights in HDF5, as datasets named data/LAYER/INDEX."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from netc.errors import Error, Location, require
from netc.graph import Array
from netc.ir import Source
from netc.proto.schema import NetParameter

MAGIC = b"\x89HDF\r\n\x1a\n"
MAX_VALUES = 1 << 29


def read_hdf5(source: Source, net: NetParameter) -> dict[str, list[Array]]:
    """Caffe stores a shared blob under its owner alone, so `net` is needed to fill the gaps."""
    found = _datasets(source)
    shared: dict[str, Array] = {}
    for layer in net.layer:
        arrays = found.get(layer.name, {})
        for index, spec in enumerate(layer.param):
            if spec.name and index in arrays:
                shared[spec.name] = arrays[index]
            elif spec.name in shared and arrays:
                arrays[index] = shared[spec.name]
    return {name: [arrays[index] for index in sorted(arrays)] for name, arrays in found.items()}


def _datasets(source: Source) -> dict[str, dict[int, Array]]:
    h5py, where = require("h5py"), Location(source.name)
    datasets: dict[str, Any] = {}
    found: dict[str, dict[int, Array]] = {}
    try:
        with h5py.File(io.BytesIO(source.data)) as file:
            # A slash in a layer's name makes a group within a group.
            file["data"].visititems(datasets.__setitem__)
            datasets = {path: item for path, item in datasets.items() if isinstance(item, h5py.Dataset)}
            if any(dataset.external or dataset.is_virtual for dataset in datasets.values()):
                raise Error("these weights refer to other files", where, "Save them as one HDF5 file.")
            if sum(dataset.size for dataset in datasets.values()) > MAX_VALUES:
                raise Error(f"these weights hold more values than netc's limit of {MAX_VALUES:,}", where)
            for path, dataset in datasets.items():
                name, _, index = path.rpartition("/")
                found.setdefault(name, {})[int(index)] = np.asarray(dataset, np.float32)
    except (OSError, KeyError, ValueError, TypeError, AttributeError, RuntimeError):
        remedy = "Caffe's weights are datasets named data/LAYER/INDEX."
        raise Error("this HDF5 file is damaged, or does not hold Caffe's weights", where, remedy) from None
    return found


def write_hdf5(file: BinaryIO, blobs: Mapping[str, Sequence[Array]]) -> None:
    with require("h5py").File(file, "w") as root:
        layers = root.create_group("data")
        for name, arrays in blobs.items():
            for index, array in enumerate(arrays):
                layers[f"{name}/{index}"] = array
