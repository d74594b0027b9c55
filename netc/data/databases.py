"""LMDB and LevelDB, read in the order of their keys and written whole or not at all."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import Any

from netc.errors import Error, Location, require

Record = tuple[bytes, bytes]

KINDS = {"lmdb": "data.mdb", "leveldb": "CURRENT"}  # Each with a file that its folder always has.

_CHUNK_BYTES = 2 << 20
_RECORDS_IN_A_COMMIT = 256

# LMDB lets a process open a database only once at a time, and two nets may read the same one.
_lmdb_in_use = threading.Lock()


def kind_of(path: Path) -> str | None:
    return next((kind for kind, mark in KINDS.items() if os.path.isfile(path / mark)), None)  # noqa: PTH113


def records(path: Path, endless: bool = False) -> Iterator[Record]:
    """Keys and values, once or over and over."""
    kind = kind_of(path)
    if kind is None:
        raise Error("this is not the folder of an LMDB or a LevelDB", Location(str(path)))
    for epoch in (_lmdb_epochs if kind == "lmdb" else _leveldb_epochs)(path.resolve()):
        first = next(epoch, None)
        if first is None:
            raise Error("this database is empty", Location(str(path)))
        yield first
        yield from epoch
        if not endless:
            return


def length(path: Path) -> int:
    """The count of records. LevelDB keeps none, so it is read through."""
    if kind_of(path) != "lmdb":
        return sum(1 for _ in records(path))
    with _opened_lmdb(path) as database:
        return int(database.stat()["entries"])


def _lmdb_epochs(path: Path) -> Iterator[Iterator[Record]]:
    def epoch() -> Iterator[Record]:
        start: bytes | None = b""
        while start is not None:
            chunk, start = _lmdb_chunk(path, start)
            yield from chunk

    while True:
        yield epoch()


def _lmdb_chunk(path: Path, start: bytes) -> tuple[list[Record], bytes | None]:
    """A few megabytes of records, and the next key. Closing the file keeps its pages out of our memory."""
    chunk, size = list[Record](), 0
    with _opened_lmdb(path) as database:
        cursor = database.begin().cursor()
        cursor.set_range(start)
        for record in cursor:
            if size > _CHUNK_BYTES:
                return chunk, record[0]
            chunk.append(record)
            size += len(record[1])
    return chunk, None


@contextmanager
def _opened_lmdb(path: Path) -> Iterator[Any]:
    lmdb = require("lmdb")
    try:
        with _lmdb_in_use, lmdb.open(str(path), readonly=True, lock=False) as database:
            # Reading a page past the end of a mapped file would kill the process.
            if (size := (path / KINDS["lmdb"]).stat().st_size) < (needed := _used_bytes(database)):
                raise lmdb.Error(f"it is cut short, at {size:,} of {needed:,} bytes")
            yield database
    except lmdb.Error as error:
        raise Error(f"cannot read this LMDB: {error}", Location(str(path))) from None


def _used_bytes(lmdb: Any) -> int:
    return int((lmdb.info()["last_pgno"] + 1) * lmdb.stat()["psize"])


def _leveldb_epochs(path: Path) -> Iterator[Iterator[Record]]:
    """LevelDB locks and rewrites the folder that it opens, so it gets one of links to the user's files."""
    plyvel = require("plyvel")

    def epoch(view: str) -> Iterator[Record]:
        try:
            with plyvel.DB(view, max_open_files=64, paranoid_checks=True) as database:
                yield from database.iterator(fill_cache=False, verify_checksums=True)
        except plyvel.Error as error:
            raise Error(f"cannot read this LevelDB: {error}", Location(str(path))) from None

    with tempfile.TemporaryDirectory(prefix="netc-") as view:
        for file in path.iterdir():
            if not file.name.startswith(("LOCK", "LOG")):
                try:
                    Path(view, file.name).symlink_to(file)
                except OSError:  # On Windows it takes a privilege.
                    shutil.copyfile(file, Path(view, file.name))
        while True:
            yield epoch(view)


def check_new(path: Path, kind: str) -> Any:
    """Refuse a database that `write` would, and give its library."""
    if os.path.lexists(path):
        raise Error("this already exists", Location(str(path)), "Remove it, or choose another name.")
    if not path.parent.is_dir():
        raise Error(f'cannot write this database: there is no folder "{path.parent}"', Location(str(path)))
    return require("lmdb") if kind == "lmdb" else require("plyvel")


def write(path: Path, kind: str, contents: Iterable[Record]) -> int:
    """Make a new database, which takes its name only once it is complete, and count its records."""
    library = check_new(path, kind)
    counter = count()
    remaining = (record for record, _ in zip(contents, counter, strict=False))
    commits = iter(lambda: list(islice(remaining, _RECORDS_IN_A_COMMIT)), [])
    try:
        with tempfile.TemporaryDirectory(prefix=".netc-", dir=path.parent) as scratch:
            draft = Path(scratch, "draft")
            (_write_lmdb if kind == "lmdb" else _write_leveldb)(draft, commits)
            draft.rename(path)
    except (OSError, library.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise Error(f"cannot write this database: {cause}", Location(str(path))) from None
    return next(counter)


def _write_lmdb(path: Path, commits: Iterable[list[Record]]) -> None:
    with require("lmdb").open(str(path), sync=False) as database:
        room = database.info()["map_size"]
        for commit in commits:
            room += sum(2 * len(value) + 16384 for _, value in commit)
            database.set_mapsize(room)
            with database.begin(write=True) as transaction:
                transaction.cursor().putmulti(commit)
        database.sync(True)
        size = _used_bytes(database)
    os.truncate(path / KINDS["lmdb"], size)  # On Windows the file has grown to all the room of its map.


def _write_leveldb(path: Path, commits: Iterable[list[Record]]) -> None:
    with require("plyvel").DB(str(path), create_if_missing=True) as database:
        for commit in commits:
            with database.write_batch() as batch:
                for key, value in commit:
                    batch.put(key, value)
        database.compact_range()
