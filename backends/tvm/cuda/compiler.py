"""From kernels to a cubin, without a GPU: TVM writes the CUDA source, and NVRTC compiles it."""

import os
import threading
from pathlib import Path
from typing import Any

import tvm

from netc.backends.tvm.cuda.card import toolkit_folders
from netc.errors import Error, require

_SOURCE_ONLY = (
    "TVM_COMPILE_FORCE_FALLBACK"  # Otherwise, where there is a driver, TVM compiles with fast math.
)
_environment = threading.Lock()

_ASSEMBLY = """\
.section .rodata
.balign 16
.globl __tvm_ffi__library_bin
__tvm_ffi__library_bin: .incbin "{}"
.section .note.GNU-stack, "", %progbits
"""


def nvrtc(source: str, arch: str, *options: str) -> tuple[bytes, str]:
    """The cubin, and the compiler's log."""
    api = require("cuda.bindings.nvrtc", "nvrtc")
    folders = [path for folder in toolkit_folders("include") for path in (folder, folder / "cccl")]
    flags = [
        os.fsencode(flag) for flag in (f"-arch={arch}", "-w", *(f"-I{path}" for path in folders), *options)
    ]
    _, program = api.nvrtcCreateProgram(source.encode(), b"kernels.cu", 0, [], [])
    try:
        (status,) = api.nvrtcCompileProgram(program, len(flags), flags)
        api.nvrtcGetProgramLog(program, log := bytearray(api.nvrtcGetProgramLogSize(program)[1]))
        if status:
            remedy = 'Check --arch, and that netc\'s "nvrtc" extra is installed.'
            raise Error(f"NVRTC cannot compile for {arch}: {log[:-1].decode()[:1000].strip()}", remedy=remedy)
        api.nvrtcGetCUBIN(program, cubin := bytearray(api.nvrtcGetCUBINSize(program)[1]))
    finally:
        api.nvrtcDestroyProgram(program)
    return bytes(cubin), log[:-1].decode()


def embed(host: Any, kernels: Any, target: Any, folder: Path) -> Path:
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
    cubin, _ = nvrtc(source, str(target.attrs["arch"]))
    (folder / "imports").write_bytes(
        _sized(tree + kind + _sized(_sized(b"cubin") + functions + _sized(cubin)))
    )
    (folder / "imports.s").write_text(_ASSEMBLY.format(folder / "imports"))
    return folder / "imports.s"


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(8, "little") + data
