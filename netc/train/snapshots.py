"""The safety of a run's snapshots: that they can be written, and that they replace no other run's."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from netc.errors import Error, Location, require, warn


@dataclass(frozen=True)
class Snapshots:
    """The files named `prefix` + `suffix`, a pattern whose group, if it matches, is the iteration.

    `where` is the place at which the user chose the prefix.
    """

    prefix: str
    suffix: str
    where: Location | None = None

    @property
    def folder(self) -> Path:
        return Path(self.prefix + "_").parent

    @contextmanager
    def claim(self, start: int, end: int, size: int, overwrite: bool = False) -> Iterator[None]:
        """Hold these names for a run from iteration `start` to `end`, whose snapshots take `size` bytes."""
        filelock = require("filelock")
        if not os.path.isdir(self.folder):  # noqa: PTH112  (it never raises)
            remedy = "Make it, or choose another. Paths start from the working directory."
            raise Error(f'there is no folder "{self.folder}" for the snapshots', self.where, remedy)
        lock = filelock.FileLock(self.folder / f".{self._stem}.lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            remedy = "Wait for it, or give this run's snapshots another name."
            raise Error(f'another run is writing the snapshots "{self.prefix}"', self.where, remedy) from None
        except (OSError, ValueError) as error:
            raise Error(f'cannot write the snapshots "{self.prefix}": {error}', self.where) from None
        try:
            self._check_room(size)
            if not overwrite:
                self._check_earlier_runs(start, end)
            yield
        finally:
            lock.release()

    @property
    def _stem(self) -> str:
        return Path(self.prefix + "_").name[:-1]

    def _check_room(self, size: int) -> None:
        if not os.access(self.folder, os.W_OK):
            raise Error(f'cannot write snapshots in "{self.folder}": it is read-only', self.where)
        if (free := shutil.disk_usage(self.folder).free) < size:
            cause = (
                f'the disk is full: a snapshot takes {size:,} bytes, and "{self.folder}" has {free:,} free'
            )
            raise Error(cause, self.where, "Make room, or choose another folder.")

    def _check_earlier_runs(self, start: int, end: int) -> None:
        pattern = re.compile(f"{re.escape(self._stem)}(?:{self.suffix})")
        matches = filter(None, (pattern.fullmatch(path.name) for path in sorted(self.folder.iterdir())))
        # A name without a number, such as the latest or the best, belongs to the run that is being resumed.
        at_risk = [match[0] for match in matches if (start < int(match[1]) <= end if match[1] else not start)]
        if not at_risk:
            return
        more = f" and {len(at_risk) - 1} more" if len(at_risk) > 1 else ""
        names = f'"{self.folder / at_risk[0]}"{more}'
        if start:
            warn(f"going on from iteration {start} may replace the later snapshots {names}", self.where)
        else:
            remedy = "Resume that run, give this run's snapshots another name, or pass --overwrite."
            raise Error(f"this run would overwrite an earlier run's snapshots, {names}", self.where, remedy)
