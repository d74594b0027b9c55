"""The files of a data set's folder: which picture a label file is for, and which split a picture is in."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from netc.data import listed
from netc.data.annotations.dataset import SPLITS, Collector
from netc.data.darknet.job import Job
from netc.errors import Error, Location
from netc.files import reading

PICTURES = ".jpg .jpeg .jfif .png .bmp .tif .tiff .webp .avif .jp2 .ppm .pgm".split()  # noqa: SIM905

_SPLIT = re.compile(r"(?<![a-z])(?:(train(?:ing|val)?)|(val(?:id(?:ation)?)?)|(test(?:ing)?))(?![a-z])")
_OTHER_TASKS = "Action", "Layout", "Segmentation"  # VOC has lists for these too.
_ENOUGH_TO_TELL = 1 << 16


def split_named(*names: str) -> str | None:
    """The split that the first of such names as "valid", "val2017" and "obj_train_data" speaks of."""
    match = next(filter(None, (_SPLIT.search(name.lower()) for name in names)), None)
    return SPLITS[match.lastindex - 1] if match and match.lastindex else None


def written_path(text: str) -> PurePosixPath:
    """A path as a file from any system has it."""
    return PurePosixPath(text.strip().replace("\\", "/"))


def locate(text: str, *folders: Path) -> Path | None:
    """A path from one of the folders.

    It may be from another machine, so its ever shorter ends count too, and both ways to spell an accent.
    """
    parts = written_path(text).parts
    starts = (n for n in range(len(parts)) if n < max(len(parts) - 1, 1) or parts[n - 1] == "..")
    ends = (str(PurePosixPath(*parts[n:])) for n in starts)
    spelt = (x for end in ends for x in (end, *(unicodedata.normalize(form, end) for form in ("NFC", "NFD"))))
    return next(filter(os.path.exists, (folder / end for end in spelt for folder in folders)), None)


def mentions(path: Path, *words: str) -> bool:
    """Whether one of the words is near either end of a file, in UTF-8 or UTF-16. That tells its format."""
    with reading(path) as file:
        start = file.read(_ENOUGH_TO_TELL)
        file.seek(max(path.stat().st_size - _ENOUGH_TO_TELL, 0))
        ends = (start + file.read()).replace(b"\0", b"")
    return any(word.encode() in ends for word in words)


def _key(stem: str) -> str:
    return unicodedata.normalize("NFC", stem).casefold()


class Folder:
    """All files in and below a folder, but for hidden ones and those of training jobs."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _files(self) -> list[Path]:
        files, seen = [], set[str]()
        for parent, folders, names in os.walk(self.path, followlinks=True):
            seen.add(os.path.realpath(parent))
            inner = (Path(parent, name) for name in sorted(folders) if not name.startswith((".", "__MACOSX")))
            folders[:] = [x.name for x in inner if os.path.realpath(x) not in seen and not Job.at(x)]
            files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        return files

    def files(self, *suffixes: str) -> list[Path]:
        return [path for path in self._files if path.suffix.lower() in suffixes and path.is_file()]

    @cached_property
    def pictures(self) -> list[Path]:
        """Its own or, if it holds only labels, those in the usual folders beside it."""
        beside = (Folder(self.path / os.pardir / name) for name in ("JPEGImages", "images"))
        return self.files(*PICTURES) or [path for folder in beside for path in folder.files(*PICTURES)]

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        pictures = defaultdict(list)
        for path in self.pictures:
            pictures[_key(path.stem)].append(path)
        return dict(pictures)

    def namesakes(self, label: Path) -> list[Path]:
        """The pictures that a.txt or a.jpg.txt may be for."""
        bare = Path(label.stem).stem if Path(label.stem).suffix.lower() in PICTURES else label.stem
        return self._by_stem.get(_key(label.stem)) or self._by_stem.get(_key(bare), [])

    def picture_for(self, label: Path, stated: str = "") -> Path:
        """The nearest with a label file's own name or, failing that, with the name `stated` in it."""
        name = written_path(stated).name

        def nearness(picture: Path) -> tuple[bool, int, bool, bool]:
            shared = len({*picture.parent.parts} & {*label.parent.parts})
            is_usual = not {"JPEGImages", "images"}.isdisjoint(picture.parts)  # And not VOC's masks.
            return picture.parent == label.parent, shared, picture.name == name, is_usual

        found = sorted(self.namesakes(label) or self.namesakes(Path(name)), key=nearness, reverse=True)
        if not found:
            raise Error(f'there is no picture "{name or label.stem}" for these labels', Location(str(label)))
        if found[1:] and nearness(found[0]) == nearness(found[1]):
            cause = f'these labels may be for "{found[0]}" or for "{found[1]}"'
            raise Error(cause, Location(str(label)), "Rename one of the two.")
        return found[0]

    def split_of(self, picture: Path) -> str | None:
        """As its folders are named or, failing that, as lists such as val.txt say."""
        folders = picture.parent.parts[len(self.path.parts) :]
        return split_named(*reversed(folders)) or self._listed.get(_key(picture.stem))

    @cached_property
    def lists(self) -> list[Path]:
        """The lists of the splits' pictures. The earlier of two that name a picture counts."""
        order = ["train", "valid", "val", "validation", "test", "trainval"]
        found = (x for x in self.files(".txt") if x.stem.lower() in order and not self.namesakes(x))
        lists = (path for path in found if path.parent.name not in _OTHER_TASKS)
        return sorted(lists, key=lambda path: order.index(path.stem.lower()))

    @cached_property
    def _listed(self) -> dict[str, str | None]:
        splits: dict[str, str | None] = {}
        for file in self.lists:
            for line, _ in listed(str(file)):
                path = written_path(line)
                stem = path.stem if path.suffix.lower() in PICTURES else path.name
                splits.setdefault(_key(stem), split_named(file.stem))
        return splits

    def read_each(self, files: Iterable[Path], read: Callable[[Path], Path], into: Collector) -> list[Path]:
        """`read` takes in a label file, and gives its picture. The result is the others beside those."""
        labelled = set[Path]()
        for file in files:
            with into.noting_faults():
                labelled.add(read(file))
        folders = {path.parent for path in labelled}
        return [path for path in self.pictures if path.parent in folders and path not in labelled]


def leave_out(unlabelled: Iterable[Path], into: Collector) -> None:
    remedy = "If it shows no object, give it a label file without boxes."
    for path in unlabelled:
        into.note("this picture has no label file, and is left out", Location(str(path)), remedy)
