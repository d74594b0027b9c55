"""Caffe's snapshots: PREFIX_iter_N.caffemodel and PREFIX_iter_N.solverstate."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from netc.errors import Error
from netc.frontends.caffe.solverstate import read_state
from netc.train.snapshots import Snapshots


@dataclass(frozen=True)
class CaffeSnapshots(Snapshots):
    suffix: str = r"_iter_(\d+)\.(?:caffemodel|solverstate)(?:\.h5)?"

    WEIGHTS = ".caffemodel"

    def existing(self) -> dict[Path, int | None]:
        """Without weights whose state is still a draft, since a kill has cut that snapshot in half."""
        found = super().existing()
        for draft in self.folder.glob(".netc-*.part"):
            with suppress(Error):
                weights = self.folder / Path(read_state(draft).weights).name
                if [*found.values()].count(found.get(weights)) == 1:
                    del found[weights]
        return found
