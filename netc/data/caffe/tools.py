"""Making Caffe's data sets: databases of Datums, and their mean."""

import gzip
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from math import prod
from pathlib import Path
from typing import IO, cast

import numpy as np

from netc.data import databases
from netc.data.caffe import pictures
from netc.data.damage import Damage
from netc.data.databases import Record
from netc.data.prefetch import decoders
from netc.errors import Error, Location, require
from netc.files import reading, writing
from netc.graph import Array, Shape
from netc.proto.schema import BlobProto, Datum

_LONGEST_KEY = 511  # LMDB's limit.
_LARGEST_IDX_ITEM = 1 << 26
_CIFAR_PICTURE = 3, 32, 32


def _datum(pixels: Array, label: int | None) -> bytes:
    channels, height, width = pixels.shape
    datum = Datum(
        channels=channels, height=height, width=width, data=pixels.tobytes(), label=label, encoded=False
    )
    return datum.SerializeToString()


def picture_records(
    entries: Sequence[pictures.Entry],
    root: str = "",
    *,
    color: bool = True,
    size: tuple[int, int] = (0, 0),
    encoding: str | None = None,
    check_size: bool = False,
) -> Iterator[Record]:
    """The records that convert_imageset makes. An `encoding` of "" is each file's own."""

    damage = Damage(len(entries))

    def convert(entry: pictures.Entry) -> tuple[bytes, Shape] | None:
        if (pixels := damage.attempt(entry.line, partial(pictures.read, entry.path, color, *size))) is None:
            return None
        if encoding is None:
            return _datum(pixels, entry.label), pixels.shape
        data = _encoded(entry.path, pixels, encoding, unchanged=color and not all(size))
        return Datum(data=data, label=entry.label, encoded=True).SerializeToString(), pixels.shape

    pool, first = decoders(), None
    converted = chain.from_iterable(
        pool.map(convert, entries[i : i + 64]) for i in range(0, len(entries), 64)
    )
    for number, (entry, item) in enumerate(zip(entries, converted, strict=True)):
        damage.tell()
        if item is None:
            continue
        value, shape = item
        first = first or shape
        if check_size and shape != first:
            cause = f"this picture is {list(shape)}, but the first is {list(first)}"
            raise Error(cause, Location(entry.path), "Give --resize_height and --resize_width.")
        yield record_key(number, entry.path.removeprefix(root)), value


def record_key(number: int, name: str) -> bytes:
    return f"{number:08}_{name}".encode(errors="surrogateescape")[:_LONGEST_KEY]


def _encoded(path: str, pixels: Array, encoding: str, unchanged: bool) -> bytes:
    cv2, own = require("cv2"), Path(path).suffix.lower().removeprefix(".")
    encoding = encoding.lower() or own
    if unchanged and own.replace("jpeg", "jpg") == encoding.replace("jpeg", "jpg"):
        with reading(path) as file:
            return file.read()
    if not cv2.haveImageWriter(f"picture.{encoding}"):
        raise Error(f'cannot encode this as "{encoding}"', Location(path), "Give --encode_type png or jpg.")
    return bytes(cv2.imencode(f".{encoding}", pixels.transpose(1, 2, 0))[1])


def idx_records(images: str, labels: str) -> Iterator[Record]:
    """The records of a pair of files in MNIST's format, packed with gzip or not."""
    with _idx(labels, "labels", 1) as (label_count, label_items):
        numbers = [int(item) for item in label_items]
    with _idx(images, "pictures", 3) as (count, items):
        if count != label_count:
            raise Error(
                f'this has {count} pictures, but "{labels}" has {label_count} labels', Location(images)
            )
        for number, (pixels, label) in enumerate(zip(items, numbers, strict=True)):
            yield b"%08d" % number, _datum(pixels[None], label)


@contextmanager
def _idx(path: str, kind: str, rank: int) -> Iterator[tuple[int, Iterator[Array]]]:
    """The count of items in an idx file of bytes, and the items."""

    def take(size: int) -> bytes:
        if len(data := stream.read(size)) < size:
            raise EOFError
        return data

    with reading(path) as file:
        packed, _ = file.read(2) == b"\x1f\x8b", file.seek(0)
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file
        try:
            magic, count, *shape = np.frombuffer(take(4 + 4 * rank), ">u4").tolist()
            if magic != 0x800 + rank or not 0 < prod(shape) <= _LARGEST_IDX_ITEM:
                remedy = "The pictures come first, and then the labels."
                raise Error(f"this is not an idx file of {kind}", Location(path), remedy)
            yield count, (np.frombuffer(take(prod(shape)), np.uint8).reshape(shape) for _ in range(count))
        except (EOFError, zlib.error):
            raise Error("this file is cut short or damaged", Location(path), "Download it again.") from None


def cifar_records(files: Iterable[Path]) -> Iterator[Record]:
    """The records of CIFAR-10's binary files, in which each picture follows a byte with its label."""

    def items(path: Path) -> Iterator[bytes]:
        with reading(path) as file:
            while item := file.read(size := 1 + prod(_CIFAR_PICTURE)):
                if len(item) < size or item[0] > 9:
                    cause = "this is not a whole file of CIFAR-10's binary version"
                    raise Error(cause, Location(str(path)), "Download it again.")
                yield item

    for number, item in enumerate(chain.from_iterable(map(items, files))):
        yield b"%05d" % number, _datum(np.frombuffer(item[1:], np.uint8).reshape(_CIFAR_PICTURE), item[0])


def feature_records(name: str, batches: Iterable[Array]) -> Iterator[Record]:
    """The records that extract_features makes of a blob: its items, as floats."""
    for number, item in enumerate(chain.from_iterable(map(np.atleast_1d, batches))):
        if item.ndim > 3:
            raise Error(f'"{name}" has {item.ndim + 1} axes, and a database holds blobs of up to 4')
        channels, height, width = (*item.shape, 1, 1, 1)[:3]
        datum = Datum(channels=channels, height=height, width=width, float_data=item.ravel().tolist())
        yield b"%010d" % number, datum.SerializeToString()


def mean_of(database: Path) -> Array:
    """The mean picture of a database."""
    damage, total, count = Damage(partial(databases.length, database)), None, 0
    for record in databases.records(database):
        item = damage.attempt(record[0], partial(pictures.unpack, database, record, None))
        damage.tell()
        if item is None:
            continue
        pixels, _ = item
        total = np.zeros(pixels.shape) if total is None else total
        if pixels.shape != total.shape:
            cause = f"this picture is {list(pixels.shape)}, but the first is {list(total.shape)}"
            remedy = "A mean file needs pictures of one size. Use mean_value instead."
            raise Error(cause, pictures.place(database, record), remedy)
        total += pixels
        count += 1
    assert total is not None
    return np.asarray(total / count, np.float32)


def write_mean(path: str, mean: Array) -> None:
    channels, height, width = mean.shape
    blob = BlobProto(num=1, channels=channels, height=height, width=width, data=mean.ravel().tolist())
    with writing(path) as file:
        file.write(blob.SerializeToString())
