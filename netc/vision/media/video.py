"""Reading videos through OpenCV, which reports no failure by itself."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from netc.errors import Error, Location, require
from netc.graph import Array
from netc.vision.media.containers import least_frames
from netc.vision.media.frame import Frame

SUFFIXES = {
    *(
        ".mp4",
        ".m4v",
        ".mov",
        ".mkv",
        ".avi",
        ".webm",
        ".mpg",
        ".mpeg",
        ".wmv",
        ".flv",
        ".ts",
        ".mts",
        ".m2ts",
    ),
    *(".3gp", ".ogv", ".h264", ".264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".y4m"),
}
USUAL_RATE = 25

_HIGHEST_RATE = 1000  # Above it, a stream has given the ticks of its clock.
_TRIES_PAST_THE_END = 1000


@contextmanager
def opened(
    source: str | int, failure: Error, api: int | None = None, settings: Sequence[int] = ()
) -> Iterator[Any]:
    """OpenCV's capture of anything that it can open, by default through FFmpeg."""
    cv2 = require("cv2")
    if not is_unicode(source):
        raise failure
    capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG if api is None else api, settings)
    try:
        if not capture.isOpened():
            raise failure
        yield capture
    finally:
        capture.release()


@contextmanager
def opened_file(path: str, settings: Sequence[int] = ()) -> Iterator[Any]:
    with ExitStack() as stack:
        name = Path(path).resolve()  # FFmpeg would take a relative name such as "tcp:x.mp4" for an address.
        if not is_unicode(name):
            link = Path(stack.enter_context(TemporaryDirectory()), "video" + Path(path).suffix)
            link.symlink_to(name)
            name = link
        failure = Error("this is not a video, or it is damaged", Location(path))
        yield stack.enter_context(opened(str(name), failure, settings=settings))


def is_unicode(name: object) -> bool:
    """OpenCV crashes on a name that is not."""
    return not re.search("[\udc80-\udcff]", str(name))


def length(path: str) -> float:
    """How many frames a video says that it has. One that does not say may be endless."""
    with suppress(Error), opened_file(path) as capture:
        return declared_frames(capture) or inf
    return 1


def declared_frames(capture: Any) -> int:
    return max(int(capture.get(require("cv2").CAP_PROP_FRAME_COUNT)), 0)


def rate_of(capture: Any) -> float:
    rate: float = capture.get(require("cv2").CAP_PROP_FPS)
    return rate if 0 < rate <= _HIGHEST_RATE else USUAL_RATE


def pictures_of(capture: Any) -> Iterator[Array]:
    """Up to the first that cannot be read."""
    cv2 = require("cv2")
    while (pixels := capture.read()[1]) is not None:
        yield cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def goes_on(capture: Any) -> bool:
    """A frame that cannot be decoded looks like the end, but for the frames that follow it."""
    return any(capture.grab() for _ in range(_TRIES_PAST_THE_END))


def frames(path: str) -> Iterator[Frame]:
    """Those of a file. After the last that can be read, a video that stops short raises an Error."""
    cv2, count, last = require("cv2"), 0, 0.0
    with opened_file(path) as capture:
        declared, rate = declared_frames(capture), rate_of(capture)
        for count, picture in enumerate(pictures_of(capture), 1):
            last = max(last, capture.get(cv2.CAP_PROP_POS_MSEC))
            yield Frame(path, picture, count - 1, rate)
        if not count:
            raise Error("this video has no frames, or it is damaged", Location(path))
        if goes_on(capture):
            raise Error(f"this video is damaged after {count} frames", Location(path))
    # Where the rate varies, the last frame's time tells how far the video has got.
    if max(count, round(last * rate / 1000) + 1) < least_frames(path, declared, rate):
        raise Error(f"this video ends after {count} of its {declared} frames", Location(path))
