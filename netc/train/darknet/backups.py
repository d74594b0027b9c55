"""When each fork saves its weights, and under which names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from netc.data.darknet import DataFile
from netc.data.darknet.job import Job
from netc.errors import Error
from netc.files import reading
from netc.frontends import model_source
from netc.frontends.darknet.cfg import read_sections
from netc.frontends.darknet.weights import WeightsFile
from netc.ir import Source
from netc.train.darknet.settings import Settings
from netc.train.snapshots import Snapshots

_ENDINGS = r"_(?:(\d+)|last|final|best|ema)\.weights|\.backup"
_LONGEST_HEADER = 20


def _prefix(cfg: str, data: DataFile | None) -> str:
    folder = data.path("backup", "backup") if data else "."
    return f"{folder.rstrip('/')}/{Path(cfg).stem}"


def _seen(path: Path) -> int:
    with reading(path) as file:
        return WeightsFile.read(Source(str(path), file.read(_LONGEST_HEADER))).seen


def _of_job(job: Job) -> dict[Path, int]:
    """A job's backups, each with the pictures that it has seen."""
    snapshots = Snapshots(_prefix(str(job.cfg), DataFile(job.folder)), _ENDINGS)
    return {path: _seen(path) for path in snapshots.existing()} if snapshots.folder.is_dir() else {}


def latest_weights(job: Job) -> Path | None:
    """The backup from which a job goes on."""
    backups = {x: seen for x, seen in _of_job(job).items() if not x.stem.endswith(("_best", "_ema"))}
    return max(backups, key=lambda path: (backups[path], path.stem.endswith("_last")), default=None)


def is_finished(job: Job) -> bool:
    options = read_sections(model_source(job.cfg))[0]
    return max(_of_job(job).values(), default=0) >= options.count("max_batches") * options.count("batch")


def best_weights(job: Job) -> Path | None:
    """Those with the best score or, before the first score, the latest."""
    return next((path for path in _of_job(job) if path.stem.endswith("_best")), None) or latest_weights(job)


@dataclass(frozen=True, kw_only=True)
class Backups(Snapshots):
    """BACKUP/NAME_1000.weights and its kin, for a run that starts from the file `origin`."""

    settings: Settings
    numbered_every: int | None
    last_every: int

    @classmethod
    def of(
        cls, cfg: str, origin: str | None, data: DataFile | None, settings: Settings, every: int | None = None
    ) -> "Backups":
        """`every` takes the place of the .data file's saveweights."""
        if data and not every and "saveweights" in data.keys:
            every = data.keys.count("saveweights")
        return cls(
            _prefix(cfg, data),
            _ENDINGS,
            data.keys.at("backup") if data else None,
            settings=settings,
            origin=origin,
            numbered_every=every,
            last_every=data.keys.count("savelast", 100) if data else 100,
        )

    def iteration_of(self, path: Path) -> int | None:
        """By the pictures that its header counts, which stay comparable when `batch` has changed."""
        try:
            t = _seen(path) // self.settings.batch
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

    @property
    def momentum(self) -> str:
        return f"{self.prefix}_last.momentum"

    def _is_numbered(self, t: int) -> bool:
        if self.settings.pjreddie:
            usual = 100 if t < 1000 else 10000
        else:
            usual = 10000 if self.settings.head and self.settings.max_batches >= 10000 else 1000
        return t % (self.numbered_every or usual) == 0
