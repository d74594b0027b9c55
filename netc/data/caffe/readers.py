"""The Data, ImageData and HDF5Data layers. Each goes round and round its source, even inside a batch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from netc.data import databases, listed
from netc.data.caffe import pictures
from netc.data.caffe.layer import DataLayer, Reader, Rows
from netc.data.caffe.transform import MOVE_IT, OLD_FIELDS, SSD_FIELDS, Transform
from netc.data.damage import Damage
from netc.data.prefetch import decoders
from netc.errors import Error, Location, did_you_mean, require, warn
from netc.graph import Array

_PEEKED_BYTES = 64 << 20
_BLOCK_BYTES = 8 << 20


def database(layer: DataLayer) -> Path:
    """The folder that a layer's data_param names."""
    settings, path = layer.proto.data_param, layer.source("data_param")
    layer.warn_idle("data_param", *OLD_FIELDS, remedy=MOVE_IT)
    layer.warn_idle("data_param", "rand_skip", "force_encoded_color")
    declared = settings.DB.Name(settings.backend).lower()
    if (kind := databases.kind_of(path)) not in (declared, None):
        cause = f'the backend is {declared.upper()}, but "{path}" is read as the {kind} that it is'
        warn(cause, layer.origin.of("data_param.backend"), f"Caffe would need backend: {str(kind).upper()}.")
    return path


def first_records(path: Path) -> Iterator[list[databases.Record]]:
    """As many records as can be read in a moment, several at a time."""
    records, size = databases.records(path), 0
    while size < _PEEKED_BYTES and (run := list(islice(records, 64))):
        size += sum(len(value) for _, value in run)
        yield run


def data(layer: DataLayer) -> Reader:
    settings, path, transform = layer.proto.data_param, database(layer), Transform(layer, *SSD_FIELDS)
    damage = Damage(partial(databases.length, path))

    def item(record: databases.Record) -> tuple[Array, int] | None:
        return damage.attempt(record[0], partial(pictures.unpack, path, record, transform.color))

    def batches() -> Iterator[Rows]:
        pool = decoders()
        for records in layer.dealt(databases.records(path, endless=True), settings.batch_size):
            datums = pictures.datums_among(records)
            if len(datums) == len(records) and (pixels := pictures.raw_batch(datums)) is not None:
                yield Rows(
                    transform.labelled(pixels, [datum.label for datum in datums]), [True] * len(records)
                )
            else:
                each = pool.map if any(datum.encoded for datum in datums) else map
                yield Rows.of(list(each(item, records)), transform.labelled)

    def peek(top: int) -> Iterator[tuple[Array, Location]]:
        for run in first_records(path) if top == 1 else ():
            yield np.array([datum.label for datum in pictures.datums_among(run)]), Location(str(path))

    return Reader(batches(), peek, damage)


def image_data(layer: DataLayer) -> Reader:
    settings, transform = layer.proto.image_data_param, Transform(layer, *SSD_FIELDS)
    own = "source", "batch_size", "rand_skip", "shuffle", "new_height", "new_width", "is_color", "root_folder"
    layer.refuse_forks("image_data_param", *own, *OLD_FIELDS)
    layer.warn_idle("image_data_param", *OLD_FIELDS, remedy=MOVE_IT)
    layer.both_or_neither("image_data_param", "new_height", "new_width")
    file = str(layer.source("image_data_param"))
    entries = pictures.read_list(file, settings.root_folder, need_labels=False)
    damage, form = Damage(len(entries)), (settings.is_color, settings.new_height, settings.new_width)

    def item(entry: pictures.Entry) -> tuple[Array, int] | None:
        return damage.attempt(entry.line, lambda: (pictures.read(entry.path, *form), entry.label or 0))

    def batches() -> Iterator[Rows]:
        pool, endless = decoders(), layer.cycled(entries, settings.shuffle, settings.rand_skip)
        for chosen in layer.dealt(endless, settings.batch_size):
            yield Rows.of(list(pool.map(item, chosen)), transform.labelled)

    return Reader(batches(), partial(pictures.listed_labels, file, entries), damage)


