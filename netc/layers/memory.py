"""The contents of the blobs while a net is lowered. Writing to a view in place changes all the others."""

from collections.abc import Mapping, Sequence

from netc.graph import Value, originating
from netc.passes import dataflow
from netc.proto.schema import LayerParameter


class Memory:
    """A view catches up with the writes when it is read, since there may be thousands of both."""

    def __init__(self, owners: Mapping[str, str]) -> None:
        self._owners = owners
        self._time = 0
        self._values: dict[str, Value] = {}
        self._as_of: dict[str, int] = {}
        # By storage, for each size of its views: when it was last overwritten, by which layer, and with what.
        self._writes: dict[str, list[tuple[int, str, Value]]] = {}

    def __contains__(self, blob: str) -> bool:
        return blob in self._values

    def enter(self, blob: str, value: Value) -> None:
        """Give a blob the contents that it had before the first layer."""
        self._values[blob], self._as_of[blob] = value, 0

    def read(self, blob: str) -> Value:
        value = self._values[blob]
        for time, writer, contents in self._writes.get(self._owners[blob], ()):
            if time > self._as_of[blob] and contents.size == value.size:
                with originating(writer):
                    self._values[blob], self._as_of[blob] = contents.reshape(*value.shape), time
        return self._values[blob]

    def write(self, layer: LayerParameter, tops: Sequence[Value]) -> None:
        self._time += 1
        for blob, value in zip(layer.top, tops, strict=False):
            self._values[blob], self._as_of[blob] = value, self._time
        for blob in dataflow.overwrites(layer):
            value, writes = self._values[blob], self._writes.setdefault(self._owners[blob], [])
            writes[:] = [write for write in writes if write[2].size != value.size]
            writes.append((self._time, layer.name, value))
