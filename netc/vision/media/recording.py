"""Writing a video through OpenCV, which reports no failure by itself."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from netc.errors import Error, Location, require
from netc.files import writing
from netc.graph import Array
from netc.vision.media import video
from netc.vision.media.frame import Frame

CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}

_LONGEST_GAP = 2  # The seconds of an outage that a recording keeps.


@contextmanager
def recording(path: str, first: Frame) -> Iterator[Callable[[Frame, Array], None]]:
    """Gives the function that adds a frame's picture to a video, which has the `first` one's size and rate.

    A picture stays until the next is due, so a video that lost frames still runs at the speed of life.
    """
    cv2, suffix, size = require("cv2"), Path(path).suffix.lower(), first.picture.shape[1::-1]
    rate, written, due = first.rate or video.USUAL_RATE, 0, 0.0
    last: tuple[Frame, Array] | None = None

    def write(pixels: Array) -> None:
        nonlocal written
        writer.write(pixels)
        written += 1

    def add(frame: Frame, picture: Array) -> None:
        nonlocal last, due
        if last:
            due += min(_frames_between(last[0], frame, rate), _LONGEST_GAP * rate + 1)
            while written < round(due):
                write(last[1])
        fitting = picture if picture.shape[1::-1] == size else cv2.resize(picture, size)
        last = frame, cv2.cvtColor(fitting, cv2.COLOR_RGB2BGR)
        write(last[1])

    with writing(path) as file, _room_for(path) as folder:
        draft = Path(folder, "draft" + suffix)
        writer = cv2.VideoWriter(str(draft), cv2.VideoWriter.fourcc(*CODECS[suffix]), rate, size)
        try:
            if not writer.isOpened():
                raise Error("this build of OpenCV cannot write such a video", Location(path), "Try .avi.")
            yield add
        finally:
            writer.release()
        if not _holds(str(draft), written):
            remedy = f'Check that there is room in "{Path(folder).parent}".'
            raise Error(f"OpenCV could not write all {written} frames of this video", Location(path), remedy)
        with draft.open("rb") as finished:
            shutil.copyfileobj(finished, file)


def _frames_between(earlier: Frame, later: Frame, rate: float) -> float:
    """By the clock where there is one, since many cameras claim a rate that they do not have."""
    if earlier.time is not None and later.time is not None:
        return (later.time - earlier.time) * rate
    return (later.number or 0) - (earlier.number or 0)


def _room_for(path: str) -> TemporaryDirectory[str]:
    """Beside the video if OpenCV can name that, since the system's own folder may lie in memory."""
    folder = Path(path).resolve().parent
    return TemporaryDirectory(prefix=".netc-", dir=folder if video.is_unicode(folder) else None)


def _holds(path: str, count: int) -> bool:
    """Whether a video has so many frames, and says how many, which its writer does last."""
    undecoded = require("cv2").CAP_PROP_FORMAT, -1
    with suppress(Error), video.opened_file(path, undecoded) as capture:
        return video.declared_frames(capture) > 0 and sum(iter(capture.grab, False)) >= count
    return False
