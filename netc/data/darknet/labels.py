"""What is in each picture: boxes from a text file beside it, or a class from its path."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from netc.data.darknet.files import MOST_FAULTS_SHOWN, Listing, NoLabel
from netc.errors import Error, Errors, Location, warn
from netc.frontends.darknet.cfg import LARGEST_FILE
from netc.graph import Array
from netc.ir import Source

ROUNDING = 0.05  # How far labelling tools let a box's centre or size stray beyond its picture.
_FIELDS = 5

_Box = tuple[tuple[float, ...], Location]  # A row of (x, y, w, h, class), and its line.


def label_files(picture: str, pjreddie: bool = False) -> list[str]:
    """Where a picture's boxes may be. The place at which the fork looks comes first."""
    beside = os.path.splitext(picture)[0] + ".txt"  # noqa: PTH122  (pathlib would double the time to load)
    known_sets = re.sub(r"(?<![^/])(JPEGImages|images(?=/(train|val)201[47]/))(?=/)", "labels", beside)
    any_set = re.sub("JPEGImages|images", "labels", beside, count=1)
    last_folder = re.sub(r"(.*)(?<![^/])images/", r"\1labels/", beside)
    forks = [any_set, known_sets] if pjreddie else [known_sets, any_set]
    return list(dict.fromkeys([*forks, last_folder, beside]))


def box_runs(words: list[str]) -> list[list[str]] | None:
    """A line's words in fives, if they are boxes. Darknet reads so, and a lost line break does no harm."""
    runs = [words[start : start + _FIELDS] for start in range(0, len(words), _FIELDS)]
    return None if runs[1:] and not all(len(x) == _FIELDS and x[0].isdecimal() for x in runs) else runs


class BoxLabels:
    """For each picture, rows of (x, y, w, h, class). They are read anew each time.

    As in Darknet, a picture that has no label file to begin with is a background, as long as few are.
    """

    def __init__(self, listing: Listing, classes: int, pjreddie: bool = False) -> None:
        self.listing, self.classes, self.pjreddie = listing, classes, pjreddie
        bare = [index for index in range(len(listing)) if not (self._file(index) or listing.lacks(index))]
        self._backgrounds = set(bare if len(bare) <= listing.damage.limit else ())

    def __call__(self, index: int) -> Array:
        return _array([] if index in self._backgrounds else self._boxes(index))

    def check(self) -> None:
        deque(self.checked(), maxlen=0)

    def checked(self, thorough: bool = False) -> Iterator[Array]:
        """Each picture's rows, as `Listing.checked` gives them, and then a count of what is odd in them."""
        outside, flat = dict[int, Location](), list[Location]()

        def noted(index: int) -> Array:
            boxes = [] if index in self._backgrounds and not thorough else self._boxes(index)
            for (x, y, w, h, _), where in boxes:
                if not (0 <= x <= 1 and 0 <= y <= 1):
                    outside.setdefault(index, where)
                if not w * h:
                    flat.append(where)
            return _array(boxes)

        yield from self.listing.checked(noted, thorough)
        if outside:
            cause = f"this box's centre is just outside its picture ({self._share(len(outside))})"
            if len(outside) > self.listing.damage.limit:
                remedy = "So many are no rounding error: correct these label files."
                raise Errors(Error(cause, x, remedy) for x in list(outside.values())[:MOST_FAULTS_SHOWN])
            warn(cause, outside[min(outside)])
        if flat:
            warn(f"this box has no area, so nothing is learnt from it ({len(flat)} in all)", flat[0])
        if self._backgrounds:
            first = self._no_file(min(self._backgrounds))
            share = self._share(len(self._backgrounds))
            warn(f"{first.cause}, so it counts as a background ({share})", first.where, first.remedy)

    def _share(self, count: int) -> str:
        return f"as in {count} of the {len(self.listing)} pictures of {self.listing.file}"

    def _file(self, index: int) -> str | None:
        return next(filter(os.path.lexists, label_files(self.listing.paths[index], self.pjreddie)), None)

    def _no_file(self, index: int) -> Error:
        picture = self.listing.paths[index]
        remedy = "Write its boxes there, or an empty file if it shows no object."
        remedy += " For labels in another format, make a job with netc new."
        for other in map(Path(picture).with_suffix, (".xml", ".json")):
            if os.path.lexists(other):
                remedy = f'To train from labels such as "{other}", make a job with netc new.'
        cause = f'this picture has no label file "{label_files(picture, self.pjreddie)[0]}"'
        return NoLabel(cause, self.listing.at(index), remedy)

    def _boxes(self, index: int) -> list[_Box]:
        if (path := self._file(index)) is None:
            raise self._no_file(index)
        boxes = []
        for line, where in Source.read(path, LARGEST_FILE, "label file").lines():
            if (runs := box_runs(words := line.partition("#")[0].split())) is None:
                remedy = "Give only the class and the box. For polygons, make a job with netc new."
                raise Error(f"this is not a box: it has {len(words)} values, and not 5", where, remedy)
            boxes += [(self._row(run, where), where) for run in runs]
        return boxes

    def _row(self, words: list[str], where: Location) -> tuple[float, ...]:
        try:
            label, x, y, w, h = map(float, words)
        except ValueError:
            remedy = "Write five numbers, with decimal points: class, centre x, centre y, width and height."
            raise Error("this is not a box", where, remedy) from None
        if not (0 <= label < self.classes and label.is_integer()):
            raise Error(f"there is no class {words[0]}", where, f"Classes run from 0 to {self.classes - 1}.")
        if not (all(-ROUNDING <= each <= 1 + ROUNDING for each in (x, y, w, h)) and min(w, h) >= 0):
            remedy = "Give its centre and size as fractions of the picture, from 0 to 1, and not in pixels."
            raise Error("this box is not inside its picture", where, remedy)
        return x, y, w, h, label


def _array(boxes: list[_Box]) -> Array:
    return np.array([row for row, _ in boxes], np.float32).reshape(-1, _FIELDS)


class ClassLabels:
    """For each picture, the class whose label its path contains.

    Darknet takes every label that is anywhere in the path, so that "bobcat" also counts as "cat". Here a
    label does not count where it is part of a longer one, and a path with two has no class.
    """

    def __init__(self, listing: Listing, labels: Sequence[str]) -> None:
        self.listing, self.labels = listing, labels
        self._numbers = {label: number for number, label in enumerate(labels) if label}
        self._lengths = sorted(set(map(len, self._numbers)), reverse=True)

    def check(self) -> None:
        deque(self.listing.checked(self), maxlen=0)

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
            raise NoLabel(f"{cause} in this picture's path", self.listing.at(index), remedy)
        return self._numbers[found.pop()]
