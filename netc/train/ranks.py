"""The processes that train together, over MPI. Alone, a process is rank 0 of 1 and needs no MPI."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from netc.errors import Error, require
from netc.graph import Array

T = TypeVar("T")

BUCKET = 1 << 20  # Values in one exchange: enough to hide its latency, and little for MPI to buffer.

# Where MPICH's mpiexec, Open MPI's and Slurm's srun tell how many processes they have started.
_SIZE_VARIABLES = "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"
_SECONDS_BETWEEN_LOOKS = 0.1
_LEAVING = 1  # The tag of the message with which a rank tells the others not to wait for it.


class RanksLost(Error):
    """An exchange cannot be completed, since another rank or the launcher has failed."""


def launched() -> tuple[str, int]:
    """The variable that tells how many processes were started with this one, and their count."""
    told = (name for name in _SIZE_VARIABLES if os.environ.get(name, "").isdecimal())
    return next(((name, int(os.environ[name])) for name in told), ("", 1))


def _mpi() -> ModuleType:
    return require("mpi4py.MPI")


@dataclass(frozen=True)
class Ranks:
    """An mpi4py communicator, or none, and this process's place among the ranks on its machine.

    Every rank must make the same calls in the same order. Once `abandoned` is set, none waits any longer.
    """

    comm: Any = None
    local_rank: int = 0
    local_size: int = 1
    abandoned: Event = field(default_factory=Event, compare=False)
    _thread: ThreadPoolExecutor = field(default_factory=partial(ThreadPoolExecutor, 1), compare=False)

    @classmethod
    def detect(cls) -> Ranks:
        """All the processes that a launcher started with this one."""
        variable, size = launched()
        if size == 1:
            return cls()
        # MPICH would abort as it starts under Open MPI's launcher, so it starts only after that is ruled out.
        require("mpi4py").rc(initialize=False, finalize=True)
        mpi = _mpi()
        vendor, world = mpi.get_vendor()[0], mpi.COMM_WORLD
        fitting = vendor == "Open MPI" or not variable.startswith("OMPI")
        if fitting and not mpi.Is_initialized():
            mpi.Init_thread()
        if not fitting or world.size != size:
            cause = f"a launcher has started {size} processes, says {variable}, but {vendor} cannot join them"
            remedy = (
                f"Use {vendor}'s own mpiexec, or set MPI4PY_LIBMPI to the path of the launcher's libmpi."
                " Under Slurm, srun needs the MPI type pmi2 for MPICH, and pmix for Open MPI."
            )
            raise Error(cause, remedy=remedy)
        local = world.Split_type(mpi.COMM_TYPE_SHARED)
        return cls(world.Dup(), local.rank, local.size)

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

    def allreduce(self, vector: Array) -> None:
        """Replace a vector with its sum over the ranks."""
        for start in range(0, len(vector), BUCKET) if self.comm else ():
            self._exchange(partial(self.comm.Iallreduce, _mpi().IN_PLACE, vector[start : start + BUCKET]))

    def mean(self, *numbers: float) -> tuple[float, ...]:
        if not self.comm:
            return numbers
        vector = np.array(numbers, np.float64)
        self.allreduce(vector)
        return tuple((vector / self.size).tolist())

    def broadcast(self, item: T) -> T:
        """The first rank's item."""
        return self.comm.bcast(item) if self.comm else item

    def broadcast_arrays(self, arrays: Iterable[Array]) -> None:
        """Fill the arrays with the first rank's."""
        for array in arrays if self.comm else ():
            self._exchange(partial(self.comm.Ibcast, array))

    def leave(self) -> None:
        """Tell the other ranks that this one takes part in no more exchanges."""
        for other in set(range(self.size)) - {self.rank}:
            with suppress(RanksLost):
                self._exchange(partial(self.comm.Isend, b"", other, _LEAVING))

    def _exchange(self, begin: Callable[[], Any]) -> None:
        """Once a rank has died, any call of MPI's may hang. So they are made by a thread that can be left."""
        exchange = self._thread.submit(self._complete, begin)
        while not wait([exchange], _SECONDS_BETWEEN_LOOKS).done:
            if self.abandoned.is_set():
                raise RanksLost(f"rank {self.rank} stops, since the launcher has ended the job")
        exchange.result()

    def _complete(self, begin: Callable[[], Any]) -> None:
        try:
            request = begin()
            while not request.Test():
                if self.abandoned.is_set() or self.comm.Iprobe(tag=_LEAVING):
                    raise RanksLost(f"rank {self.rank} stops, since another has")
        except _mpi().Exception as error:
            raise RanksLost(f"rank {self.rank} has lost touch with another: {error}") from None
