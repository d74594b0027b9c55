"""A stream's frames, handed over by a thread of their own."""

import time
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import closing, suppress
from math import inf
from queue import Empty, Full, Queue
from threading import Event, Thread

from netc.vision.media.frame import Frame

_POLL = 0.1  # On Windows, Ctrl-C does not end a wait.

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
