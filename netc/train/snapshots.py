"""The safety of a run's snapshots: that they can be written, and that they replace no other run's."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import ClassVar, Self

from netc.errors import Error, Location, require
from netc.files import make_folder
from netc.train.log import log


def unused_name(stem: str, suffix: str) -> str:
    """The first of STEM.x, STEM.2.x, STEM.3.x and so on that no file has."""
    names = chain([stem + suffix], (f"{stem}.{number}{suffix}" for number in count(2)))
    return next(name for name in names if not os.path.lexists(name))


@dataclass(frozen=True)
class Snapshots:
    """The files named `prefix` + `suffix`, a pattern whose group, if it matches, is the iteration.

    `where` is the place at which the user chose the prefix, and `origin` the file that the run starts from.
    """

    prefix: str
    suffix: str
    where: Location | None = None
    origin: str | None = None

    WEIGHTS: ClassVar[str] = ".weights"  # The ending of a file of weights alone.

    @property
    def folder(self) -> Path:
        return Path(self.prefix + "_").parent

    @property
    def stem(self) -> str:
        return Path(self.prefix + "_").name[:-1]

    @property
    def resumes(self) -> bool:
        """Whether the run starts from one of these files, and so goes on with the job that wrote them."""
        origin = Path(self.origin or "")
        return bool(self._match(origin)) and origin.parent.resolve() == self.folder.resolve()

    def existing(self) -> dict[Path, int | None]:
        """The snapshots on the disk, each with its iteration."""
        return {path: self.iteration_of(path) for path in sorted(self.folder.iterdir()) if self._match(path)}

    def iteration_of(self, path: Path) -> int | None:
        """None stands for a file that goes with the run which is being resumed, whatever its age."""
        match = self._match(path)
        return int(match[1]) if match and match[1] else None

    @contextmanager
    def claim(self, start: int, end: int, size: int, overwrite: bool = False) -> Iterator[None]:
        """Hold these names for a run from iteration `start` to `end`, whose snapshots take `size` bytes."""
        if not os.path.isdir(self.folder):  # noqa: PTH112  (it never raises)
            remedy = "Make it, or choose another. Paths start from the working directory."
            raise Error(f'there is no folder "{self.folder}" for the snapshots', self.where, remedy)
        with self.lock():
            self._check_room(size)
            if not overwrite:
                self._check_other_runs(start, end)
            yield

    @contextmanager
    def lock(self, seconds: float = 0) -> Iterator[None]:
        """Be the only process that writes these files, after waiting at most so long for another."""
        filelock = require("filelock")
        lock = filelock.FileLock(self.folder / f".{self.stem}.lock")
        try:
            lock.acquire(seconds)
        except filelock.Timeout:
            remedy = "Wait for it, or give this run's snapshots another name."
            raise Error(f'another run is writing the snapshots "{self.prefix}"', self.where, remedy) from None
        except (OSError, ValueError) as error:
            raise Error(f'cannot write the snapshots "{self.prefix}": {error}', self.where) from None
        try:
            yield
        finally:
            lock.release()

    def restore_folder(self) -> None:
        """Make the folder again, if it has vanished during the run."""
        if not os.path.isdir(self.folder):  # noqa: PTH112  (it never raises)
            make_folder(self.folder)
            log.warning('The folder "%s" had vanished, and has been made again.', self.folder)

    def refuges(self) -> Iterator[Self]:
        """Places to try in turn: this, then a new folder in the working directory, then a temporary one."""
        yield self
        for parent in os.curdir, None:
            with suppress(OSError):
                folder = Path(tempfile.mkdtemp(prefix="netc-rescued-", dir=parent))
                yield replace(self, prefix=f"{folder}/{self.stem}")
                folder.rmdir()

    def _match(self, path: Path) -> re.Match[str] | None:
        return re.fullmatch(f"{re.escape(self.stem)}(?:{self.suffix})", path.name)

    def _check_room(self, size: int) -> None:
        if not os.access(self.folder, os.W_OK):
            raise Error(f'cannot write snapshots in "{self.folder}": it is read-only', self.where)
        if (free := shutil.disk_usage(self.folder).free) < size:
            cause = (
                f'the disk is full: a snapshot takes {size:,} bytes, and "{self.folder}" has {free:,} free'
            )
            raise Error(cause, self.where, "Make room, or choose another folder.")

    def _check_other_runs(self, start: int, end: int) -> None:
        """A snapshot that is later than `start` is of another course, also if the same job took it."""
        found = self.existing()
        if self.resumes:
            at_risk = [path for path, t in found.items() if t is not None and t > start]
            cause = f"going on from iteration {start} would overwrite later snapshots"
        else:
            numbers = {path: Snapshots.iteration_of(self, path) for path in found}
            at_risk = [path for path, t in numbers.items() if t is None or t > start or t == end]
            cause = "this run would overwrite an earlier run's snapshots"
        if at_risk:
            latest = max(reversed(at_risk), key=lambda path: found[path] or 0)
            more = f" and {len(at_risk) - 1} more" if at_risk[1:] else ""
            remedy = "Resume from the latest, give this run's snapshots another name, or pass --overwrite."
            raise Error(f'{cause}, "{latest}"{more}', self.where, remedy)
