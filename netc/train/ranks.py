"""The processes that train together, over MPI. Alone, a process is rank 0 of 1 and needs no MPI."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from netc.errors import require
from netc.graph import Array

T = TypeVar("T")

BUCKET = 1 << 20  # Values in one exchange: enough to hide its latency, and little for MPI to buffer.

_SIZE_VARIABLES = "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"


@dataclass(frozen=True)
class Ranks:
    """An mpi4py communicator, or none, and this process's place among the ranks on its machine.

    Every rank must make the same calls in the same order.
    """

    comm: Any = None
    local_rank: int = 0
    local_size: int = 1

    @classmethod
    def detect(cls) -> Ranks:
        """All the processes that mpiexec started with this one."""
        if all(os.environ.get(name, "1") == "1" for name in _SIZE_VARIABLES):
            return cls()
        mpi = require("mpi4py.MPI", "mpi")
        local = mpi.COMM_WORLD.Split_type(mpi.COMM_TYPE_SHARED)
        return cls(mpi.COMM_WORLD, local.rank, local.size)

    @property
    def rank(self) -> int:
        return int(self.comm.rank) if self.comm else 0

    @property
    def size(self) -> int:
        return int(self.comm.size) if self.comm else 1

    @property
    def first(self) -> bool:
        """Whether this is the rank that tests, logs and writes."""
        return self.rank == 0

    def add_up(self, vector: Array) -> None:
        """Replace a vector with its sum over the ranks."""
        if self.comm:
            in_place = require("mpi4py.MPI", "mpi").IN_PLACE
            for start in range(0, len(vector), BUCKET):
                self.comm.Allreduce(in_place, vector[start : start + BUCKET])

    def mean(self, *numbers: float) -> tuple[float, ...]:
        if not self.comm:
            return numbers
        vector = np.array(numbers, np.float64)
        self.add_up(vector)
        return tuple((vector / self.size).tolist())

    def agree(self, item: T) -> T:
        """The first rank's item."""
        return self.comm.bcast(item) if self.comm else item

    def share(self, arrays: Iterable[Array]) -> None:
        """Fill the arrays with the first rank's."""
        for array in arrays if self.comm else ():
            self.comm.Bcast(array)
