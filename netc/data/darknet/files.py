"""The .data file and its lists of pictures. As in Darknet, paths start from the working directory."""

import os
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from netc import pictures
from netc.data import listed
from netc.errors import Error, Errors, Location, did_you_mean, require
from netc.files import AnyPath
from netc.frontends.darknet.cfg import read_data
from netc.names import read_names

T = TypeVar("T")

MOST_CLASSES = 1 << 20
MOST_FAULTS_SHOWN = 10

_KEYS = (
    "classes train valid test names labels backup results eval top map leaves difficult saveweights savelast"
)


def _missing(what: str, path: str, where: Location) -> Error:
    folder = Path(where.file).parent
    remedy = "Paths start from the working directory."
    if os.path.lexists(folder / path):
        remedy += f' This one starts from "{folder}": run netc there.'
    return Error(f'there is no {what} "{path}"', where, remedy)


class DataFile:
    def __init__(self, path: AnyPath) -> None:
        self.keys = keys = read_data(path)
        for key in keys.entries:
            if key not in _KEYS.split():
                keys.warn(f'a .data file has no key "{key}"', key, did_you_mean(key, _KEYS.split()))
        self.classes = keys.count("classes") if "classes" in keys else None
        if (self.classes or 0) > MOST_CLASSES:
            raise keys.error(f"there are {self.classes} classes, and the limit is {MOST_CLASSES}", "classes")
        for key in "top", "saveweights", "savelast":
            keys.count(key)
        for warning in keys.warnings:
            warnings.warn(warning, stacklevel=2)

    def path(self, key: str, default: str | None = None) -> str:
        """A file or a folder. Darknet drops the spaces in a path, but its author may have meant them."""
        squeezed = self.keys.text(key, default)
        written = self.keys.at(key).text.partition("=")[2].strip() if key in self.keys else squeezed
        spellings = [x.replace("\\", "/") for x in (re.split(r"\s+[#;]", written)[0], written, squeezed)]
        return next(filter(os.path.lexists, spellings), spellings[0])

    def file(self, key: str) -> str:
        if not os.path.lexists(path := self.path(key)):
            raise _missing("file", path, self.keys.at(key))
        return path

    def listing(self, key: str) -> "Listing":
        return Listing(self.file(key))

    def labels(self, classes: int) -> list[str]:
        """The words that tell a picture's class from its path."""
        return read_names(self.file("labels"), classes)[:classes]

    def names(self, classes: int) -> list[str]:
        """What to call the classes: their names, or else their labels, or else their numbers."""
        key = next((key for key in ("names", "labels") if key in self.keys), None)
        return read_names(self.file(key), classes) if key else list(map(str, range(classes)))

    def check_classes(self, classes: int, cfg: str) -> None:
        if self.classes not in (None, classes):
            cause = f"this data set has {self.classes} classes, but {cfg} has {classes}"
            raise self.keys.error(
                cause, "classes", "Give both the same number, and the cfg the filters for it."
            )


class Listing:
    """The paths in a list of pictures. They are all of a data set that stays in memory."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.paths: list[str] = []
        self._lines: list[int] = []
        for line, where in listed(file):
            self.paths.append(line.replace("\\", "/"))
            self._lines.append(where.line)
        if not self.paths:
            raise Error("this list names no pictures", Location(file), "Give it one path on each line.")

    def __len__(self) -> int:
        return len(self.paths)

    def at(self, index: int) -> Location:
        return Location(self.file, self._lines[index], text=self.paths[index])

    def check(self, label: Callable[[int], object]) -> None:
        deque(self.checked(label), maxlen=0)

    def checked(self, label: Callable[[int], T], decode: bool = False) -> Iterator[T]:
        """Each picture's `label(index)`, and at the end an error for all pictures and labels at fault.

        Unless asked to `decode` the pictures, this looks only at their first bytes.
        """
        cv2, faults, count = require("cv2"), [], 0
        for index, path in enumerate(self.paths):
            try:
                if not os.path.lexists(path):
                    raise _missing("picture", path, self.at(index))
                if decode or not (path.isascii() and cv2.haveImageReader(path)):
                    pictures.read(path)
                yield label(index)
            except Error as error:
                count += 1
                faults += [error] if count <= MOST_FAULTS_SHOWN else []
        if count > MOST_FAULTS_SHOWN:
            faults.append(
                Error(f"in all, {count} of its {len(self)} pictures are at fault", Location(self.file))
            )
        if faults:
            raise Errors(faults)
