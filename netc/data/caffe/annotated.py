"""SSD's AnnotatedData layer: pictures with boxes, distorted, set on a larger canvas, cropped and resized."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from netc.data import databases
from netc.data.caffe import pictures
from netc.data.caffe.distortion import Distortion
from netc.data.caffe.layer import DataLayer, Reader, Rows
from netc.data.caffe.readers import database, first_records
from netc.data.caffe.samplers import Samplers
from netc.data.caffe.transform import SSD_FIELDS, Cut, Transform
from netc.data.damage import Damage
from netc.data.prefetch import decoders
from netc.errors import Error, Location
from netc.graph import Array
from netc.proto.schema import AnnotatedDatum
from netc.vision.corners import area, coverage, within

# Objects are rows of (item, label, instance, x1, y1, x2, y2, difficult), with corners in fractions.
_CORNERS = slice(3, 7)
# The rows for each picture of a batch, until one needs more. A new count is a new shape to compile.
_ROOM = 64
_LARGEST_EXPANSION = 16


def annotated_data(layer: DataLayer) -> Reader:
    path = database(layer)
    transform = Transform(layer, *SSD_FIELDS, "distort_param", "expand_param", "emit_constraint")
    augmentation, room = _Augmentation(layer, transform), _ROOM
    damage = Damage(partial(databases.length, path))

    def item(record: databases.Record, seed: int) -> tuple[Array, Array] | None:
        unpacked = damage.attempt(record[0], partial(_unpack, path, record, transform.color))
        return unpacked and augmentation(*unpacked, np.random.default_rng(seed))

    def stack(pixels: Sequence[Array], objects: Sequence[Array]) -> tuple[Array, Array]:
        nonlocal room
        room = max(room, 1 << (max(map(len, objects)) - 1).bit_length())
        cuts = [transform.cut(picture.shape) for picture in pixels]
        table = np.full((len(pixels), room, 8), -1, np.float32)
        for rows, each, cut, picture in zip(table, objects, cuts, pixels, strict=True):
            kept = augmentation.after_cut(each, cut, *picture.shape[1:])
            rows[: len(kept)] = kept
        return transform.batch(pixels, cuts), table

    def batches() -> Iterator[Rows]:
        pool = decoders()
        for records in layer.dealt(databases.records(path, endless=True), layer.proto.data_param.batch_size):
            # Each picture has a generator of its own, so that the threads' order changes nothing.
            seeds = layer.rng.integers(1 << 62, size=len(records))
            yield Rows.of(list(pool.map(item, records, seeds)), stack)

    def peek(top: int) -> Iterator[tuple[Array, Location]]:
        for record in chain.from_iterable(first_records(path) if top == 1 else ()):
            with suppress(DecodeError):
                yield _objects(AnnotatedDatum.FromString(record[1])), pictures.place(path, record)

    return Reader(batches(), peek, damage, finish={1: _as_one_table})


def _as_one_table(objects: Array) -> Array:
    """From [batch, room, 8] to the fork's [1, 1, rows, 8], in which rows of -1 come last."""
    items, places = np.nonzero(objects[..., 0] == 0)
    table = np.full((1, 1, objects.size // 8, 8), -1, np.float32)
    table[0, 0, : len(items)] = np.column_stack([items, objects[items, places, 1:]])
    return table


def _unpack(path: Path, record: databases.Record, color: bool | None) -> tuple[Array, Array]:
    """A record's pixels, as [height, width, channel], and its objects."""
    where, annotated = pictures.place(path, record), AnnotatedDatum()
    with suppress(DecodeError):
        annotated = AnnotatedDatum.FromString(record[1])
    if not (annotated.datum.data and (annotated.HasField("type") or annotated.annotation_group)):
        remedy = "Make the database with netc dataset boxes."
        raise Error("this record is not an AnnotatedDatum with a picture and boxes", where, remedy)
    if not np.isfinite(objects := _objects(annotated)).all():
        raise Error("a box of this record holds NaN or infinity", where)
    return pictures.pixels_of(annotated.datum, color, where).transpose(1, 2, 0), objects


def _objects(annotated: AnnotatedDatum) -> Array:
    rows = [
        (0, group.group_label, each.instance_id, box.xmin, box.ymin, box.xmax, box.ymax, box.difficult)
        for group in annotated.annotation_group
        for each in group.annotation
        for box in [each.bbox]
    ]
    return np.array(rows, np.float32).reshape(-1, 8)


class _Augmentation:
    """The fork's steps, with the geometry chosen first, so that only the pixels that stay are worked on."""

    def __init__(self, layer: DataLayer, transform: Transform) -> None:
        self._settings = settings = layer.proto.transform_param
        self._transform, self._samplers = transform, Samplers(layer)
        self._distortion = Distortion(layer) if settings.HasField("distort_param") else None
        layer.within("transform_param.expand_param", "max_expand_ratio", 1, _LARGEST_EXPANSION)
        if settings.mean_file and settings.expand_param.max_expand_ratio > 1:
            cause = "cannot fill a canvas with a mean_file"
            raise layer.error(cause, "transform_param.mean_file", "Give mean_value.")

    def __call__(self, picture: Array, objects: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """A picture of [channel, height, width] that only lacks transform_param's cut, and its objects."""
        size, expansion = np.array(picture.shape[1::-1]), self._settings.expand_param
        # The part to take, in pixels of the picture. It may stick out.
        corner, extent = np.zeros(2, int), size
        if expansion.max_expand_ratio > 1 and rng.random() < expansion.prob:
            extent = (size * rng.uniform(1, expansion.max_expand_ratio)).astype(int)
            corner = -(rng.random(2) * (extent - size)).astype(int)
            objects = self._framed(objects, np.ravel([corner, corner + extent] / size))
        if (crop := self._samplers.choose(objects[:, _CORNERS], rng)) is not None:
            objects = self._framed(objects, crop)
            corner = corner + (crop[:2] * extent).astype(int)
            extent = ((crop[2:] - crop[:2]) * extent).astype(int).clip(1)
        picture = self._taken(picture, corner, extent, rng)
        if resize := self._transform.resize:
            objects[:, _CORNERS] = within(resize.frame(*picture.shape[:2]), objects[:, _CORNERS])
            picture = resize(picture, rng)
        return picture.transpose(2, 0, 1), objects

    def after_cut(self, objects: Array, cut: Cut, height: int, width: int) -> Array:
        frame = np.divide(
            [cut.left, cut.top, cut.left + cut.width, cut.top + cut.height], [width, height] * 2
        )
        objects = self._framed(objects, frame)
        if cut.mirrored:
            objects[:, [3, 5]] = 1 - objects[:, [5, 3]]
        return objects

    def _taken(self, picture: Array, corner: Array, extent: Array, rng: np.random.Generator) -> Array:
        """A part of the picture, distorted. Where it sticks out, it has the mean's colour."""
        (left, top), (right, bottom) = corner.clip(0), (corner + extent).clip(0)
        inside = picture[top:bottom, left:right]
        if self._distortion and inside.size:
            inside = self._distortion(inside, rng)
        if inside.shape[1::-1] == tuple(extent):
            return inside
        canvas = np.empty((extent[1], extent[0], picture.shape[2]), np.uint8)
        canvas[0] = np.rint(self._transform.mean_for((picture.shape[2], 1, 1))).clip(0, 255).ravel()
        canvas[1:] = canvas[0]
        x, y = (-corner).clip(0)
        canvas[y : y + inside.shape[0], x : x + inside.shape[1]] = inside
        return canvas

    def _framed(self, objects: Array, frame: Array) -> Array:
        """The objects that a frame keeps, cut to it and in fractions of it."""
        boxes, emit = objects[:, _CORNERS], self._settings.emit_constraint
        kept = area(inside := within(frame, boxes)) > 0
        if emit.emit_type == emit.MIN_OVERLAP:
            kept &= coverage(boxes, frame) > emit.emit_overlap
        elif self._settings.HasField("emit_constraint"):
            centres = (boxes[:, :2] + boxes[:, 2:]) / 2
            kept &= ((frame[:2] <= centres) & (centres <= frame[2:])).all(axis=1)
        objects = objects[kept]
        objects[:, _CORNERS] = inside[kept]
        return objects
