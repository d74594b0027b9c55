"""Every architecture's kernels, on any processor: LLVM spells wide vectors in the narrow ones at hand."""

from dataclasses import replace

from hypothesis import strategies as st

from netc.backends import tvm
from netc.backends.tvm import cpu
from netc.backends.tvm.lowering.executable import Executable
from netc.backends.tvm.lowering.lower import lower
from netc.backends.tvm.target import ARCHITECTURES, machine_for, native_instruction_sets

machines = st.tuples(st.sampled_from(list(ARCHITECTURES)), st.sampled_from([1, 2, 3, 7]))


def machine_like(arch, threads, precision="fp32"):
    machine, host = machine_for(arch, threads, precision), machine_for()
    if machine.instruction_set not in native_instruction_sets():
        machine = replace(machine, arch=host.arch, llvm_cpu=host.llvm_cpu, llvm_features=())
    return machine


def plan(graph, arch="avx512", threads=1, precision="fp32"):
    return Executable(lower(graph, machine_like(arch, threads, precision), cpu))


def kernel_names(executable):
    return [type(step.work).__name__ for step in executable.steps[executable.signature.setup :]]


def steps_of(graph):
    return (executable := plan(graph)), kernel_names(executable)


def host_ops(graph):
    works = (step.work for step in tvm.prepare(graph).steps)
    return {work.value.op for work in works if hasattr(work, "value")}
