"""The fast back end: netc fuses the graph, lays it out and writes its own kernels, and TVM compiles them."""

from importlib.util import find_spec

from netc.backends.tvm.archive import load, save
from netc.backends.tvm.cache import library_for, linker
from netc.backends.tvm.executable import Executable
from netc.backends.tvm.lower import lower
from netc.backends.tvm.machine import machine_for
from netc.backends.tvm.program import Program
from netc.errors import Error
from netc.files import AnyPath
from netc.graph import Graph
from netc.graph.dim import symbols
from netc.graph.simplify import simplify

__all__ = ["available", "build", "export", "load", "prepare"]


def available() -> bool:
    try:
        return bool(find_spec("tvm") and linker())
    except Error:
        return False


def prepare(
    graph: Graph, device: str = "cpu", threads: int | None = None, arch: str | None = None
) -> Executable:
    if device != "cpu":
        raise Error(f'the TVM back end has no kernels for "{device}"', remedy="Use the CPU, or ONNX Runtime.")
    for name, x in graph.inputs.items():
        if symbols(x.shape):
            raise Error(
                f'TVM compiles for one shape, but "{name}" has a dynamic axis', remedy="Give each its size."
            )
    return Executable(lower(graph, machine_for(arch, threads)))


def build(graph: Graph, device: str = "cpu", threads: int | None = None, arch: str | None = None) -> Program:
    executable = prepare(graph, device, threads, arch)
    return Program(executable, library_for(executable.source))


def export(
    graph: Graph, path: AnyPath, device: str = "cpu", arch: str | None = None, threads: int | None = None
) -> None:
    """Write a module that `load` runs without compiling, on up to so many `threads`."""
    executable = prepare(simplify(graph), device, threads, arch)
    save(executable, library_for(executable.source), path)
