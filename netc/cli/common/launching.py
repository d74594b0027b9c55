"""The processes of a job with several ranks: starting them, and letting each save when the job fails."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from netc.errors import Error, require
from netc.train.ranks import Ranks, RanksLost, launched

_SECONDS_FOR_ANOTHER_RANK_TO_TELL = 10


def start_ranks(ranks: int, argv: list[str]) -> NoReturn:
    """Become mpiexec, running this command line on this machine alone."""
    require("mpi4py")
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    if hydra := shutil.which("mpiexec.hydra", path=folders):
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        launcher = [hydra, "-launcher", "fork", "-hosts", "127.0.0.1", "-iface", loopback]
    elif other := shutil.which("mpiexec", path=folders):
        launcher = [other]
    else:
        package = "Microsoft's or Intel's MPI" if sys.platform == "win32" else 'netc with its "mpi" extra'
        raise Error("several GPUs need mpiexec", remedy=f"Install {package}.")
    command = [*launcher, "-n", str(ranks), sys.executable, "-m", "netc", *argv]
    if sys.platform == "win32":  # There exec would return to the shell at once, and lose the exit status.
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches mpiexec through the console.
        sys.exit(subprocess.call(command))
    else:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A hangup would kill mpiexec, and end the job.
        os.execve(command[0], command, {"UCX_TLS": "self,sm", **os.environ})


@contextmanager
def joined() -> Iterator[Ranks]:
    """This process's ranks. If it fails, MPI ends the job once the error has been told."""
    if launched()[1] == 1:
        yield Ranks()
        return
    abandoned = threading.Event()
    _leave_a_stand_in(abandoned)
    ranks = replace(Ranks.detect(), abandoned=abandoned)
    try:
        yield ranks
    except BaseException as error:
        if isinstance(error, RanksLost):  # Ending the job now could cut off the error that is the cause.
            abandoned.wait(_SECONDS_FOR_ANOTHER_RANK_TO_TELL)
        require("mpi4py.run").set_abort_status(1)
        raise


def _leave_a_stand_in(abandoned: threading.Event) -> None:
    """Go on in a child process, which is `abandoned`, and stops, when its parent dies.

    When one rank dies, a launcher kills the rest with SIGKILL, which leaves no time to save. So the process
    that it knows only passes on signals and the exit status, and the child is in a session of its own.
    """
    if sys.platform == "win32":  # It cannot fork.
        return
    pipe, lifeline = os.pipe()
    if child := os.fork():
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, lambda number, _: os.kill(child, number))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os._exit(status if status >= 0 else 128 - status)
    os.close(lifeline)
    os.setsid()
    threading.Thread(target=_stop_when_closed, args=(pipe, abandoned), daemon=True).start()


def _stop_when_closed(pipe: int, abandoned: threading.Event) -> NoReturn:
    """A running solver takes SIGTERM as a request to save and stop. Before and after, it ends the process."""
    os.read(pipe, 1)
    abandoned.set()
    while True:
        time.sleep(1)
        os.kill(os.getpid(), signal.SIGTERM)
