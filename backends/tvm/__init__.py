"""The fast back end: netc fuses the graph, lays it out and writes its own kernels, and TVM compiles them.

A graph goes through `passes`, `lowering`, `codegen` and `runtime`, and `ir` holds what they hand on. Those
know no device. `cpu` and `cuda` each give a `Device`, and this module chooses between them.
"""

from importlib.util import find_spec

from netc.backends import DEFAULT_TARGET, Target
from netc.backends.device_state import DeviceState
from netc.backends.tvm import cpu, cuda
from netc.backends.tvm.codegen.cache import library_for
from netc.backends.tvm.codegen.link import linker
from netc.backends.tvm.cpu.runtime import CpuLibrary
from netc.backends.tvm.cuda.device import CudaDevice
from netc.backends.tvm.cuda.runtime import CudaLibrary
from netc.backends.tvm.lowering.executable import Executable
from netc.backends.tvm.lowering.lower import lower
from netc.backends.tvm.runtime.archive import read, save
from netc.backends.tvm.runtime.library import Library
from netc.backends.tvm.runtime.program import Program
from netc.backends.tvm.target import machine_for, machine_with_gpu
from netc.errors import Error, Location
from netc.files import AnyPath
from netc.graph import Graph
from netc.graph.dim import symbols

__all__ = ["available", "build", "export", "load", "prepare", "save", "start"]


def available() -> bool:
    try:
        return bool(find_spec("tvm") and linker())
    except Error:
        return False


def prepare(graph: Graph, target: Target = DEFAULT_TARGET) -> Executable:
    """The plan: a graph's kernels and memory, before any code is generated."""
    for name, x in graph.inputs.items():
        if symbols(x.shape):
            raise Error(
                f'TVM compiles for one shape, but "{name}" has a dynamic axis', remedy="Give each its size."
            )
    if target.gpu is None:
        return Executable(lower(graph, machine_for(target.arch, target.threads), cpu))
    machine = machine_with_gpu(target.arch or CudaDevice(target.gpu).arch, target.precision)
    return Executable(lower(graph, machine, cuda))


def start(
    executable: Executable, target: Target = DEFAULT_TARGET, state: DeviceState | None = None
) -> Program:
    """Compile a plan, unless the cache has it, and load it."""
    machine = executable.key.machine
    gpu = machine.gpu and CudaDevice(target.gpu or 0).running(machine.gpu.arch)
    parts = library_for(executable), executable.signature, executable.arrays, executable.weights
    if gpu:
        return Program(executable, CudaLibrary(*parts, gpu, executable.variables, executable.updated, state))
    return Program(executable, CpuLibrary(*parts, machine.threads))


def build(graph: Graph, target: Target = DEFAULT_TARGET, state: DeviceState | None = None) -> Program:
    return start(prepare(graph, target), target, state)


def export(graph: Graph, path: AnyPath, target: Target = DEFAULT_TARGET, trained: bool = True) -> None:
    """Write a module that `load` runs without compiling, on up to the target's threads."""
    executable = prepare(graph, target)
    save(executable, library_for(executable), path, trained)


def load(path: AnyPath, target: Target = DEFAULT_TARGET) -> Library:
    """Load a module, by default on the first device of its kind. It is machine code: you must trust it."""
    saved, where = read(path), Location(str(path))
    parts, arch = (saved.library, saved.signature, saved.arrays, saved.weights), saved.gpu_arch
    device, number = target.device, 0 if arch and not target.device else target.gpu
    if arch and number is not None:
        return CudaLibrary(*parts, CudaDevice(number).running(arch, where))
    if not arch and number is None:
        return CpuLibrary(*parts, min(target.threads or saved.threads, saved.threads))
    cause = f"this module is built for {'a GPU' if arch else 'the CPU'}, not for {device}"
    raise Error(cause, where, f"Leave out --device, or compile it with --device {device}.")
