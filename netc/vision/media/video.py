"""Videos, read and written through OpenCV, which reports no failure of either by itself."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from netc.errors import Error, Location, require
from netc.files import writing
from netc.graph import Array
from netc.vision.media.containers import least_frames

CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
SUFFIXES = {*CODECS, ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".ts"}

_TRIES_PAST_THE_END = 1000


@contextmanager
def _capture(path: str, *settings: int) -> Iterator[Any]:
    cv2 = require("cv2")
    with ExitStack() as stack:
        name = Path(path).resolve()  # FFmpeg would take a relative name such as "tcp:x.mp4" for an address.
        if re.search("[\udc80-\udcff]", str(name)):  # OpenCV crashes on a name that is not UTF-8.
            link = Path(stack.enter_context(TemporaryDirectory()), "video" + Path(path).suffix)
            link.symlink_to(name)
            name = link
        capture = cv2.VideoCapture(str(name), cv2.CAP_FFMPEG, settings)
        stack.callback(capture.release)
        if not capture.isOpened():
            raise Error("this is not a video, or it is damaged", Location(path))
        yield capture


def length(path: str) -> float:
    """How many frames a video says that it has. One that does not say may be endless."""
    with suppress(Error), _capture(path) as capture:
        return _declared_frames(capture) or inf
    return 1


def _declared_frames(capture: Any) -> int:
    return max(int(capture.get(require("cv2").CAP_PROP_FRAME_COUNT)), 0)


def frames(path: str) -> Iterator[Array]:
    """The pictures of a video. After the last that can be read, one that stops short raises an Error."""
    cv2, count, last = require("cv2"), 0, 0.0
    with _capture(path) as capture:
        while (frame := capture.read()[1]) is not None:
            count, last = count + 1, max(last, capture.get(cv2.CAP_PROP_POS_MSEC))
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        if not count:
            raise Error("this video has no frames, or it is damaged", Location(path))
        # A frame that cannot be decoded looks like the end, but for the frames that follow it.
        if any(capture.grab() for _ in range(_TRIES_PAST_THE_END)):
            raise Error(f"this video is damaged after {count} frames", Location(path))
        declared, rate = _declared_frames(capture), capture.get(cv2.CAP_PROP_FPS)
    # Where the rate varies, the last frame's time tells how far the video has got.
    if max(count, round(last * rate / 1000) + 1) < least_frames(path, declared, rate):
        raise Error(f"this video ends after {count} of its {declared} frames", Location(path))


@contextmanager
def writing_like(path: str, other: str) -> Iterator[Callable[[Array], None]]:
    """Gives the function that adds a frame to a video, which has the size and the rate of an `other`."""
    cv2, suffix, count = require("cv2"), Path(path).suffix.lower(), 0
    with _capture(other) as capture:
        rate = capture.get(cv2.CAP_PROP_FPS) or 25
        size = [int(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)]

    def add(frame: Array) -> None:
        nonlocal count
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        count += 1

    with writing(path) as file, TemporaryDirectory() as folder:
        draft = Path(folder, "draft" + suffix)
        writer = cv2.VideoWriter(str(draft), cv2.VideoWriter.fourcc(*CODECS[suffix]), rate, size)
        try:
            if not writer.isOpened():
                raise Error("this build of OpenCV cannot write such a video", Location(path), "Try .avi.")
            yield add
        finally:
            writer.release()
        if not _holds(str(draft), count):
            remedy = f'Check that there is room in "{Path(folder).parent}", or set TMPDIR to another folder.'
            raise Error(f"OpenCV could not write all {count} frames of this video", Location(path), remedy)
        with draft.open("rb") as finished:
            shutil.copyfileobj(finished, file)


def _holds(path: str, count: int) -> bool:
    """Whether a video has so many frames, and says how many, which its writer does last."""
    with suppress(Error), _capture(path) as capture:
        return _declared_frames(capture) > 0 and sum(iter(capture.grab, False)) == count
    return False
