"""Pictures, videos and streams: finding and naming them, and drawing on pictures and writing them."""

import colorsys
import glob
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from netc import pictures
from netc.errors import Error, Location, require
from netc.files import reading, writing
from netc.graph import Array
from netc.vision.media import streams, video
from netc.vision.media.frame import Frame
from netc.vision.media.recording import CODECS

WRITTEN_PICTURES = pictures.SUFFIXES - {".pgm", ".jfif", ".avif"}
SUFFIXES = pictures.SUFFIXES | video.SUFFIXES

Input = str | streams.Stream  # A file's path, or a stream.


def suffix_of(path: str) -> str:
    return Path(path).suffix.lower()


def is_video(path: str) -> bool:
    return suffix_of(path) in video.SUFFIXES


def inputs(arguments: Iterable[str]) -> list[Input]:
    """What a user's arguments name. The files in a folder are only ever files."""
    found: list[Input] = []
    for word in arguments:
        found += [stream] if (stream := streams.named(word)) else find([word])
    return found


def find(paths: Iterable[str]) -> list[str]:
    """The files, with each folder replaced by the pictures and videos directly in it, sorted by name."""
    files = []
    for path in chain.from_iterable(map(_expanded, paths)):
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


def _expanded(path: str) -> list[str]:
    """What a name with * or ? matches, unless a file has that very name. Windows's shells pass them on."""
    return [path] if os.path.lexists(path) else sorted(glob.glob(path.replace("[", "[[]"))) or [path]  # noqa: PTH207


def length(inputs: Sequence[Input]) -> float | None:
    """How many pictures they say that they hold. No stream tells before it is read."""
    files = [each for each in inputs if isinstance(each, str)]
    return (
        sum(video.length(file) if is_video(file) else 1 for file in files)
        if len(files) == len(inputs)
        else None
    )


def frames(path: str) -> Iterator[Frame]:
    """A video's, or a picture as the only one."""
    yield from video.frames(path) if is_video(path) else [Frame(path, pictures.read(path))]


def _writable(source: Input) -> Collection[str]:
    """A stream may be recorded, or keep a picture up to date."""
    if isinstance(source, streams.Stream):
        return {*CODECS, *WRITTEN_PICTURES}
    return CODECS if is_video(source) else WRITTEN_PICTURES


def writable_name(path: str) -> str:
    """The file's name, with one more suffix if netc cannot write its format."""
    more = "" if suffix_of(path) in _writable(path) else ".mp4" if is_video(path) else ".png"
    return Path(path).name + more


def check_writable(path: str, source: Input) -> None:
    """Refuse a name under which netc cannot write what the `source` holds."""
    if suffix_of(path) not in (suffixes := _writable(source)):
        cause = f"cannot write a {'video' if '.mp4' in suffixes else 'picture'} under this name"
        raise Error(cause, Location(path), f"End it in one of {', '.join(sorted(suffixes))}.")


def write_picture(path: str, picture: Array) -> None:
    cv2 = require("cv2")
    done, encoded = cv2.imencode(Path(path).suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
    if not done:
        raise Error("this format cannot hold the picture", Location(path), "Try .png.")
    with writing(path) as file:
        file.write(encoded)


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
