"""Caffe's data layers, as endless batches that are loaded ahead of their use."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from netc.data import Batch
from netc.data.caffe.annotated import annotated_data
from netc.data.caffe.dense import dense_image_data
from netc.data.caffe.layer import DataLayer, Reader, Rows
from netc.data.caffe.readers import data, hdf5_data, image_data
from netc.data.caffe.windows import window_data
from netc.data.prefetch import Prefetch
from netc.errors import Error, Location
from netc.graph import Array
from netc.ir import Model
from netc.proto.schema import TRAIN

_READERS = {
    "Data": data,
    "ImageData": image_data,
    "HDF5Data": hdf5_data,
    "WindowData": window_data,
    "AnnotatedData": annotated_data,
    "DenseImageData": dense_image_data,
}
_BYTES_IN_A_RUN = 2 << 20


class Feed:
    """The batches of a net's data layers. A layer's source is opened when it is first needed."""

    def __init__(self, model: Model, seed: int = 0, rank: int = 0, ranks: int = 1) -> None:
        self._layers, self._readers = list[DataLayer](), dict[int, Reader]()
        for number, (proto, origin) in enumerate(model.layers):
            if proto.type in _READERS:
                training = (proto.phase if proto.HasField("phase") else model.proto.state.phase) == TRAIN
                self._layers.append(DataLayer(proto, origin, training, (seed, number), rank, ranks))
        self._loading: dict[int, Prefetch[list[Rows]]] = {}
        self._spare: dict[str, Array] = {}  # What was left over when a batch was filled up from the next.
        self._tops = [list(layer.proto.top) for layer in self._layers]

    @property
    def tops(self) -> list[str]:
        return [top for tops in self._tops for top in tops]

    def next(self, given: Batch) -> dict[str, Array]:
        """`given`, with the next batch of each layer whose tops it does not stand in for."""
        numbers = [number for number, tops in enumerate(self._tops) if given.keys().isdisjoint(tops)]
        try:
            batch = self._whole_batch(numbers)
        except BaseException:
            for number in numbers:  # One has ended, so another try opens them all anew, in step.
                self._readers.pop(number, None)
            raise
        for number in numbers:
            for index, top in enumerate(self._tops[number]):
                if finish := self._readers[number].finish.get(index):
                    batch[top] = finish(batch[top])
        return {**given, **batch}

    def peek(self, top: str) -> Iterator[tuple[Array, Location]]:
        """A quick look at the values that a top will have, with their places."""
        for number, tops in enumerate(self._tops):
            if top in tops:
                yield from self._reader(number).peek(tops.index(top))

    def pause(self) -> None:
        for runs in self._loading.values():
            runs.pause()

    def _whole_batch(self, numbers: Sequence[int]) -> dict[str, Array]:
        """Damaged items are skipped, and the next take their places.

        One layer may read the labels of another's pictures, so all skip what any of them does.
        """
        held, self._spare = self._spare, {}
        while True:
            loaded = {number: self._load(number) for number in numbers}
            tops = {
                top: (array, rows.sound)
                for number, rows in loaded.items()
                for top, array in zip(self._tops[number], rows.tops, strict=False)
            }
            if not loaded or (not held and all(all(rows.sound) for rows in loaded.values())):
                return {top: array for top, (array, _) in tops.items()}
            size, sound = self._sound_in_all(loaded)
            if sound.any():
                held = _joined(held, {top: array[sound[own]] for top, (array, own) in tops.items()})
            if (count := min(map(len, held.values()), default=0)) >= size:
                self._spare = {top: array[size:] for top, array in held.items() if count > size}
                return {top: array[:size] for top, array in held.items()}

    def _load(self, number: int) -> Rows:
        reader = self._reader(number)
        try:
            return next(reader.batches)
        finally:
            reader.damage.tell()

    def _sound_in_all(self, loaded: dict[int, Rows]) -> tuple[int, Array]:
        size, *others = {len(rows.sound) for rows in loaded.values()}
        if others:
            layer = next(self._layers[number] for number, rows in loaded.items() if not all(rows.sound))
            cause = "cannot skip a damaged picture, and stay in step with data layers of other batch sizes"
            raise layer.error(cause, remedy="Mend the picture, or take it out.")
        return size, np.all([rows.sound for rows in loaded.values()], axis=0)

    def _reader(self, number: int) -> Reader:
        if number not in self._readers:
            layer = self._layers[number]
            reader = _READERS[layer.proto.type](layer)
            self._loading[number] = runs = Prefetch(_runs(reader.batches))
            self._readers[number] = reader._replace(batches=chain.from_iterable(runs))
        return self._readers[number]


def _joined(first: dict[str, Array], second: dict[str, Array]) -> dict[str, Array]:
    """The rows of both or, where pictures change size from batch to batch, of the second."""
    if all(top in first and first[top].shape[1:] == array.shape[1:] for top, array in second.items()):
        return {top: np.concatenate([first[top], array]) for top, array in second.items()}
    return second


def _runs(batches: Iterator[Rows]) -> Iterator[list[Rows]]:
    """Small batches, several at a time: waking the loader for each would cost as much as loading it."""
    for first in batches:
        run, size = [first], sum(array.nbytes for array in first.tops)
        try:
            run.extend(islice(batches, min(_BYTES_IN_A_RUN // (size + 1), 15)))
        except Error:
            yield run  # The error belongs to a later batch, which may never be asked for.
            raise
        yield run
