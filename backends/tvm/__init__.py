"""The fast back end: netc fuses the graph, lays it out and writes its own kernels, and TVM compiles them."""

from importlib.util import find_spec

from netc.backends import check_precision, gpu_number
from netc.backends.residence import Residence
from netc.backends.tvm.archive import load, save
from netc.backends.tvm.cache import library_for, linker
from netc.backends.tvm.cuda.card import Card
from netc.backends.tvm.cuda.library import GpuLibrary
from netc.backends.tvm.executable import Executable
from netc.backends.tvm.library import CpuLibrary
from netc.backends.tvm.lower import lower
from netc.backends.tvm.machine import machine_for, machine_with_gpu
from netc.backends.tvm.program import Program
from netc.errors import Error
from netc.files import AnyPath
from netc.graph import Graph
from netc.graph.dim import symbols

__all__ = ["available", "build", "export", "load", "prepare", "start"]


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
        return Executable(lower(graph, machine_for(arch, threads)))
    return Executable(lower(graph, machine_with_gpu(arch or Card(number).arch, precision)))


def start(executable: Executable, device: str = "cpu", residence: Residence | None = None) -> Program:
    """Compile a plan, unless the cache has it, and load it."""
    machine, number = executable.source.machine, gpu_number(device)
    card = machine.gpu and Card(number or 0).running(machine.gpu.arch)
    parts = library_for(executable.source), executable.layout, executable.arrays, executable.weights
    if card:
        return Program(
            executable, GpuLibrary(*parts, card, executable.variables, executable.updated, residence)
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
    save(executable, library_for(executable.source), path, trained)
