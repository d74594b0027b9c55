"""When each fork saves its weights, and under which names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from netc.data.darknet import DataFile
from netc.errors import Error
from netc.files import reading
from netc.frontends.darknet.weights import WeightsFile
from netc.ir import Source
from netc.train.darknet.settings import Settings
from netc.train.snapshots import Snapshots

_ENDINGS = r"_(?:(\d+)|last|final|best|ema)\.weights|\.backup"
_LONGEST_HEADER = 20


@dataclass(frozen=True, kw_only=True)
class Backups(Snapshots):
    """BACKUP/NAME_1000.weights and its kin, for a run that starts from the file `origin`."""

    settings: Settings
    numbered_every: int | None
    last_every: int

    @classmethod
    def of(cls, cfg: str, origin: str | None, data: DataFile | None, settings: Settings) -> "Backups":
        folder, where = (data.path("backup", "backup"), data.keys.at("backup")) if data else (".", None)
        return cls(
            f"{folder.rstrip('/')}/{Path(cfg).stem}",
            _ENDINGS,
            where,
            settings=settings,
            origin=origin,
            numbered_every=data.keys.count("saveweights") if data and "saveweights" in data.keys else None,
            last_every=data.keys.count("savelast", 100) if data else 100,
        )

    def iteration_of(self, path: Path) -> int | None:
        """By the pictures that its header counts, which stay comparable when `batch` has changed."""
        try:
            with reading(path) as file:
                t = (
                    WeightsFile.read(Source(path.name, file.read(_LONGEST_HEADER))).seen
                    // self.settings.batch
                )
        except Error:
            return super().iteration_of(path)
        # A killed run may leave its best ahead of its last, so the best counts as the backup before it.
        return (t - 1) // self.last_every * self.last_every if path == Path(self.best) else t

    @contextmanager
    def claim(self, start: int, end: int, size: int, overwrite: bool = False) -> Iterator[None]:
        """Weights from elsewhere, and those whose count is cleared, begin a new job."""
        job, start = (self, start) if start and self.resumes else (replace(self, origin=None), 0)
        with Snapshots.claim(job, start, end, size, overwrite):
            yield

    def is_due(self, t: int) -> bool:
        return self._is_numbered(t) or t % self.last_every == 0

    def paths(self, t: int) -> list[str]:
        """The files to write after update `t`. The last of them is the one to resume from."""
        endings = {
            f"_{t}.weights": self._is_numbered(t),
            ".backup": self.settings.pjreddie,
            "_last.weights": True,
            "_final.weights": t == self.settings.max_batches,
        }
        return [self.prefix + ending for ending, written in endings.items() if written]

    @property
    def best(self) -> str:
        return f"{self.prefix}_best.weights"

    @property
    def ema(self) -> str:
        return f"{self.prefix}_ema.weights"

    def _is_numbered(self, t: int) -> bool:
        if self.settings.pjreddie:
            usual = 100 if t < 1000 else 10000
        else:
            usual = 10000 if self.settings.head and self.settings.max_batches >= 10000 else 1000
        return t % (self.numbered_every or usual) == 0
