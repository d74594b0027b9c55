"""LabelMe's labels: a JSON file of shapes for each picture."""

import os
from dataclasses import replace
from math import dist
from pathlib import Path

from netc.data.annotations.dataset import Box, Collector, Corners, around, class_name
from netc.data.annotations.documents import JsonFile, Record
from netc.data.annotations.folder import Folder, leave_out, mentions, written_path
from netc.errors import Error

_WITHOUT_AREA = "point", "points", "line", "linestrip"


def find(folder: Folder) -> list[Path]:
    files = folder.files(".json")
    marked = {path for path in files if mentions(path, '"shapes"', '"imagePath"')}
    # One that is damaged beyond recognition is a fault to report.
    return [path for path in files if path in marked or folder.namesakes(path)] if marked else []


def read(files: list[Path], folder: Folder, into: Collector) -> None:
    leave_out(folder.read_each(files, lambda file: _read_file(file, folder, into), into), into)


def _read_file(file: Path, folder: Folder, into: Collector) -> Path:
    document = JsonFile(file)
    top, objects = document.top, dict[object, Box]()
    named = top.text("imagePath") if top.get("imagePath") else ""
    path = file.parent / written_path(named)
    if folder.namesakes(file) or not os.path.isfile(path):  # noqa: PTH113  (it never raises)
        path = folder.picture_for(file, named)
    stated = round(top.number("imageHeight")), round(top.number("imageWidth"))
    with into.picture(path, top.where, folder.split_of(path), stated) as boxes:
        for number, shape in enumerate(document.records("shapes")):
            with into.noting_faults():
                if shape.get("shape_type") in _WITHOUT_AREA:
                    into.note("this shape is a point or a line, and is left out", shape.where)
                    continue
                name = class_name(shape.text("label"), shape.where)
                box = Box(name, _corners(shape), shape.where, difficult=bool(shape.get("difficult")))
                # Shapes with one label and one group are the visible parts of one object.
                key = number if shape.get("group_id") is None else (name, shape.text("group_id"))
                objects[key] = replace(box, corners=around(objects.get(key, box).corners + box.corners))
        boxes += objects.values()
    return path


def _corners(shape: Record) -> Corners:
    points = shape.numbers("points")
    if len(points) < 4 or len(points) % 2:
        raise Error('"points" must be two pairs of x and y, or more', shape.where)
    if shape.get("shape_type") == "circle":
        (x, y), radius = points[:2], dist(points[:2], points[2:4])
        return x - radius, y - radius, x + radius, y + radius
    return around(points)
