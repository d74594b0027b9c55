"""Inputs that can be read only once, and in their own time: cameras, URLs and pipes."""

import logging
import os
import re
import stat
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from itertools import chain, count
from math import inf
from pathlib import Path
from queue import Empty, Full, Queue
from threading import Event, Thread
from typing import Any

from netc import pictures
from netc.errors import Error, Location, check_choice, require
from netc.vision.media import containers, jpeg, video
from netc.vision.media.frame import Frame

log = logging.getLogger("netc")

SCHEMES = "http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "rtp", "srt", "tcp", "udp"
TIMEOUT = 10  # The seconds of silence after which a connection counts as lost.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0  # Between tries to connect again.
_POLL = 0.1  # On Windows, Ctrl-C does not end a wait.
_SECRET = re.compile(r"(?<=://)[^/]*(?=@)|((?:pass|pwd|token|key|secret|auth|sig)\w*=)[^&;]*", re.IGNORECASE)

Frames = Generator[Frame, None, None]


class Stream(ABC):
    """`name` is what to call it in results and messages."""

    name: str

    def __str__(self) -> str:
        return self.name

    @abstractmethod
    def _read(self, stop: Event) -> Frames:
        """Its frames as they arrive. Waits end once `stop` is set."""

    def frames(self, drop: bool | None = None, seconds: float = inf) -> Frames:
        """Its frames, for at most so many seconds. A thread reads them.

        With `drop`, a frame that nobody has taken gives way to the next, so that the caller never lags. That
        is the default for a camera and an endless URL. The others wait for the caller.
        """
        latest, stop, end = Queue[Frame | Exception | None](1), Event(), time.monotonic() + seconds
        reader = Thread(target=self._relay, args=(latest, stop, drop), name="netc-stream", daemon=True)
        reader.start()
        try:
            while time.monotonic() < end:
                try:
                    item = latest.get(timeout=_POLL)
                except Empty:
                    continue
                if isinstance(item, Exception):
                    raise item
                if item is None:
                    return
                yield item
        finally:
            stop.set()
            reader.join(2)  # It may be waiting for a source that is silent.

    def _relay(self, latest: Queue[Frame | Exception | None], stop: Event, drop: bool | None) -> None:
        def put(item: Frame | Exception | None) -> bool:
            while not stop.is_set():
                with suppress(Full):
                    latest.put(item, timeout=_POLL)
                    return True
            return False

        try:
            with closing(self._read(stop)) as frames:
                for frame in frames:
                    if drop or (drop is None and frame.time is not None):
                        with suppress(Empty):
                            latest.get_nowait()
                    if not put(frame):
                        return
            put(None)
        except Exception as error:
            put(error)


def named(word: str) -> Stream | None:
    """The stream that a user means by an argument, if any. Never call this for a name that a file gave."""
    if word == "-":
        return Pipe(None)
    with suppress(OSError, ValueError):
        mode = Path(word).stat().st_mode
        if stat.S_ISCHR(mode) and "video" in Path(word).resolve().name:
            return Camera(word)
        return Pipe(word) if stat.S_ISFIFO(mode) else None
    if re.fullmatch(r"[0-9]{1,4}", word):
        return Camera(int(word))
    if " ! " in word:
        return Camera(word)
    return Url(word) if re.match(r"[a-zA-Z][\w+]+://", word) else None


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
            yield from self._follow(capture, stop)

    def _follow(self, capture: Any, stop: Event) -> Frames:
        numbers = count()
        if not (yield from self._session(capture, numbers, stop)):
            raise Error("no frames come from this", Location(self.name))
        capture.release()
        while not stop.is_set():
            log.warning("%s broke off. Connecting again.", self.name)
            pause, frames = _FIRST_PAUSE, 0
            while not frames and not stop.wait(pause):
                pause = min(2 * pause, _LONGEST_PAUSE)
                with suppress(Error), self._open() as capture:
                    frames = yield from self._session(capture, numbers, stop)

    def _session(self, capture: Any, numbers: Iterator[int], stop: Event) -> Generator[Frame, None, int]:
        """The frames of one connection. It returns how many there were."""
        rate, frames, due = video.rate_of(capture), 0, 0.0
        for frames, picture in enumerate(video.pictures_of(capture), 1):
            stop.wait(due - time.monotonic())
            due, number = time.monotonic() + self._pause(rate), next(numbers)
            if number and frames == 1:
                log.warning("%s is back.", self.name)
            yield Frame(self.name, picture, number, rate, time.time())
        return frames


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
            if not (declared := video.declared_frames(capture)):
                yield from self._follow(capture, stop)
                return
            frames, rate = 0, video.rate_of(capture)
            for frames, picture in enumerate(video.pictures_of(capture), 1):
                yield Frame(self.name, picture, frames - 1, rate)
        if not frames or frames < declared - containers.SECONDS_OF_SOUND_ALONE * rate:
            raise Error(f"this video ends after {frames} of its {declared} frames", Location(self.name))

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


class Pipe(Stream):
    """A named pipe or, with no path, the standard input. It holds a video, a picture or JPEGs in a row."""

    def __init__(self, path: str | None) -> None:
        self._path, self.name = path, path or "<stdin>"
        if not path and sys.stdin.isatty():
            raise Error(
                '"-" reads the standard input, but that is a terminal', remedy="Pipe a video into it."
            )

    def _read(self, stop: Event) -> Frames:
        where = Location(self.name)
        with open(self._path or sys.stdin.fileno(), "rb", buffering=0, closefd=bool(self._path)) as file:
            head = b"".join(file.read(1) for _ in jpeg.START)
            chunks = chain([head], iter(partial(file.read, 1 << 16), b""))
            if head == jpeg.START:
                for number, contents in enumerate(jpeg.split(chunks, where)):
                    yield Frame(self.name, pictures.read(contents, self.name), number)
                return
            remedy = "Most MP4 files cannot be read from a pipe: name the file itself."
            failure, frames = Error("this holds no video and no picture", where, remedy), 0
            with _for_ffmpeg(file, chunks) as name, video.opened(name, failure) as capture:
                for frames, picture in enumerate(video.pictures_of(capture), 1):
                    yield Frame(self.name, picture, frames - 1, video.rate_of(capture))
            if not frames:
                raise failure


@contextmanager
def _for_ffmpeg(file: Any, chunks: Iterable[bytes]) -> Iterator[str]:
    """A name under which FFmpeg reads a file's `chunks`. Under neither can a playlist reach the network."""
    if file.seekable() and Path(name := f"/dev/fd/{file.fileno()}").exists():
        file.seek(0)
        yield name
        return

    def pump() -> None:
        with suppress(OSError, ValueError), os.fdopen(writing_end, "wb") as pipe:
            for chunk in chunks:
                pipe.write(chunk)
                pipe.flush()

    reading_end, writing_end = os.pipe()
    Thread(target=pump, name="netc-pipe", daemon=True).start()
    try:
        yield f"pipe:{reading_end}"
    finally:
        os.close(reading_end)
