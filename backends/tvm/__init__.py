"""The fast back end: netc fuses the graph, lays it out and writes its own kernels, and TVM compiles them.

A graph goes through `passes`, `lowering`, `codegen` and `runtime`, and `ir` holds what they hand on. Those
know no device. `cpu` and `cuda` each give a `Device`, and this module chooses between them.
"""

from importlib.util import find_spec

from netc.backends import check_precision, gpu_number
from netc.backends.residence import Residence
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


def prepare(
    graph: Graph,
    device: str = "cpu",
    threads: int | None = None,
    arch: str | None = None,
    precision: str = "fp32",
) -> Executable:
    """The plan for an `arch`, which by default is the device's own."""
    check_precision(precision, "tvm", device)
    for name, x in graph.inputs.items():
        if symbols(x.shape):
            raise Error(
                f'TVM compiles for one shape, but "{name}" has a dynamic axis', remedy="Give each its size."
            )
    if (number := gpu_number(device)) is None:
        return Executable(lower(graph, machine_for(arch, threads), cpu))
    return Executable(lower(graph, machine_with_gpu(arch or CudaDevice(number).arch, precision), cuda))


def start(executable: Executable, device: str = "cpu", residence: Residence | None = None) -> Program:
    """Compile a plan, unless the cache has it, and load it."""
    machine, number = executable.key.machine, gpu_number(device)
    gpu = machine.gpu and CudaDevice(number or 0).running(machine.gpu.arch)
    parts = library_for(executable), executable.signature, executable.arrays, executable.weights
    if gpu:
        return Program(
            executable, CudaLibrary(*parts, gpu, executable.variables, executable.updated, residence)
        )
    return Program(executable, CpuLibrary(*parts, machine.threads))


def build(
    graph: Graph,
    device: str = "cpu",
    threads: int | None = None,
    arch: str | None = None,
    precision: str = "fp32",
    residence: Residence | None = None,
) -> Program:
    return start(prepare(graph, device, threads, arch, precision), device, residence)


def export(
    graph: Graph,
    path: AnyPath,
    device: str = "cpu",
    arch: str | None = None,
    threads: int | None = None,
    precision: str = "fp32",
    trained: bool = True,
) -> None:
    """Write a module that `load` runs without compiling, on up to so many `threads`."""
    executable = prepare(graph, device, threads, arch, precision)
    save(executable, library_for(executable), path, trained)


def load(path: AnyPath, threads: int | None = None, device: str | None = None) -> Library:
    """Load a module, by default on the first device of its kind. It is machine code: you must trust it."""
    saved, where = read(path), Location(str(path))
    parts, arch = (saved.library, saved.signature, saved.arrays, saved.weights), saved.gpu_arch
    number = gpu_number(device or ("cuda" if arch else "cpu"))
    if arch and number is not None:
        return CudaLibrary(*parts, CudaDevice(number).running(arch, where))
    if not arch and number is None:
        return CpuLibrary(*parts, min(threads or saved.threads, saved.threads))
    cause = f"this module is built for {'a GPU' if arch else 'the CPU'}, not for {device}"
    raise Error(cause, where, f"Leave out --device, or compile it with --device {device}.")