def hdf5_data(layer: DataLayer) -> Reader:
    settings, tops = layer.proto.hdf5_data_param, list(layer.proto.top)
    if layer.proto.HasField("transform_param"):
        raise layer.error("takes no transform_param", "transform_param", "Transform the data in the files.")
    listing = str(layer.source("hdf5_data_param"))
    files = [pictures.existing("", line, where) for line, where in listed(listing)]
    counts, row_shapes = _hdf5_sizes(files, tops, listing)
    # Rows are read a block at a time, so that memory does not grow with a file.
    block = max(_BLOCK_BYTES // max(sum(4 * int(np.prod(shape)) for shape in row_shapes), 1), 1)

    @lru_cache(1)
    def whole(file: str) -> list[Array]:
        return _hdf5_rows(file, tops, slice(None))

    def blocks() -> Iterator[list[Array]]:
        while True:
            for i in layer.order(len(files), settings.shuffle):
                order = layer.order(counts[i], settings.shuffle)
                if counts[i] <= block:
                    yield [array[order] for array in whole(files[i])]
                    continue
                for rows in np.split(order, range(block, counts[i], block)):
                    rising, back = np.unique(rows, return_inverse=True)
                    chosen = rising if settings.shuffle else slice(rising[0], rising[-1] + 1)
                    yield [array[back] for array in _hdf5_rows(files[i], tops, chosen)]

    def batches() -> Iterator[Rows]:
        size, source = settings.batch_size * layer.ranks, blocks()
        held = next(source)
        while True:
            while len(held[0]) < size:
                held = [np.concatenate(pair) for pair in zip(held, next(source), strict=True)]
            arrays = [array[layer.rank : size : layer.ranks].copy() for array in held]
            for top, array in zip(tops, arrays, strict=True):
                if layer.training and not np.isfinite(array).all():  # It would spoil every weight.
                    raise Error(
                        f'the dataset "{top}" of these files holds NaN or infinity', Location(listing)
                    )
            yield Rows(arrays, [True] * settings.batch_size)
            held = [array[size:] for array in held]

    def peek(top: int) -> Iterator[tuple[Array, Location]]:
        most = _BLOCK_BYTES // len(files) // max(int(np.prod(row_shapes[top])), 1) + 1
        return ((_hdf5_rows(file, [tops[top]], slice(most))[0], Location(file)) for file in files)

    return Reader(batches(), peek, Damage(sum(counts)))


@contextmanager
def _datasets(file: str, names: Sequence[str]) -> Iterator[list[Any]]:
    h5py = require("h5py")
    try:
        with h5py.File(file, "r", locking=False) as contents:
            for name in names:
                if not isinstance(contents.get(name), h5py.Dataset):
                    remedy = did_you_mean(name, contents) or "Each top is the dataset of its name."
                    raise Error(f'this file has no dataset "{name}"', Location(file), remedy)
                if contents[name].dtype.kind not in "fiub" or not contents[name].shape:
                    raise Error(f'the dataset "{name}" does not hold rows of numbers', Location(file))
            yield [contents[name] for name in names]
    except OSError as error:
        raise Error(f"cannot read this file as HDF5: {error}", Location(file)) from None


def _hdf5_rows(file: str, names: Sequence[str], rows: slice | Array) -> list[Array]:
    with _datasets(file, names) as datasets:
        return [np.asarray(dataset[rows], np.float32) for dataset in datasets]


def _hdf5_sizes(files: Sequence[str], tops: Sequence[str], listing: str) -> tuple[list[int], list[Any]]:
    """The count of rows in each file, and the shape of a row of each top."""
    counts, row_shapes = [], None
    for file in files:
        with _datasets(file, tops) as datasets:
            shapes = {top: list(dataset.shape) for top, dataset in zip(tops, datasets, strict=True)}
        rows = [shape[1:] for shape in shapes.values()]
        row_shapes = row_shapes or rows
        if len(lengths := {shape[0] for shape in shapes.values()}) > 1:
            raise Error(f"these datasets differ in their counts of rows: {shapes}", Location(file))
        if rows != row_shapes:
            raise Error(f'this file has rows of {rows}, but "{files[0]}" has {row_shapes}', Location(file))
        counts.append(lengths.pop())
    if not (row_shapes and sum(counts)):
        raise Error("the files in this list hold no data", Location(listing))
    return counts, row_shapes
