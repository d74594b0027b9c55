"""COCO's labels: one JSON file for all the pictures of a split."""

import os
from collections import defaultdict
from pathlib import Path

from netc.data.annotations.dataset import Box, Collector, Corners, around, class_name
from netc.data.annotations.documents import JsonFile, Record
from netc.data.annotations.folder import Folder, locate, mentions, split_named, written_path
from netc.errors import Error

_SAMPLE = 50  # The pictures by which their folder is found.


def find(folder: Folder) -> list[Path]:
    files = [path for path in folder.files(".json") if not folder.namesakes(path)]
    files = [path for path in files if mentions(path, '"categories"', '"file_name"')]
    # COCO's own folder also has captions and key points.
    return [path for path in files if path.name.startswith("instances_")] or files


def read(files: list[Path], folder: Folder, into: Collector) -> None:
    for file in files:
        with into.noting_faults():
            split = split_named(file.stem, *reversed(file.parent.parts[len(folder.path.parts) :]))
            _read_file(file, split if files[1:] else None, into)


def _read_file(file: Path, split: str | None, into: Collector) -> None:
    document = JsonFile(file)
    if isinstance(document.top.values, dict) and "shapes" in document.top.values:
        raise Error("these are LabelMe's labels for one picture", document.top.where, "Give their folder.")
    images = {image.text("id"): image for image in document.records("images")}
    if len(images) < len(document.top.get("images")):
        raise Error("two of these pictures have one id", document.top.where, "Give each its own.")
    annotations, used = defaultdict(list), set[str]()
    for each in document.records("annotations"):
        with into.noting_faults():
            if each.text("image_id") not in images:
                raise Error(f"there is no picture with the id {each.text('image_id')}", each.where)
            annotations[each.text("image_id")].append(each)
            used.add(str(each.get("category_id")))
    names = _categories(list(document.records("categories")), used)
    into.names += names.values()

    home = _home(file, [image.text("file_name") for image in list(images.values())[:_SAMPLE]])
    for key, image in images.items():
        with into.noting_faults():
            if not (path := _picture(image.text("file_name"), home)):
                raise Error(f'there is no picture "{image.text("file_name")}" in "{home}"', image.where)
            stated = round(image.number("height")), round(image.number("width"))
            with into.picture(path, image.where, split, stated) as boxes:
                for each in annotations[key]:
                    with into.noting_faults():
                        boxes.append(_box(each, names))


def _categories(records: list[Record], used: set[str]) -> dict[str, str]:
    """The names by their ids, in that order. Roboflow adds a parent of all classes, which is none itself."""
    records.sort(key=lambda each: (len(each.text("id")), each.text("id")))
    parents = [each.get("supercategory") for each in records]
    return {
        each.text("id"): class_name(each.text("name"), each.where)
        for each in records
        if each.text("id") in used
        or not (each.get("supercategory") == "none" and each.get("name") in parents)
    }


def _home(file: Path, names: list[str]) -> Path:
    """The folder near the file that has most of these pictures. Its own, or one of its split, comes first."""
    here, above = file.parent, Path(os.path.normpath(file.parent / os.pardir))
    near = [
        path for root in (here, above) for pattern in ("*", "images/*") for path in sorted(root.glob(pattern))
    ]
    subset, split = file.stem.rpartition("_")[2], split_named(file.stem)

    def fitness(folder: Path) -> tuple[int, bool, bool, bool]:
        found = sum(_picture(name, folder) is not None for name in names)
        is_of_split = bool(split) and split_named(folder.name) == split
        return found, folder.name == subset, is_of_split, folder == here

    return max([here, above, *filter(os.path.isdir, near)], key=fitness)


def _picture(name: str, home: Path) -> Path | None:
    return locate(name, home) or locate(written_path(name).name, home)


def _box(annotation: Record, names: dict[str, str]) -> Box:
    if (category := annotation.text("category_id")) not in names:
        raise Error(f"there is no category with the id {category}", annotation.where)
    is_crowd = annotation.get("iscrowd") in (1, "1", "true")
    return Box(names[category], _corners(annotation), annotation.where, is_crowd)


def _corners(annotation: Record) -> Corners:
    if not annotation.get("bbox") and isinstance(annotation.get("segmentation"), list):
        points = annotation.numbers("segmentation")
        if points and not len(points) % 2:
            return around(points)
    if len(numbers := annotation.numbers("bbox")) != 4:
        raise Error('"bbox" must be four numbers: left, top, width and height', annotation.where)
    left, top, width, height = numbers
    return left, top, left + width, top + height
