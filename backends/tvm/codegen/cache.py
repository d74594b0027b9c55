"""Object files, kept on disk under a digest of all that they were made from.

The cache only saves time: a damaged entry or a full disk costs a compilation.
"""

import hashlib
import os
from collections import Counter
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from netc.backends.cache import cache_folder

MAX_BYTES = 1 << 28
_SUFFIX = ".module"
_room = Counter[Path]()  # What this process may add to each folder before it next looks for entries to drop.


def digest(source: object) -> str:
    """The name of the code for something whose `repr` tells all that the code depends on."""
    return hashlib.sha256(_generator() + repr(source).encode()).hexdigest()[:32]


@cache
def _generator() -> bytes:
    """A digest of the code that writes kernels."""
    total = hashlib.sha256(metadata.version("apache-tvm").encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        total.update(path.read_bytes())
    return total.digest()


class Cache:
    """The user's cache. An entry is a checksum and the code, so one that is half written counts as none."""

    def __init__(self) -> None:
        self.folder = cache_folder()

    def read(self, name: str) -> bytes | None:
        if self.folder:
            with suppress(OSError):
                stored = (entry := self.folder / f"{name}{_SUFFIX}").read_bytes()
                if stored[:32] == _checksum(name, stored[32:]):
                    with suppress(OSError):
                        entry.touch()
                    return stored[32:]
        return None

    def write(self, name: str, code: bytes) -> None:
        if self.folder:
            with suppress(OSError):
                (self.folder / f"{name}{_SUFFIX}").write_bytes(_checksum(name, code) + code)
                _room[self.folder] -= len(code)
                if _room[self.folder] < 0:
                    _room[self.folder] = MAX_BYTES // 16
                    _evict(self.folder)


def _evict(folder: Path) -> None:
    """Drop the entries that were used longest ago."""
    entries, total = [entry for entry in os.scandir(folder) if entry.name.endswith(_SUFFIX)], 0
    for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > MAX_BYTES:
            Path(entry).unlink(missing_ok=True)


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()
