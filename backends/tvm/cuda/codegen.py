"""From kernels to files for the linker, without a GPU: TVM writes the CUDA source, and NVRTC compiles it."""

import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tvm
from tvm import tirx

from netc.backends.tvm.codegen.host_builder import HostBuilder
from netc.backends.tvm.codegen.llvm import driver, kernel_name, llvm_target, module_of, write_object
from netc.backends.tvm.cuda import nvrtc
from netc.backends.tvm.cuda.builder import CudaBuilder
from netc.backends.tvm.ir.kernel import CodeKey
from netc.backends.tvm.ir.tensor import Index

# Without this variable, where there is a driver, TVM compiles with fast math.
_SOURCE_ONLY = "TVM_COMPILE_FORCE_FALLBACK"
_environment = threading.Lock()

_ASSEMBLY = """\
.section .rodata
.balign 16
.globl __tvm_ffi__library_bin
__tvm_ffi__library_bin: .incbin "{}"
.section .note.GNU-stack, "", %progbits
"""


class Launcher(HostBuilder):
    """The builder of the driver. `launches` has each kernel's count of blocks, and of threads in each."""

    def __init__(self, launches: Mapping[str, tuple[int, int]]) -> None:
        super().__init__()
        self.launches = launches

    def call(self, name: str, addresses: Sequence[Index]) -> None:
        """Start a kernel on the GPU, whose memory lies in the same space of addresses."""
        self.add(tirx.Evaluate(tirx.call_packed(name, *map(self._pointer, addresses), *self.launches[name])))


def write_objects(key: CodeKey, folder: Path) -> list[Path]:
    assert key.machine.gpu
    functions, launches = {}, {}
    for number, kernel in enumerate(key.kernels):
        name, code = kernel_name(number), CudaBuilder()
        functions[name] = code.write(kernel)
        launches[name] = code.launched
    llvm, cuda = llvm_target(key.machine), tvm.target.Target({"kind": "cuda", "arch": key.machine.gpu.arch})
    host = write_object(driver(Launcher(launches), key, llvm), llvm, folder / "run.o")
    return [folder / "run.o", _embed(host, module_of(functions, cuda), cuda, folder)]


def _embed(host: Any, kernels: Any, target: Any, folder: Path) -> Path:
    """An assembler file that holds the compiled kernels where TVM's loader looks for a `host`'s imports."""
    with _environment:
        os.environ[_SOURCE_ONLY] = "1"
        try:
            device = tvm.get_global_func("target.build.cuda")(kernels, target)
        finally:
            del os.environ[_SOURCE_ONLY]
    host.import_module(device)
    source = device.inspect_source("cuda")
    packed = tvm.get_global_func("runtime.ModulePackImportsToTensor")(host).numpy().tobytes()

    # That ends in the kind of the import, and then its format, its functions and its code.
    kind = _sized(b"cuda")
    tree, _, rest = packed[8:].partition(kind)
    functions = rest[8:].removeprefix(kind).removesuffix(_sized(source.encode()))
    cubin, _ = nvrtc.compile_cubin(source, str(target.attrs["arch"]))
    (folder / "imports").write_bytes(
        _sized(tree + kind + _sized(_sized(b"cubin") + functions + _sized(cubin)))
    )
    (folder / "imports.s").write_text(_ASSEMBLY.format(folder / "imports"))
    return folder / "imports.s"


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(8, "little") + data
