"""Cameras and URLs, which are opened again when they break off."""

import logging
import re
import time
from abc import abstractmethod
from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager, suppress
from itertools import chain, islice
from pathlib import Path
from threading import Event
from typing import Any

from netc import pictures
from netc.errors import Error, Location, check_choice, require
from netc.graph import Array
from netc.vision.media import containers, video
from netc.vision.media.frame import Frame
from netc.vision.media.streams.stream import Frames, Stream

log = logging.getLogger("netc")

SCHEMES = "http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "rtp", "srt", "tcp", "udp"
TIMEOUT = 10  # The seconds of silence after which a connection counts as lost.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0  # Between tries to connect again.
_SECRET = re.compile(r"(?<=://)[^/]*(?=@)|((?:pass|pwd|token|key|secret|auth|sig)\w*=)[^&;]*", re.IGNORECASE)


class _Reconnecting(Stream):
    """One that is opened again whenever it breaks off. Only a failure at the start is an error."""

    @abstractmethod
    def _open(self) -> AbstractContextManager[Any]:
        """OpenCV's capture."""

    def _pause(self, rate: float) -> float:
        """The least time between two frames."""
        return 0

    def _read(self, stop: Event) -> Frames:
        with self._open() as capture:
            frames = yield from self._arrivals(video.pictures_of(capture), video.rate_of(capture), 0, stop)
        yield from self._reconnected(frames, stop)

    def _reconnected(self, frames: int, stop: Event) -> Frames:
        """What follows a first connection, which gave so many frames."""
        if not frames:
            raise Error("no frames come from this", Location(self.name))
        while not stop.is_set():
            log.warning("%s broke off. Connecting again.", self.name)
            pause, before = _FIRST_PAUSE, frames
            while frames == before and not stop.wait(pause):
                pause = min(2 * pause, _LONGEST_PAUSE)
                with suppress(Error), self._open() as capture:
                    if first := [*islice(rest := video.pictures_of(capture), 1)]:
                        log.warning("%s is back.", self.name)
                        frames = yield from self._arrivals(
                            chain(first, rest), video.rate_of(capture), frames, stop
                        )

    def _arrivals(
        self, arriving: Iterable[Array], rate: float, number: int, stop: Event
    ) -> Generator[Frame, None, int]:
        """The pictures as frames from `number` on. It returns the number of the next."""
        due = 0.0
        for picture in arriving:
            stop.wait(due - time.monotonic())
            due = time.monotonic() + self._pause(rate)
            yield Frame(self.name, picture, number, rate, time.time())
            number += 1
        return number


class Camera(_Reconnecting):
    """By its number, by its device's path, or as a GStreamer pipeline, which is how a Jetson has it."""

    def __init__(self, which: int | str) -> None:
        self._which = which
        self.name = f"camera {which}" if isinstance(which, int) else _without_secrets(which)

    def _open(self) -> AbstractContextManager[Any]:
        cv2, remedy = require("cv2"), "Check that it is plugged in, and that no other program is using it."
        if isinstance(self._which, int):
            api = cv2.CAP_ANY
        elif " ! " in self._which:
            api, remedy = cv2.CAP_GSTREAMER, "A pipeline needs an OpenCV that was built with GStreamer."
        else:
            api = cv2.CAP_V4L2
        return video.opened(self._which, Error("cannot open this camera", Location(self.name), remedy), api)


class Url(_Reconnecting):
    """A stream, or a picture or a video on a web server. Only the stream is endless."""

    def __init__(self, url: str) -> None:
        scheme, colon, rest = url.partition(":")
        check_choice("kind of URL", scheme.lower(), SCHEMES)
        self._url, self.name = scheme.lower() + colon + rest, _without_secrets(url)
        self._suffix = Path(re.split(r"[?#]", rest)[0]).suffix.lower()

    def _open(self) -> AbstractContextManager[Any]:
        cv2, remedy = require("cv2"), "Check the address and the password, and that the server is running."
        waits = cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 1000 * TIMEOUT, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 1000 * TIMEOUT
        failure = Error("cannot open this stream", Location(self.name), remedy)
        return video.opened(self._url, failure, cv2.CAP_FFMPEG, waits)

    def _pause(self, rate: float) -> float:
        """A playlist's frames come seconds' worth at a time, so nearly all of them would be dropped."""
        return 0.9 / rate if self._suffix in (".m3u8", ".mpd") else 0

    def _read(self, stop: Event) -> Frames:
        if contents := self._picture_file():
            yield Frame(self.name, pictures.read(contents, self.name))
            return
        with self._open() as capture:
            declared, rate, number = video.declared_frames(capture), video.rate_of(capture), 0
            arriving, slack = video.pictures_of(capture), containers.SECONDS_OF_SOUND_ALONE * rate
            # A stream of MP4's fragments declares the length of its first, and then goes on.
            for number, picture in enumerate(islice(arriving, declared and int(declared + slack)), 1):
                yield Frame(self.name, picture, number - 1, rate)
            frames = yield from self._arrivals(arriving, rate, number, stop)
        if declared and frames < max(declared - slack, 1):
            raise Error(f"this video ends after {frames} of its {declared} frames", Location(self.name))
        is_file = frames == number > 0 or (frames == 1 and self._url.startswith("http"))
        if not is_file:
            yield from self._reconnected(frames, stop)

    def _picture_file(self) -> bytes:
        """A picture is decoded as a local one is. Some cameras give such a name to a stream."""
        from http.client import HTTPException
        from urllib.request import urlopen

        if self._url.startswith("http") and self._suffix in pictures.SUFFIXES:
            # Where this fails, FFmpeg gets its turn: it knows more ways to log in.
            with suppress(OSError, ValueError, HTTPException), urlopen(self._url, timeout=TIMEOUT) as reply:
                if reply.headers.get_content_maintype() != "multipart":
                    return bytes(reply.read(pictures.LARGEST_FILE + 1))
        return b""


def _without_secrets(url: str) -> str:
    return _SECRET.sub(r"\1***", url)
