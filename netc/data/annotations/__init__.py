"""Labelled pictures as LabelImg, CVAT, Roboflow and LabelMe export them, in five formats.

Each format has a reader, which finds the pictures and hands their labels to a `Collector`. That checks them
against the pictures, and gives one `Dataset` whatever the format was. Nothing here writes a file.
"""

from collections.abc import Iterable
from pathlib import Path

from netc.data.annotations import coco, labelme, ultralytics, voc, yolo
from netc.data.annotations.dataset import SPLITS, Collector, Dataset, Picture
from netc.data.annotations.folder import Folder
from netc.errors import Error, Location, check_choice
from netc.files import AnyPath, reading

__all__ = ["FORMATS", "SPLITS", "Dataset", "Picture", "read", "read_pairs"]

# Each has `find(folder)`, which gives its files there, and `read(files, folder, collector)`.
FORMATS = {"darknet": yolo, "voc": voc, "coco": coco, "labelme": labelme, "ultralytics": ultralytics}
_BY_SUFFIX = {".json": "coco", ".yaml": "ultralytics", ".yml": "ultralytics"}
_SOURCES = "Give a folder of pictures with Darknet's, VOC's or LabelMe's labels, a COCO JSON, or a data.yaml."


def read(source: AnyPath, format: str | None = None, skip_bad: bool = False) -> Dataset:
    """From a folder, a COCO JSON or a data.yaml. `format` chooses among several in one folder.

    All bad labels are raised together. Under `skip_bad` they are warnings, and their pictures are left out.
    """
    if format is not None:
        check_choice("format of labels", format, FORMATS)
    if (path := Path(source)).is_dir():
        folder = Folder(path)
        format, files = _choose(folder, format)
    else:
        with reading(path):
            folder, files, own = Folder(path.parent), [path], _BY_SUFFIX.get(path.suffix.lower())
        if own is None or format not in (None, own):
            raise Error("this file does not describe a whole data set", Location(str(path)), _SOURCES)
        format = own
    collector = Collector()
    FORMATS[format].read(files, folder, collector)
    return collector.dataset(format, Location(str(path)), skip_bad)


def read_pairs(pairs: Iterable[tuple[Path, Path]], where: Location, skip_bad: bool = False) -> Dataset:
    """From pictures, each with its file of VOC's XML, as the list at `where` names them."""
    collector = Collector()
    for picture, file in pairs:
        with collector.noting_faults():
            voc.collect(voc.annotation(file), picture, None, collector)
    return collector.dataset("voc", where, skip_bad)


def _choose(folder: Folder, format: str | None) -> tuple[str, list[Path]]:
    """The one format that a folder's labels have, with its files."""
    asked = [format] if format else FORMATS
    found = {name: files for name in asked if (files := FORMATS[name].find(folder))}
    if "ultralytics" in found:  # Its label files are Darknet's.
        found.pop("darknet", None)
    where = Location(str(folder.path))
    if not found:
        raise Error(f"there are no {format + ' ' if format else ''}labels in this folder", where, _SOURCES)
    if len(found) > 1:
        kinds = " and ".join(f'{name} ("{files[0]}")' for name, files in found.items())
        remedy = f"Choose with {' or '.join(f'--format {name}' for name in found)}."
        raise Error(f"this folder has labels in several formats: {kinds}", where, remedy)
    return found.popitem()
