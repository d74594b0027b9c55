"""Caffe's data layers, as endless batches that are loaded ahead of their use."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from netc.data import Batch
from netc.data.caffe.layer import DataLayer, Reader
from netc.data.caffe.readers import data, hdf5_data, image_data
from netc.data.caffe.windows import window_data
from netc.data.prefetch import Prefetch
from netc.errors import Location
from netc.graph import Array
from netc.ir import Model
from netc.proto.schema import TRAIN

_READERS = {"Data": data, "ImageData": image_data, "HDF5Data": hdf5_data, "WindowData": window_data}
_BYTES_IN_A_RUN = 2 << 20


class Feed:
    """The batches of a net's data layers. A layer's source is opened when it is first needed."""

    def __init__(self, model: Model, seed: int = 0, rank: int = 0, ranks: int = 1) -> None:
        self._layers, self._readers = list[DataLayer](), dict[int, Reader]()
        for number, (proto, origin) in enumerate(model.layers):
            if proto.type in _READERS:
                training = (proto.phase if proto.HasField("phase") else model.proto.state.phase) == TRAIN
                self._layers.append(DataLayer(proto, origin, training, (seed, number), rank, ranks))
        self._loading: dict[int, Prefetch[list[Sequence[Array]]]] = {}
        self._tops = [list(layer.proto.top) for layer in self._layers]

    @property
    def tops(self) -> list[str]:
        return [top for tops in self._tops for top in tops]

    def next(self, given: Batch) -> dict[str, Array]:
        """`given`, with the next batch of each layer whose tops it does not stand in for."""
        batch = dict(given)
        for number, tops in enumerate(self._tops):
            if not any(top in given for top in tops):
                try:
                    batch.update(zip(tops, next(self._reader(number).batches), strict=False))
                except BaseException:
                    self._readers.pop(number, None)  # It has ended, so another try opens it anew.
                    raise
        return batch

    def survey(self, top: str) -> Iterator[tuple[Array, Location]]:
        """A quick look at the values that a top will have, with their places."""
        for number, tops in enumerate(self._tops):
            if top in tops:
                yield from self._reader(number).survey(tops.index(top))

    def pause(self) -> None:
        for runs in self._loading.values():
            runs.pause()

    def _reader(self, number: int) -> Reader:
        if number not in self._readers:
            layer = self._layers[number]
            reader = _READERS[layer.proto.type](layer)
            self._loading[number] = runs = Prefetch(_runs(reader.batches))
            self._readers[number] = reader._replace(batches=chain.from_iterable(runs))
        return self._readers[number]


def _runs(batches: Iterator[Sequence[Array]]) -> Iterator[list[Sequence[Array]]]:
    """Small batches, several at a time: waking the loader for each would cost as much as loading it."""
    for first in batches:
        size = sum(array.nbytes for array in first)
        yield [first, *islice(batches, min(_BYTES_IN_A_RUN // (size + 1), 15))]
