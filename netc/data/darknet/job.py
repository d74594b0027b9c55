"""The folder of a training job: plain Darknet files, whose paths start from that folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from netc.files import AnyPath


@dataclass(frozen=True)
class Job:
    folder: Path

    @classmethod
    def at(cls, path: AnyPath) -> "Job | None":
        """None unless the path is a job's folder."""
        job = cls(Path(path))
        return job if os.path.isfile(job.data) else None  # noqa: PTH113  (it never raises)

    @property
    def data(self) -> Path:
        return self.folder / "job.data"

    @property
    def cfg(self) -> Path:
        return self.folder / "job.cfg"

    @property
    def names(self) -> Path:
        return self.folder / "job.names"

    @property
    def start(self) -> Path:
        """The weights before the first update."""
        return self.folder / "start.weights"
