"""Files of pictures and videos: finding them, reading their frames, drawing on them and writing them."""

import colorsys
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from netc.errors import Error, Location, require, warn
from netc.files import reading, writing
from netc.graph import Array

WRITTEN_PICTURES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".jp2"}
VIDEO_CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
VIDEO_SUFFIXES = {*VIDEO_CODECS, ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".ts"}
SUFFIXES = {*WRITTEN_PICTURES, ".pgm", ".jfif", ".avif", *VIDEO_SUFFIXES}


def is_video(path: str) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def find(paths: Iterable[str]) -> list[str]:
    """The files, with each folder replaced by the pictures and videos directly in it, sorted by name."""
    files = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112  (it never raises)
            with reading(path):
                files.append(path)
            continue
        inside = sorted(each for each in Path(path).glob("[!.]*") if each.is_file())
        media = [str(each) for each in inside if each.suffix.lower() in SUFFIXES]
        if not media:
            raise Error("there are no pictures or videos in this folder", Location(path))
        files += media
    return files


@contextmanager
def _capture(path: str) -> Iterator[Any]:
    cv2 = require("cv2")
    # FFmpeg would take a relative name such as "tcp:x.mp4" for an address.
    capture = cv2.VideoCapture(os.fsencode(Path(path).resolve()), cv2.CAP_FFMPEG)
    try:
        if not capture.isOpened():
            raise Error("this is not a video, or it is damaged", Location(path))
        yield capture
    finally:
        capture.release()


def length(path: str) -> float:
    """How many pictures a file says that it holds. A video that does not say may be endless."""
    if is_video(path):
        with suppress(Error), _capture(path) as capture:
            return _declared_frames(capture) or inf
    return 1


def _declared_frames(capture: Any) -> int:
    return max(int(capture.get(require("cv2").CAP_PROP_FRAME_COUNT)), 0)


def frames(path: str) -> Iterator[Array]:
    """The pictures of a video."""
    cv2, count = require("cv2"), 0
    with _capture(path) as capture:
        while (frame := capture.read()[1]) is not None:
            count += 1
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        if not count:
            raise Error("this video has no frames, or it is damaged", Location(path))
        # Some formats tell only a duration, from which OpenCV estimates the count.
        if count < 0.9 * (declared := _declared_frames(capture)):
            warn(f"this video ends after {count} of its {declared} frames", Location(path))


def _writable(video: bool) -> Collection[str]:
    return VIDEO_CODECS if video else WRITTEN_PICTURES


def writable_name(path: str) -> str:
    """The file's name, with one more suffix if netc cannot write its format."""
    name, video = Path(path).name, is_video(path)
    return name if Path(path).suffix.lower() in _writable(video) else name + (".mp4" if video else ".png")


def check_writable(path: str, video: bool) -> None:
    if Path(path).suffix.lower() not in _writable(video):
        cause = f"cannot write a {'video' if video else 'picture'} under this name"
        raise Error(cause, Location(path), f"End it in one of {', '.join(sorted(_writable(video)))}.")


def write_picture(path: str, picture: Array) -> None:
    cv2 = require("cv2")
    done, encoded = cv2.imencode(Path(path).suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
    if not done:
        raise Error("this format cannot hold the picture", Location(path), "Try .png.")
    with writing(path) as file:
        file.write(encoded)


@contextmanager
def writing_video(path: str, like: str) -> Iterator[Callable[[Array], None]]:
    """Gives the function that adds a frame to a video, which has the size and the rate of another."""
    cv2, suffix = require("cv2"), Path(path).suffix.lower()
    with _capture(like) as capture:
        rate = capture.get(cv2.CAP_PROP_FPS) or 25
        size = [int(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)]
    with writing(path) as file, TemporaryDirectory() as folder:
        draft = Path(folder, "draft" + suffix)
        with ExitStack() as stack:
            writer = cv2.VideoWriter(str(draft), cv2.VideoWriter.fourcc(*VIDEO_CODECS[suffix]), rate, size)
            stack.callback(writer.release)
            if not writer.isOpened():
                raise Error("this build of OpenCV cannot write such a video", Location(path), "Try .avi.")
            yield lambda frame: writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        with draft.open("rb") as finished:
            shutil.copyfileobj(finished, file)


def corners(boxes: Array, picture: Array) -> Array:
    """The left, top, right and bottom of boxes in pixels, within the picture."""
    limits = np.tile(picture.shape[1::-1], 2)
    edges = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
    return np.asarray((edges * limits).clip(0, limits - 1).round().astype(int))


def draw(picture: Array, boxes: Array, classes: Sequence[int], captions: Sequence[str]) -> Array:
    """A copy of the picture with each box in its class's colour. Earlier boxes lie on top."""
    cv2, picture = require("cv2"), picture.copy()
    thickness = max(1, round(max(picture.shape) / 400))
    font = cv2.FONT_HERSHEY_SIMPLEX, 0.25 + 0.15 * thickness
    for edges, label, caption in reversed(
        list(zip(corners(boxes, picture).tolist(), classes, captions, strict=True))
    ):
        # Steps of the golden ratio keep the hues of neighbouring classes apart.
        colour = [round(255 * part) for part in colorsys.hsv_to_rgb(label * 0.618034 % 1, 0.7, 1)]
        cv2.rectangle(picture, edges[:2], edges[2:], colour, thickness)
        (width, height), descent = cv2.getTextSize(caption, *font, 1)
        left, bottom = max(min(edges[0], picture.shape[1] - width), 0), max(edges[1], height + descent + 2)
        cv2.rectangle(
            picture, (left, bottom - height - descent - 2), (left + width + 2, bottom), colour, cv2.FILLED
        )
        cv2.putText(picture, caption, (left + 1, bottom - descent), *font, (0, 0, 0), 1, cv2.LINE_AA)
    return picture
