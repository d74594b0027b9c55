"""Compiled libraries, kept on disk under a digest of all that they were made from."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from netc.backends.tvm.executable import Source
from netc.errors import Error, require
from netc.files import writing

MOST_BYTES = 1 << 29


def linker(family: str = "") -> str:
    """The C compiler's driver, for this machine or another `family`. It only links: TVM writes the code."""
    names = [f"{family}-linux-gnu-gcc"] if family else ["cc", "gcc", "clang"]
    for name in names:
        if path := shutil.which(name):
            return path
    remedy = "Install it, or use the onnxruntime back end."
    raise Error(f"TVM's modules are linked by {names[0]}, which is not on the PATH", remedy=remedy)


def library_for(source: Source) -> bytes:
    """The library's bytes. The cache only saves time: a damaged entry or a full disk costs a compilation."""
    folder = Path(os.environ.get("NETC_CACHE") or require("platformdirs").user_cache_dir("netc"))
    entry = folder / f"{hashlib.sha256(_generator() + repr(source).encode()).hexdigest()}.module"
    with suppress(OSError):
        stored = entry.read_bytes()
        if _is_private(folder) and stored[:32] == hashlib.sha256(stored[32:]).digest():
            entry.touch()
            return stored[32:]

    hook = sys.excepthook
    require("tvm")
    sys.excepthook = hook  # Importing TVM installs one of its own, which ends the program's children.
    from netc.backends.tvm.compiler import compile_library

    library = compile_library(source)
    with suppress(OSError, Error):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with writing(entry) as file:
            file.write(hashlib.sha256(library).digest() + library)
        _evict(folder)
    return library


@contextmanager
def on_disk(library: bytes) -> Iterator[Path]:
    """The library under a name of its own, since the loader takes only files, and each name only once."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.so")
        path.write_bytes(library)
        yield path


def _is_private(folder: Path) -> bool:
    """Entries are code that this process will run, so nobody else may have been able to write them."""
    status = folder.stat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


@cache
def _generator() -> bytes:
    """A digest of the code that writes kernels."""
    digest = hashlib.sha256(metadata.version("apache-tvm").encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _evict(folder: Path) -> None:
    """Drop the entries that were used longest ago."""
    total = 0
    for entry in sorted(folder.glob("*.module"), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > MOST_BYTES:
            entry.unlink(missing_ok=True)
