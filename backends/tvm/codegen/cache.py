"""Compiled libraries, kept on disk under a digest of all that they were made from."""

import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from netc.backends.tvm.codegen.link import link
from netc.backends.tvm.lowering.executable import Executable
from netc.errors import Error, require
from netc.files import writing

MAX_BYTES = 1 << 29


def library_for(executable: Executable) -> bytes:
    """The library's bytes. The cache only saves time: a damaged entry or a full disk costs a compilation."""
    folder = Path(os.environ.get("NETC_CACHE") or require("platformdirs").user_cache_dir("netc"))
    entry = folder / f"{hashlib.sha256(_generator() + repr(executable.key).encode()).hexdigest()}.module"
    with suppress(OSError):
        stored = entry.read_bytes()
        if _is_private(folder) and stored[:32] == hashlib.sha256(stored[32:]).digest():
            entry.touch()
            return stored[32:]

    library = compile_library(executable)
    with suppress(OSError, Error):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with writing(entry) as file:
            file.write(hashlib.sha256(library).digest() + library)
        _evict(folder)
    return library


def compile_library(executable: Executable) -> bytes:
    hook = sys.excepthook
    require("tvm")
    sys.excepthook = hook  # Importing TVM installs one of its own, which ends the program's children.
    with tempfile.TemporaryDirectory() as folder:
        objects = executable.device.write_objects(executable.key, Path(folder))
        return link(objects, Path(folder, "module.so"), executable.key.machine)


def _is_private(folder: Path) -> bool:
    """Entries are code that this process will run, so nobody else may have been able to write them."""
    status = folder.stat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


@cache
def _generator() -> bytes:
    """A digest of the code that writes kernels."""
    digest = hashlib.sha256(metadata.version("apache-tvm").encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _evict(folder: Path) -> None:
    """Drop the entries that were used longest ago."""
    total = 0
    for entry in sorted(folder.glob("*.module"), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > MAX_BYTES:
            entry.unlink(missing_ok=True)
