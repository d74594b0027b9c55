"""Making SSD's data sets: databases of AnnotatedDatums, and the label map that numbers their classes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np
from google.protobuf import text_format

from netc.data.annotations import SPLITS, Dataset, Picture
from netc.data.caffe import pictures
from netc.data.caffe.tools import record_key
from netc.data.damage import Damage
from netc.data.databases import Record
from netc.data.prefetch import decoders
from netc.errors import Error, Location, did_you_mean, require
from netc.files import reading
from netc.frontends import caffe, model_source
from netc.graph import Array
from netc.proto.schema import AnnotatedDatum, Datum, LabelMap, NormalizedBBox


def of_split(dataset: Dataset, split: str | None, where: Location) -> list[Picture]:
    """Of several splits, one has to be named, so that no net is tested on what it has learnt."""
    present = {picture.split or "train" for picture in dataset.pictures}
    if split == "all" or (split is None and len(present) == 1):
        return list(dataset.pictures)
    if split not in present:
        choices = [f"--split {name}" for name in SPLITS if name in present]
        cause = f"this data set has no {split} split" if split else "this data set has several splits"
        raise Error(cause, where, f"Choose with {', '.join(choices)} or --split all.")
    return [picture for picture in dataset.pictures if (picture.split or "train") == split]


def new_label_map(names: Sequence[str]) -> str:
    """The text of a label map, in which the classes count from 1."""
    label_map = LabelMap()
    label_map.item.add(name="none_of_the_above", label=0, display_name="background")
    for label, name in enumerate(names, 1):
        label_map.item.add(name=name, label=label, display_name=name)
    return text_format.MessageToString(label_map, as_utf8=True)


def labels_in(file: str, names: Sequence[str], labelled: Sequence[Picture]) -> dict[int, int]:
    """The label of each class of these pictures: that of the item with its name, or else its display_name."""
    label_map, origin = caffe.parse(model_source(file), LabelMap)
    caffe.refuse_unknown([origin])
    labels: dict[str, int] = {}
    for number, item in enumerate(label_map.item):
        if labels.setdefault(item.name, item.label) != item.label:
            raise Error(f'the name "{item.name}" has two labels', origin.of(f"item.{number}"), "Keep one.")
    labels = {item.display_name: item.label for item in label_map.item} | labels
    used = {int(number): names[int(number)] for picture in labelled for number in picture.boxes[:, 4]}
    for name in used.values():
        if name not in labels:
            remedy = did_you_mean(name, labels) or "Add an item for it."
            raise Error(f'this label map has no class "{name}"', origin.where, remedy)
    return {number: labels[name] for number, name in used.items()}


def box_records(
    labelled: Sequence[Picture], labels: Mapping[int, int], size: tuple[int, int] = (0, 0)
) -> Iterator[Record]:
    """The records that convert_annoset makes with --encoded. `labels` has that of each class's number."""
    damage = Damage(len(labelled))

    def convert(picture: Picture) -> bytes | None:
        if (datum := damage.attempt(picture.path, partial(_datum, str(picture.path), size))) is None:
            return None
        annotated = AnnotatedDatum(datum=datum, type=AnnotatedDatum.BBOX)
        _add_boxes(annotated, picture, np.array([labels[int(number)] for number in picture.boxes[:, 4]]))
        return annotated.SerializeToString()

    pool = decoders()
    values = chain.from_iterable(pool.map(convert, labelled[i : i + 64]) for i in range(0, len(labelled), 64))
    for number, (picture, value) in enumerate(zip(labelled, values, strict=True)):
        damage.tell()
        if value:
            yield record_key(number, picture.path.name), value


def _datum(path: str, size: tuple[int, int]) -> Datum:
    """The file's own bytes, if it keeps its size, and is upright and in 8-bit colour as it stands."""
    pixels = pictures.read(path, True, *size)
    with reading(path) as file:
        data = file.read()
    cv2 = require("cv2")
    if not np.array_equal(
        cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED), pixels.transpose(1, 2, 0)
    ):
        data = cv2.imencode(".jpg" if data.startswith(b"\xff\xd8") else ".png", pixels.transpose(1, 2, 0))[
            1
        ].tobytes()
    channels, height, width = pixels.shape
    return Datum(channels=channels, height=height, width=width, data=data, label=-1, encoded=True)


def _add_boxes(annotated: AnnotatedDatum, picture: Picture, labels: Array) -> None:
    """A group for each label, in the order of their first boxes."""
    centres, halves = picture.boxes[:, :2], picture.boxes[:, 2:4] / 2
    corners = np.hstack([centres - halves, centres + halves])
    for label in dict.fromkeys(labels.tolist()):
        group = annotated.annotation_group.add(group_label=label)
        for instance, row in enumerate(np.flatnonzero(labels == label)):
            xmin, ymin, xmax, ymax = corners[row].tolist()
            box = NormalizedBBox(
                xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax, difficult=bool(picture.difficult[row])
            )
            group.annotation.add(instance_id=instance, bbox=box)
