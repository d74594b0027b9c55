"""An ONNX model whose weights stay NumPy arrays until they are written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto, helper

from netc.backends.onnx.builder import Type
from netc.errors import Error, Location
from netc.files import AnyPath, writing
from netc.graph import Array
from netc.wire import head

LARGEST_MESSAGE = 2**31 - 1  # Protobuf's limit.
PAGE = 4096  # Smaller constants stay in the model, where shape inference can read them.


@dataclass(frozen=True)
class File:
    """A model without initializers, and each of them by name, with the type to write it in."""

    skeleton: ModelProto
    constants: Mapping[str, tuple[Array, Type]]

    @property
    def large(self) -> list[str]:
        return [name for name in self.constants if self._size(name) >= PAGE]

    def array(self, name: str) -> Array:
        array, type = self.constants[name]
        return np.require(array, type, ["C", "A"])

    def proto(self, outside: Mapping[str, Mapping[str, object]] | None = None) -> ModelProto:
        """The whole model. Constants that are `outside` it get those entries as their external data."""
        model = ModelProto()
        model.CopyFrom(self.skeleton)
        for name in self.constants:
            tensor = model.graph.initializer.add()
            tensor.CopyFrom(self._header(name))
            if outside and name in outside:
                tensor.data_location = TensorProto.EXTERNAL
                for key, entry in outside[name].items():
                    tensor.external_data.add(key=key, value=str(entry))
            else:
                tensor.raw_data = self.array(name).tobytes()
        return model

    def save(self, path: AnyPath, external: bool = False) -> None:
        """Write the model. If asked, and past 2 GB, the weights go beside it, into PATH.data."""
        opening, prefixes = self._framing()
        size = len(opening) + sum(len(prefix) + self._size(name) for name, prefix in prefixes.items())
        with writing(path) as file:
            if (external or size > LARGEST_MESSAGE) and self.large:
                if (beside := Path(f"{Path(path)}.data")).exists() and beside.name not in _data_files(path):
                    cause = f"writing {Path(path).name} would replace this file, which is not that model's"
                    raise Error(cause, Location(str(beside)), "Choose another name, or move it away.")
                # Both are written before either takes the place of an older file.
                with writing(beside) as data:
                    file.write(self.proto(self._write_weights(data, beside.name)).SerializeToString())
                    file.flush()
                return
            file.write(opening)
            for name, prefix in prefixes.items():
                file.write(prefix)
                file.write(self.array(name).data)

    def _framing(self) -> tuple[bytes, dict[str, bytes]]:
        """The encoded model up to its initializers, and each of those up to its data.

        Protobuf would hold three more copies of the weights. It takes fields in any order, so the
        graph can end the model, the initializers the graph, and the data each initializer.
        """
        prefixes = {}
        for name in self.constants:
            size = self._size(name)
            start = self._header(name).SerializeToString() + head(TensorProto.RAW_DATA_FIELD_NUMBER, size)
            prefixes[name] = head(GraphProto.INITIALIZER_FIELD_NUMBER, len(start) + size) + start
        model = ModelProto()
        model.CopyFrom(self.skeleton)
        model.ClearField("graph")
        graph = self.skeleton.graph.SerializeToString()
        size = len(graph) + sum(len(prefix) + self._size(name) for name, prefix in prefixes.items())
        return model.SerializeToString() + head(ModelProto.GRAPH_FIELD_NUMBER, size) + graph, prefixes

    def _write_weights(self, file: BinaryIO, location: str) -> dict[str, dict[str, object]]:
        places: dict[str, dict[str, object]] = {}
        for name in self.large:
            file.write(bytes(-file.tell() % PAGE))  # So that a runtime can map it.
            places[name] = {"location": location, "offset": file.tell(), "length": self._size(name)}
            file.write(self.array(name).data)
        return places

    def _header(self, name: str) -> TensorProto:
        array, type = self.constants[name]
        return TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(type))

    def _size(self, name: str) -> int:
        array, type = self.constants[name]
        return array.size * type.itemsize


def _data_files(path: AnyPath) -> set[str]:
    """The names of the files with this model's external data. There are none if it is no model."""
    try:
        tensors = ModelProto.FromString(Path(path).read_bytes()).graph.initializer
    except (OSError, DecodeError):
        return set()
    return {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
