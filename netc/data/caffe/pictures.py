"""Pictures as Caffe holds them: [channel, height, width] in BGR order, in lists and in Datums."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from netc import pictures
from netc.data import listed
from netc.data.databases import Record
from netc.errors import Error, Location, require
from netc.graph import Array
from netc.ir import Source
from netc.proto.schema import Datum

_ENTRY = re.compile(r"(.*\S)\s+([-+]?\d{1,9})(?:\.0*)?")


class Entry(NamedTuple):
    """A line of a list of pictures. Caffe takes a missing label for 0."""

    path: str
    label: int | None
    line: int


def read_list(file: str, root: str = "", need_labels: bool = True) -> list[Entry]:
    """Lines of "path label", whose pictures must all exist. As in Caffe, `root` is a plain prefix."""
    entries = []
    for line, where in listed(file):
        if match := _ENTRY.fullmatch(line):
            entries.append(Entry(existing(root, match[1], where), int(match[2]), where.line))
        elif need_labels or not _spelling(root + line):
            raise _unlabelled(where)
        else:
            entries.append(Entry(existing(root, line, where), None, where.line))
    if not entries:
        raise Error("this list has no pictures", Location(file))
    return entries


def listed_labels(file: str, entries: Sequence[Entry], top: int) -> Iterator[tuple[Array, Location]]:
    """The `peek` of a layer whose second top has the labels: each, with the first line that gives it."""
    first_lines = {entry.label: entry.line for entry in reversed(entries)} if top == 1 else {}
    if None in first_lines:
        raise _unlabelled(Location(file, first_lines[None]))
    return ((np.array([label]), Location(file, line)) for label, line in first_lines.items())


def _unlabelled(where: Location) -> Error:
    return Error("this line is not a picture's path followed by a whole number, its label", where)


def _spelling(path: str) -> str | None:
    """The file's path as this system spells it, if there is such a file."""
    return next(filter(os.path.isfile, (path, path.replace("\\", "/"))), None)


def existing(root: str, name: str, where: Location) -> str:
    """The path of a file that a list names, perhaps with the backslashes of Windows."""
    if path := _spelling(root + name):
        return path
    slashless = root and os.path.isfile(Path(root, name))  # noqa: PTH113
    remedy = (
        f'End the root folder with a slash: "{root}/".'
        if slashless
        else "Paths start from the working directory."
    )
    raise Error(f'there is no file "{root + name}"', where, remedy)


def read_pairs(file: str, root: str, second: str) -> list[tuple[str, str]]:
    """Lines of two paths, a picture's and that of its `second` file. Paths may hold spaces."""
    pairs = []
    for line, where in listed(file):
        splits = [(line[: gap.start()], line[gap.end() :]) for gap in islice(re.finditer(r"\s+", line), 64)]
        if not splits:
            raise Error(f"this line is not a picture's path followed by that of {second}", where)
        first, other = next((pair for pair in splits if _spelling(root + pair[0])), splits[0])
        pairs.append((existing(root, first, where), existing(root, other, where)))
    if not pairs:
        raise Error("this list has no pictures", Location(file))
    return pairs


def decode(data: bytes, color: bool | None, where: Location) -> Array:
    """A picture file's pixels, in colour, in grey or, given None, with the channels that it has."""
    cv2 = require("cv2")
    flag = {True: cv2.IMREAD_COLOR, False: cv2.IMREAD_GRAYSCALE, None: cv2.IMREAD_UNCHANGED}[color]
    pixels = pictures.decode(data, flag, where)
    if pixels.dtype != np.uint8:
        raise Error("this picture has more than 8 bits a channel", where, "Set force_color or force_gray.")
    return np.atleast_3d(pixels).transpose(2, 0, 1)


def read(path: str, color: bool = True, height: int = 0, width: int = 0) -> Array:
    picture = decode(Source.read(path, pictures.LARGEST_FILE, "picture").data, color, Location(path))
    return resized(picture, height, width) if height and width else picture


def resized(picture: Array, height: int, width: int, nearest: bool = False) -> Array:
    cv2 = require("cv2")
    interpolation = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    pixels = cv2.resize(picture.transpose(1, 2, 0), (width, height), interpolation=interpolation)
    return np.atleast_3d(pixels).transpose(2, 0, 1)


def datums_among(records: Sequence[Record]) -> list[Datum]:
    """Those of the records that can be parsed."""
    datums = []
    for _, value in records:
        with suppress(DecodeError):
            datums.append(Datum.FromString(value))
    return datums


def place(database: Path, record: Record) -> Location:
    return Location(f"{database}[{record[0][:80].decode(errors='replace')!r}]")


def unpack(database: Path, record: Record, color: bool | None) -> tuple[Array, int]:
    """A record's pixels and label."""
    where = place(database, record)
    try:
        datum = Datum.FromString(record[1])
    except DecodeError:
        raise Error("this record is not a Datum", where) from None
    return pixels_of(datum, color, where), datum.label


def pixels_of(datum: Datum, color: bool | None, where: Location) -> Array:
    if datum.encoded:
        return decode(datum.data, color, where)
    values = np.frombuffer(datum.data, np.uint8) if datum.data else np.array(datum.float_data, np.float32)
    shape = datum.channels, datum.height, datum.width
    if min(shape) < 1 or values.size != shape[0] * shape[1] * shape[2]:
        raise Error(f"this Datum of shape {list(shape)} holds {values.size} values", where)
    if not (datum.data or np.isfinite(values).all()):
        raise Error("this Datum holds NaN or infinity", where)
    return values.reshape(shape)


def raw_batch(datums: Sequence[Datum]) -> Array | None:
    """All the pixels at once, in the usual case that they are plain bytes of one shape."""
    forms = {(datum.encoded, datum.channels, datum.height, datum.width) for datum in datums}
    (encoded, *shape), data = forms.pop(), [datum.data for datum in datums]
    if forms or encoded or min(shape) < 1 or set(map(len, data)) != {shape[0] * shape[1] * shape[2]}:
        return None
    return np.frombuffer(b"".join(data), np.uint8).reshape(-1, *shape)
