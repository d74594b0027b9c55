"""Pictures for training: decoded no larger than the net needs them, and kept within a bound on memory."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from netc import pictures
from netc.data.headers import Header
from netc.errors import Error, Location, require
from netc.graph import Array
from netc.ir import Source
from netc.pictures import Size

USUAL_MIB = 1024

_JPEG = b"\xff\xd8\xff"
_Version = tuple[str, int, int]  # A file's path, length and time of change.


def _room() -> int:
    if not (text := os.environ.get("NETC_PICTURE_CACHE", str(USUAL_MIB))).isdecimal():
        raise Error(f'NETC_PICTURE_CACHE is "{text}"', remedy="Set it to a whole number of MiB, or unset it.")
    return int(text) << 20


class PictureCache:
    """It fills up and then keeps what it has: pictures are drawn at random, so evicting would gain nothing.

    A picture is the same whether it was kept or not. Any thread may read.
    """

    def __init__(self) -> None:
        self._room, self._is_full = _room(), False
        self._sizes: dict[_Version, Size] = {}
        self._kept: dict[tuple[_Version, int], Array] = {}
        self._keeping = threading.Lock()

    def read(self, path: str, least: Size) -> Array:
        """The picture, made smaller by a whole factor that leaves both its sides `least` or more."""
        try:
            status = Path(path).stat()
        except (OSError, ValueError):
            return pictures.read(path)  # Its error tells why.
        version = path, status.st_size, status.st_mtime_ns
        size = self._sizes.get(version)
        if size and (picture := self._kept.get((version, _factor(size, least)))) is not None:
            return picture
        picture, size = read_reduced(path, least)
        picture.flags.writeable, key = False, (version, _factor(size, least))
        with self._keeping:
            self._is_full |= picture.nbytes > self._room
            if not self._is_full and key not in self._kept:
                self._room -= picture.nbytes
                self._kept[key], self._sizes[version] = picture, size
        return picture

    def warm(self, path: str, least: Size) -> None:
        """Read a picture ahead of its use, while there is room. Whoever uses a damaged one tells of it."""
        if not self._is_full:
            with suppress(Error):
                self.read(path, least)


def _factor(size: Size, least: Size) -> int:
    return max(min(size[0] // least[0], size[1] // least[1]), 1)


def read_reduced(path: str, least: Size) -> tuple[Array, Size]:
    """As `PictureCache.read`, with the picture's full size.

    A JPEG is decoded at a half, a quarter or an eighth, from only the low frequencies of its blocks.
    """
    cv2, data = require("cv2"), Source.read(path, pictures.LARGEST_FILE, "picture").data
    size = Header.read(path).size if data.startswith(_JPEG) else None
    step = max(step for step in (1, 2, 4, 8) if step <= _factor(size or least, least))
    flags = getattr(cv2, f"IMREAD_REDUCED_COLOR_{step}" if step > 1 else "IMREAD_COLOR")
    pixels = pictures.decode(data, flags, Location(path))
    size = size or (pixels.shape[0], pixels.shape[1])
    if (factor := _factor(size, least)) > step:
        pixels = cv2.resize(pixels, (size[1] // factor, size[0] // factor), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), size
