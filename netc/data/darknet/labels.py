"""What is in each picture: boxes from a text file beside it, or a class from its path."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from netc.data.darknet.files import Listing
from netc.errors import Error, Location, warn
from netc.frontends.darknet.cfg import LARGEST_FILE
from netc.graph import Array
from netc.ir import Source

_LARGEST_SIDE = 1.05  # Labelling tools round a box around a whole picture to a little more than 1.


def label_files(picture: str, pjreddie: bool = False) -> list[str]:
    """Where a picture's boxes may be. The place at which the fork looks comes first."""
    beside = os.path.splitext(picture)[0] + ".txt"  # noqa: PTH122  (pathlib would double the time to load)
    known_sets = re.sub(r"(?<![^/])(JPEGImages|images(?=/(train|val)201[47]/))(?=/)", "labels", beside)
    any_set = re.sub("JPEGImages|images", "labels", beside, count=1)
    last_folder = re.sub(r"(.*)(?<![^/])images/", r"\1labels/", beside)
    forks = [any_set, known_sets] if pjreddie else [known_sets, any_set]
    return list(dict.fromkeys([*forks, last_folder, beside]))


@dataclass(frozen=True)
class BoxLabels:
    """For each picture, rows of (x, y, w, h, class). They are read anew each time."""

    listing: Listing
    classes: int
    pjreddie: bool = False

    def __call__(self, index: int, quiet: bool = False) -> Array:
        places = label_files(self.listing.paths[index], self.pjreddie)
        path = next(filter(os.path.lexists, places), None)
        if path is None:
            remedy = "Write its boxes there, or an empty file if it shows no object."
            raise Error(f'this picture has no label file "{places[0]}"', self.listing.at(index), remedy)
        lines = Source.read(path, LARGEST_FILE, "label file").lines()
        boxes = ((line.partition("#")[0].split(), where) for line, where in lines)
        rows = [self._row(words, where, quiet) for words, where in boxes if words]
        return np.array(rows, np.float32).reshape(-1, 5)

    def _row(self, words: list[str], where: Location, quiet: bool) -> tuple[float, ...]:
        try:
            label, x, y, w, h = map(float, words)
        except ValueError:
            remedy = "Write five numbers, with decimal points: class, centre x, centre y, width and height."
            raise Error("this is not a box", where, remedy) from None
        if not (0 <= label < self.classes and label.is_integer()):
            raise Error(f"there is no class {words[0]}", where, f"Classes run from 0 to {self.classes - 1}.")
        if not (0 <= x <= 1 and 0 <= y <= 1 and 0 <= w <= _LARGEST_SIDE and 0 <= h <= _LARGEST_SIDE):
            remedy = "Give its centre and size as fractions of the picture, from 0 to 1, and not in pixels."
            raise Error("this box is not inside its picture", where, remedy)
        if not (w * h or quiet):
            warn("this box has no area, so nothing is learnt from it", where)
        return x, y, w, h, label


class ClassLabels:
    """For each picture, the class whose label its path contains.

    Darknet takes every label that is anywhere in the path, so that "bobcat" also counts as "cat". Here a
    label does not count where it is part of a longer one, and a path with two is refused.
    """

    def __init__(self, listing: Listing, labels: Sequence[str]) -> None:
        self.listing, self.labels = listing, labels
        self._numbers = {label: number for number, label in enumerate(labels) if label}
        self._lengths = sorted(set(map(len, self._numbers)), reverse=True)

    def __call__(self, index: int) -> int:
        path, found, covered = self.listing.paths[index], set[str](), 0
        for start in range(len(path)):
            for length in self._lengths:
                if covered < start + length <= len(path) and path[start : start + length] in self._numbers:
                    found.add(path[start : start + length])
                    covered = start + length
        if len(found) != 1:
            cause = f"the labels {', '.join(sorted(found))} are all" if found else "none of the labels is"
            remedy = (
                "A picture's class is the one label that its path contains: rename the file or its folder."
            )
            raise Error(f"{cause} in this picture's path", self.listing.at(index), remedy)
        return self._numbers[found.pop()]
