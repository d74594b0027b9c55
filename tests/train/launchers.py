"""Starting ranks on this machine alone, over shared memory or over TCP on loopback."""

import os
import sys
from pathlib import Path

MPICH = [
    Path(sys.executable).with_name("mpiexec"),
    "-launcher",
    "fork",
    "-hosts",
    "127.0.0.1",
    "-iface",
    "lo",
]
TWO_RANKS = {"launcher": [*MPICH, "-n", "2"], "env": {**os.environ, "UCX_TLS": "self,sm"}}
OVER_TCP = {
    **os.environ,
    "MPIR_CVAR_NOLOCAL": "1",
    "MPIR_CVAR_CH4_NETMOD": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
}
OPEN_MPI = [
    *("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1"),
    *("--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"),
]


def workers(pid):
    """The processes that descend from one, and have no children of their own."""
    children = sorted(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    return [worker for child in children for worker in workers(child)] or [pid]
