"""Inputs that can be read only once, and in their own time: cameras, URLs and pipes."""

import re
import stat
from contextlib import suppress
from pathlib import Path

from netc.vision.media.streams.live import Camera, Url
from netc.vision.media.streams.pipe import Pipe
from netc.vision.media.streams.stream import Stream

__all__ = ["Camera", "Pipe", "Stream", "Url", "named"]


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
