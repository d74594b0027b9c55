"""Caffe's blob, as Python sees it."""

from math import prod
from typing import Self, SupportsInt

from netc.eager.buffer import Buffer
from netc.errors import Error
from netc.graph import Array, Shape
from netc.layers.layer import LARGEST_BLOB


class Blob:
    """A shape, with `values` and their `gradient`. Blobs that are views of each other share their values."""

    def __init__(self, values: Buffer | None = None, gradient: Buffer | None = None) -> None:
        self.values, self.gradient = values or Buffer(), gradient or Buffer()
        self._shape: Shape = ()

    @classmethod
    def holding(cls, array: Array) -> Self:
        """A blob whose memory is this array's."""
        blob = cls()
        blob.reshape(*array.shape)
        blob.values.fill(array)
        return blob

    @property
    def data(self) -> Array:
        return self.values.lend(self._shape)

    @property
    def diff(self) -> Array:
        return self.gradient.lend(self._shape)

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def count(self) -> int:
        return prod(self._shape)

    num = property(lambda self: self._legacy_size(0))
    channels = property(lambda self: self._legacy_size(1))
    height = property(lambda self: self._legacy_size(2))
    width = property(lambda self: self._legacy_size(3))

    def _legacy_size(self, axis: int) -> int:
        return self._shape[axis] if axis < len(self._shape) else 1

    def reshape(self, *sizes: SupportsInt) -> None:
        """A blob that outgrows its memory starts again from zeros, and leaves its older arrays behind."""
        shape = tuple(map(int, sizes))
        count = prod(shape)
        if shape != sizes or min(shape, default=0) < 0 or count > LARGEST_BLOB:
            remedy = f"Its sizes are whole numbers from 0, and it holds up to {LARGEST_BLOB} values."
            raise Error(f"a blob cannot have the shape {list(sizes)}", remedy=remedy)
        self._shape = shape
        self.values.reserve(count)
        self.gradient.reserve(count)

    def assign(self, array: Array) -> None:
        """Take an array's shape, and a copy of its values."""
        self.reshape(*array.shape)
        self.values.defer(None)
        self.values.will_change()
        self.values.view(self._shape)[...] = array


class BlobVec(list[Blob]):
    """A layer's weights."""

    def add_blob(self, *sizes: SupportsInt) -> None:
        self.append(blob := Blob())
        blob.reshape(*sizes)
