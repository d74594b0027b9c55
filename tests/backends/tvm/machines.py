"""Every architecture's kernels, on any processor: LLVM spells wide vectors in the narrow ones at hand."""

from dataclasses import replace

from hypothesis import strategies as st

from netc.backends.tvm.executable import Executable
from netc.backends.tvm.lower import lower
from netc.backends.tvm.machine import ARCHITECTURES, machine_for, native_architectures

machines = st.tuples(st.sampled_from(list(ARCHITECTURES)), st.sampled_from([1, 2, 3, 7]))


def plan(graph, arch="avx512", threads=1):
    machine, host = machine_for(arch, threads), machine_for()
    if machine.arch not in native_architectures():
        machine = replace(machine, arch=host.arch, llvm_cpu=host.llvm_cpu)
    return Executable(lower(graph, machine))
