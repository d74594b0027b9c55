"""NVIDIA's run-time compiler, which needs neither a GPU nor the toolkit."""

import os

from netc.backends.tvm.cuda.device import toolkit_folders
from netc.errors import Error, require


def compile_cubin(source: str, arch: str, *options: str) -> tuple[bytes, str]:
    """The cubin, and the compiler's log."""
    api = require("cuda.bindings.nvrtc")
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
